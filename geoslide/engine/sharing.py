"""The mask says where landslide ground is; the boxes say how it divides. Each basin goes to one landslide."""

from collections import defaultdict

import numpy as np

from geoslide.engine.basins import Basins
from geoslide.geometry import boxes as box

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
    inside = defaultdict(list)
    for row, basin in np.column_stack(box.touching(boxes, np.tile(basins.centre, 2))).tolist():
        inside[row].append(basin)
    size = basins.size.tolist()
    patch = basins.patch.tolist()
    owner = [-1] * len(size)
    for row in sorted(inside):
        free = defaultdict[int, int](int)
        for basin in inside[row]:
            free[patch[basin]] += size[basin] * (owner[basin] < 0)
        largest = max(free, key=free.__getitem__)
        if sum(free.values()) > OWN_SHARE * sum(size[basin] for basin in inside[row]):
            for basin in inside[row]:
                if owner[basin] < 0 and patch[basin] == largest:
                    owner[basin] = row
    return np.array(owner, int)


def spread(owner: np.ndarray, borders: np.ndarray) -> None:
    """Gives each free basin of a claimed patch to the neighbour across its highest saddle."""
    giver, taker = borders
    while (open_border := (owner[giver] >= 0) & (owner[taker] < 0)).any():
        owner[taker[open_border]] = owner[giver[open_border]]  # of several, the last stands
