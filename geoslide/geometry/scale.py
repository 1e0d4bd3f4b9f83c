"""The pixel sizes that a model learnt, from which follows the size that a scene is worked at."""

from typing import NamedTuple

TOLERANCE = 1.05
SMALLEST_SIDE = 128  # working pixels that a small, fine scene keeps: a landslide that fills a few would be missed


class Scale(NamedTuple):
    """In metres a pixel."""

    finest: float = 1.5  # finer imagery is averaged to this
    coarsest: float = 10 / 3  # coarser imagery is enlarged to this
    limit: float = 10.0  # imagery coarser than this is unlike any that the model has seen

    def accepts(self, pixel: float) -> bool:
        return pixel <= self.limit * TOLERANCE

    def working(self, pixel: float, side: float) -> float:
        """For a scene of `side` stored pixels a side. One that is not accepted stays as it is."""
        if not self.accepts(pixel):
            return pixel
        if pixel > self.coarsest * TOLERANCE:
            return self.coarsest
        return max(pixel, min(self.finest, side * pixel / SMALLEST_SIDE))
