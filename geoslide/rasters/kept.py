"""What was decoded for a scene's sample, kept for its tiles. For a small scene, that is all of it."""

from collections.abc import Callable, Hashable

import numpy as np

from geoslide.geometry.tiling import Window
from geoslide.rasters.delivery import Delivery
from geoslide.rasters.gdal import SAMPLE_SIDE
from geoslide.rasters.grid import multiple

MOST_BYTES = 2**26
Decode = Callable[[Window], np.ndarray]  # gives [bands, H, W]


class KeptBlocks:
    """Threads may share it: at worst, two decode the same piece. A `key` says which bands of which file are meant."""

    def __init__(self, delivery: Delivery, wanted: bool) -> None:
        self.height, self.width = (multiple(side, SAMPLE_SIDE) for side in delivery.block)
        self.pixel_bytes = 3 * np.dtype(delivery.dtype).itemsize
        self.room = MOST_BYTES if wanted else 0
        self.kept: dict[tuple[Hashable, Window], np.ndarray] = {}

    def keep(self, key: Hashable, window: Window, whole: Window, decode: Decode) -> None:
        for piece in self._pieces(window, whole):
            if (key, piece) not in self.kept and piece.width * piece.height * self.pixel_bytes <= self.room:
                self.kept[key, piece] = planes = decode(piece)
                self.room -= planes.nbytes

    def read(self, key: Hashable, window: Window, whole: Window, decode: Decode) -> np.ndarray:
        """Decodes only what is not kept."""
        kept = {piece: self.kept.get((key, piece)) for piece in self._pieces(window, whole)} if self.kept else {}
        some = next((planes for planes in kept.values() if planes is not None), None)
        if some is None:
            return decode(window)
        result = np.empty((len(some), window.height, window.width), some.dtype)
        for piece, planes in kept.items():
            part = piece.within(window)
            result[:, *part.slices(window)] = decode(part) if planes is None else planes[:, *part.slices(piece)]
        return result

    def forget(self) -> None:
        self.kept = {}

    def _pieces(self, window: Window, whole: Window) -> list[Window]:
        """The file's blocks under a window, in groups of at least a sample's size."""
        lefts = range(window.x0 // self.width * self.width, window.x1, self.width)
        tops = range(window.y0 // self.height * self.height, window.y1, self.height)
        return [Window(x, y, x + self.width, y + self.height).within(whole) for y in tops for x in lefts]
