"""Arithmetic on [N, 4] arrays of x0, y0, x1, y1."""

import numpy as np
import shapely

from geoslide.geometry.linking import rows_by_number

OUTWARDS = np.array([-1, -1, 1, 1])
SAME = 0.45  # IoU above which two boxes are one landslide


def areas(boxes: np.ndarray) -> np.ndarray:
    return np.maximum(boxes[:, 2] - boxes[:, 0], 0) * np.maximum(boxes[:, 3] - boxes[:, 1], 0)


def centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def by_square(boxes: np.ndarray, side: float) -> list[np.ndarray]:
    """The rows whose centres lie in each square of a grid."""
    _, square = np.unique(centres(boxes) // side, axis=0, return_inverse=True)
    return rows_by_number(square)


def moved(boxes: np.ndarray, by: np.ndarray | tuple[float, float]) -> np.ndarray:
    return boxes + np.tile(by, 2)


def around_both(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.maximum(a * OUTWARDS, b * OUTWARDS) * OUTWARDS


def common(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.concatenate((np.maximum(a[..., :2], b[..., :2]), np.minimum(a[..., 2:], b[..., 2:])), -1)


def iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Row by row."""
    width = np.minimum(a[:, 2], b[:, 2]) - np.maximum(a[:, 0], b[:, 0])
    height = np.minimum(a[:, 3], b[:, 3]) - np.maximum(a[:, 1], b[:, 1])
    shared = np.maximum(width, 0) * np.maximum(height, 0)
    return shared / np.maximum(areas(a) + areas(b) - shared, 1e-300)


def grown(boxes: np.ndarray, margin: float | np.ndarray) -> np.ndarray:
    return boxes + OUTWARDS * np.reshape(margin, (-1, 1))


def contains(outer: np.ndarray, inner: np.ndarray) -> np.ndarray:
    return ((outer - inner) * OUTWARDS >= 0).all(-1)


def polygons(boxes: np.ndarray) -> np.ndarray:
    return shapely.box(*boxes.T)


def winners(count: int, better: np.ndarray, worse: np.ndarray) -> np.ndarray:
    """Greedy suppression: for each row, itself if it is kept, or else the first kept row that it yields to."""
    kept = np.ones(count, bool)
    while True:  # each round settles at least one more link of every chain
        again = np.ones(count, bool)
        again[worse[kept[better]]] = False
        if (again == kept).all():
            break
        kept = again
    winner = np.arange(count)
    np.minimum.at(winner, worse[kept[better]], better[kept[better]])
    return winner


def hulls(boxes: np.ndarray, group: np.ndarray) -> np.ndarray:
    """`boxes`, with each group's leading row grown around its members. `group` holds the leaders' row numbers."""
    signed = boxes * OUTWARDS
    np.maximum.at(signed, group, signed.copy())
    return signed * OUTWARDS
