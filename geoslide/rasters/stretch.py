"""One stretch to 8 bits for a whole scene and all three bands, from a bounded sample of its land."""

from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

import cv2
import numpy as np

from geoslide.rasters import gdal
from geoslide.rasters.delivery import Delivery
from geoslide.rasters.stored import StoredPixels

PERCENTILES = (0.1, 99.9)
CELL = 16  # pixels a side of the squares that are judged to be land, or cloud or water
ENOUGH_CELLS = 6000
MOST_ROUNDS = 8
SMOOTH = 0.04  # a cell's contrast, below which lie water and the inside of clouds; less in a hazy scene
SOFT = 0.1  # likewise for a cloud's core, which a scar is too rough or too narrow to have
CLOUD = 3.0  # times the land's typical brightness above the darkest land: cloud is brighter
GLARE = 40.0  # likewise, whatever the texture: no bare ground is this bright
SCATTERED = 0.5  # of the land lies near cloud
NEAR = np.ones((3, 3), np.uint8)


class Patch(NamedTuple):
    """A sampled window, as the cells that are full of data."""

    cells: np.ndarray  # [N, CELL, CELL, 3]
    places: np.ndarray  # [rows, columns]: True at each of the N


def find_stretch(delivery: Delivery) -> tuple[float, float] | None:
    """The values that become 0 and 255, or None if the scene has no data. Sampling goes on until it has met land."""
    patches: list[Patch] = []
    crumbs = []  # data that fills no cell
    land = np.zeros(0)
    rounds = 0
    with closing(StoredPixels(delivery)) as stored:
        for windows in gdal.sample_windows(*delivery.size):
            for window in windows:
                values, mask = stored.read(window)
                valid = np.ones(values.shape[:2], bool) if mask is None else mask > 0
                full = np.asarray(cells(valid).all((2, 3)))
                if full.any():
                    patches.append(Patch(cells(values)[full].astype(np.float32), full))
                elif valid.any():
                    crumbs.append(values[valid])
            rounds += bool(patches or crumbs)
            if patches:
                land = land_cells(patches)
            if len(land) >= ENOUGH_CELLS or rounds >= MOST_ROUNDS:
                break
    if not rounds:
        return None
    low, high = np.percentile(land if len(land) else np.concatenate(crumbs), PERCENTILES).tolist()
    least_range = max(abs(low), 1) * 1e-6
    return low, max(high, low + least_range)


def cells(array: np.ndarray) -> np.ndarray:
    """[H, W, ...] as [rows, columns, CELL, CELL, ...]."""
    rows = array.shape[0] // CELL
    columns = array.shape[1] // CELL
    whole = array[: rows * CELL, : columns * CELL]
    return whole.reshape(rows, CELL, columns, CELL, *array.shape[2:]).swapaxes(1, 2)


def land_cells(patches: list[Patch]) -> np.ndarray:
    """Leaves out cloud and water, or the stretch would depend on how much of them there is."""
    values = np.concatenate([patch.cells for patch in patches])
    # Means of 4 x 4 pixels keep the land's texture and lose the sensor's noise.
    reduced = cv2.resize(values.reshape(-1, CELL, 3), None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    grey = reduced.mean(2).reshape(len(values), -1)
    lower, level, upper, peak = np.percentile(grey, (25, 50, 75, 100), axis=1)
    darkest_level = 0.1 * np.median(np.abs(level)) + 1e-12
    contrast = (upper - lower) / np.maximum(np.abs(level), darkest_level)
    smooth = contrast < min(SMOOTH, 0.2 * np.percentile(contrast, 99.5))

    colours = values[:, ::4, ::4].mean((1, 2))
    coloured = ~smooth & (np.ptp(colours, axis=1) > 0.1 * np.abs(level))  # as cloud is not
    surely_land = coloured if coloured.sum() > 0.03 * (~smooth).sum() else ~smooth
    dark = np.percentile(colours[surely_land], 1)
    typical = max(np.median(level[surely_land]) - dark, 1e-12)
    brightness = (level - dark) / typical
    peak_brightness = (peak - dark) / typical

    # A cloud has a bright, soft core. Near one, whatever is half as bright is cloud too; where they are scattered
    # over the land, that goes for the whole scene.
    cloud = peak_brightness > GLARE
    core = spread((brightness > CLOUD) & (contrast < SOFT), patches, cv2.erode, rim=1)
    if core.any():
        patch_of_cell = np.repeat(np.arange(len(patches)), [len(patch.cells) for patch in patches])
        near_core = np.isin(patch_of_cell, patch_of_cell[core])
        scattered = near_core[surely_land].mean() > SCATTERED
        half_as_bright = peak_brightness > np.median(peak_brightness[core]) / 2
        cloud |= half_as_bright & (near_core | scattered)
    water = smooth & (brightness < CLOUD)
    not_land = spread(cloud, patches, cv2.dilate) | water
    land = ~spread(not_land, patches, cv2.dilate, rim=1)  # what lies beyond a patch's rim is unknown
    return values[land if land.any() else surely_land, ::2, ::2]


def spread(flags: np.ndarray, patches: list[Patch], operation: Callable[..., np.ndarray], rim: int = 0) -> np.ndarray:
    """Erodes or dilates the cells' flags by one cell, within each patch. `rim` is the flag beyond its edge."""
    ends = np.cumsum([len(patch.cells) for patch in patches])
    results = []
    for own, patch in zip(np.split(flags, ends), patches):
        grid = np.zeros(patch.places.shape, np.uint8)
        grid[patch.places] = own
        grid = operation(grid, NEAR, borderType=cv2.BORDER_CONSTANT, borderValue=rim)
        results.append(grid[patch.places] > 0)
    return np.concatenate(results)


def stretched(values: np.ndarray, low: float, high: float) -> np.ndarray:
    values = values.astype(np.float32, copy=False)
    gain = 255 / (high - low)
    return cv2.addWeighted(values, gain, values, 0, -low * gain, dtype=cv2.CV_8U)
