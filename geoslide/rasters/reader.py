"""Reads windows of the working grid. Chunks are decoded in parallel and kept, so overlapping tiles share them."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from typing import NamedTuple, Self

import cv2
import numpy as np
from affine import Affine

from geoslide.geometry.tiling import Window
from geoslide.rasters import collar
from geoslide.rasters.scene import Scene
from geoslide.rasters.stored import SEQUENTIAL_DRIVERS, StoredPixels
from geoslide.rasters.stretch import find_stretch, stretched

WARPED_CACHE_PIXELS = 100_000_000  # a row of tiles crosses a rotated file's strips at a slant

Chunk = tuple[np.ndarray | None, np.ndarray | None]  # pixels, or None if empty; mask, or None if full


class Pixels(NamedTuple):
    rgb: np.ndarray  # [H, W, 3] uint8, black where there is no data
    valid: np.ndarray  # [H, W] bool


class Reader:
    """A context manager that is safe to share between threads. It keeps enough chunks for a row of `tile`."""

    def __init__(self, scene: Scene, threads: int = 1, tile: int = 0) -> None:
        self.scene = scene
        self.grid = scene.grid
        x = self.grid.x
        y = self.grid.y
        self.averaged = Window(0, 0, x.size, y.size)
        self.stretch = None if scene.delivery.dtype == "uint8" else find_stretch(scene.delivery)
        self.by_thread: dict[int, StoredPixels] = {}
        self.pool = ThreadPoolExecutor(1 if scene.delivery.driver in SEQUENTIAL_DRIVERS else threads)
        chunks_across = len(x.chunks(0, min(x.size, self.grid.panel + tile)))
        kept = chunks_across * (tile // y.step + 3)
        if self.grid.warp and self.grid.warp.b:
            kept = max(kept, WARPED_CACHE_PIXELS // (x.step * y.step))
        self.lock = threading.Lock()
        self.chunk = lru_cache(kept)(self._start)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.pool.shutdown(cancel_futures=True)
        self.chunk.cache_clear()
        for stored in self.by_thread.values():
            stored.close()

    def read(self, window: Window) -> Pixels:
        if not (warp := self.grid.warp):
            return self._without_collar(window)
        corners = np.array([warp @ (x, y) for x in window[::2] for y in window[1::2]]).astype(int)
        around = Window(*corners.min(0).tolist(), *corners.max(0).tolist()).grown(4).within(self.averaged)
        if not around.width * around.height:
            return blank(window)
        rgb, valid = self._without_collar(around)
        # OpenCV counts from pixel centres.
        from_window = Affine.translation(window.x0 + 0.5, window.y0 + 0.5)
        into_around = Affine.translation(-around.x0 - 0.5, -around.y0 - 0.5)
        warp = into_around @ warp @ from_window
        matrix = np.reshape(warp[:6], (2, 3))
        size = (window.width, window.height)
        rgb = cv2.warpAffine(
            rgb, matrix, size, flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP, borderMode=cv2.BORDER_REPLICATE
        )
        mask = cv2.warpAffine(valid.view(np.uint8), matrix, size, flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)
        return Pixels(masked(rgb, mask), mask.view(bool))

    def _without_collar(self, window: Window) -> Pixels:
        pixels = self._assemble(window)
        if self.stretch:  # deep imagery's collars are found by their exact values
            return pixels
        white = collar.white_collar(pixels.rgb, lambda wide: self._assemble(wide).rgb, window, self.averaged)
        if white is None:
            return pixels
        valid = pixels.valid & ~white
        return Pixels(masked(pixels.rgb, valid.view(np.uint8)), valid)

    def _assemble(self, window: Window) -> Pixels:
        x = self.grid.x
        y = self.grid.y
        pixels = blank(window)
        inside = window.within(self.averaged)
        places = [(i, j) for j in y.chunks(inside.y0, inside.y1) for i in x.chunks(inside.x0, inside.x1)]
        with self.lock:
            futures = [self.chunk(i, j) for i, j in places]
        for (i, j), future in zip(places, futures):
            rgb, valid = future.result()
            chunk = Window(i * x.step, j * y.step, (i + 1) * x.step, (j + 1) * y.step)
            part = chunk.within(inside)
            if rgb is not None:
                pixels.rgb[part.slices(window)] = rgb[part.slices(chunk)]
                pixels.valid[part.slices(window)] = True if valid is None else valid[part.slices(chunk)]
        return pixels

    def _start(self, i: int, j: int) -> Future[Chunk]:
        return self.pool.submit(self._decode, i, j)

    def _decode(self, i: int, j: int) -> Chunk:
        x = self.grid.x
        y = self.grid.y
        if self.scene.delivery.dtype != "uint8" and self.stretch is None:
            return None, None
        window = Window(i * x.chunk, j * y.chunk, (i + 1) * x.chunk, (j + 1) * y.chunk)
        stored = self.by_thread.setdefault(threading.get_ident(), StoredPixels(self.scene.delivery, self.grid.overview))
        rgb, mask = stored.read(window.within(Window(0, 0, x.stored, y.stored)))
        if mask is not None and not mask.any():
            return None, None
        if self.stretch:
            rgb = stretched(rgb, *self.stretch)
        if mask is None:
            return self._average(rgb), None
        rgb = self._average(masked(rgb, mask))
        share = self._average(mask)
        valid = share > 127
        edge = valid & (share < 255)
        rgb[edge] = np.minimum(rgb[edge] * (255 / share[edge])[:, None], 255)  # the mean of the valid pixels alone
        return masked(rgb, valid.view(np.uint8)), valid

    def _average(self, image: np.ndarray) -> np.ndarray:
        """To one pixel at least, however thin the chunk."""
        fy = max(float(self.grid.y.ratio), 0.51 / image.shape[0])
        fx = max(float(self.grid.x.ratio), 0.51 / image.shape[1])
        return image if fx == fy == 1 else cv2.resize(image, None, fx=fx, fy=fy, interpolation=cv2.INTER_AREA)


def blank(window: Window) -> Pixels:
    return Pixels(np.zeros((window.height, window.width, 3), np.uint8), np.zeros((window.height, window.width), bool))


def masked(rgb: np.ndarray, mask: np.ndarray) -> np.ndarray:
    return cv2.bitwise_and(rgb, rgb, mask=mask)
