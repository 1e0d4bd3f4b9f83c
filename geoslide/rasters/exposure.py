"""How a scene's values are to be read: one stretch for all of it, and the levels of cloud. From a bounded sample."""

import math
from itertools import groupby
from typing import NamedTuple

import cv2
import numpy as np

from geoslide.common.addresses import is_remote
from geoslide.geometry.tiling import Window
from geoslide.rasters import clouds, gdal
from geoslide.rasters.decoders import Decoders
from geoslide.rasters.delivery import Delivery
from geoslide.rasters.stored import StoredPixels

ENOUGH_PIXELS = 1_500_000  # of land
MOST_ROUNDS = 8
LARGE_BLOCK = 1024  # pixels a side
LARGE_SCENE = 25e6  # pixels
CELL = 16  # pixels a side of the squares that are judged to be water or not
SMOOTH = 0.04  # a cell's contrast, below which lie water and the inside of clouds; less in a hazy scene
HEADROOM = 5.5  # white is at most this many times as far from black as the bulk of the land is
DULL = 26  # 8-bit land whose bulk is darker than this is brightened, towards the next:
EXPOSED = 60
HAZE = 75  # 8-bit land whose darkest is brighter than this lies behind haze
MOST_HAZE_GAIN = 3


class Exposure(NamedTuple):
    has_data: bool = True
    stretch: tuple[float, float] | None = None  # the values that become 0 and 255
    sky: clouds.Sky | None = None  # if there is no mask, and the scene may hold cloud
    doubt: str | None = None  # what it seems to be, if not true colour


class Patch(NamedTuple):
    values: np.ndarray  # [H, W, 3]
    valid: np.ndarray  # has data, and is under no mask


def find_exposure(decoders: Decoders, overview: int | None) -> Exposure:
    """Sampling goes on until it has met land."""
    delivery = decoders.delivery
    patches: list[Patch] = []
    rounds = 0
    if is_costly_to_sample(delivery):
        cheap = [level for level, factor in enumerate(delivery.overviews) if factor <= 4]
        overview = max([*cheap, overview] if overview is not None else cheap, default=None)
    whole = decoders.submit(overview, lambda stored: stored.whole).result()
    pixel_m = delivery.pixel_m and delivery.pixel_m * delivery.size[0] / whole.width
    finds_cloud = pixel_m if delivery.crs and not delivery.masks else None
    for windows in gdal.sample_windows(whole.width, whole.height):
        rows = [list(row) for _, row in groupby(windows, lambda window: window.y0)]  # which may share strips
        for sampled in [decoders.submit(overview, patches_in, row) for row in rows]:
            patches += sampled.result()
        if patches:
            rounds += 1
            land, sky, count = land_among(patches, delivery.dtype, finds_cloud)
            if count >= ENOUGH_PIXELS or rounds >= MOST_ROUNDS or delivery.dtype == "uint8":
                break
    if not patches:
        return Exposure(has_data=False)
    stretch = dull_stretch(land) if delivery.dtype == "uint8" else deep_stretch(land)
    return Exposure(True, stretch, sky, doubt_about(land))


def is_costly_to_sample(delivery: Delivery) -> bool:
    """At full size, a sample could be most of a download, or decode much of a scene's large blocks a second time."""
    large_blocks = min(delivery.block) >= LARGE_BLOCK and math.prod(delivery.size) > LARGE_SCENE
    return large_blocks or is_remote(delivery.colours[0].path)


def patches_in(stored: StoredPixels, windows: list[Window]) -> list[Patch]:
    """Those that hold any ground."""
    patches = []
    for window in windows:
        values, mask = stored.read(window, keep=True)
        valid = np.ones(values.shape[:2], bool) if mask is None else mask > 0
        if valid.any() and stored.delivery.masks:
            valid &= ~stored.masked(window)
        if valid.any():
            patches.append(Patch(values, valid))
    return patches


def land_among(patches: list[Patch], dtype: str, pixel_m: float | None) -> tuple[np.ndarray, clouds.Sky | None, int]:
    """Some of the pixels that are neither water nor cloud, as [N, 3]; the sky, if it has cloud; and how many there are.

    With water or cloud in it, the stretch would depend on how much of them there is.
    """
    dry = [patch.valid for patch in patches] if dtype == "uint8" else without_water(patches)
    land = some_pixels(patches, dry)
    if pixel_m:
        sky = clouds.sky_for(*dark_and_typical(land), dtype)
        covers = [clouds.find_cloud(sky.grades(patch.values) * patch.valid, pixel_m, widest=31) for patch in patches]
        if any(cover.any() for cover in covers):
            clear = [mask & ~cover for mask, cover in zip(dry, covers)]
            dry = clear if any(mask.any() for mask in clear) else dry
            return some_pixels(patches, dry), sky, sum(map(np.count_nonzero, dry))
    return land, None, sum(map(np.count_nonzero, dry))


