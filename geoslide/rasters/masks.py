"""Masks of cloud, cloud shadow and snow that come as files: a vendor's, or the user's own."""

import re
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import rasterio.features
import shapely
from affine import Affine

from geoslide.common.addresses import name_of
from geoslide.common.errors import GeoslideError
from geoslide.geometry import geodesy
from geoslide.geometry.tiling import Window
from geoslide.rasters import gdal, vendors
from geoslide.rasters.finding import is_raster
from geoslide.rasters.placing import Footprint, onto_scene
from geoslide.rasters.products import MaskFile
from geoslide.rasters.warping import read_onto
from geoslide.vectors import reading

NAMED = {r"(^|[_. -])scl([_. -]|$)": vendors.SCL, r"_udm2": vendors.UDM2, r"_udm[_.]": vendors.UDM}


class MaskShapes(NamedTuple):
    path: str
    shape: shapely.Geometry  # on the scene's map


Mask = MaskFile | MaskShapes


def users_mask(path: str, scene: Footprint) -> Mask:
    """A raster's values other than zero, a vendor's classes if it is named as theirs, or a layer's polygons."""
    file = path.partition("|")[0]
    if gdal.is_local(file):
        if not Path(file).exists():
            raise GeoslideError(f"There is no file {file}. Check the path of --mask.")
        path = str(Path(path).absolute())
    if not gdal.is_local(file) or is_raster(file):
        kinds = (kind for pattern, kind in NAMED.items() if re.search(pattern, name_of(path), re.IGNORECASE))
        is_maxars = path.endswith("-clouds.tif") and Path(path.replace("-clouds.tif", "-visual.tif")).exists()
        return MaskFile(path, vendors.MAXAR_CLOUDS if is_maxars else next(kinds, vendors.MaskKind()))
    in_pixels = shapely.union_all(onto_scene(polygons_in(path, Path(file).stat().st_mtime_ns), scene))
    return MaskShapes(path.partition("|")[0], geodesy.placed(in_pixels, scene.transform))


@lru_cache(1)
def polygons_in(path: str, _stamp: int) -> gpd.GeoSeries:
    """Kept for a survey's next scene."""
    shapes = reading.read_layer(path, prefer="clouds").geometry
    if len(shapes) and not shapely.area(shapes.to_numpy()).any():
        raise GeoslideError(f"{path} holds points or lines. Give --mask polygons, or a raster.")
    return shapes


def under_shapes(mask: MaskShapes, transform: Affine, window: Window) -> np.ndarray:
    frame = geodesy.placed(shapely.box(*window), transform)
    part = shapely.clip_by_rect(mask.shape, *frame.bounds)
    if not part.area:
        return np.zeros((window.height, window.width), bool)
    corner = transform @ Affine.translation(*window[:2])
    with gdal.unplaced():
        return rasterio.features.geometry_mask([part], (window.height, window.width), corner, invert=True)


def under_raster(
    mask: MaskFile, dataset: gdal.Dataset, crs: str | None, transform: Affine, whole: Window, window: Window
) -> np.ndarray:
    """A mask with no georeference of its own covers the scene, as when it was painted over it."""
    if dataset.count < max(mask.kind.bands):
        raise GeoslideError(f"{name_of(mask.path)} lacks the bands of such a mask. If it is your own, rename it.")
    stretched = transform @ Affine.scale(whole.width / dataset.width, whole.height / dataset.height)
    placed = stretched if dataset.transform.is_identity else None
    values = np.nan_to_num(read_onto(dataset, mask.kind.bands, crs, transform, window, placed=placed))
    return np.asarray((np.isin(values, mask.kind.values) if mask.kind.values else values != 0).any(2))
