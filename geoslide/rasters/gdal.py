"""Opening rasters with GDAL, so that damage is an error and never silently black pixels."""

import math
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.errors import NotGeoreferencedWarning, RasterioError, RasterioIOError
from rasterio.session import DummySession

from geoslide.common.addresses import is_remote, name_of
from geoslide.common.errors import GeoslideError, cause
from geoslide.geometry.tiling import Window
from geoslide.rasters import remote

Dataset: TypeAlias = rasterio.DatasetReader
MOST_PIXELS = 250e9
LONGEST_SIDE = 2_000_000
MOST_BLOCK_BYTES = 2**30
SAMPLE_SIDE = 256
SETTINGS = {
    "GDAL_ERROR_ON_LIBJPEG_WARNING": True,
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": False,  # that path reads a truncated file without complaint
}
WARNING_FILTERS = threading.Lock()  # two threads that changed them at once would leave them changed


def is_local(path: str) -> bool:
    """A file that the system can open, unlike an address or a member of an archive."""
    return not is_remote(path) and not path.startswith("/vsi")


@contextmanager
def reading(path: str, remote_settings: dict[str, Any] | None = None) -> Iterator[None]:
    with explained(path), environment(path, remote_settings):
        yield


def environment(path: str, remote_settings: dict[str, Any] | None = None) -> rasterio.Env:
    """The remote settings hold for a local file too, as a VRT may name addresses. Finding them takes a while."""
    listing: dict[str, Any] = {"GDAL_DISABLE_READDIR_ON_OPEN": True} if is_remote(path) else {}
    return rasterio.Env(session=DummySession(), **SETTINGS, **(remote_settings or remote.settings()), **listing)


@contextmanager
def explained(path: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise GeoslideError(f"Cannot read {name_of(path)}: its path or header is not UTF-8 text. Rename it.") from None
    except (RasterioError, CPLE_BaseError) as error:
        name = name_of(path)
        reason = cause(error).replace(path, name)
        advice = "If it is truncated or damaged, copy it again"
        if is_remote(path):
            advice = "Check the address and the connection"
        raise GeoslideError(f"Cannot read {name} as a raster ({reason}). {advice}.") from None


@contextmanager
def unplaced() -> Iterator[None]:
    """For what may have no georeference: a photo, or an array that rasterio makes a raster of."""
    with WARNING_FILTERS, warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        yield


def open_dataset(path: str, overview: int | None = None, **options: str) -> Dataset:
    """`options` are its driver's."""
    settings = options if overview is None else options | {"overview_level": overview}
    with unplaced():
        if is_local(path):
            return rasterio.open(Path(path), **settings)
        try:
            return rasterio.open(remote.gdal_path(path), **settings)
        except RasterioIOError as error:
            if not is_remote(path) or any(f"code: {code}" in str(error) for code in (404, 429, 500, 502, 503, 504)):
                raise
        remote.forget(path)
        with rasterio.Env(CPL_VSIL_CURL_USE_HEAD=False):  # some servers refuse HEAD
            return rasterio.open(remote.gdal_path(path), **settings)


def read_bytes(path: str) -> bytes | None:
    """A small file from wherever a raster may be, or None if it cannot be had."""
    with reading(path):
        return remote.download(path)


def read(dataset: Dataset, bands: tuple[int, ...], window: Window) -> np.ndarray:
    """[bands, H, W]"""
    return dataset.read(bands, window=ranges(window))


def ranges(window: Window) -> tuple[tuple[int, int], tuple[int, int]]:
    return (window.y0, window.y1), (window.x0, window.x1)


def check_size(name: str, width: float, height: float, advice: str) -> None:
    if width * height > MOST_PIXELS or max(width, height) > LONGEST_SIDE:
        raise GeoslideError(
            f"{name} comes to {width:,.0f} x {height:,.0f} pixels, past the size limit of {MOST_PIXELS / 1e9:.0f} "
            f"billion pixels and {LONGEST_SIDE:,} a side. {advice}"
        )


def check_header(dataset: Dataset, path: str) -> None:
    name = name_of(path)
    rows, columns = dataset.block_shapes[0]
    check_size(name, dataset.width, dataset.height, "If its header is not damaged, split it and use `geoslide survey`.")
    if rows * columns * dataset.count * np.dtype(dataset.dtypes[0]).itemsize > MOST_BLOCK_BYTES:
        raise GeoslideError(f"{name} is stored in blocks of over 1 GB. Save it again with `gdal_translate -of COG`.")
    if dataset.driver == "GTiff" and is_local(path):
        last = f"{(dataset.width - 1) // columns}_{(dataset.height - 1) // rows}"
        offset = dataset.get_tag_item(f"BLOCK_OFFSET_{last}", "TIFF", dataset.count)
        size = dataset.get_tag_item(f"BLOCK_SIZE_{last}", "TIFF", dataset.count)
        if int(offset or 0) + int(size or 0) > Path(path).stat().st_size:
            raise GeoslideError(f"{name} is truncated: it ends before its last pixels. Download or copy it again.")


def block_shape(dataset: Dataset) -> tuple[int, int]:
    """Rows and columns that are decoded together. A VRT's own blocks say nothing: its sources' do."""
    if dataset.driver == "VRT" and len(dataset.files) > 1:
        with open_dataset(dataset.files[-1]) as source:
            rows, columns = source.block_shapes[0]
            return rows, dataset.width if columns >= source.width else columns
    return dataset.block_shapes[0]


def sample_windows(width: int, height: int, side: int = SAMPLE_SIDE) -> Iterator[list[Window]]:
    """Rounds of about 64 windows, each round spread over the whole raster. Together they cover it."""
    columns = math.ceil(width / side)
    rows = math.ceil(height / side)
    across = math.ceil(columns / 8)
    down = math.ceil(rows / 8)
    whole = Window(0, 0, width, height)
    for shift in np.random.default_rng(0).permutation(across * down).tolist():
        xs = range(shift % across * side, width, across * side)
        ys = range(shift // across * side, height, down * side)
        yield [Window(x, y, x + side, y + side).within(whole) for y in ys for x in xs]
