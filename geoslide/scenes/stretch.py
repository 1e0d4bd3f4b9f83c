"""One stretch to 8 bits for a whole scene and all three bands, from a bounded sample of its land."""

from collections.abc import Callable

import cv2
import numpy as np

from geoslide.scenes import gdal
from geoslide.scenes.source import Source

PERCENTILES = (0.1, 99.9)
CELL = 16  # pixels a side of the squares that are judged to be land, or cloud or water
ENOUGH_CELLS, MOST_ROUNDS = 6000, 8
SMOOTH = 0.04  # a cell's contrast, below which lie water and the inside of clouds; less in a hazy scene
SOFT = 0.1  # likewise for a cloud's core, which a scar is too rough or too narrow to have
CLOUD = 3.0  # times the land's typical brightness above the darkest land: cloud is brighter
SCATTERED = 0.5  # of the land lies near cloud
NEAR = np.ones((3, 3), np.uint8)
GLARE = 40.0  # likewise, whatever the texture: no bare ground is this bright


def find_stretch(source: Source, dataset: gdal.Dataset) -> tuple[float, float] | None:
    """The values that become 0 and 255, or None if the scene has no data. Sampling goes on until it has met land."""
    patches: list[tuple[np.ndarray, np.ndarray]] = []
    crumbs, land, rounds = [], np.zeros(0), 0
    for windows in gdal.sample_windows(dataset.width, dataset.height):
        for window in windows:
            values, valid = source.read(dataset, window)
            valid = np.ones(values.shape[:2], bool) if valid is None else valid > 0
            whole = np.asarray(cells(valid).all((2, 3)))
            if whole.any():
                patches.append((cells(values)[whole].astype(np.float32), whole))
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
    return low, max(high, low + max(abs(low), 1) * 1e-6)


def cells(array: np.ndarray) -> np.ndarray:
    """[H, W, ...] as [rows, columns, CELL, CELL, ...]."""
    rows, columns = array.shape[0] // CELL, array.shape[1] // CELL
    return array[: rows * CELL, : columns * CELL].reshape(rows, CELL, columns, CELL, *array.shape[2:]).swapaxes(1, 2)


def land_cells(patches: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Leaves out cloud and water, or the stretch would depend on how much of them there is."""
    values = np.concatenate([values for values, _ in patches])
    # Means of 4 x 4 pixels keep the land's texture and lose the sensor's noise.
    grey = cv2.resize(values.reshape(-1, CELL, 3), None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA).mean(2)
    quiet, level, loud, peak = np.percentile(grey.reshape(len(values), -1), (25, 50, 75, 100), axis=1)
    contrast = (loud - quiet) / np.maximum(np.abs(level), 0.1 * np.median(np.abs(level)) + 1e-12)
    smooth = contrast < min(SMOOTH, 0.2 * np.percentile(contrast, 99.5))
    colours = values[:, ::4, ::4].mean((1, 2))
    coloured = ~smooth & (np.ptp(colours, axis=1) > 0.1 * np.abs(level))  # as cloud is not
    sure = coloured if coloured.sum() > 0.03 * (~smooth).sum() else ~smooth
    dark = np.percentile(colours[sure], 1)
    height, peak = (np.array([level, peak]) - dark) / max(np.median(level[sure]) - dark, 1e-12)

    ends = np.cumsum([len(own) for own, _ in patches])
    patch = ends.searchsorted(np.arange(len(values)), "right")

    def spread(flags: np.ndarray, operation: Callable[..., np.ndarray], rim: int = 0) -> np.ndarray:
        """Erodes or dilates flags by one cell, within each patch."""
        results = []
        for own, (_, whole) in zip(np.split(flags, ends), patches):
            grid = np.zeros(whole.shape, np.uint8)
            grid[whole] = own
            results.append(operation(grid, NEAR, borderType=cv2.BORDER_CONSTANT, borderValue=rim)[whole] > 0)
        return np.concatenate(results)

    # A cloud has a bright, soft core. Near one, whatever is half as bright is cloud too; where they are scattered
    # over the land, that goes for the whole scene.
    cloud, core = peak > GLARE, spread((height > CLOUD) & (contrast < SOFT), cv2.erode, rim=1)
    if core.any():
        near = np.isin(patch, patch[core])
        cloud |= (peak > np.median(peak[core]) / 2) & (near | (near[sure].mean() > SCATTERED))
    # A patch's rim goes too, as what lies beyond it is unknown.
    land = ~spread(spread(cloud, cv2.dilate) | (smooth & (height < CLOUD)), cv2.dilate, rim=1)
    return values[land if land.any() else sure, ::2, ::2]


def stretched(values: np.ndarray, low: float, high: float) -> np.ndarray:
    values, gain = values.astype(np.float32, copy=False), 255 / (high - low)
    return cv2.addWeighted(values, gain, values, 0, -low * gain, dtype=cv2.CV_8U)
