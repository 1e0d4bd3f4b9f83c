"""Between map coordinates, longitude and latitude, and metres on the ellipsoid. A CRS is passed as its WKT or code."""

from functools import lru_cache
from typing import Any

import numpy as np
import pyproj
import shapely
from affine import Affine

WGS84 = "EPSG:4326"
ELLIPSOID = pyproj.Geod(ellps="WGS84")
parse_crs = lru_cache(256)(pyproj.CRS.from_user_input)


@lru_cache(512)
def transformer(source: str, target: str) -> pyproj.Transformer:
    return pyproj.Transformer.from_crs(source, target, always_xy=True)


def unit(crs: str) -> float:
    """About a metre, in the CRS's units."""
    parsed = parse_crs(crs)
    return 1e-5 if parsed.is_geographic else 1 / parsed.axis_info[0].unit_conversion_factor


def mean_longitude(lon: np.ndarray) -> float:
    """In degrees, also across the antimeridian."""
    directions = np.exp(1j * np.radians(lon))
    return float(np.degrees(np.angle(directions.mean())))


def unwrapped(lon: np.ndarray, near: np.ndarray | float) -> np.ndarray:
    """The same meridians, as the longitudes within half a turn of `near`."""
    return lon - 360 * np.round((lon - near) / 360)


def local_frames(crs: str, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Longitude, latitude and the [N, 2, 2] matrices from a step in the CRS to metres east and north."""
    step = unit(crs)
    to_degrees = transformer(crs, WGS84).transform
    lon, lat = to_degrees(x, y)
    columns = []
    for dx, dy in ((step, 0), (0, step)):
        azimuth, _, metres = ELLIPSOID.inv(lon, lat, *to_degrees(x + dx, y + dy))
        east = np.sin(np.radians(azimuth)) * metres
        north = np.cos(np.radians(azimuth)) * metres
        columns.append(np.stack((east, north), -1) / step)
    return lon, lat, np.stack(columns, -1)


def in_metres(shapes: np.ndarray, crs: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each shape in metres around its own centroid, and that centroid's longitude and latitude."""
    centres = shapely.get_coordinates(shapely.centroid(shapes))
    lon, lat, frames = local_frames(crs, centres[:, 0], centres[:, 1])
    points, owner = shapely.get_coordinates(shapes, return_index=True)
    offsets = points - centres[owner]
    flat = shapely.set_coordinates(shapes.copy(), np.einsum("nij,nj->ni", frames[owner], offsets))
    return flat, unwrapped(lon, 0), lat


def placed(shapes: Any, transform: Affine) -> Any:
    matrix = np.array(transform[:6]).reshape(2, 3)
    return shapely.transform(shapes, lambda points: points @ matrix[:, :2].T + matrix[:, 2])


def reprojected(shapes: np.ndarray, source: str, target: str, near: np.ndarray | None = None) -> np.ndarray:
    """In degrees, a shape stays whole across the antimeridian: by its longitude in `near`, or its first point."""
    if source == target and near is None:
        return shapes
    points, owner = shapely.get_coordinates(shapes, return_index=True)
    x, y = transformer(source, target).transform(points[:, 0], points[:, 1])
    if parse_crs(target).is_geographic:
        first_point = np.searchsorted(owner, owner)
        x = unwrapped(x, x[first_point] if near is None else near[owner])
    return shapely.set_coordinates(np.array(shapes, object), np.column_stack((x, y)))
