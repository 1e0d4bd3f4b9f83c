"""Reads windows of the working grid. Chunks are decoded in parallel and kept, so overlapping tiles share them."""

import threading
from collections.abc import Iterator
from concurrent.futures import Future
from functools import lru_cache
from typing import NamedTuple, Self

import cv2
import numpy as np
from affine import Affine

from geoslide.geometry.tiling import Window
from geoslide.rasters import clouds, collar
from geoslide.rasters.decoders import Decoders
from geoslide.rasters.exposure import Exposure, find_exposure, stretched
from geoslide.rasters.scene import Scene
from geoslide.rasters.stored import StoredPixels

WARPED_CACHE_PIXELS = 100_000_000  # a row of tiles crosses a rotated file's strips at a slant


class Chunk(NamedTuple):
    rgb: np.ndarray | None = None  # None if it is empty
    valid: np.ndarray | None = None  # None if it is full
    grades: np.ndarray | None = None  # how like cloud each pixel is; None if that is not asked

    @property
    def is_full(self) -> bool:
        return self.rgb is not None and self.valid is None


class Pixels(NamedTuple):
    rgb: np.ndarray  # [H, W, 3] uint8, black where there is no data
    valid: np.ndarray  # [H, W] bool: ground that can be examined
    cloud: np.ndarray | None = None  # [H, W] bool: data that is cloud, cloud shadow or snow, if there is any


