"""Which boxes overlap, by a sweep along horizontal bands.

A tree of shapes finds the same, but making a shape of each box takes longer than this, and holds Python's lock.
"""

from typing import NamedTuple

import numpy as np


class Banded(NamedTuple):
    """Each box, once for each band that it reaches into. The bands lie end to end, and this is sorted along them."""

    row: np.ndarray
    start: np.ndarray
    end: np.ndarray
    begins_here: np.ndarray  # whether this is the box's first band


def touching(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of `a` and of `b` that overlap or meet, in pairs, sorted."""
    firsts, seconds = banded(a, b)
    i, j = spread(seconds.start.searchsorted(firsts.start), seconds.start.searchsorted(firsts.end, "right"))
    k, m = spread(firsts.start.searchsorted(seconds.start, "right"), firsts.start.searchsorted(seconds.end, "right"))
    i = np.concatenate((i, m))
    j = np.concatenate((j, k))
    once = firsts.begins_here[i] | seconds.begins_here[j]
    return those_that_meet(a, firsts.row[i[once]], b, seconds.row[j[once]])


def pairs(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pair that overlaps or meets, once: the earlier row first, and sorted."""
    (line,) = banded(boxes)
    i, j = spread(np.arange(1, len(line.row) + 1), line.start.searchsorted(line.end, "right"))
    once = line.begins_here[i] | line.begins_here[j]
    one = line.row[i[once]]
    other = line.row[j[once]]
    return those_that_meet(boxes, np.minimum(one, other), boxes, np.maximum(one, other))


def those_that_meet(
    a: np.ndarray, first: np.ndarray, b: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    one = a.take(first, 0).T
    other = b.take(second, 0).T
    meet = (one[0] <= other[2]) & (other[0] <= one[2]) & (one[1] <= other[3]) & (other[1] <= one[3])
    return np.divmod(np.sort((first * len(b) + second)[meet]), max(1, len(b)))


def banded(*sets: np.ndarray) -> list[Banded]:
    """Some sets of boxes, on the same bands. Those are twice as high as the mean box, and no more than the boxes."""
    x0, y0, x1, y1 = np.concatenate(sets, dtype=float).T
    left = x0.min(initial=np.inf)
    top = y0.min(initial=np.inf)
    length = 2 * (x1 - left).max(initial=0) + 1
    height = max(2 * np.sum(y1 - y0), (y1 - top).max(initial=0)) / max(1, len(x0)) or 1
    lines = []
    for boxes in sets:
        first_band, last_band = ((boxes[:, 1::2] - top) / height).astype(int).T
        row, band = spread(first_band, last_band + 1)
        start = band * length + (boxes[:, 0] - left)[row]
        order = np.argsort(start)
        row = row[order]
        band = band[order]
        lines.append(Banded(row, start[order], band * length + (boxes[:, 2] - left)[row], band == first_band[row]))
    return lines


def spread(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every number from each start up to its end, after the row that it is of."""
    counts = np.maximum(ends - starts, 0)
    row = np.repeat(np.arange(len(counts)), counts)
    return row, np.arange(len(row)) + (starts + counts - counts.cumsum())[row]
