"""Window arithmetic, in working pixels. No I/O."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

BLOCK = 2000
PATCH = 640
PATCHES = 4  # the LP-YOLO paper's cross-cut
PATCH_STEP = (BLOCK - PATCH) / (PATCHES - 1)
CROSSCUT_OVERLAP = round(PATCH - PATCH_STEP)
Span = tuple[int, int]


class Window(NamedTuple):
    """Columns x0 to x1 and rows y0 to y1, the ends left out."""

    x0: int
    y0: int
    x1: int
    y1: int

    @property
    def width(self) -> int:
        return self.x1 - self.x0

    @property
    def height(self) -> int:
        return self.y1 - self.y0

    def grown(self, margin: int) -> "Window":
        return Window(self.x0 - margin, self.y0 - margin, self.x1 + margin, self.y1 + margin)

    def moved(self, x: int, y: int) -> "Window":
        return Window(self.x0 + x, self.y0 + y, self.x1 + x, self.y1 + y)

    def within(self, other: "Window") -> "Window":
        x0 = max(self.x0, other.x0)
        y0 = max(self.y0, other.y0)
        return Window(x0, y0, max(x0, min(self.x1, other.x1)), max(y0, min(self.y1, other.y1)))

    def slices(self, of: "Window") -> tuple[slice, slice]:
        """Where this window lies in an array that holds `of`."""
        return slice(self.y0 - of.y0, self.y1 - of.y0), slice(self.x0 - of.x0, self.x1 - of.x0)


def spans(length: int, size: int, overlap: int) -> list[Span]:
    """The last span is cut to the scene: shifting it inwards would run the network twice on the same ground."""
    return [(start, min(start + size, length)) for start in range(0, max(1, length - overlap), size - overlap)]


def crosscut_spans(length: int) -> list[Span]:
    corners = [corner for corner, _ in spans(length, BLOCK, CROSSCUT_OVERLAP)]
    starts = [corner + round(k * PATCH_STEP) for corner in corners for k in range(PATCHES)]
    needed = [start for start in starts if start == 0 or start + CROSSCUT_OVERLAP < length]
    return [(start, min(start + PATCH, length)) for start in needed]


def tiles(width: int, height: int, scheme: str = "overlap", tile: int = 1920, overlap: int = 300) -> list[Window]:
    columns, rows = (crosscut_spans(n) if scheme == "crosscut" else spans(n, tile, overlap) for n in (width, height))
    return [Window(x0, y0, x1, y1) for y0, y1 in rows for x0, x1 in columns]


def core(tile: Window, scene: Window, overlap: int) -> Window:
    """The part of a tile that lies deeper in it than in its neighbours. The cores cover the scene."""
    inner = tile.grown(-(overlap // 2))
    return Window(*(own if own == edge else inside for own, edge, inside in zip(tile, scene, inner)))


def blocks(windows: Iterable[Window], width: int, height: int) -> list[list[Window]]:
    """Groups tiles by where they start, and orders the groups down each column, so that neighbours share pixels."""
    groups = defaultdict(list)
    for window in windows:
        groups[window.x0 // width, window.y0 // height].append(window)
    return [groups[key] for key in sorted(groups)]
