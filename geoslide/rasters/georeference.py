"""Where a raster lies, and how large its pixels are on the ground."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from affine import Affine
from pyproj.exceptions import CRSError, ProjError

from geoslide.common.addresses import name_of
from geoslide.common.errors import GeoslideError
from geoslide.geometry import geodesy
from geoslide.rasters import gdal

PHOTO = Affine.scale(1, -1)  # where QGIS puts a picture that has no georeference


def map_crs(text: Any, origin: str) -> str | None:
    """As WKT, or None for a local system that is not tied to the Earth."""
    try:
        crs = geodesy.parse_crs(text.to_wkt() if hasattr(text, "to_wkt") else text)
    except CRSError:
        raise GeoslideError(f"{origin} is not a known CRS. Give --crs a code such as EPSG:32648.") from None
    return crs.srs if crs.is_projected or crs.is_geographic else None


def stated_crs(dataset: gdal.Dataset, path: str) -> str | None:
    if dataset.crs:
        return map_crs(dataset.crs.to_wkt(version="WKT2_2019"), f"The CRS of {name_of(path)}")
    for prj in (Path(path).with_suffix(suffix) for suffix in (".prj", ".PRJ")):
        if gdal.is_local(path) and prj.is_file():  # GDAL does not look at it
            return map_crs(prj.read_text("utf-8-sig", "replace").strip(), prj.name)
    return None


def site_grid(dataset: gdal.Dataset) -> tuple[str | None, float | None]:
    """The WKT of a local system that is not tied to the Earth, if the raster lies in one, and its unit in metres."""
    if not dataset.crs or dataset.transform.is_identity:
        return None, None
    crs = geodesy.parse_crs(dataset.crs.to_wkt(version="WKT2_2019"))
    return (crs.srs, crs.axis_info[0].unit_conversion_factor) if crs.is_engineering else (None, None)


def georeference(dataset: gdal.Dataset, path: str, given: Any) -> tuple[Affine, str | None]:
    """The stored pixels' transform and CRS. A photo has no CRS."""
    name = name_of(path)
    transform = dataset.transform
    crs = stated_crs(dataset, path)
    asked = None if given is None else map_crs(given, f"--crs {given}")
    if transform.is_identity or transform.is_degenerate:
        if dataset.gcps[0] or dataset.rpcs:
            raise GeoslideError(
                f"{name} is not orthorectified: it has only {'control points' if dataset.gcps[0] else 'RPCs'}. "
                "Orthorectify it first, with gdalwarp or QGIS's Warp tool."
            )
        if crs or asked:
            raise GeoslideError(
                f"{name} has a CRS but no position or pixel size. "
                "Put its world file beside it, or georeference it in QGIS."
            )
        return PHOTO, None
    if not (crs or asked):
        raise GeoslideError(f"{name} has map coordinates but no CRS. Give it with --crs, as in --crs EPSG:32648.")
    if crs and asked and crs != asked:
        centre = transform @ (dataset.width / 2, dataset.height / 2)
        if not math.dist(centre, geodesy.transformer(asked, crs).transform(*centre)) < 0.5 * geodesy.unit(crs):
            raise GeoslideError(
                f"--crs {given} contradicts the CRS of {name}, {geodesy.parse_crs(crs).name}. Leave out --crs, or "
                "correct the file with `gdal_edit -a_srs`."
            )
    return transform, crs or asked


def metres_a_unit(crs: str, centre: tuple[float, float], name: str) -> np.ndarray:
    """The 2 x 2 matrix from a step in the CRS to metres on the ellipsoid, at the scene's centre."""
    try:
        frame = geodesy.local_frames(crs, *np.array(centre)[:, None])[2][0]
    except ProjError:
        frame = np.full((2, 2), np.nan)
    if not (np.isfinite(frame).all() and np.linalg.det(frame)):
        raise GeoslideError(
            f"The coordinates of {name} are not on Earth in {geodesy.parse_crs(crs).name}. Correct its CRS, or --crs."
        )
    return frame
