"""The working grid, reached in two steps: averaging along the stored axes, then, only where needed, a warp."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
from affine import Affine

from geoslide.geometry.tiling import Window

# Averaging turns q stored pixels into p. These values of q share multiples with the usual block sizes, so that the
# raster splits into chunks that are whole blocks and whole working pixels, and each is decoded and averaged alone.
DENOMINATORS = sorted(odd * 2**power for odd in (1, 3, 5) for power in range(9))
CHUNK = 1024
STRIP_CHUNK = 512  # for a file of strips. It decides how the grid's size is rounded, which is part of a job's key
LARGEST_CHUNK = 3072
STRIP_PIXELS = 4_000_000
PANEL = 12288
STRIPED_PANEL = 49152  # working pixels across that are read before moving down


@dataclass(frozen=True)
class Axis:
    stored: int  # pixels in the file, or in its overview
    ratio: Fraction  # averaged pixels to stored ones, 1 at most
    chunk: int  # stored pixels that are decoded together

    @cached_property
    def step(self) -> int:
        return int(self.chunk * self.ratio)

    @property
    def size(self) -> int:
        whole, rest = divmod(self.stored, self.chunk)
        return max(1, whole * self.step + round(rest * float(self.ratio)))

    def chunks(self, start: int, stop: int) -> range:
        return range(start // self.step, math.ceil(stop / self.step))


@dataclass(frozen=True)
class Grid:
    width: int
    height: int
    transform: Affine  # from working pixels to the map, north up
    overview: int | None
    x: Axis
    y: Axis
    warp: Affine | None  # from working pixels to averaged ones
    panel: int

    @property
    def window(self) -> Window:
        return Window(0, 0, self.width, self.height)


def simple_ratio(ratio: float) -> Fraction:
    """The simplest usable fraction within 1% of `ratio`."""
    fractions = [Fraction(max(1, round(min(ratio, 1) * q)), q) for q in DENOMINATORS]
    return next((fraction for fraction in fractions if abs(fraction / min(ratio, 1) - 1) < 0.01), fractions[-1])


def multiple(unit: int, least: float) -> int:
    return unit * max(1, math.ceil(least / unit))


def axes(size: tuple[int, int], block: tuple[int, int], ratios: np.ndarray) -> tuple[Axis, Axis, bool]:
    """The two axes, and whether the file is striped. Strips are decoded across the whole width at once."""
    fractions = [simple_ratio(ratio) for ratio in ratios]
    units = [fraction.denominator for fraction in fractions]
    in_strips = block[0] >= size[0]
    side = STRIP_CHUNK if in_strips else CHUNK
    striped = in_strips and size[0] > side
    if striped:
        across = multiple(units[0], min(size[0], STRIPED_PANEL / float(fractions[0])))
        chunks = [across, multiple(units[1], max(block[1], min(side, STRIP_PIXELS / across)))]
    else:
        aligned = [math.lcm(unit, side) for unit, side in zip(units, block)]
        chunks = [multiple(a, side) if a <= LARGEST_CHUNK else multiple(u, 2048) for a, u in zip(aligned, units)]
    return Axis(size[0], fractions[0], chunks[0]), Axis(size[1], fractions[1], chunks[1]), striped


def working_grid(
    stored: Affine,
    size: tuple[int, int],
    block: tuple[int, int],
    ratios: np.ndarray,
    overview: int | None,
    pixel: np.ndarray,
) -> Grid:
    """`ratios` are working pixels to stored ones along the stored axes. `pixel` is a working pixel in map units."""
    x, y, striped = axes(size, block, ratios)
    averaged = stored @ Affine.scale(float(1 / x.ratio), float(1 / y.ratio))
    panel = STRIPED_PANEL if striped else PANEL
    if stored.b == stored.d == 0:
        pixel = np.abs([averaged.a, averaged.e]) / np.maximum(ratios, 1)
        if stored.a > 0 > stored.e and ratios.max() <= 1:
            return Grid(x.size, y.size, averaged, overview, x, y, None, panel)
    corners = np.array([averaged @ (column, row) for column in (0, x.size) for row in (0, y.size)])
    width, height = np.maximum(1, np.round(np.ptp(corners, axis=0) / pixel)).astype(int).tolist()
    transform = Affine(pixel[0], 0, corners[:, 0].min(), 0, -pixel[1], corners[:, 1].max())
    return Grid(width, height, transform, overview, x, y, ~averaged @ transform, panel)
