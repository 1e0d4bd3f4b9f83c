"""Runs a model's transformer apart, one window at a time.

A window's features depend on its pixels alone. So they are kept by the pixels' digest, and neither the overlap of two
tiles nor ground with no data is worked out again. One window also fits in a core's cache, as a whole tile does not.
A window at a tile's edge costs only the cells that it has.
"""

import hashlib
import threading
from concurrent.futures import ThreadPoolExecutor

import cachetools
import cv2
import numpy as np
import onnxruntime as ort

KEPT = 1024  # windows, of 110 KB each: more than a row of tiles has
CELL = 16  # pixels a side that each feature stands for


class Transformer:
    def __init__(self, session: ort.InferenceSession, side: int, cores: int) -> None:
        """`session` has one thread."""
        self.side = side
        self.cores = cores

        @cachetools.cached(cachetools.LRUCache(KEPT), key=digest, condition=threading.Condition())
        def features_of(window: np.ndarray) -> np.ndarray:
            height, width, _ = window.shape
            padded = cv2.copyMakeBorder(window, 0, side - height, 0, side - width, cv2.BORDER_CONSTANT)
            cells = np.arange((side // CELL) ** 2).reshape(side // CELL, -1)[: height // CELL, : width // CELL]
            (features,) = session.run(None, {"tiles": padded[None], "cells": cells.ravel()})
            return features.reshape(*cells.shape, -1)

        self.features_of = features_of

    def features(self, tile: np.ndarray) -> np.ndarray:
        """[H / 16, W / 16, channels]"""
        tops, lefts = (range(self.side, length, self.side) for length in tile.shape[:2])
        with ThreadPoolExecutor(self.cores) as pool:
            seen = [pool.map(self._of_window, np.hsplit(row, lefts)) for row in np.vsplit(tile, tops)]
            return np.vstack([np.hstack(list(row)) for row in seen])

    def forget(self) -> None:
        self.features_of.cache_clear()

    def _of_window(self, window: np.ndarray) -> np.ndarray:
        return self.features_of(np.ascontiguousarray(window))


def digest(window: np.ndarray) -> tuple[int, bytes]:
    return len(window), hashlib.sha256(window.data).digest()
