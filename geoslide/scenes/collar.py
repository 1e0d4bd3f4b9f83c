"""Untagged white collars, told from bright scars by their reach. The answer does not depend on the window."""

from collections.abc import Callable

import cv2
import numpy as np

from geoslide.tiling import Window

WHITE = 250, 255
LONGEST_SCAR = 512  # working pixels of unbroken pure white; anything longer is collar, cloud or snow
THICK = np.ones((13, 13), np.uint8)  # a flat area that is any thinner is a speck of shadow or glare
FRINGE = np.ones((7, 7), np.uint8)
ROOM = 16  # pixels around a window that those two kernels can see


def glimpse(rgb: np.ndarray, low: int, high: int) -> np.ndarray:
    """At a quarter of the size, and from one band: where there may be a flat area."""
    green = np.ascontiguousarray(rgb[::4, ::4, 1])
    return cv2.erode(((green >= low) & (green <= high)).view(np.uint8), np.ones((3, 3), np.uint8), borderValue=(0,))


def flat_areas(rgb: np.ndarray, low: int, high: int) -> np.ndarray:
    """Nonzero where all three bands lie in a range, specks aside."""
    if not glimpse(rgb, low, high).any():
        return np.zeros(rgb.shape[:2], np.uint8)
    bands = cv2.inRange(rgb.reshape(len(rgb), -1), (low,), (high,)).reshape(rgb.shape)  # faster than on three bands
    return cv2.morphologyEx((cv2.cvtColor(bands, cv2.COLOR_RGB2GRAY) == 255).view(np.uint8), cv2.MORPH_OPEN, THICK)


def reaching(mask: np.ndarray, length: int, edges: int, frame: Window) -> list[list[int]]:
    """A point of each area that is `length` long, or touches that many `edges` of `frame`."""
    points = []
    for contour in cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(contour)
        if max(width, height) >= length or np.equal((x, y, x + width, y + height), frame).sum() >= edges:
            points.append(contour[0, 0].tolist())
    return points


def may_reach(rgb: np.ndarray, edges: int) -> bool:
    white = cv2.dilate(glimpse(rgb, *WHITE), np.ones((5, 5), np.uint8))
    return bool(reaching(white, LONGEST_SCAR // 4 - 1, edges, Window(0, 0, *white.shape[::-1])))


def white_collar(
    rgb: np.ndarray, read: Callable[[Window], np.ndarray], window: Window, whole: Window
) -> np.ndarray | None:
    """The white areas in `window`, whose pixels are `rgb`, that touch two edges of the raster or are too long for a
    scar. Two glimpses rule most windows out."""
    wide = window.grown(LONGEST_SCAR + ROOM).within(whole)
    if not may_reach(rgb, 1) or not may_reach(rgb := read(wide), 2):
        return None
    white = flat_areas(rgb, *WHITE)
    points = reaching(white, LONGEST_SCAR, 2, Window(-wide.x0, -wide.y0, whole.x1 - wide.x0, whole.y1 - wide.y0))
    for point in points:
        cv2.floodFill(white, None, point, (2,), flags=8)  # type: ignore[call-overload]
    return cv2.dilate(white >> 1, FRINGE)[window.slices(wide)] > 0 if points else None
