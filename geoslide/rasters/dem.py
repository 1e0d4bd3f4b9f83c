"""Elevation from a raster or a folder of tiles, read on its own grid, so that slopes are as it has them."""

import math
import os
import warnings
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rasterio.merge
import shapely
from affine import Affine
from rasterio.enums import Resampling

from geoslide.common.addresses import name_of
from geoslide.common.errors import GeoslideError
from geoslide.common.files import PathLike
from geoslide.geometry import geodesy
from geoslide.geometry.tiling import Window
from geoslide.rasters import gdal
from geoslide.rasters.delivery import check_found
from geoslide.rasters.finding import files_in, is_raster
from geoslide.rasters.georeference import georeference, metres_a_unit

FINEST = 2.0  # metres: a finer DEM is averaged, or furrows and walls would pass for slopes
LOWEST = -1000  # untagged fill values lie below this
FOOT = 0.3048


class Dem(NamedTuple):
    """Tiles that share a CRS and a pixel size."""

    paths: list[str]
    frames: shapely.STRtree
    crs: str
    transform: Affine  # of the grid that they are read on
    pixel_m: float  # stored: the geometric mean of its sides
    unit: float  # of its heights, in metres

    def read(self, window: Window) -> np.ndarray:
        """Heights in metres, NaN where there are none."""
        frame = geodesy.placed(shapely.box(*window), self.transform)
        paths = [self.paths[k] for k in sorted(self.frames.query(frame))]
        if not paths:
            return np.full((window.height, window.width), np.nan, np.float32)
        with gdal.reading(paths[0]), ExitStack() as stack, warnings.catch_warnings(action="ignore"):
            tiles = [stack.enter_context(gdal.open_dataset(path)) for path in paths]
            size = (self.transform.a, -self.transform.e)
            how = Resampling.average if self.pixel_m < FINEST else Resampling.nearest
            (heights,), _ = rasterio.merge.merge(
                tiles, frame.bounds, size, np.nan, "float32", indexes=[1], resampling=how
            )
        return np.where(heights > LOWEST, heights * np.float32(self.unit), np.nan)


def open_dems(source: PathLike) -> list[Dem]:
    """The finest first."""
    folder = Path(source)
    paths = [str(file) for file in files_in(folder) if is_raster(file)] if folder.is_dir() else [os.fspath(source)]
    groups = defaultdict(list)
    for path in paths:
        check_found(path)
        with gdal.reading(path), gdal.open_dataset(path) as dataset:
            if dataset.count > 1 or (dataset.dtypes[0] == "uint8" and folder.is_dir()):  # a preview, or a mask
                continue
            transform, crs = georeference(dataset, path, None)
            if not crs or transform.b or transform.d or transform.e > 0:
                raise GeoslideError(f"{name_of(path)} is not a north-up DEM with a CRS. Warp it with gdalwarp or QGIS.")
            frame = shapely.box(*dataset.bounds)
            groups[crs, f"{transform.a:.4g} {transform.e:.4g}"].append(
                (path, frame, transform, height_unit(dataset, crs))
            )
    if not groups:
        raise GeoslideError(f"Found no DEM in {source}. Give a raster with one band of heights, or a folder of them.")
    dems = []
    for (crs, _), tiles in groups.items():
        paths, frames, transforms, units = map(list, zip(*tiles))
        to_metres = metres_a_unit(crs, frames[0].centroid.coords[0], name_of(paths[0]))
        pixel_m = math.sqrt(abs(np.linalg.det(to_metres) * transforms[0].determinant))
        transform = transforms[0] @ Affine.scale(math.ceil(FINEST / pixel_m - 0.01))
        dems.append(Dem(paths, shapely.STRtree(frames), crs, transform, pixel_m, units[0]))
    return sorted(dems, key=lambda dem: dem.pixel_m)


def dem_files(source: PathLike | None) -> list[str]:
    return [path for dem in open_dems(source) for path in dem.paths] if source else []


def height_unit(dataset: gdal.Dataset, crs: str) -> float:
    """As the band says; or else as the CRS's last axis does, since a DEM in feet is in feet throughout."""
    stated = (dataset.units[0] or "").lower()
    axis = geodesy.parse_crs(crs).axis_info[-1]
    in_feet = "foot" in axis.unit_name if not stated else any(word in stated for word in ("ft", "foot", "feet"))
    return dataset.scales[0] * (FOOT if in_feet else 1)
