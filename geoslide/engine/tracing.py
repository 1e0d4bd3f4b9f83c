"""From each landslide's cells to its polygon. The edge is the mask's own contour, which is finer than its cells."""

import contourpy
import numpy as np
import shapely

from geoslide.geometry.shapes import polygonal
from geoslide.models.model import OUTLINE_STRIDE

SPECK = 2 * OUTLINE_STRIDE**2  # pixels: a smaller part or hole says nothing


def trace(
    height: np.ndarray, cells: np.ndarray, landslide: np.ndarray, wanted: np.ndarray, frame: np.ndarray
) -> np.ndarray:
    """The outlines of the `wanted` landslides, in pixels from the corner of cell (1, 1) and within the box `frame`.

    `landslide` is the number of each of `cells`. All are traced on one sheet, as a call costs more than a contour.
    """
    labels = np.full(height.shape, -1, np.int32)
    labels.flat[cells] = landslide
    bounds = bounds_in_cells(cells, landslide, height.shape[1])[wanted]
    depth = np.abs(height) + 0.01
    corners = bounds[:, :2] - 1
    sizes = bounds[:, 2:] + 1 - corners
    places = packed(sizes)
    width, length = (places + sizes).max(0)
    sheet = np.full((length, width), -1.0)
    owners = np.zeros(sheet.shape, np.int32)
    rows = np.column_stack((wanted, corners, corners + sizes, places, places + sizes)).tolist()
    for k, (number, x0, y0, x1, y1, left, top, right, bottom) in enumerate(rows):
        own = depth[y0:y1, x0:x1]
        sheet[top:bottom, left:right] = np.where(labels[y0:y1, x0:x1] == number, own, -own)
        owners[top:bottom, left:right] = k

    filled: tuple = contourpy.contour_generator(z=sheet, fill_type="ChunkCombinedOffsetOffset").filled(0, np.inf)
    points, rings, parts = (array[0] for array in filled)
    column, row = np.rint(points).astype(int).T
    owner = owners[row, column]
    points = (points - places[owner] + corners[owner] - 0.5) * OUTLINE_STRIDE
    points = points.clip(frame[:2], frame[2:])
    polygons = shapely.from_ragged_array(shapely.GeometryType.POLYGON, points, (rings, parts))
    return gathered(without_pinholes(polygons), owner[rings[parts[:-1]]], len(wanted))


def bounds_in_cells(cells: np.ndarray, landslide: np.ndarray, width: int) -> np.ndarray:
    order = np.argsort(landslide, kind="stable")
    starts = np.flatnonzero(np.diff(landslide[order], prepend=-1))
    rows, columns = np.divmod(cells[order], width)
    places = np.column_stack((columns, rows))
    return np.hstack((np.minimum.reduceat(places, starts), np.maximum.reduceat(places, starts) + 1))


def packed(sizes: np.ndarray) -> np.ndarray:
    """Places for rectangles of these widths and heights, on shelves."""
    width = sizes[:, 0].max()
    places = np.zeros_like(sizes)
    x = y = shelf_end = 0
    tallest_first = np.argsort(-sizes[:, 1], kind="stable")
    for k, (own_width, own_height) in zip(tallest_first.tolist(), sizes[tallest_first].tolist()):
        if x + own_width > width:
            x = 0
            y = shelf_end
        places[k] = x, y
        x += own_width
        shelf_end = max(shelf_end, y + own_height)
    return places


def without_pinholes(polygons: np.ndarray) -> np.ndarray:
    holed = np.flatnonzero(shapely.get_num_interior_rings(polygons))
    rings, owner = shapely.get_rings(polygons[holed], return_index=True)
    keep = (np.diff(owner, prepend=-1) > 0) | (shapely.area(shapely.polygons(rings)) >= SPECK)
    shapely.polygons(rings[keep], indices=holed[owner[keep]], out=polygons)
    return polygons


def gathered(polygons: np.ndarray, owner: np.ndarray, count: int) -> np.ndarray:
    """One shape for each owner: its largest polygon, with any others that are more than a speck."""
    areas = shapely.area(polygons)
    order = np.lexsort((areas, owner))
    shapes = np.full(count, None, object)
    shapes[owner[order]] = polygons[order]  # of several, the last stands
    solid = order[areas[order] >= SPECK]
    several = solid[np.bincount(owner[solid], minlength=count)[owner[solid]] > 1]
    if len(several):
        shapely.multipolygons(polygons[several], indices=owner[several], out=shapes)
    return polygonal(shapes)
