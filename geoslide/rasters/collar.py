"""Untagged white collars, told from bright scars by their reach. The answer does not depend on the window."""

from collections.abc import Callable
from itertools import compress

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
    return cv2.erode(cv2.inRange(green, (low,), (high,)), np.ones((3, 3), np.uint8), borderValue=(0,))


def may_be_flat(rgb: np.ndarray, low: int, high: int, thick: int) -> bool:
    rows = rgb[:: thick // 2]  # quicker than a glimpse, as they are contiguous
    return bool(rows.min() <= high and glimpse(rgb, low, high, thick).any())


def flat_areas(rgb: np.ndarray, low: int, high: int, thick: int) -> np.ndarray:
    """1 where all three bands lie in a range, leaving out specks that are less than `thick`."""
    bands = cv2.inRange(rgb.reshape(len(rgb), -1), (low,), (high,)).reshape(rgb.shape)  # faster than on three bands
    flat = (cv2.cvtColor(bands, cv2.COLOR_RGB2GRAY) == 255).view(np.uint8)
    return cv2.morphologyEx(flat, cv2.MORPH_OPEN, np.ones((thick, thick), np.uint8))


def reaching(mask: np.ndarray, length: int, edges: int, frame: Window) -> list[np.ndarray]:
    """The contour of each area that is `length` long, or touches that many `edges` of `frame`."""
    contours = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    starts, sizes = np.hsplit(np.array([cv2.boundingRect(contour) for contour in contours]).reshape(-1, 4), 2)
    gaps = np.abs(np.hstack((starts, starts + sizes)) - frame)  # a masked rim may lie between
    reaches = (sizes.max(1) >= length) | ((gaps <= length // 64).sum(1) >= edges)
    return list(compress(contours, reaches))


def suspects(rgb: np.ndarray, window: Window) -> list[Window]:
    """From a glimpse, the white areas that are long or may go on beyond the window."""
    white = glimpse(rgb, *WHITE)
    if not white.any():
        return []
    white = cv2.dilate(white, np.ones((5, 5), np.uint8))
    step = WHITE[2] // 3
    areas = []
    for contour in reaching(white, LONGEST_SCAR // step, 1, Window(0, 0, *white.shape[::-1])):
        x, y, width, height = (side * step for side in cv2.boundingRect(contour))
        areas.append(Window(x, y, x + width, y + height).moved(window.x0, window.y0))
    return areas


def collar_around(suspect: Window, read: Callable[[Window], np.ndarray], whole: Window) -> tuple[Window, np.ndarray]:
    """Some ground around a suspect, and the collar on it. Farther ground is read only where some white goes on."""
    area = suspect.grown(2 * ROOM).within(whole)
    widest = suspect.grown(LONGEST_SCAR + ROOM).within(whole)
    while True:
        white = flat_areas(read(area), *WHITE)
        for contour in reaching(white, LONGEST_SCAR, 2, whole.moved(-area.x0, -area.y0)):
            cv2.floodFill(white, None, contour[0, 0].tolist(), (2,), flags=8)  # type: ignore[call-overload]
        sides = white[:, 0], white[0], white[:, -1], white[-1]
        wider = Window(*(far if 1 in side else near for near, far, side in zip(area, widest, sides)))
        if wider == area:
            return area, cv2.dilate(white >> 1, FRINGE).view(bool)
        area = wider


def white_collar(
    rgb: np.ndarray, read: Callable[[Window], np.ndarray], window: Window, whole: Window
) -> np.ndarray | None:
    """The white areas in `window`, whose pixels are `rgb`, that touch two edges of the raster or are too long for a
    scar."""
    collar = None
    for suspect in suspects(rgb, window):
        area, white = collar_around(suspect, read, whole)
        part = suspect.grown(ROOM).within(area).within(window)
        if white[part.slices(area)].any():
            collar = np.zeros(rgb.shape[:2], bool) if collar is None else collar
            collar[part.slices(window)] |= white[part.slices(area)]
    return collar
