"""The stored pixels of a delivery, and which of them hold data."""

from collections.abc import Sequence
from functools import cached_property, partial
from itertools import groupby
from typing import Any

import cv2
import numpy as np
import rasterio.env
from affine import Affine
from rasterio.enums import MaskFlags

from geoslide.common.process import GDAL_CACHE_BYTES
from geoslide.geometry.tiling import Window
from geoslide.rasters import gdal
from geoslide.rasters.collar import BLACK, flat_areas, may_be_flat
from geoslide.rasters.delivery import Band, Delivery
from geoslide.rasters.kept import KeptBlocks
from geoslide.rasters.masks import MaskShapes, under_raster, under_shapes

SEQUENTIAL_DRIVERS = ("JPEG", "PNG")  # each new handle would decode the file from its start
PIXELS_ONLY = {"georef_sources": "PAM"}  # parsing a CRS takes longer than decoding a chunk. PAM may hold the nodata
CARRIERS = {1: np.uint8, 2: np.uint16, 4: np.int32, 8: np.float64}  # a type of each size that OpenCV takes


class StoredPixels:
    """A delivery's open files. They serve one thread of `Decoders`, as GDAL's handles are not thread-safe."""

    def __init__(self, delivery: Delivery, overview: int | None, settings: dict[str, Any], kept: KeptBlocks) -> None:
        self.delivery = delivery
        self.overview = overview
        self.datasets: dict[str, gdal.Dataset] = {}
        self.cached_bytes = 0
        self.settings = settings
        self.kept = kept

    def close(self) -> None:
        while self.datasets:
            self.datasets.popitem()[1].close()
        self.cached_bytes = 0

    def read(self, window: Window, keep: bool = False) -> tuple[np.ndarray, np.ndarray | None]:
        """[H, W, 3] values, and a mask that is 255 where there is data, or None if that is everywhere."""
        self._release_blocks()
        red = self.delivery.colours[0]
        with gdal.explained(red.path):
            gaps = self._tagged_gaps(window)
            if any(gap.all() for gap in gaps):  # nothing to decode
                return np.zeros((*gaps[0].shape, 3), self.delivery.dtype), np.zeros(gaps[0].shape, np.uint8)
            values = interleaved(self._bands(self.delivery.colours, window, keep))
            nodata = self._dataset(red).nodatavals[red.number - 1]
        gaps += blank_8bit(values, nodata) if self.delivery.dtype == "uint8" else blank_deep(values, nodata)
        gaps = [gap for gap in gaps if gap.any()]
        if self.delivery.offset:
            values = values + np.float32(self.delivery.offset)
        if not gaps:
            return values, None
        valid = ~np.logical_or.reduce(gaps)
        return values, valid.view(np.uint8) * np.uint8(255)

    @cached_property
    def whole(self) -> Window:
        red = self.delivery.colours[0]
        with gdal.explained(red.path):
            return Window(0, 0, *self._dataset(red).shape[::-1])

    def masked(self, window: Window) -> np.ndarray:
        """Where the delivery's masks, of which it has some, show cloud, cloud shadow or snow."""
        transform = self.delivery.transform @ Affine.scale(*np.divide(self.delivery.size, self.whole[2:]))
        layers = []
        for mask in self.delivery.masks:
            if isinstance(mask, MaskShapes):
                layers.append(under_shapes(mask, transform, window))
                continue
            with gdal.reading(mask.path, self.settings):
                if mask.path not in self.datasets:
                    self.datasets[mask.path] = gdal.open_dataset(mask.path)
                layers.append(
                    under_raster(mask, self.datasets[mask.path], self.delivery.crs, transform, self.whole, window)
                )
        return np.logical_or.reduce(layers)

    def _tagged_gaps(self, window: Window) -> list[np.ndarray]:
        gaps = []
        red = self.delivery.colours[0]
        flags = set(self._dataset(red).mask_flag_enums[red.number - 1])
        if MaskFlags.per_dataset in flags and not {MaskFlags.alpha, MaskFlags.nodata} & flags:
            gaps.append(self._dataset(red).read_masks(red.number, window=gdal.ranges(window)) == 0)
        if self.delivery.alpha:
            gaps.append(self._bands([self.delivery.alpha], window)[0] == 0)
        return gaps

    def _bands(self, bands: Sequence[Band], window: Window, keep: bool = False) -> list[np.ndarray]:
        """Bands of one file are decoded together."""
        planes: list[np.ndarray] = []
        for _, own in groupby(bands, lambda band: band.path):
            together = tuple(own)
            key = together, self.overview
            decode = partial(gdal.read, self._dataset(together[0]), tuple(band.number for band in together))
            if keep:
                self.kept.keep(key, window, self.whole, decode)
            planes.extend(self.kept.read(key, window, self.whole, decode))
        self.cached_bytes += sum(plane.nbytes for plane in planes)
        return planes

    def _dataset(self, band: Band) -> gdal.Dataset:
        if band.path not in self.datasets:
            options = PIXELS_ONLY if self.delivery.driver == "GTiff" else {}
            self.datasets[band.path] = gdal.open_dataset(band.path, self.overview, **options)
        return self.datasets[band.path]

    def _release_blocks(self) -> None:
        """A host's GDAL may cache gigabytes. Closing the files frees our blocks, and leaves its settings alone."""
        if self.cached_bytes > GDAL_CACHE_BYTES and self.delivery.driver not in SEQUENTIAL_DRIVERS:
            if rasterio.env.get_gdal_config("GDAL_CACHEMAX") > GDAL_CACHE_BYTES:
                self.close()
            self.cached_bytes = 0


def interleaved(planes: list[np.ndarray]) -> np.ndarray:
    """[H, W, bands], several times faster than GDAL or NumPy makes it."""
    kind = np.result_type(*planes)
    carrier = CARRIERS[kind.itemsize]
    return cv2.merge([plane.astype(kind, copy=False).view(carrier) for plane in planes]).view(kind)


def blank_8bit(values: np.ndarray, nodata: float | None) -> list[np.ndarray]:
    """Real pixels often equal the nodata value in a band or two, and in specks of shadow or glare in all three."""
    ranges = [BLACK]
    if nodata is not None and 0 <= nodata <= 255:
        ranges.append((int(nodata), int(nodata), 3))
    return [flat_areas(values, *limits).view(bool) for limits in ranges if may_be_flat(values, *limits)]


def blank_deep(values: np.ndarray, nodata: float | None) -> list[np.ndarray]:
    """Collars, where all three bands are at one end of their range; and fill values, in any band."""
    red, green, blue = np.moveaxis(values, 2, 0)
    levels = [0] if values.dtype.kind == "f" else [0, np.iinfo(values.dtype).max]
    collars = [(red == level) & (green == level) & (blue == level) for level in levels if (red == level).any()]
    fills = [values == nodata] if nodata else []
    # Untagged fill values, such as -9999 and -3.4e38, lie far below any reflectance. NaN fails both tests.
    if values.dtype.kind == "f":
        fills.append(~((values > -9998) & (values < 1e30)))
    if values.dtype.kind == "i":
        fills.append(values <= -9999)
    return collars + [fill[..., 0] | fill[..., 1] | fill[..., 2] for fill in fills]
