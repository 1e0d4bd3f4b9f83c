"""One stretch to 8 bits for a whole scene and all three bands, from a bounded sample of its land."""

import cv2
import numpy as np

from geoslide.scenes import gdal
from geoslide.scenes.source import Source

PERCENTILES = (0.1, 99.9)
CELL = 16  # pixels a side of the squares that are judged to be land, or cloud or water
ENOUGH_CELLS, MOST_ROUNDS = 6000, 8
SMOOTH = 0.2  # of the contrast of the scene's rough cells: below this lie water and the inside of clouds
CLOUD = 3.0  # times the land's typical brightness above the darkest land: smooth and this bright is cloud
GLARE = 12.0  # likewise, whatever the texture: no bare ground is this bright


def find_stretch(source: Source, dataset: gdal.Dataset) -> tuple[float, float] | None:
    """The values that become 0 and 255, or None if the scene has no data. Sampling goes on until it has met land."""
    patches: list[tuple[np.ndarray, np.ndarray]] = []
    crumbs, land, rounds = [], np.zeros(0), 0
    for windows in gdal.sample_windows(dataset.width, dataset.height):
        for window in windows:
            values, valid = source.read(dataset, window)
            valid = np.ones(values.shape[:2], bool) if valid is None else valid > 0
            whole = cells(valid).all((2, 3))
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
    rough = contrast >= SMOOTH * np.percentile(contrast, 97)
    dark = np.percentile(values[rough, ::4, ::4], 1)
    typical = max(np.median(level[rough]) - dark, 1e-12)
    cloud = ~rough & (level > dark + CLOUD * typical) | (peak > dark + GLARE * typical)
    # A cloud's edge is bright and rough, so the neighbours go too.
    start = 0
    for _, whole in patches:
        own, grid = slice(start, start := start + whole.sum()), np.zeros(whole.shape, np.uint8)
        grid[whole] = cloud[own]
        cloud[own] = cv2.dilate(grid, np.ones((5, 5), np.uint8))[whole] > 0
    return values[rough & ~cloud if (rough & ~cloud).any() else rough, ::2, ::2]


def stretched(values: np.ndarray, low: float, high: float) -> np.ndarray:
    values, gain = values.astype(np.float32, copy=False), 255 / (high - low)
    return cv2.addWeighted(values, gain, values, 0, -low * gain, dtype=cv2.CV_8U)
