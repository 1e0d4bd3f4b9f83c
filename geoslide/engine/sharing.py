"""The mask says where landslide ground is; the boxes say how it divides. Each basin goes to one landslide."""

import numpy as np

from geoslide.engine.basins import Basins
from geoslide.geometry import sweep

OWN_SHARE = 0.3  # of the landslide ground in a box: with less of it left, the box repeats a better one


def share_out(basins: Basins, boxes: np.ndarray) -> np.ndarray:
    """Each basin's landslide: the row of a box, or for a patch with no box on it, a number after those.

    `boxes` are in cells, the most confident first.
    """
    owner = claimed(basins, boxes)
    spread(owner, basins.borders)
    free = owner < 0
    owner[free] = len(boxes) + np.unique(basins.patch[free], return_inverse=True)[1]
    return owner


def claimed(basins: Basins, boxes: np.ndarray) -> np.ndarray:
    """In turn, each box takes the free basins that lie in it, of one patch. The others are mostly its neighbours'
    corners, or a small landslide inside a long one's box."""
    row, basin = sweep.touching(boxes, np.tile(basins.centre, 2))
    total = np.bincount(row, basins.size[basin], len(boxes))
    owner = np.full(len(basins.size), -1)
    while len(row):  # in each round, all the boxes that wait for no better one take their turn
        size = basins.size[basin]
        enough = np.bincount(row, size, len(boxes)) > OWN_SHARE * total
        best = np.full(len(owner), len(boxes))
        np.minimum.at(best, basin[enough[row]], row[enough[row]])
        waits = enough & (np.bincount(row, best[basin] < row, len(boxes)) > 0)
        turn = np.flatnonzero((enough & ~waits)[row])
        taken = turn[on_largest_patch(row[turn], basins.patch[basin[turn]], size[turn])]
        owner[basin[taken]] = row[taken]
        left = waits[row] & (owner[basin] < 0)
        row = row[left]
        basin = basin[left]
    return owner


def on_largest_patch(row: np.ndarray, patch: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Of the basins in each box, those of the patch that has the most ground there."""
    parts, part = np.unique(row << 32 | patch, return_inverse=True)
    rank = np.bincount(part, size).astype(int) * len(parts) + np.arange(len(parts))
    highest = np.zeros(row.max(initial=0) + 1, int)
    np.maximum.at(highest, parts >> 32, rank)
    return rank[part] == highest[row]


def spread(owner: np.ndarray, borders: np.ndarray) -> None:
    """Gives each free basin of a claimed patch to the neighbour across its highest saddle."""
    giver, taker = borders
    while (open_border := (owner[giver] >= 0) & (owner[taker] < 0)).any():
        owner[taker[open_border]] = owner[giver[open_border]]  # of several, the last stands
