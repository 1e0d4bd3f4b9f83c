"""Opening rasters with GDAL, so that damage is an error and never silently black pixels."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import unquote, urlsplit

import numpy as np
import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from geoslide.errors import GeoslideError, cause
from geoslide.tiling import Window

Dataset: TypeAlias = rasterio.DatasetReader
MOST_PIXELS, LONGEST_SIDE, MOST_BLOCK_BYTES = 250e9, 2_000_000, 2**30
SETTINGS = {
    "GDAL_CACHEMAX": 32 * 2**20,  # small, as the reader keeps decoded pixels itself
    "GDAL_ERROR_ON_LIBJPEG_WARNING": True,
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": False,  # that path reads a truncated file without complaint
    "GDAL_HTTP_CONNECTTIMEOUT": 20,
    "GDAL_HTTP_LOW_SPEED_TIME": 60,
    "GDAL_HTTP_LOW_SPEED_LIMIT": 1,
    "GDAL_HTTP_MAX_RETRY": 2,
    "GDAL_HTTP_RETRY_DELAY": 1,
}
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning, module="rasterio")  # photos are welcome


def is_url(path: str) -> bool:
    return bool(re.match(r"[a-z][a-z0-9+]+://", path))


def parts_of(path: str) -> tuple[str, ...]:
    """A URL's query and password may be secret, so they reach neither messages nor outputs."""
    return Path(unquote(urlsplit(path).path) if is_url(path) else path).absolute().parts[1:] or ("scene",)


def name_of(path: str) -> str:
    return parts_of(path)[-1]


@contextmanager
def reading(path: str) -> Iterator[None]:
    remote: dict[str, Any] = {"GDAL_DISABLE_READDIR_ON_OPEN": True} if is_url(path) else {}
    try:
        with rasterio.Env(**SETTINGS, **remote):
            yield
    except (RasterioError, CPLE_BaseError) as error:
        reason = re.sub(r"\?\S*|(?<=://)[^/\s]*@", "", cause(error).replace(path, name_of(path)))
        advice = "Check the address and the connection" if remote else "If it is truncated or damaged, copy it again"
        raise GeoslideError(f"Cannot read {name_of(path)} as a raster ({reason}). {advice}.") from None


def open_dataset(path: str, overview: int | None = None) -> Dataset:
    return rasterio.open(
        path if is_url(path) else Path(path), **({} if overview is None else {"overview_level": overview})
    )


def read(dataset: Dataset, bands: tuple[int, ...], window: Window) -> np.ndarray:
    """[H, W, bands]. GDAL fills that layout directly, which saves a transposing copy."""
    pixels = np.empty((window.height, window.width, len(bands)), dataset.dtypes[bands[0] - 1])
    dataset.read(bands, out=pixels.transpose(2, 0, 1), window=ranges(window))
    return pixels


def ranges(window: Window) -> tuple[tuple[int, int], tuple[int, int]]:
    return (window.y0, window.y1), (window.x0, window.x1)


def check_size(name: str, width: float, height: float, advice: str) -> None:
    if width * height > MOST_PIXELS or max(width, height) > LONGEST_SIDE:
        raise GeoslideError(
            f"{name} comes to {width:,.0f} x {height:,.0f} pixels, past the size limit of {MOST_PIXELS / 1e9:.0f} "
            f"billion pixels and {LONGEST_SIDE:,} a side. {advice}"
        )


def check_header(dataset: Dataset, path: str) -> None:
    name, (rows, columns) = name_of(path), dataset.block_shapes[0]
    check_size(name, dataset.width, dataset.height, "If its header is not damaged, split it and use `geoslide survey`.")
    if rows * columns * dataset.count * np.dtype(dataset.dtypes[0]).itemsize > MOST_BLOCK_BYTES:
        raise GeoslideError(f"{name} is stored in blocks of over 1 GB. Save it again with `gdal_translate -of COG`.")
    if dataset.driver == "GTiff" and not is_url(path):
        last = f"{(dataset.width - 1) // columns}_{(dataset.height - 1) // rows}"
        offset, size = (
            dataset.get_tag_item(f"BLOCK_{key}_{last}", "TIFF", dataset.count) for key in ("OFFSET", "SIZE")
        )
        if int(offset or 0) + int(size or 0) > Path(path).stat().st_size:
            raise GeoslideError(f"{name} is truncated: it ends before its last pixels. Download or copy it again.")


def block_shape(dataset: Dataset) -> tuple[int, int]:
    """Rows and columns that are decoded together. A VRT's own blocks say nothing: its sources' do."""
    if dataset.driver == "VRT" and len(dataset.files) > 1:
        with rasterio.open(dataset.files[-1]) as source:
            rows, columns = source.block_shapes[0]
            return rows, dataset.width if columns >= source.width else columns
    return dataset.block_shapes[0]


def sample_windows(width: int, height: int, side: int = 256) -> Iterator[list[Window]]:
    """Rounds of about 64 windows, each round spread over the whole raster. Together they cover it."""
    columns, rows = -(-width // side), -(-height // side)
    across, down = -(-columns // 8), -(-rows // 8)
    whole = Window(0, 0, width, height)
    for shift in np.random.default_rng(0).permutation(across * down).tolist():
        xs, ys = range(shift % across * side, width, across * side), range(shift // across * side, height, down * side)
        yield [Window(x, y, x + side, y + side).within(whole) for y in ys for x in xs]
