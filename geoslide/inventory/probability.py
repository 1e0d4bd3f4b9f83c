"""The outline mask of some scenes as one cloud-optimised GeoTIFF of probabilities, written a tile at a time."""

import math
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
import rasterio.warp
import shapely
from affine import Affine
from rasterio.errors import NotGeoreferencedWarning

from geoslide.common.errors import GeoslideError
from geoslide.common.options import Options
from geoslide.engine.jobs import Job
from geoslide.engine.record import Record
from geoslide.geometry import geodesy
from geoslide.geometry.detections import NO_MASK
from geoslide.geometry.tiling import Window
from geoslide.inventory.coverage import MapPlane
from geoslide.models.model import LOGIT_STEP, OUTLINE_STRIDE, Model
from geoslide.rasters import gdal
from geoslide.rasters.placing import Placement
from geoslide.rasters.warping import FLAT

TILE_RIM = 8  # cells at a tile's inner edges, which the next tile sees with more around them


def check_has_mask(model: Model, options: Options) -> None:
    if options.keeps_masks and not model.card.outlines:
        raise GeoslideError(f"{model.name} was trained on boxes alone, so it has no mask. Leave out --probability.")


def write_probability(path: Path, jobs: Sequence[Job], record: Record) -> None:
    """Where tiles or scenes overlap, the highest stands. NaN is ground that was not examined."""
    crs = MapPlane.of([job.scene.footprint for job in jobs]).crs
    transform, extent = common_grid(jobs, crs)
    gdal.check_size("The probability raster", extent.width, extent.height, "Survey distant scenes apart.")
    profile: dict[str, Any] = {"width": extent.width, "height": extent.height, "count": 1, "dtype": "float32"}
    profile |= {
        "crs": crs or jobs[0].scene.delivery.local_crs,
        "transform": transform,
        "nodata": np.nan,
        "tiled": True,
        "sparse_ok": True,
        "bigtiff": "YES",
    }
    draft = path.with_name("draft.tif")
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        rasterio.open(draft, "w", driver="GTiff", **profile).close()
        for job in jobs:
            for values, placed in probabilities(job, record):
                with rasterio.open(draft, "r+") as raster:  # closing it frees GDAL's cache
                    paint(raster, values, placed, job.scene.crs)
        try:
            rasterio.shutil.copy(draft, path, "COG", compress="deflate", resampling="average", bigtiff="if_safer")
            with rasterio.open(path) as raster:
                gdal.check_header(raster, str(path))  # GDAL may say nothing of a full disk
        except (rasterio._err.CPLE_BaseError, GeoslideError) as error:
            raise OSError("the disk took only a part of it") from error


def common_grid(jobs: Sequence[Job], crs: str | None) -> tuple[Affine, Window]:
    """Around all the scenes, with the cells of the finest."""
    frames = [shapely.box(*job.scene.grid.window) for job in jobs]
    bounds = shapely.bounds(Placement([job.scene.footprint for job in jobs]).areas_on_map(frames, crs))
    pixels = np.array([job.scene.grid.window[2:] for job in jobs])
    cell = OUTLINE_STRIDE * ((bounds[:, 2:] - bounds[:, :2]) / pixels).min(0)
    low = bounds[:, :2].min(0)
    high = bounds[:, 2:].max(0)
    width, height = np.ceil((high - low) / cell - 1e-6).astype(int).tolist()
    return Affine(cell[0], 0, low[0], 0, -cell[1], high[1]), Window(0, 0, width, height)


def probabilities(job: Job, record: Record) -> Iterator[tuple[np.ndarray, Affine]]:
    """Each tile's, with the transform from its cells to the map."""
    overlap = job.options.tile_size[1]
    rim = min(TILE_RIM, overlap // (2 * OUTLINE_STRIDE))
    for window, steps in record.masks(job.key):
        values = 1 / (1 + np.exp(-steps * np.float32(LOGIT_STEP)))
        values[steps == NO_MASK] = np.nan
        left, top, right, bottom = rim * np.not_equal(window, job.scene.grid.window)
        inner = values[top : len(values) - bottom, left : values.shape[1] - right]
        cells = Affine.translation(*window[:2]) @ Affine.scale(OUTLINE_STRIDE) @ Affine.translation(left, top)
        if inner.size:
            yield inner, job.scene.grid.transform @ cells


def paint(raster: rasterio.io.DatasetWriter, values: np.ndarray, transform: Affine, crs: str | None) -> None:
    source_crs = crs or FLAT
    target_crs = raster.crs.to_wkt() if crs else FLAT
    frame = geodesy.placed(shapely.box(0, 0, *values.shape[::-1]).segmentize(100), transform)
    (frame,) = geodesy.reprojected(np.array([frame]), source_crs, target_crs)
    x0, y0, x1, y1 = geodesy.placed(frame, ~raster.transform).bounds
    window = Window(math.floor(x0), math.floor(y0), math.ceil(x1), math.ceil(y1))
    window = window.within(Window(0, 0, raster.width, raster.height))
    old = raster.read(1, window=gdal.ranges(window))
    new = np.full_like(old, np.nan)
    rasterio.warp.reproject(
        values,
        new,
        src_transform=transform,
        src_crs=source_crs,
        src_nodata=np.nan,
        dst_transform=raster.transform @ Affine.translation(*window[:2]),
        dst_crs=target_crs,
        dst_nodata=np.nan,
    )
    raster.write(np.fmax(old, new), 1, window=gdal.ranges(window))
