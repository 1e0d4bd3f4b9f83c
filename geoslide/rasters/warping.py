"""A raster of classes or flags, such as a mask, read onto another's grid."""

from collections.abc import Sequence

import numpy as np
from affine import Affine
from rasterio.enums import Resampling
from rasterio.vrt import WarpedVRT

from geoslide.geometry.tiling import Window
from geoslide.rasters import gdal

FLAT = "EPSG:3857"  # warping needs a CRS, and between two grids that have none, any flat one will do


def read_onto(
    dataset: gdal.Dataset,
    bands: Sequence[int],
    crs: str | None,
    transform: Affine,
    window: Window,
    placed: Affine | None = None,
) -> np.ndarray:
    """[H, W, bands] float32 for a window of the grid that `crs` and `transform` give, NaN where there is no data.

    Only what the window needs is read. Nothing is interpolated, as classes must not be. A raster that has no CRS
    shares the grid's, and `placed` stands for its own transform.
    """
    with WarpedVRT(
        dataset,
        src_crs=(dataset.crs if crs and not placed else None) or crs or FLAT,
        src_transform=placed,
        crs=crs or FLAT,
        transform=transform @ Affine.translation(window.x0, window.y0),
        width=window.width,
        height=window.height,
        resampling=Resampling.nearest,
        dtype="float32",
        nodata=np.nan,
    ) as warped:
        return np.moveaxis(warped.read(list(bands)), 0, 2)
