"""Untagged white collars, told from bright scars by their reach. The answer does not depend on the window."""

from collections.abc import Callable

import cv2
import numpy as np

from geoslide.tiling import Window

WHITE = ((250,) * 3, (255,) * 3)
LONGEST_SCAR = 512  # working pixels of unbroken pure white; anything longer is collar, cloud or snow
THICK = np.ones((5, 5), np.uint8)
FRINGE = np.ones((7, 7), np.uint8)
ROOM = 8  # pixels around a window that those two kernels can see


def white_areas(rgb: np.ndarray) -> np.ndarray:
    white = cv2.inRange(rgb, *WHITE)
    return cv2.morphologyEx(white, cv2.MORPH_OPEN, THICK) if cv2.countNonZero(white) else white


def white_collar(read: Callable[[Window], np.ndarray], window: Window, whole: Window) -> np.ndarray:
    """The white areas in `window` that touch two edges of the raster, or are too long for a scar."""
    wide = window.grown(LONGEST_SCAR + ROOM).within(whole)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(white_areas(read(wide)))
    bounds = np.hstack((stats[:, :2], stats[:, :2] + stats[:, 2:4])) + np.tile(wide[:2], 2)
    is_collar = (stats[:, 2:4].max(1) >= LONGEST_SCAR) | ((bounds == whole).sum(1) >= 2)
    is_collar[0] = False
    return cv2.dilate(is_collar.view(np.uint8)[labels], FRINGE)[window.slices(wide)] > 0
