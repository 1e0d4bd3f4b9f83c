"""A layer as GeoJSON (RFC 7946). pandas and shapely write its parts, ten times faster than GDAL writes the whole."""

import json
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geoslide.geometry import geodesy
from geoslide.geometry.detections import ROWS_AT_ONCE
from geoslide.geometry.shapes import moved, polygonal

DECIMALS = 7  # about a centimetre
WORLD = shapely.box(-180, -90, 180, 90)


def write_geojson(path: Path, name: str, layer: gpd.GeoDataFrame, multi: bool) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write(f'{{\n"type": "FeatureCollection",\n"name": {json.dumps(name)},\n"features": [')
        for start in range(0, len(layer), ROWS_AT_ONCE):
            file.write(",\n" if start else "\n")
            file.write(",\n".join(features(layer.iloc[start : start + ROWS_AT_ONCE], multi)))
        file.write("\n]\n}\n")


def features(layer: gpd.GeoDataFrame, multi: bool) -> list[str]:
    fields = pd.DataFrame(layer.drop(columns="geometry"))
    rows = fields.to_json(orient="records", lines=True, force_ascii=False).split("\n")
    shapes = in_degrees(layer.geometry.to_numpy(), layer.crs.srs)
    single = multi & (shapely.get_type_id(shapes) == shapely.GeometryType.POLYGON)
    shapes[single] = shapely.multipolygons(shapes[single, None])
    texts = shapely.to_geojson(shapes)
    return [f'{{"type":"Feature","properties":{row},"geometry":{text or "null"}}}' for row, text in zip(rows, texts)]


def in_degrees(shapes: np.ndarray, crs: str) -> np.ndarray:
    """Cut at the antimeridian, with their outer rings anticlockwise, and rounded unless that would spoil them."""
    shapes = geodesy.reprojected(shapes, crs, geodesy.WGS84).copy()
    crossing = (np.abs(shapely.bounds(shapes)[:, ::2]) > 180).any(1)
    turns = [shapely.intersection(moved(shapes[crossing], (turn, 0)), WORLD) for turn in (-360, 0, 360)]
    shapes[crossing] = polygonal(shapely.union_all(turns, axis=0))
    rounded = shapely.transform(shapes, lambda points: points.round(DECIMALS))
    return shapely.orient_polygons(np.where(shapely.is_valid(rounded), rounded, shapes))
