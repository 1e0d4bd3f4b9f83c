"""What was delivered, as its headers tell it: bands and masks, in one file or several, and where they lie."""

import math
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from affine import Affine

from geoslide.common.addresses import is_remote, name_of
from geoslide.common.errors import GeoslideError
from geoslide.common.options import ReadOptions
from geoslide.geometry.tiling import Window
from geoslide.rasters import gdal, remote
from geoslide.rasters.bands import rgb_bands, true_alpha
from geoslide.rasters.georeference import georeference, metres_a_unit, site_grid
from geoslide.rasters.masks import Mask, users_mask
from geoslide.rasters.placing import Footprint
from geoslide.rasters.products import Product


class Band(NamedTuple):
    path: str
    number: int  # from 1


@dataclass(frozen=True)
class Delivery:
    """All its bands lie on one grid. It holds no handle, so it can go to another machine."""

    path: str  # its product's
    colours: tuple[Band, ...]  # red, green and blue
    alpha: Band | None
    dtype: str
    size: tuple[int, int]
    transform: Affine
    crs: str | None  # None for a photo, and for a site's own grid
    local_crs: str | None  # that grid
    unit_m: Affine | None  # from a step on the map to metres east and north, if known
    driver: str
    block: tuple[int, int]  # rows and columns that are decoded together
    overviews: tuple[int, ...]  # their factors
    files: tuple[str, ...]
    masks: tuple[Mask, ...] = ()
    orientation: int = 1  # a photo's EXIF tag
    date: str | None = None
    offset: float = 0  # to add to its values

    @property
    def band_numbers(self) -> tuple[int, ...]:
        return tuple(band.number for band in self.colours)

    @property
    def pixel_m(self) -> float | None:
        """A stored pixel on the ground: the geometric mean of its sides."""
        return math.sqrt(abs((self.unit_m @ self.transform).determinant)) if self.unit_m else None


def open_delivery(product: Product, options: ReadOptions, pixel_m: float | None = None) -> Delivery:
    """`pixel_m` is the pixel size of a picture with no georeference, if its data set gives one."""
    for path in (*product.images, *(mask.path for mask in product.masks)):
        check_found(path)
    parts = [open_image(path, product, options, options.pixel_size or pixel_m) for path in product.images]
    if len({(part.size, part.transform, part.crs, part.dtype) for part in parts}) > 1:
        raise GeoslideError(
            f"The band files of {name_of(product.path)} differ in size, place or type. Give bands of one resolution."
        )
    delivery = parts[0]
    if options.pixel_size and not math.isclose(delivery.pixel_m or 0, options.pixel_size, rel_tol=0.05):
        raise GeoslideError(f"{name_of(product.path)} has pixels of {delivery.pixel_m:.3g} m. Leave out --pixel-size.")
    masks: list[Mask] = list(product.masks)
    if options.mask:
        stored = Footprint(name_of(product.path), delivery.crs, delivery.transform, Window(0, 0, *delivery.size))
        masks.append(users_mask(os.fspath(options.mask), stored))
    return replace(
        delivery,
        colours=tuple(band for part in parts for band in part.colours),
        overviews=delivery.overviews if len({part.overviews for part in parts}) == 1 else (),
        files=(*(file for part in parts for file in part.files), *(mask.path for mask in masks)),
        masks=tuple(masks),
    )


def open_image(path: str, product: Product, options: ReadOptions, pixel_m: float | None) -> Delivery:
    """One of a product's images: its colour image, or the file of one band."""
    name = name_of(path)
    with gdal.reading(path), gdal.open_dataset(path) as dataset:
        if dataset.count:
            gdal.check_header(dataset, path)
        numbers: tuple[int, ...] = (1,)
        alpha = true_alpha(dataset)
        if len(product.images) == 1:
            numbers = rgb_bands(dataset, name, options.bands, alpha, product.orders)
        if len({dataset.dtypes[number - 1] for number in numbers}) > 1:
            raise GeoslideError(f"The colour bands of {name} differ in type. Use `gdal_translate -ot` on it.")
        local_crs, unit = site_grid(dataset) if options.crs is None else (None, None)
        transform, crs = (dataset.transform, None) if local_crs else georeference(dataset, path, options.crs)
        unit_m = Affine.scale(scale) if (scale := unit or pixel_m) else None
        if crs:
            frame = metres_a_unit(crs, transform @ (dataset.width / 2, dataset.height / 2), name)
            unit_m = Affine(*np.column_stack((frame, (0, 0))).ravel().tolist())
        return Delivery(
            path=product.path,
            colours=tuple(Band(path, number) for number in numbers),
            alpha=Band(path, alpha) if alpha and alpha not in numbers else None,
            dtype=dataset.dtypes[numbers[0] - 1],
            size=(dataset.width, dataset.height),
            transform=transform,
            crs=crs,
            local_crs=local_crs,
            unit_m=unit_m,
            driver=dataset.driver,
            block=gdal.block_shape(dataset),
            overviews=tuple(dataset.overviews(numbers[0])),
            files=(path, *dataset.files),
            orientation=orientation_of(dataset),
            date=product.date,
            offset=product.offset,
        )


def orientation_of(dataset: gdal.Dataset) -> int:
    tags = dataset.tags() | dataset.tags(ns="EXIF") if dataset.driver in ("JPEG", "WEBP") else {}
    text = tags.get("EXIF_Orientation", "")
    return int(text) if text.isdecimal() else 1


def check_found(path: str) -> None:
    if is_remote(path):
        with gdal.reading(path):  # even this makes GDAL look for credentials
            remote.forget(path)
    elif gdal.is_local(path) and not Path(path).exists():
        raise GeoslideError(f"There is no file {path}. Check the path.")
