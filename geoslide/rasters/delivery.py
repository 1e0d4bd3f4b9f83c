"""What was delivered, as its headers tell it: bands and masks, in one file or several, and where they lie."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from affine import Affine

from geoslide.common.addresses import is_remote, name_of
from geoslide.common.errors import GeoslideError
from geoslide.common.files import PathLike
from geoslide.common.options import ReadOptions
from geoslide.rasters import gdal, remote
from geoslide.rasters.bands import rgb_bands, true_alpha
from geoslide.rasters.georeference import georeference, metres_a_unit


class Band(NamedTuple):
    path: str
    number: int  # from 1


@dataclass(frozen=True)
class Delivery:
    """All its bands lie on one grid. It holds no handle, so it can go to another machine."""

    path: str  # what the user named
    colours: tuple[Band, ...]  # red, green and blue
    alpha: Band | None
    dtype: str
    size: tuple[int, int]
    transform: Affine
    crs: str | None  # None for a photo
    unit_m: Affine | None  # from a step on the map to metres east and north, if known
    driver: str
    block: tuple[int, int]  # rows and columns that are decoded together
    overviews: tuple[int, ...]  # their factors
    files: tuple[str, ...]

    @property
    def band_numbers(self) -> tuple[int, ...]:
        return tuple(band.number for band in self.colours)

    @property
    def pixel_m(self) -> float | None:
        """A stored pixel on the ground: the geometric mean of its sides."""
        return math.sqrt(abs((self.unit_m @ self.transform).determinant)) if self.unit_m else None


def open_delivery(path: PathLike, options: ReadOptions, pixel_m: float | None = None) -> Delivery:
    """`pixel_m` is the pixel size of a picture with no georeference, if known."""
    path = located(os.fspath(path))
    name = name_of(path)
    with gdal.reading(path), gdal.open_dataset(path) as dataset:
        if dataset.count:
            gdal.check_header(dataset, path)
        transform, crs = georeference(dataset, path, options.crs)
        alpha = true_alpha(dataset)
        numbers = rgb_bands(dataset, name, options.bands, alpha)
        if len({dataset.dtypes[number - 1] for number in numbers}) > 1:
            raise GeoslideError(f"The colour bands of {name} differ in type. Use `gdal_translate -ot` on it.")
        unit_m = Affine.scale(pixel_m) if pixel_m else None
        if crs:
            frame = metres_a_unit(crs, transform @ (dataset.width / 2, dataset.height / 2), name)
            unit_m = Affine(*np.column_stack((frame, (0, 0))).ravel().tolist())
        return Delivery(
            path=path,
            colours=tuple(Band(path, number) for number in numbers),
            alpha=Band(path, alpha) if alpha and alpha not in numbers else None,
            dtype=dataset.dtypes[numbers[0] - 1],
            size=(dataset.width, dataset.height),
            transform=transform,
            crs=crs,
            unit_m=unit_m,
            driver=dataset.driver,
            block=gdal.block_shape(dataset),
            overviews=tuple(dataset.overviews(numbers[0])),
            files=tuple(dataset.files),
        )


def located(path: str) -> str:
    """As any process would find it."""
    if is_remote(path):
        with gdal.reading(path):  # even this makes GDAL look for credentials
            remote.forget(path)
    if not gdal.is_local(path):
        return path
    if Path(path).is_dir():
        raise GeoslideError(f"{path} is a folder. For many scenes, use `geoslide survey`.")
    if not Path(path).exists():
        raise GeoslideError(f"There is no file {path}. Check the path.")
    return str(Path(path).absolute())
