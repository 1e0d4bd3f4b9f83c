"""Operations on arrays of shapely polygons."""

import cv2
import numpy as np
import shapely

POLYGONAL_OR_MISSING = (shapely.GeometryType.MISSING, shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON)


def polygonal(shapes: np.ndarray) -> np.ndarray:
    """Valid polygons or multipolygons, with None where no area is left."""
    shapes = np.array(shapes, object)
    odd = ~np.isin(shapely.get_type_id(shapes), POLYGONAL_OR_MISSING)
    shapes[odd] = shapely.buffer(shapes[odd], 0)
    broken = ~shapely.is_valid(shapes)
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure", keep_collapsed=False)
    shapes[shapely.is_empty(shapes)] = None
    return shapes


def moved(shapes: np.ndarray, by: tuple[float, float]) -> np.ndarray:
    return shapely.transform(shapes, lambda points: points + by)


def rings(shapes: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """Every ring's points, and the number of its shape."""
    parts, shape_of_part = shapely.get_parts(shapes, return_index=True)
    lines, part_of_line = shapely.get_rings(parts, return_index=True)
    points, line_of_point = shapely.get_coordinates(lines, return_index=True)
    starts = np.flatnonzero(np.diff(line_of_point)) + 1
    return np.split(points, starts) if len(lines) else [], shape_of_part[part_of_line]


def painted(shapes: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """A picture whose pixels hold each shape's number, from 1. Later shapes cover earlier ones."""
    canvas = np.zeros(size[::-1], np.uint16)
    lines, owner = rings(shapes)
    in_sixteenths = [np.rint((line - 0.5) * 16).astype(np.int32) for line in lines]  # OpenCV counts from pixel centres
    for number in np.unique(owner).tolist():
        own = in_sixteenths[owner.searchsorted(number) : owner.searchsorted(number, "right")]
        cv2.fillPoly(canvas, own, (number + 1,), shift=4)
    return canvas


def is_box(shapes: np.ndarray) -> np.ndarray:
    """Four right angles, as a box has in any CRS: detect's own output, corrected in QGIS, holds no outline."""
    result = (shapely.get_num_coordinates(shapes) == 5) & (shapely.area(shapes) > 0)
    result[result] = shapely.area(shapes[result]) > 0.9 * shapely.area(shapely.oriented_envelope(shapes[result]))
    return result


def patches(shapes: np.ndarray) -> np.ndarray:
    """The same ground, as polygons that do not overlap. Only those that touch another are joined."""
    a, b = shapely.STRtree(shapes).query(shapes, "intersects")
    touches = np.isin(np.arange(len(shapes)), a[a != b])
    return np.concatenate((shapes[~touches], shapely.get_parts(shapely.disjoint_subset_union_all(shapes[touches]))))
