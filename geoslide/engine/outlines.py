"""From a tile's one outline mask to a polygon for each detection. Each cell goes to one detection at most."""

import contourpy
import cv2
import numpy as np
import shapely

from geoslide.geometry.shapes import polygonal
from geoslide.models.model import OUTLINE_STRIDE

OWN_SHARE = 0.3  # of the landslide ground in a box: with less of it left, the box repeats another


def counts_within(mask: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """The sum of a uint8 mask inside each box of whole cells."""
    sums = cv2.integral(mask)
    x0, y0, x1, y1 = boxes.T
    return sums[y1, x1] - sums[y0, x1] - sums[y1, x0] + sums[y0, x0]


def trace(logits: np.ndarray, boxes: np.ndarray, origin: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """WKB outlines, moved by `origin`, or None; and which boxes only repeat ground that better ones have taken.

    `boxes` come most confident first, and choose in that order.

    A box takes the largest free patch inside it. The others are mostly its neighbours' corners, or a small landslide
    inside a long one's box. Its edge is the zero contour of the logits, which is finer than their cells.
    """
    logits = np.pad(logits, 1, "edge")
    free = (logits > 0).view(np.uint8)
    depth = np.abs(logits, dtype=float) + 0.01
    cells = np.floor(boxes / OUTLINE_STRIDE + (0.4, 0.4, 0.6, 0.6)).astype(int)
    marked = counts_within(free[1:, 1:], cells).tolist()
    rows = []
    traced = []
    repeats = np.zeros(len(boxes), bool)
    for row, (x0, y0, x1, y1) in enumerate(cells.tolist()):
        inside = free[y0 + 1 : y1 + 1, x0 + 1 : x1 + 1]
        if np.count_nonzero(inside) <= OWN_SHARE * marked[row]:
            repeats[row] = marked[row] > 0
            continue
        count, labels = cv2.connectedComponents(inside, connectivity=4)
        own = labels == (1 if count == 2 else np.bincount(labels.ravel())[1:].argmax() + 1)
        inside[own] = 0
        field = -depth[y0 : y1 + 2, x0 : x1 + 2]
        field[1:-1, 1:-1][own] *= -1
        rows.append(row)
        traced.append(field)
    outlines = np.full(len(boxes), None, object)
    if rows:
        corners = (cells[rows, :2] - 0.5) * OUTLINE_STRIDE + origin
        outlines[rows] = shapely.to_wkb(contours(traced, corners, boxes[rows] + np.tile(origin, 2)))
    return outlines, repeats


def contours(fields: list[np.ndarray], corners: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Where each field is above zero, within its box. All lie on one sheet, as a call costs more than a contour."""
    width = max(field.shape[1] for field in fields)
    x = 0
    y = 0
    shelf = 0
    places = np.zeros((len(fields), 2), int)
    for k in sorted(range(len(fields)), key=lambda k: -len(fields[k])):
        if x + fields[k].shape[1] > width:
            x = 0
            y = shelf
        places[k] = (x, y)
        x = x + fields[k].shape[1]
        shelf = max(shelf, y + len(fields[k]))
    sheet = np.full((shelf, width), -1.0)
    owners = np.zeros((shelf, width), np.int32)
    for k, (field, (x, y)) in enumerate(zip(fields, places.tolist())):
        where = np.s_[y : y + field.shape[0], x : x + field.shape[1]]
        sheet[where] = field
        owners[where] = k

    filled: tuple = contourpy.contour_generator(z=sheet, fill_type="ChunkCombinedOffsetOffset").filled(0, np.inf)
    points, rings, parts = (array[0] for array in filled)
    owner = owners[tuple(np.rint(points[:, ::-1]).astype(int).T)]
    points = np.clip((points - places[owner]) * OUTLINE_STRIDE + corners[owner], boxes[owner, :2], boxes[owner, 2:])
    polygons = shapely.from_ragged_array(shapely.GeometryType.POLYGON, points, (rings, parts))
    shapes = np.full(len(fields), None, object)
    shapes[owner[rings[parts[:-1]]]] = polygons  # one each, as a field has one patch
    return polygonal(shapes)