class Reader:
    """A context manager that is safe to share between threads. It keeps enough chunks for a row of `tile`."""

    def __init__(
        self,
        scene: Scene,
        threads: int = 1,
        tile: int = 0,
        exposure: Exposure | None = None,
        keeps_sample: bool = False,
    ) -> None:
        """Give the `exposure` if another reader has found it. Keeping the sample saves time, and takes memory."""
        self.scene = scene
        self.grid = scene.grid
        x = self.grid.x
        y = self.grid.y
        self.averaged = Window(0, 0, x.size, y.size)
        self.decoders = Decoders(scene.delivery, threads, keeps_sample)
        try:
            self.exposure = exposure or find_exposure(self.decoders, self.grid.overview)
        except BaseException:
            self.decoders.close()
            raise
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
        self.decoders.close()
        self.chunk.cache_clear()

    def read(self, window: Window) -> Pixels:
        if not (warp := self.grid.warp):
            return self._without_cloud(window)
        corners = np.array([warp @ (x, y) for x in window[::2] for y in window[1::2]]).astype(int)
        around = Window(*corners.min(0).tolist(), *corners.max(0).tolist()).grown(4).within(self.averaged)
        if not around.width * around.height:
            return blank(window)
        rgb, valid, cloud = self._without_cloud(around)
        # OpenCV counts from pixel centres.
        from_window = Affine.translation(window.x0 + 0.5, window.y0 + 0.5)
        into_around = Affine.translation(-around.x0 - 0.5, -around.y0 - 0.5)
        warp = into_around @ warp @ from_window
        matrix = np.reshape(warp[:6], (2, 3))
        size = (window.width, window.height)
        rgb = cv2.warpAffine(
            rgb, matrix, size, flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP, borderMode=cv2.BORDER_REPLICATE
        )

        def moved(mask: np.ndarray) -> np.ndarray:
            return cv2.warpAffine(mask.view(np.uint8), matrix, size, flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)

        mask = moved(valid)
        return Pixels(masked(rgb, mask), mask.view(bool), None if cloud is None else moved(cloud).view(bool))

    def _without_cloud(self, window: Window) -> Pixels:
        pixels = self._without_collar(window)
        cloud = self._cloud(window) & pixels.valid if self.exposure.sky or self.scene.delivery.masks else None
        if cloud is None or not cloud.any():
            return pixels
        valid = pixels.valid & ~cloud
        return Pixels(masked(pixels.rgb, valid.view(np.uint8)), valid, cloud)

    def _cloud(self, window: Window) -> np.ndarray:
        if not self.exposure.sky:
            return self._grades(window) == clouds.MASKED
        pixel_m = (self.scene.delivery.pixel_m or 1) * self.scene.delivery.size[0] / self.averaged.width
        wide = window.grown(clouds.reach(pixel_m))
        grades = self._grades(wide)
        cloud = clouds.find_cloud(grades, pixel_m)
        if self.scene.delivery.dtype == "uint8" and cloud.any():
            inside = wide.within(self.averaged)
            grades[inside.slices(wide)] *= self._without_collar(inside).valid  # a white collar is no cloud
            cloud = clouds.find_cloud(grades, pixel_m)
        return cloud[window.slices(wide)]

    def _without_collar(self, window: Window) -> Pixels:
        pixels = self._assemble(window)
        if self.scene.delivery.dtype != "uint8":  # deep imagery's collars are found by their exact values
            return pixels
        white = collar.white_collar(pixels.rgb, lambda wide: self._assemble(wide).rgb, window, self.averaged)
        if white is None:
            return pixels
        valid = pixels.valid & ~white
        return Pixels(masked(pixels.rgb, valid.view(np.uint8)), valid)

    def _assemble(self, window: Window) -> Pixels:
        chunks = list(self._chunks(window))
        shape = window.height, window.width
        full = window == window.within(self.averaged) and all(chunk.is_full for chunk, _, _ in chunks)
        pixels = Pixels(np.empty((*shape, 3), np.uint8), all_true(shape)) if full else blank(window)
        for chunk, source, target in chunks:
            if chunk.rgb is not None:
                pixels.rgb[target] = chunk.rgb[source]
                if not full:
                    pixels.valid[target] = True if chunk.valid is None else chunk.valid[source]
        return pixels

    def _grades(self, window: Window) -> np.ndarray:
        grades = np.zeros((window.height, window.width), np.uint8)
        for chunk, source, target in self._chunks(window):
            if chunk.grades is not None:
                grades[target] = chunk.grades[source]
        return grades

    def _chunks(self, window: Window) -> Iterator[tuple[Chunk, tuple[slice, slice], tuple[slice, slice]]]:
        """Each chunk under a window, with where their common part lies in the one and in the other."""
        x = self.grid.x
        y = self.grid.y
        inside = window.within(self.averaged)
        places = [(i, j) for j in y.chunks(inside.y0, inside.y1) for i in x.chunks(inside.x0, inside.x1)]
        with self.lock:
            futures = [self.chunk(i, j) for i, j in places]
        for (i, j), future in zip(places, futures):
            extent = Window(i * x.step, j * y.step, (i + 1) * x.step, (j + 1) * y.step)
            part = extent.within(inside)
            yield future.result(), part.slices(extent), part.slices(window)

    def _start(self, i: int, j: int) -> Future[Chunk]:
        return self.decoders.submit(self.grid.overview, self._decode, i, j)

    def _decode(self, stored: StoredPixels, i: int, j: int) -> Chunk:
        x = self.grid.x
        y = self.grid.y
        window = Window(i * x.chunk, j * y.chunk, (i + 1) * x.chunk, (j + 1) * y.chunk)
        window = window.within(Window(0, 0, x.stored, y.stored))
        if not self.exposure.has_data and not self.scene.delivery.masks:
            return Chunk()
        values, mask = stored.read(window)
        if mask is not None and not mask.any():
            return Chunk()
        rgb = self._in_8_bits(values)
        if mask is None:
            rgb = self._average(rgb)
            chunk = Chunk(rgb)
        else:
            rgb = self._average(masked(rgb, mask))
            share = self._average(mask)
            valid = share > 127
            edge = valid & (share < 255)
            rgb[edge] = np.minimum(rgb[edge] * (255 / share[edge])[:, None], 255)  # the mean of the valid pixels alone
            chunk = Chunk(masked(rgb, valid.view(np.uint8)), valid)
        if self.scene.delivery.masks:
            grades = stored.masked(window) * np.uint8(clouds.MASKED)
        elif self.exposure.sky:
            grades = self.exposure.sky.grades(values)
        else:
            return chunk
        grades = grades if mask is None else masked(grades, mask)
        return chunk._replace(grades=cv2.resize(grades, rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT))

    def _in_8_bits(self, values: np.ndarray) -> np.ndarray:
        if self.exposure.stretch or values.dtype != np.uint8:
            return stretched(values, *self.exposure.stretch or (0, 1))  # with no land, all of it is masked
        return values

    def _average(self, image: np.ndarray) -> np.ndarray:
        """To one pixel at least, however thin the chunk."""
        fy = max(float(self.grid.y.ratio), 0.51 / image.shape[0])
        fx = max(float(self.grid.x.ratio), 0.51 / image.shape[1])
        return image if fx == fy == 1 else cv2.resize(image, None, fx=fx, fy=fy, interpolation=cv2.INTER_AREA)


def blank(window: Window) -> Pixels:
    return Pixels(np.zeros((window.height, window.width, 3), np.uint8), np.zeros((window.height, window.width), bool))


def all_true(shape: tuple[int, int]) -> np.ndarray:
    """Read-only, so that full tiles can share it."""
    count = shape[0] * shape[1]
    return trues(2 ** count.bit_length())[:count].reshape(shape)


@lru_cache(16)
def trues(count: int) -> np.ndarray:
    return np.broadcast_to(np.ones(count, bool), count)


def masked(rgb: np.ndarray, mask: np.ndarray) -> np.ndarray:
    return cv2.bitwise_and(rgb, rgb, mask=mask)
