"""Windows of the examples, through detect's own reader and a bounded cache, so that no scene is loaded whole."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import cv2
import numpy as np
import rasterio.features
import shapely
from affine import Affine
from cachetools import LRUCache

from geoslide.datasets import Example
from geoslide.geometry.tiling import Window
from geoslide.rasters import Reader

CELL = 512
CACHE_BYTES = 600 * 2**20
OPEN_SCENES = 8


class Readers(LRUCache):
    def popitem(self) -> Any:
        key, reader = super().popitem()
        reader.close()
        return key, reader


class Ground:
    """What lies outside an example's mapped area is black, like missing data. Each process fills its own caches."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self.examples = examples

    @cached_property
    def caches(self) -> tuple[LRUCache, Readers]:
        return LRUCache(CACHE_BYTES, len), Readers(OPEN_SCENES)

    def __getstate__(self) -> dict[str, Any]:
        return {"examples": self.examples}

    def read(self, number: int, window: Window) -> np.ndarray:
        """`window` lies within the scene."""
        whole = self.examples[number].scene.grid.window
        image = np.empty((window.height, window.width, 3), np.uint8)
        for y in range(window.y0 // CELL * CELL, window.y1, CELL):
            for x in range(window.x0 // CELL * CELL, window.x1, CELL):
                cell = Window(x, y, x + CELL, y + CELL).within(whole)
                part = cell.within(window)
                image[part.slices(window)] = self.cell(number, cell).reshape(cell.height, -1, 3)[part.slices(cell)]
        return image

    def cell(self, number: int, cell: Window) -> np.ndarray:
        """Flat, so that its length is its size in the cache."""
        cells, readers = self.caches
        example = self.examples[number]
        if (number, cell) not in cells:
            if number not in readers:
                readers[number] = Reader(example.scene)
            rgb = readers[number].read(cell).rgb
            if example.area is not None and not example.area.covers(shapely.box(*cell)):
                inside = rasterio.features.rasterize(
                    [example.area], rgb.shape[:2], transform=Affine.translation(*cell[:2]), dtype="uint8"
                )
                rgb = cv2.bitwise_and(rgb, rgb, mask=inside)
            cells[number, cell] = rgb.ravel()
        return cells[number, cell]
