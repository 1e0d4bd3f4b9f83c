"""A watershed of the outline mask: its landslide ground, cut along its own saddles into basins around each peak."""

from typing import NamedTuple

import cv2
import numpy as np

STEPS = np.array([(0, 0), (0, 1), (1, -1), (1, 0), (1, 1), (0, -1), (-1, 1), (-1, 0), (-1, -1)])  # rows and columns
FORWARDS = slice(1, 5)  # one of each pair of opposite steps


class Basins(NamedTuple):
    """Cells are numbered row by row. Basins are numbered from 0."""

    cells: np.ndarray  # of landslide ground
    of_cell: np.ndarray  # each of those cells' basin
    size: np.ndarray  # each basin's, in cells
    centre: np.ndarray  # [N, 2]: x and y, in cells
    patch: np.ndarray  # the connected ground that each lies in
    borders: np.ndarray  # [2, M] pairs of basins that touch, each both ways round, the highest saddle last


def find_basins(height: np.ndarray) -> Basins:
    """Landslide ground is where `height` is above zero, which its outermost cells are not."""
    ground = height > 0
    cells = np.flatnonzero(ground)
    depth = cv2.distanceTransform(ground.view(np.uint8), cv2.DIST_L2, 3).ravel()[cells]  # gives a plateau its saddles
    own_level = cv2.GaussianBlur(height, (5, 5), 0).ravel()[cells] + 0.01 * depth
    level = np.full(height.size, -np.inf, np.float32)
    level[cells] = own_level
    offsets = STEPS @ (height.shape[1], 1)
    number = np.full(height.size, -1, np.int32)
    number[cells] = np.arange(len(cells))

    uphill = number[cells + steepest_step(level, cells, offsets)].astype(int)
    tops = cells[uphill == np.arange(len(cells))]
    while ((further := uphill[uphill]) != uphill).any():
        uphill = further
    peaks = np.zeros(height.shape, np.uint8)
    peaks.flat[tops] = 1
    count, peak_numbers = cv2.connectedComponents(peaks)
    basin = peak_numbers.ravel()[cells[uphill]].astype(int) - 1

    size = np.bincount(basin, minlength=count - 1)
    y, x = np.divmod(cells, height.shape[1])
    centre = np.column_stack([np.bincount(basin, axis + 0.5, count - 1) / size for axis in (x, y)])
    patch = np.empty(count - 1, int)
    patch[basin] = cv2.connectedComponents(ground.view(np.uint8))[1].ravel()[cells]

    beside = number[cells + offsets[FORWARDS, None]].ravel()
    crossing = np.flatnonzero((beside >= 0) & (basin[beside] != np.tile(basin, 4)))
    cell = crossing % len(cells)
    other = beside[crossing]
    by_saddle = np.argsort(np.minimum(own_level[cell], own_level[other]))
    pairs = np.column_stack((basin[cell[by_saddle]], basin[other[by_saddle]]))
    return Basins(cells, basin, size, centre, patch, np.stack((pairs.ravel(), pairs[:, ::-1].ravel())))


def steepest_step(level: np.ndarray, cells: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The offset from each cell to its neighbour that is most steeply above it, or zero at a peak."""
    lengths = np.maximum(1, np.hypot(*STEPS.T), dtype=np.float32)
    slopes = (level[cells + offsets[:, None]] - level[cells]) / lengths[:, None]
    is_steepest = slopes == slopes.max(0)
    rank = np.arange(len(offsets), 0, -1, dtype=np.uint8)[:, None]  # argmax is slow across so short an axis
    return offsets[len(offsets) - (is_steepest * rank).max(0)]
