"""A layer as an inventory: which of its features are landslides, and how many."""

import logging
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geoslide.common.errors import GeoslideError, some_of
from geoslide.vectors.reading import Layer, label, read_layer

log = logging.getLogger(__name__)
SCATTERED = 3  # a feature whose hull is this many times its parts' hulls is several landslides


class Mapped(NamedTuple):
    """Each is indexed by the row of the layer that it came from."""

    polygons: gpd.GeoDataFrame  # one a landslide
    points: gpd.GeoDataFrame
    rejected: gpd.GeoDataFrame  # in review: no landslides


def read_inventory(source: Layer) -> Mapped:
    frame = read_layer(source)
    name = label(source)
    is_rejected = texts(frame, "review") == "rejected"
    rejected = frame[is_rejected]
    frame = frame[~is_rejected]
    dimensions = shapely.get_dimensions(frame.geometry.to_numpy())
    if (dimensions == 1).all() and len(frame):
        raise GeoslideError(
            f"{name} holds only open lines. Give landslides as polygons, boxes, closed lines or points."
        )
    if (dimensions == 1).any():
        log.warning("Leaving out the open lines of %s: rows %s.", name, rows_of(frame[dimensions == 1]))
    polygons = frame[dimensions == 2]
    points = frame[dimensions == 0]
    if len(polygons) and len(points):
        log.warning("%s has points among its polygons, which count neither way: rows %s.", name, rows_of(points))
    return Mapped(undissolved(polygons, name), points.explode(), rejected)


def rows_of(frame: gpd.GeoDataFrame) -> str:
    return some_of([str(row + 1) for row in frame.index])


def undissolved(frame: gpd.GeoDataFrame, name: str) -> gpd.GeoDataFrame:
    """One landslide may have a few parts close together. But a layer may also have been dissolved."""
    shapes = frame.geometry.to_numpy()
    counts = shapely.get_num_geometries(shapes)
    split = counts > 1
    mostly_parts = counts.sum() >= 2 * len(frame)
    if not mostly_parts:
        split &= values(frame, "model") == ""  # what a model outlined as one landslide stays one
    if not mostly_parts or column(frame, "confidence"):
        parts, owner = shapely.get_parts(shapes[split], return_index=True)
        own_hulls = np.bincount(owner, shapely.area(shapely.convex_hull(parts)), split.sum())
        split[split] = shapely.area(shapely.convex_hull(shapes[split])) > SCATTERED * own_hulls
    if not split.any():
        return frame
    log.warning(
        "Splitting rows %s of %s into their %d separate parts.", rows_of(frame[split]), name, counts[split].sum()
    )
    parts = frame[split].explode()
    return pd.concat((frame[~split], parts[shapely.area(parts.geometry.to_numpy()) > 0])).sort_index(kind="stable")


def column(frame: gpd.GeoDataFrame, name: str) -> str | None:
    return next((key for key in frame.columns if str(key).strip().lower() == name), None)


def texts(frame: gpd.GeoDataFrame, name: str) -> np.ndarray:
    """A field in small letters, and blank where it is missing."""
    return np.array([text.strip().lower() for text in values(frame, name)], object)


def values(frame: gpd.GeoDataFrame, name: str) -> np.ndarray:
    key = column(frame, name)
    if not key:
        return np.full(len(frame), "", object)
    return frame[key].astype("string").fillna("").str.removesuffix(".0").to_numpy(object)
