"""Untagged white collars, told from bright scars by their reach. The answer does not depend on the window."""

from collections.abc import Callable

import cv2
import numpy as np

from geoslide.geometry.tiling import Window

BLACK = (0, 2, 7)
WHITE = (250, 255, 13)  # range of values, which compression widens, and least thickness
LONGEST_SCAR = 512  # working pixels of unbroken pure white; anything longer is collar, cloud or snow
FRINGE = np.ones((7, 7), np.uint8)
ROOM = 16  # pixels around a window that the thickness test and the fringe can see


def glimpse(rgb: np.ndarray, low: int, high: int, thick: int) -> np.ndarray:
    """From one band, at three samples to `thick` pixels: where there may be a flat area."""
    green = np.ascontiguousarray(rgb[:: thick // 3, :: thick // 3, 1])
    return cv2.erode(((green >= low) & (green <= high)).view(np.uint8), np.ones((3, 3), np.uint8), borderValue=(0,))


def flat_areas(rgb: np.ndarray, low: int, high: int, thick: int) -> np.ndarray:
    """1 where all three bands lie in a range, leaving out specks that are less than `thick`."""
    if not glimpse(rgb, low, high, thick).any():
        return np.zeros(rgb.shape[:2], np.uint8)
    bands = cv2.inRange(rgb.reshape(len(rgb), -1), (low,), (high,)).reshape(rgb.shape)  # faster than on three bands
    flat = (cv2.cvtColor(bands, cv2.COLOR_RGB2GRAY) == 255).view(np.uint8)
    return cv2.morphologyEx(flat, cv2.MORPH_OPEN, np.ones((thick, thick), np.uint8))


def reaching(mask: np.ndarray, length: int, edges: int, frame: Window) -> list[list[int]]:
    """A point of each area that is `length` long, or touches that many `edges` of `frame`."""
    points = []
    for contour in cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(contour)
        gaps = np.abs(np.subtract((x, y, x + width, y + height), frame))  # a masked rim may lie between
        if max(width, height) >= length or (gaps <= length // 64).sum() >= edges:
            points.append(contour[0, 0].tolist())
    return points


def may_reach(rgb: np.ndarray, edges: int) -> bool:
    white = cv2.dilate(glimpse(rgb, *WHITE), np.ones((5, 5), np.uint8))
    return bool(reaching(white, LONGEST_SCAR // 4, edges, Window(0, 0, *white.shape[::-1])))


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
