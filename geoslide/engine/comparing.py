"""Whether an earlier image shows a tile's landslides too.

Two dates seldom share a sensor, a season or a stretch, so colours are not compared. What is compared is how each
landslide stands out from the ground around it.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from geoslide.geometry import boxes as box
from geoslide.geometry.detections import TileResult
from geoslide.geometry.shapes import moved, painted
from geoslide.geometry.tiling import Window
from geoslide.rasters import Pixels, Reader, Scene
from geoslide.rasters.earlier import read_earlier

CELL = 480  # pixels: the landslides in a square of this side are compared at once, and share one shift
CONTEXT = 48  # pixels around them
RING = 6  # pixels around a landslide that it stands out from
FARTHEST_SHIFT = 45.0  # metres that are searched
MATCHED = 0.12  # correlation from which two windows are taken to fit
ALIKE = 0.45  # correlation around a landslide from which the earlier date may show it too
SAME = 0.7  # and from which it does, even in snow or shadow
AS_CLEAR = 0.45  # of a pixel's contrast: with as much on the earlier date, it stood out then too
TRACE = 0.25  # with less, there was no trace of it
SOLID = 5  # pixels across that ground with no trace needs, to be new ground and not noise
DEEP_SHADOW = 14  # 8-bit levels
SNOW = 225


class Pair(NamedTuple):
    """Both dates in grey, equally sharp and in register, on one window."""

    later: np.ndarray
    earlier: np.ndarray
    valid: np.ndarray  # on both dates
    blind: np.ndarray  # snow or deep shadow on the earlier date
    shift: float  # pixels that it was moved by; NaN if it fits nowhere


def compared(result: TileResult, tile: Pixels, scene: Scene, earlier: Sequence[Reader]) -> TileResult:
    """With its detections' `history`. The earlier image is read only around them."""
    found = result.detections
    window = result.window
    resolution = scene.resolution or 1
    coarsest = max(each.delivery.pixel_m or 1 for each in (scene, *(reader.scene for reader in earlier)))
    history = np.empty((len(found), 3))
    shapes = found.shapes()
    reach = min(CONTEXT, max(3, round(FARTHEST_SHIFT / resolution)))
    for own in box.by_square(found.boxes, CELL):
        hull = np.concatenate((found.boxes[own, :2].min(0), found.boxes[own, 2:].max(0)))
        part = Window(*hull.astype(int).tolist()).grown(CONTEXT).within(window)
        later = Pixels(tile.rgb[part.slices(window)], tile.valid[part.slices(window)])
        pair = in_register(
            later, read_earlier(earlier, scene.footprint, part.grown(reach)), reach, coarsest / resolution
        )
        near = np.flatnonzero(box.areas(box.common(found.boxes, np.array(part))) > 0)
        order = np.concatenate((np.setdiff1d(near, own), own))
        labels = painted(moved(shapes[order], (-part.x0, -part.y0)), (part.width, part.height))
        history[own, :2] = shares(pair, labels, len(order))[-len(own) :]
        history[own, 2] = pair.shift * resolution
    return result._replace(detections=replace(found, history=history))


def smooth_grey(pixels: Pixels, sigma: float) -> tuple[np.ndarray, np.ndarray]:
    """And its detail, which is zero near missing data."""
    red, green, blue = cv2.split(pixels.rgb)
    grey = cv2.GaussianBlur((red.astype(np.uint16) + green + blue) / np.float32(3), (0, 0), sigma)
    side = 2 * round(4 * sigma) + 1
    detail = grey - cv2.blur(grey, (side, side))
    if not pixels.valid.all():
        detail *= cv2.erode(pixels.valid.view(np.uint8), np.ones((side, side), np.uint8))
    return grey, detail


