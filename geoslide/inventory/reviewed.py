"""Any inventory, ours or not, measured again from its shapes, since edits make its fields stale."""

from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geoslide.common.errors import GeoslideError
from geoslide.common.files import PathLike
from geoslide.geometry import geodesy
from geoslide.geometry.shapes import is_box
from geoslide.geometry.sizes import length_and_width, rectangle_sides
from geoslide.inventory import terrain
from geoslide.rasters.dem import open_dems
from geoslide.vectors.inventories import column, read_inventory, texts, values
from geoslide.vectors.reading import Layer, in_plane, label

TRUE_SCALE = 0.002  # a CRS whose metre is this near a true one serves as the plane


class Reviewed(NamedTuple):
    landslides: gpd.GeoDataFrame  # in a plane whose unit is a metre on the ground
    rejected: int
    are_boxes: bool  # whose `area_m2` is that of an outline that is not in the file


def read_reviewed(source: Layer, dem: PathLike | None, elsewhere: gpd.GeoSeries | None) -> Reviewed:
    """`elsewhere` places an inventory that is empty."""
    polygons, points, rejected = read_inventory(source)
    frame = pd.concat((polygons, points)) if len(points) else polygons
    places = frame.geometry if len(frame) else elsewhere
    if places is None or places.empty:
        raise GeoslideError(
            f"{label(source)} has no landslide and no examined ground to report. Give --aoi or --imagery."
        )
    if places.crs is None:
        raise GeoslideError(f"{label(source)} has no CRS on the Earth, which a report needs. Set it in QGIS.")
    plane = plane_for(places)
    shapes = in_plane(frame.geometry, plane)
    areas = np.where(shapely.get_dimensions(shapes) == 2, shapely.area(shapes), np.nan)
    length, width = np.where(np.isnan(areas), np.nan, length_and_width(rectangle_sides(shapes)))

    stored = numbers(frame, "area_m2")
    boxes = is_box(shapes) & (values(frame, "model") != "") & ~(stored > 0.95 * areas)
    are_boxes = bool(boxes.sum() > len(frame) / 2)
    columns = {
        "row": frame.index + 1,
        "id": values(frame, "id"),
        "class": values(frame, "class"),
        "confidence": numbers(frame, "confidence"),
        "area_m2": np.where(boxes & are_boxes, stored, areas),
        "length_m": np.where(boxes & are_boxes, numbers(frame, "length_m"), length),
        "width_m": np.where(boxes & are_boxes, numbers(frame, "width_m"), width),
        **{name: texts(frame, name) for name in ("review", "change")},
        **{name: values(frame, name) for name in ("scene", "model", "date")},
        **{name: numbers(frame, name) for name in terrain.FIELDS},
    }
    if dem:
        columns |= dict(zip(terrain.FIELDS, terrain.terrain(shapes, plane, open_dems(dem)).T))
    return Reviewed(gpd.GeoDataFrame(columns, geometry=shapes, crs=plane), len(rejected), are_boxes)


def numbers(frame: gpd.GeoDataFrame, name: str) -> np.ndarray:
    key = column(frame, name)
    return pd.to_numeric(frame[key], errors="coerce").to_numpy(float) if key else np.full(len(frame), np.nan)


def plane_for(places: gpd.GeoSeries) -> str:
    """Their own CRS where it is true to scale and north, as UTM is; or else an equal-area one about their middle."""
    crs = places.crs.srs
    some = places.iloc[:: max(1, len(places) // 100)].dropna()
    lon, lat, frames = geodesy.local_frames(crs, *shapely.get_coordinates(shapely.centroid(some.to_numpy())).T)
    if np.abs(np.linalg.svd(frames)[1] - 1).max() < TRUE_SCALE and frames[:, 1, 1].min() > 0.99:
        return crs
    return f"+proj=laea +datum=WGS84 +lat_0={lat.mean():.2f} +lon_0={geodesy.mean_longitude(lon):.2f}"
