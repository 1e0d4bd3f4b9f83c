"""What landslides touched of the user's roads, rivers, buildings and villages. It is no forecast of risk."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geoslide.geometry.linking import rows_by_number
from geoslide.vectors.inventories import column, values
from geoslide.vectors.reading import Layer, in_plane, label, read_layer

NAME_FIELDS = ("name", "name:en", "name_en", "ref", "名称", "nom", "nombre", "title", "label")
FIELDS = ["layer", "name", "count", "length_m", "area_m2"]
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def read_exposed(sources: Sequence[Layer], plane: str) -> gpd.GeoDataFrame:
    """A ring road is a line, so closed lines stay lines."""
    layers = []
    for number, source in enumerate(sources, 1):
        frame = read_layer(source, prefer="", fill_loops=False)
        path, _, layer = label(source).partition("|layername=")
        name = f"layer {number}" if isinstance(source, gpd.GeoDataFrame | gpd.GeoSeries) else layer or Path(path).stem
        layers.append(
            gpd.GeoDataFrame(
                {"layer": name, "name": names_in(frame)}, geometry=in_plane(frame.geometry, plane), crs=plane
            )
        )
    return pd.concat(layers, ignore_index=True)


def names_in(frame: gpd.GeoDataFrame) -> np.ndarray:
    """From the usual fields, or else the first field of text; a feature with none is named by its row."""
    fields = [name for name in NAME_FIELDS if column(frame, name)]
    texts = [
        key for key in frame.columns if key != frame.geometry.name and pd.api.types.is_string_dtype(frame[key].dropna())
    ]
    texts = [key for key in texts if pd.to_numeric(frame[key].str.replace(",", "."), errors="coerce").isna().any()]
    names = np.array([f"row {row + 1}" for row in frame.index], object)
    for field in reversed(fields or [str(key).strip().lower() for key in texts[:1]]):
        own = values(frame, field)
        names = np.where(own != "", own, names)
    return names


def exposure(
    features: gpd.GeoDataFrame, landslides: gpd.GeoDataFrame, within: float, examined: shapely.Geometry | None
) -> gpd.GeoDataFrame:
    """With FIELDS, each layer's worst first. They are null for a feature that lies wholly on unknown ground."""
    shapes = features.geometry.to_numpy()
    slides = landslides.geometry.to_numpy()
    feature, slide = shapely.STRtree(slides).query(shapes, *("dwithin", within) if within else ("intersects",))
    count = np.bincount(feature, minlength=len(shapes))
    near, position = np.unique(slide, return_inverse=True)
    reaches = shapely.buffer(slides[near], within) if within else slides[near]
    hit = np.full(len(shapes), shapely.Polygon())
    for own in rows_by_number(feature):
        hit[feature[own[0]]] = shapes[feature[own[0]]].intersection(
            shapely.disjoint_subset_union_all(reaches[position[own]])
        )

    shapely.prepare(examined)
    known = (count > 0) | (shapely.intersects(examined, shapes) if examined is not None else True)
    dimensions = shapely.get_dimensions(shapes)
    table = features.assign(
        count=pd.array(np.where(known, count, np.nan), "Int32"),
        length_m=np.where(known & (dimensions == 1), shapely.length(hit), np.nan).round(1),
        area_m2=np.where(known & (dimensions == 2), shapely.area(hit), np.nan).round(1),
        order=pd.factorize(features["layer"])[0],
    )
    worst = table["length_m"].fillna(table["area_m2"]).fillna(table["count"].astype(float))
    table = table.assign(worst=worst).sort_values(
        ["order", "worst", "count"], ascending=[True, False, False], kind="stable"
    )
    return table[[*FIELDS, "geometry"]].reset_index(drop=True)


def as_csv(exposed: gpd.GeoDataFrame) -> bytes:
    """With the mark by which Excel knows UTF-8. A name that Excel would take for a formula, a number or a date gets
    an apostrophe."""
    text = io.StringIO()
    table = pd.DataFrame(exposed[FIELDS])
    for field in ("layer", "name"):
        risky = table[field].str.lstrip(" ").str.startswith(FORMULA_STARTS) | table[field].str.fullmatch(
            r"[\d\s.,/:%eE-]*\d%?"
        )
        table[field] = table[field].mask(risky, "'" + table[field])
    table.to_csv(text, index=False, quoting=csv.QUOTE_MINIMAL, lineterminator="\r\n")
    return text.getvalue().encode("utf-8-sig")