def in_register(later: Pixels, earlier: Pixels, reach: int, blur: float) -> Pair:
    """`earlier` is `reach` pixels larger on each side. `blur` is the coarser date's pixel, in working pixels."""
    sigma = max(1.0, blur / 2)
    later_grey, later_detail = smooth_grey(later, sigma)
    earlier_grey, earlier_detail = smooth_grey(earlier, sigma)
    # Limiting the detail keeps a few bright edges, which may be what has changed, from deciding.
    limited = [np.tanh(detail / (np.abs(detail[::3, ::3]).mean() + 1e-3)) for detail in (earlier_detail, later_detail)]
    fit = cv2.matchTemplate(limited[0], limited[1], cv2.TM_CCORR_NORMED)
    _, best, _, (x, y) = cv2.minMaxLoc(fit)
    matched = best > MATCHED and best > 3 * fit.std() * (reach > 6)
    if not matched:
        x = y = reach
    height, width = later.valid.shape
    aligned = np.s_[y : y + height, x : x + width]
    red, green, blue = cv2.split(earlier.rgb[aligned])
    blind = (cv2.max(cv2.max(red, green), blue) < DEEP_SHADOW) | (cv2.min(cv2.min(red, green), blue) > SNOW)
    shift = float(np.hypot(x - reach, y - reach)) if matched else np.nan
    return Pair(later_grey, earlier_grey[aligned], later.valid & earlier.valid[aligned], blind, shift)


def spread(values: np.ndarray) -> float:
    """Between the outer deciles, which a few roofs or patches of snow do not move."""
    return max(1.0, float(np.ptp(np.percentile(values, (10, 90))))) if len(values) else 1.0


def shares(pair: Pair, labels: np.ndarray, count: int) -> np.ndarray:
    """For each label from 1: the share of it that was there before, and the share that cannot be compared."""
    zones = np.where(labels > 0, labels, cv2.dilate(labels, np.ones((2 * RING + 1,) * 2, np.uint8)))
    where = np.flatnonzero(zones)
    zone = zones.ravel()[where].astype(int)
    inside = labels.ravel()[where] > 0
    valid = pair.valid.ravel()[where]
    later = pair.later.ravel()[where]
    earlier = pair.earlier.ravel()[where]

    def mean_over(among: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """What gives each zone's mean of some values, among some of its pixels."""
        rows = np.flatnonzero(among)
        own = zone[rows]
        sizes = np.maximum(np.bincount(own, minlength=count + 1), 1)
        return lambda values: np.bincount(own, values[rows], count + 1) / sizes

    mean = mean_over(valid)
    later_spread = later - mean(later)[zone]
    earlier_spread = earlier - mean(earlier)[zone]
    spreads = np.sqrt(mean(later_spread**2) * mean(earlier_spread**2))
    correlation = mean(later_spread * earlier_spread) / np.maximum(spreads, 1e-6)

    # Contrast is from the ring, in units of each date's own spread on the ground that has no landslide.
    ground = (pair.valid & ~pair.blind & (labels == 0))[::4, ::4]
    gain = spread(pair.later[::4, ::4][ground]) / spread(pair.earlier[::4, ::4][ground])
    ring_mean = mean_over(valid & ~inside)
    later_contrast = later - ring_mean(later)[zone]
    earlier_contrast = gain * (earlier - ring_mean(earlier)[zone])
    typical = mean_over(valid & inside)(np.abs(later_contrast))
    telling = valid & inside & (np.abs(later_contrast) > typical[zone] / 2)
    ratio = earlier_contrast * np.sign(later_contrast) / np.maximum(np.abs(later_contrast), 1e-6)
    telling_share = mean_over(telling)
    stood_out = telling_share(ratio > AS_CLEAR)
    no_trace = np.zeros(labels.shape, np.uint8)
    no_trace.ravel()[where] = telling & (ratio < TRACE)
    new_ground = cv2.morphologyEx(
        no_trace, cv2.MORPH_OPEN, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (SOLID, SOLID))
    )

    mostly_there = (telling_share(ratio > TRACE) > 0.5) & (stood_out > np.where(correlation > SAME, 0.25, 0.45))
    old = np.where(mostly_there, 1 - telling_share(new_ground.ravel()[where]), stood_out) * (correlation > ALIKE)
    blind = pair.blind.ravel()[where] & ~(mostly_there & (correlation > SAME))[zone]
    return np.column_stack((old, mean_over(inside)(~valid | blind)))[1:]