def some_pixels(patches: list[Patch], masks: list[np.ndarray]) -> np.ndarray:
    step = 3 if sum(map(np.count_nonzero, masks)) > 50_000 else 1
    every = np.s_[::step, ::step]
    sampled = [(patch.values[every].reshape(-1, 3), mask[every].ravel()) for patch, mask in zip(patches, masks)]
    return np.concatenate([values.compress(mask, 0) for values, mask in sampled]).astype(np.float32)


def without_water(patches: list[Patch]) -> list[np.ndarray]:
    """Water is smooth, and no brighter than the textured ground. So is deep shadow, which is no loss."""
    measures = [cell_measures(patch) for patch in patches]
    levels, contrasts = np.concatenate([cells[:, np.isfinite(cells).all(0)] for cells in measures], 1)
    if len(levels) < 8:
        return [patch.valid for patch in patches]
    smooth = min(SMOOTH, 0.2 * np.percentile(contrasts, 99.5))
    textured_level = np.median(levels[contrasts >= smooth])
    masks = []
    for patch, (level, contrast) in zip(patches, measures):
        water = ((contrast < smooth) & (level < textured_level)).view(np.uint8)
        with_shore = cv2.dilate(water, np.ones((3, 3), np.uint8))
        masks.append(
            patch.valid & (cv2.resize(with_shore, patch.valid.shape[::-1], interpolation=cv2.INTER_NEAREST) == 0)
        )
    return masks if any(mask.any() for mask in masks) else [patch.valid for patch in patches]


def cell_measures(patch: Patch) -> np.ndarray:
    """[2, rows, columns]: each cell's level and its contrast; NaN where it is not full of data."""
    rows, columns = (max(1, side // CELL) for side in patch.valid.shape)
    grey = np.where(patch.valid, patch.values.sum(2, dtype=np.float32) / 3, np.nan)
    # Means of 4 x 4 pixels keep the land's texture and lose the sensor's noise.
    means = cv2.resize(grey, (4 * columns, 4 * rows), interpolation=cv2.INTER_AREA)
    cells = np.sort(means.reshape(rows, 4, columns, 4).swapaxes(1, 2).reshape(rows, columns, 16))
    level = np.where(np.isnan(cells[..., -1]), np.nan, cells[..., 8])
    return np.stack((level, (cells[..., 11] - cells[..., 4]) / np.maximum(np.abs(level), 1e-12)))


def dark_and_typical(pixels: np.ndarray) -> tuple[float, float]:
    """The darkest land, and how far above it the bulk lies. Sought from below, as most may be cloud."""
    grey = np.sort(sum(pixels.T) / 3)
    dark = float(grey[len(grey) // 200])
    typical = float(grey[len(grey) // 8]) - dark
    for _ in range(8):
        typical = float(grey[grey.searchsorted(dark + 2.2 * typical, "right") // 2]) - dark
    return dark, max(typical, abs(dark) * 0.02, 1e-9)


def deep_stretch(land: np.ndarray) -> tuple[float, float]:
    """Anchored on the bulk of the land, so that cloud which escaped cannot darken it much. But whatever is clearly
    coloured is no cloud, and keeps its room: the bulk may be a rough sea."""
    low, bulk, high = np.percentile(land, (0.1, 50, 99.9)).tolist()
    coloured = land[land.min(1) - low < 0.6 * (land.max(1) - low)]
    least = float(np.percentile(coloured, 99)) if len(coloured) else low
    high = min(high, max(low + HEADROOM * (bulk - low), least))
    return low, max(high, low + max(abs(low), 1) * 1e-6)


def dull_stretch(land: np.ndarray) -> tuple[float, float] | None:
    """A sheet of plain forest has no bright pixel, though it is well exposed. So the gain follows the bulk."""
    low, bulk, high = np.percentile(land, (0.1, 50, 99.9)).tolist()
    if high - low < 8:
        return None
    if bulk < DULL and high < 160:
        return 0, max(high, 255 * bulk / EXPOSED)
    if low > HAZE and high - low < 160:
        return low, max(high, low + 255 / MOST_HAZE_GAIN)
    return None


def doubt_about(land: np.ndarray) -> str | None:
    red, green, blue = land.T
    if len(land) < 1000 or not land.std():
        return None
    if (red == green).all() and (green == blue).all():
        return "has no colour, so it seems to be a hillshade or a panchromatic image"
    if np.mean(red > 1.5 * np.maximum(green, blue)) > 0.6:  # vegetation glows in infrared; even red soil does not
        return "seems to be in false colour, with infrared as red"
    return None


def stretched(values: np.ndarray, low: float, high: float) -> np.ndarray:
    values = values.astype(np.float32, copy=False)
    gain = 255 / (high - low)
    return cv2.addWeighted(values, gain, values, 0, -low * gain, dtype=cv2.CV_8U)
