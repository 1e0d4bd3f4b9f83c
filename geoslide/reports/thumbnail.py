"""A small picture of a scene, gathered from its tiles as they are examined, so that nothing is decoded again."""

import math
from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from geoslide.geometry.tiling import Window
from geoslide.rasters import Pixels

SIDE = 1600  # of a preview


class Thumbnail:
    """Safe to share between threads. It is the scene halved until once more would make it smaller than a preview."""

    def __init__(self, scene: Window, tiles: Sequence[Window]) -> None:
        self.halvings = max(0, int(math.log2(max(scene.width, scene.height) / SIDE)))
        width, height = self.reduced(scene)[2:]
        self.layers = [np.zeros((height, width, bands), np.uint8) for bands in (3, 1, 1)]  # as in `Pixels`
        self.missing = set(tiles)
        # Each tile gives the ground up to where the next starts, so that their order does not matter.
        self.next_x = dict(pairwise(sorted({tile.x0 for tile in tiles} | {scene.x1})))
        self.next_y = dict(pairwise(sorted({tile.y0 for tile in tiles} | {scene.y1})))

    def reduced(self, window: Window) -> Window:
        return Window(*(math.ceil(side / 2**self.halvings) for side in window))

    def add(self, window: Window, tile: Pixels) -> None:
        self.missing.discard(window)
        own = window._replace(x1=self.next_x[window.x0], y1=self.next_y[window.y0])
        part = self.reduced(own)
        if not part.width * part.height:
            return
        for layer, image in zip(self.layers, tile):
            if image is not None:
                small = shrunk(image[own.slices(window)].view(np.uint8), part)
                layer[part.y0 : part.y1, part.x0 : part.x1] = np.atleast_3d(small)

    def pixels(self, size: Window) -> Pixels:
        rgb, valid, cloud = (cv2.resize(layer, (size.width, size.height)) for layer in self.layers)
        return Pixels(rgb, valid > 0, cloud > 0)


def shrunk(image: np.ndarray, size: Window) -> np.ndarray:
    """Halving again and again averages many times faster than one large step does."""
    while image.shape[0] > 2 * size.height and image.shape[1] > 2 * size.width:
        image = cv2.resize(image, None, fx=0.5, fy=0.5)
    return cv2.resize(image, (size.width, size.height))
