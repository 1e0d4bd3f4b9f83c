"""Detections as a GeoDataFrame, with their measures on the ellipsoid."""

from collections.abc import Sequence

import geopandas as gpd
import numpy as np
import shapely

from geoslide import boxes as box
from geoslide import geodesy
from geoslide.detections import Detections
from geoslide.inference.model import Model
from geoslide.inventory.placing import Placement
from geoslide.options import Options

MEASURES = {"area_m2": 1, "length_m": 1, "width_m": 1, "lon": 7, "lat": 7}  # and their decimals
ROWS_AT_ONCE = 20_000  # bounds the memory that parsed outlines take


def table(
    found: Detections,
    owner: np.ndarray,
    placement: Placement,
    aois: Sequence[shapely.Geometry | None],
    model: Model,
    options: Options,
    crs: str | None,
) -> gpd.GeoDataFrame:
    """The confident detections that reach into their scene's area of interest, by falling confidence."""
    order = np.argsort(-found.scores, kind="stable")
    order = order[found.scores[order] >= model.threshold(options.confidence)]
    geometry, measures = np.empty(len(order), object), np.empty((len(order), len(MEASURES)))
    areas, wanted = np.array(aois, object), np.ones(len(order), bool)
    shapely.prepare(areas)
    for part in (slice(start, start + ROWS_AT_ONCE) for start in range(0, len(order), ROWS_AT_ONCE)):
        own, rows = owner[order[part]], found[order[part]]
        boxes, outlined = box.polygons(rows.boxes), rows.outlines.astype(bool)
        outlines = np.where(outlined, shapely.from_wkb(rows.outlines), boxes)
        shapes = outlines if options.geometry == "outline" else boxes
        wanted[part] = shapely.is_missing(areas[own]) | shapely.intersects(areas[own], shapes)
        geometry[part] = placement.on_map(shapes, own, crs)
        measures[part] = measured(placement.on_map(outlines, own), own, placement)
        measures[part][~outlined, :3] = np.nan
    order = order[wanted]
    columns = {
        "id": np.arange(1, len(order) + 1, dtype=np.int32),
        "class": np.array(model.card.classes, object)[found.classes[order]],
        "confidence": found.scores[order].round(6),
        **{name: values[wanted].round(decimals) for (name, decimals), values in zip(MEASURES.items(), measures.T)},
        "scene": np.array([scene.name for scene in placement.scenes], object)[owner[order]],
        "model": np.array([model.name] * len(order), object),
    }
    return gpd.GeoDataFrame(columns, geometry=geometry[wanted], crs=crs)


def measured(shapes: np.ndarray, owner: np.ndarray, placement: Placement) -> np.ndarray:
    """A row of MEASURES a shape. Length and width are the smallest rotated rectangle's. A photo has none."""
    measures = np.full((len(shapes), len(MEASURES)), np.nan)
    for crs, rows in placement.by_crs(owner):
        if crs:
            flat, lon, lat = geodesy.in_metres(shapes[rows], crs)
            points, number = shapely.get_coordinates(shapely.oriented_envelope(flat), return_index=True)
            first = np.searchsorted(number, np.arange(len(flat)))
            sides = [np.hypot(*(points.take(first + k + 1, 0, mode="clip") - points[first + k]).T) for k in (0, 1)]
            measures[rows] = np.column_stack((shapely.area(flat), np.maximum(*sides), np.minimum(*sides), lon, lat))
    return measures
