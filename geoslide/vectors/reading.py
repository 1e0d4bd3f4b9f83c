"""Layers from files or from GeoDataFrames, flat and valid."""

import logging
import os
from collections.abc import Collection
from typing import TypeAlias

import geopandas as gpd
import numpy as np
import shapely

from geoslide.common.addresses import printable
from geoslide.common.errors import GeoslideError
from geoslide.common.files import PathLike
from geoslide.geometry import geodesy
from geoslide.vectors.files import read_file

log = logging.getLogger(__name__)
Layer: TypeAlias = PathLike | gpd.GeoDataFrame | gpd.GeoSeries


def read_layer(source: Layer, prefer: str = "landslides", fill_loops: bool = True) -> gpd.GeoDataFrame:
    """Flat, valid geometries, indexed by their row."""
    if isinstance(source, gpd.GeoSeries):
        source = gpd.GeoDataFrame(geometry=source)
    frame = source if isinstance(source, gpd.GeoDataFrame) else read_file(str(source), prefer)
    if frame.crs is not None and not (frame.crs.is_projected or frame.crs.is_geographic):
        frame = frame.set_crs(None, allow_override=True)
    frame = frame.reset_index(drop=True)
    blank = (frame.geometry.isna() | frame.is_empty).to_numpy()
    if len(frame) and blank.all():
        raise GeoslideError(f"No feature of {label(source)} has a readable geometry. Save it again from QGIS.")
    if blank.any():
        rows = ", ".join(map(str, np.flatnonzero(blank)[:10] + 1))
        log.warning("Leaving out %d features of %s that have no geometry: rows %s.", blank.sum(), label(source), rows)
    frame = frame[~blank]
    shapes = shapely.force_2d(frame.geometry.to_numpy())
    if fill_loops:
        shapes = with_loops_filled(shapes)
    shapes = mended(shapes)
    in_degrees = frame.crs is not None and frame.crs.is_geographic
    if len(frame) and in_degrees and (np.abs(frame.total_bounds) > (360, 90, 360, 90)).any():
        raise GeoslideError(
            f"{label(source)} claims to be in degrees, but its coordinates are not longitude and latitude. "
            "Assign its true CRS in QGIS and save it again."
        )
    return frame.set_geometry(gpd.GeoSeries(shapes, frame.index, crs=frame.crs, name=frame.geometry.name))


def with_loops_filled(shapes: np.ndarray) -> np.ndarray:
    """A closed line stands for the ground inside it, as Google Earth, GPS and CAD users draw."""
    rows = np.flatnonzero(shapely.get_dimensions(shapes) == 1)
    filled = shapely.build_area(shapely.node(shapes[rows]))
    closed = shapely.is_closed(shapely.line_merge(shapes[rows])) & ~shapely.is_empty(filled)
    shapes[rows[closed]] = filled[closed]
    return shapes


def label(source: Layer) -> str:
    return "The layer" if isinstance(source, gpd.GeoDataFrame | gpd.GeoSeries) else printable(str(source))


def file_at_risk(source: Layer | None, written: Collection[str]) -> str | None:
    """The file that `source` is read from, unless it names a layer other than those that are to be `written`."""
    if not isinstance(source, str | os.PathLike):
        return None
    path, _, layer = os.fspath(source).partition("|layername=")
    safe = path.lower().endswith(".gpkg") and layer and layer.lower() not in written
    return None if safe else path


def read_aoi(source: Layer | None) -> gpd.GeoSeries | None:
    if source is None:
        return None
    shapes = read_layer(source, prefer="aoi").geometry
    if shapes.empty:
        raise GeoslideError(f"{label(source)} has no features. Draw the area of interest, and save the layer's edits.")
    return shapes


def in_plane(layer: gpd.GeoSeries, plane: str | None) -> np.ndarray:
    """Its shapes, valid, in that CRS. With no CRS they stay where they are."""
    if layer.empty:
        return np.zeros(0, object)
    if plane and layer.crs is None:
        raise GeoslideError("A vector layer has no CRS. Set it in QGIS, or put its .prj file beside it.")
    return mended((layer.to_crs(plane) if plane else layer).to_numpy().copy())


def united_in_plane(layer: gpd.GeoSeries, plane: str | None) -> shapely.Geometry:
    """Large shapes, whose edges may bend, as one."""
    layer = layer.dropna()
    dense = layer.segmentize(1000 * geodesy.unit(layer.crs.srs)) if layer.crs else layer
    return shapely.union_all(in_plane(dense, plane))


def mended(shapes: np.ndarray) -> np.ndarray:
    """In place."""
    broken = ~shapely.is_valid(shapes)
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure")
    return shapes
