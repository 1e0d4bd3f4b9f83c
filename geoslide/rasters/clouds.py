"""Opaque cloud and snow, found from the imagery itself.

Brightness alone would take scars for cloud. So pixels are graded, a cloud starts only from a white area that is
brighter or wider than scars are, and it reaches only a little way from there.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

SHADED, HAZY, BRIGHT, BRILLIANT, MASKED = range(1, 6)  # a pixel's grades, besides 0; the last comes from a mask file
CORE_WIDTHS = {BRILLIANT: 40.0, BRIGHT: 220.0}  # metres across that an area of each grade needs to be a cloud
FRINGE = 30.0  # metres that a cloud reaches through hazy pixels, and at least so many pixels:
FRINGE_PIXELS = 9
WHITE = 0.75  # a cloud's dimmest band against its brightest, above the darkest land
SHADOW_PIXELS = 3  # the darkest ground this near a cloud is its shadow
WIDEST = 256  # pixels that a core is ever asked to be


class Sky(NamedTuple):
    """The levels, in a scene's stored values, from which a pixel's dimmest band earns each grade."""

    dark: float  # the darkest land
    shaded: float  # up to this one
    hazy: float
    bright: float
    brilliant: float

    def grades(self, values: np.ndarray) -> np.ndarray:
        red, green, blue = np.moveaxis(values, 2, 0)
        dimmest = np.minimum(np.minimum(red, green), blue)
        grades = (dimmest > self.hazy) * np.uint8(HAZY) + (dimmest < self.shaded)
        bright = dimmest > self.bright
        if bright.any():
            brightest = np.maximum(np.maximum(red, green), blue)
            bright &= dimmest - np.float32(self.dark) > WHITE * (brightest - np.float32(self.dark))
            grades = grades + bright + (bright & (dimmest > self.brilliant))
        return grades


def sky_for(dark: float, typical: float, dtype: str) -> Sky:
    """`typical` is how far the bulk of the land lies above the darkest. No level is taken from the cloud itself."""
    if dtype == "uint8":  # scars saturate too, so only width tells
        return Sky(dark, shaded=0, hazy=190, bright=max(225, dark + 2 * typical), brilliant=math.inf)
    # Most deep imagery is reflectance, as it is or times 10,000. Where it is not, the relative levels decide.
    reflectance = 1.0 if dark + typical < 1.5 else 1e4
    bright = min(max(0.25 * reflectance, 7 * typical), 16 * typical)
    brilliant = min(max(0.5 * reflectance, 12 * typical), 30 * typical)
    hazy = max(2.1 * typical, bright / 4)
    return Sky(dark, dark + 0.35 * typical, dark + hazy, dark + bright, dark + brilliant)


def odd(pixels: float) -> int:
    return 2 * round(pixels / 2 - 0.5) + 1


def reach(pixel_m: float) -> int:
    """Pixels around a window that can change what is cloud in it."""
    return min(WIDEST, odd(max(CORE_WIDTHS.values()) / pixel_m)) + fringe(pixel_m) + SHADOW_PIXELS


def fringe(pixel_m: float) -> int:
    return min(32, max(FRINGE_PIXELS, round(FRINGE / pixel_m)))


def find_cloud(grades: np.ndarray, pixel_m: float, widest: int = WIDEST) -> np.ndarray:
    cloud: np.ndarray = np.zeros(grades.shape, np.uint8)
    for grade, width in CORE_WIDTHS.items():
        square = np.ones((min(widest, max(1, odd(width / pixel_m))),) * 2, np.uint8)
        cores = cv2.erode((grades >= grade).view(np.uint8), square, borderValue=(0,))
        if cores.any():
            cloud = cv2.bitwise_or(cloud, cv2.dilate(cores, square))
    if not cloud.any():
        return cloud.view(bool)
    hazy = (grades >= HAZY).view(np.uint8)
    near = np.ones((3, 3), np.uint8)
    for _ in range(fringe(pixel_m)):
        cloud = cv2.bitwise_and(cv2.dilate(cloud, near), hazy)
    beside = cv2.dilate(cloud, np.ones((2 * SHADOW_PIXELS + 1,) * 2, np.uint8)).view(bool)
    cloud = cv2.dilate(cloud, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    return cloud.view(bool) | (beside & (grades == SHADED))
