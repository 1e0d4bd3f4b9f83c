"""Labels as what the outline head should give."""

import cv2
import numpy as np

from geoslide.geometry.shapes import painted
from geoslide.models.model import OUTLINE_STRIDE

NEAR = np.ones((5, 5), np.uint8)


def share_of_cells(mask: np.ndarray) -> np.ndarray:
    size = [side // OUTLINE_STRIDE for side in mask.shape[::-1]]
    return cv2.resize(mask.view(np.uint8) * np.uint8(255), size, interpolation=cv2.INTER_AREA) / np.float32(255)


def outline_targets(
    shapes: np.ndarray, outlined: np.ndarray, side: int, boundary: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's share of landslide, and its weight in the loss.

    With `boundary`, the line between touching landslides is background, and weighs that much more.
    """
    numbers = painted(shapes, (side, side))
    share = share_of_cells(numbers > 0)
    weight = np.ones_like(share)
    if boundary:
        lowest = cv2.erode(numbers - np.uint16(1), NEAR)  # the background wraps round to the highest
        highest = cv2.dilate(numbers, NEAR)
        between = share_of_cells(highest > lowest + np.int32(1))
        share *= 1 - between
        weight += boundary * between
    if not outlined.all():
        weight *= share_of_cells(painted(shapes[~outlined], (side, side)) > 0) == 0
    return share, weight
