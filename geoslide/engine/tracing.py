"""From each landslide's cells to its polygon. The edge is the mask's own contour, which is finer than its cells.

It is marching squares, for all of a tile's landslides at once: a library would trace one landslide a call.
"""

from typing import NamedTuple

import numpy as np
import shapely

from geoslide.geometry.shapes import polygonal
from geoslide.geometry.tiling import Window
from geoslide.models.model import OUTLINE_STRIDE

SPECK = 2 * OUTLINE_STRIDE**2  # pixels: a smaller part or hole says nothing
SIDES = np.array([(0, -1), (1, 0), (0, 1), (-1, 0)])  # x and y of the step across each side of a cell, clockwise


class Edges(NamedTuple):
    """The sides where a landslide's cells meet other ground."""

    cell: np.ndarray
    side: np.ndarray  # a row of SIDES
    reach: np.ndarray  # how far across that side the contour runs, from this cell's centre at 0 to the next's at 1
    following: np.ndarray  # the next edge of the same ring


def trace(height: np.ndarray, cells: np.ndarray, landslide: np.ndarray, place: Window) -> np.ndarray:
    """The outline of each landslide, cut to `place`, whose corner is that of cell (1, 1).

    `landslide` is the number of each of `cells`, from 0 and with no gaps.
    """
    labels = np.full(height.size, -1, np.int32)
    labels[cells] = landslide
    edges = find_edges(height, cells, labels)
    first, steps = in_rings(edges.following)
    row, column = np.divmod(edges.cell, height.shape[1])
    x = (column - 0.5 + SIDES[edges.side, 0] * edges.reach) * OUTLINE_STRIDE
    y = (row - 0.5 + SIDES[edges.side, 1] * edges.reach) * OUTLINE_STRIDE
    areas = np.bincount(first, x * y[edges.following] - y * x[edges.following]) / 2  # negative for a hole
    owner = labels[edges.cell]
    rings = rings_to_keep(np.flatnonzero(steps == 0), areas, owner)

    points = np.column_stack((x.clip(0, place.width) + place.x0, y.clip(0, place.height) + place.y0))
    order, ring_ends = along_rings(rings, first, steps)
    shape_ends = np.append(0, np.bincount(owner[rings]).cumsum())
    shapes = shapely.from_ragged_array(shapely.GeometryType.POLYGON, points.take(order, 0), (ring_ends, shape_ends))
    in_parts = np.bincount(owner[rings], areas[rings] > 0) > 1
    was_cut = np.bincount(owner, (x < 0) | (y < 0) | (x > place.width) | (y > place.height)) > 0
    shapes[in_parts & ~was_cut] = shapely.build_area(shapes[in_parts & ~was_cut])  # each part was taken for a hole
    shapes[was_cut] = polygonal(shapes[was_cut])
    return shapes


def find_edges(height: np.ndarray, cells: np.ndarray, labels: np.ndarray) -> Edges:
    across = SIDES @ (1, height.shape[1])
    own = labels[cells]
    side, row = np.divmod(np.flatnonzero(labels[cells + across[:, None]] != own), len(cells))
    cell = cells[row]
    own = own[row]
    outside = cell + across[side]
    ahead = cell + np.roll(across, -1)[side]
    corner = ahead + across[side]

    depth = np.abs(height.ravel()) + np.float32(0.01)
    inner = depth[cell]
    outer = depth[outside]
    goes_on = labels[ahead] == own
    bridged = inner + depth[corner] > outer + depth[ahead]  # cells that meet at a corner join, or the other two do
    turns_out = (labels[corner] == own) & (goes_on | bridged)
    next_cell = np.where(turns_out, corner, np.where(goes_on, ahead, cell))
    next_side = np.where(turns_out, side - 1, side + ~goes_on) & 3
    number = np.empty((4, height.size), np.int32)
    number[side, cell] = np.arange(len(cell))
    reach = inner / (inner.astype(float) + outer)
    return Edges(cell, side, reach, number[next_side, next_cell].astype(int))


def in_rings(following: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each edge, the first edge of its ring, and the steps to that. Each round looks twice as far ahead."""
    nearest = np.arange(len(following)) << 32  # an edge in the upper bits, and the steps in the lower
    ahead = following
    distance = 1
    while True:
        better = nearest[ahead] + distance
        if (better >= nearest).all():
            return nearest >> 32, nearest & 0xFFFFFFFF
        nearest = np.minimum(nearest, better)
        ahead = ahead[ahead]
        distance *= 2


def rings_to_keep(rings: np.ndarray, areas: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """Landslide by landslide: its largest ring, and then any others that are more than a speck."""
    rings = rings[np.lexsort((-areas[rings], owner[rings]))]
    largest = np.diff(owner[rings], prepend=-1) > 0
    return rings[largest | (np.abs(areas[rings]) >= SPECK)]


def along_rings(rings: np.ndarray, first: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The edges of some rings in order, each ring closed, and where each starts and ends."""
    ends = np.append(0, (np.bincount(first)[rings] + 1).cumsum())
    start = np.full(len(first), -1)
    start[rings] = ends[:-1]
    edges = np.flatnonzero(start[first] >= 0)
    order = np.empty(ends[-1], int)
    order[start[first[edges]] + steps[edges]] = edges
    order[ends[1:] - 1] = rings
    return order, ends
