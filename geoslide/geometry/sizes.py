"""What an inventory needs to know of each shape's size and place, in the shape's own units."""

import numpy as np
import shapely

from geoslide.geometry import boxes as box

# The sides are two of the smallest rotated rectangle around it, as vectors.
SIZE = np.dtype([("area", "<f8"), ("centre", "<f8", 2), ("sides", "<f8", (2, 2))])
UNKNOWN = np.array(np.nan).astype(SIZE)


def sizes_of(shapes: np.ndarray) -> np.ndarray:
    sizes = np.empty(len(shapes), SIZE)
    sizes["area"] = shapely.area(shapes)
    sizes["centre"] = shapely.bounds(shapely.centroid(shapes))[:, :2]
    sizes["sides"] = rectangle_sides(shapes)
    return sizes


def sizes_of_boxes(boxes: np.ndarray) -> np.ndarray:
    sizes = np.empty(len(boxes), SIZE)
    sizes["area"] = box.areas(boxes)
    sizes["centre"] = box.centres(boxes)
    sizes["sides"] = (boxes[:, 2:] - boxes[:, :2])[:, None] * np.eye(2)
    return sizes


def rectangle_sides(shapes: np.ndarray) -> np.ndarray:
    points, owner = shapely.get_coordinates(shapely.oriented_envelope(shapes), return_index=True)
    first = owner.searchsorted(np.arange(len(shapes)))
    corners = points.take(first[:, None] + np.arange(3), 0, mode="clip")
    return np.diff(corners, axis=1)


def length_and_width(sides: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    lengths = np.linalg.norm(sides, axis=2)
    return lengths.max(1), lengths.min(1)
