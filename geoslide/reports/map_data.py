"""What the page's map draws, packed small. Coordinates are metres from the map's south-west corner."""

from itertools import pairwise
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geoslide.geometry.shapes import moved

STEP = 0.2  # metres that coordinates are rounded to
MOST_POINTS = 1_200_000  # of a layer; outlines are simplified until they fit
MOST_UNTOUCHED = 20_000  # exposed features that are drawn, besides those that were hit
SHOWN = {
    "confidence": 2,
    "area_m2": 0,
    "length_m": 0,
    "width_m": 0,
    "slope_deg": 0,
    "aspect_deg": 0,
    "top_m": 0,
    "toe_m": 0,
}


def packed(shapes: np.ndarray, origin: np.ndarray) -> list[list[list[int]]]:
    """For each shape its rings or lines, each as a first point and then the steps from point to point."""
    parts, shape_of_part = shapely.get_parts(moved(shapes, (-origin[0], -origin[1])), return_index=True)
    has_area = shapely.get_dimensions(parts) == 2
    parts[has_area] = shapely.boundary(parts[has_area])
    lines, part_of_line = shapely.get_parts(parts, return_index=True)
    points, line_of_point = shapely.get_coordinates(simplified(lines), return_index=True)
    points = np.rint(points / STEP).astype(int)
    continues = np.diff(line_of_point, prepend=-1) == 0
    steps = np.where(continues[:, None], np.diff(points, axis=0, prepend=points[:1]), points).ravel().tolist()
    starts = (2 * line_of_point.searchsorted(np.arange(len(lines) + 1))).tolist()
    result: list[list[list[int]]] = [[] for _ in shapes]
    for shape, (start, end) in zip(shape_of_part[part_of_line].tolist(), pairwise(starts)):
        result[shape].append(steps[start:end])
    return result


def simplified(lines: np.ndarray) -> np.ndarray:
    """Until they fit. They are only drawn, so they may come to cross, but a ring stays a ring."""
    tolerance = STEP
    least = np.where(shapely.is_closed(lines), 4, 2)
    while shapely.get_num_coordinates(lines).sum() > max(MOST_POINTS, 6 * len(lines)) and tolerance < 1000:
        tolerance *= 2
        simpler = shapely.simplify(lines, tolerance, preserve_topology=False)
        lines = np.where(shapely.get_num_coordinates(simpler) >= least, simpler, lines)
    return lines


def listed(values: pd.Series, decimals: int) -> list[Any]:
    rounded = values.astype(float).round(decimals)
    return (rounded if decimals else rounded.astype("Int64")).astype(object).where(values.notna(), None).tolist()


def landslide_data(landslides: gpd.GeoDataFrame, origin: np.ndarray) -> dict[str, Any]:
    fields = {
        name: listed(landslides[name], decimals) for name, decimals in SHOWN.items() if landslides[name].notna().any()
    }
    for name in ("class", "review", "change"):
        if landslides[name].nunique() > 1 or (name != "class" and (landslides[name] != "").any()):
            fields[name] = landslides[name].tolist()
    return {
        "shapes": packed(landslides.geometry.to_numpy(), origin),
        "names": names_of(landslides).tolist(),
        "fields": fields,
    }


def names_of(landslides: gpd.GeoDataFrame) -> pd.Series:
    """As the user would find them."""
    return ("no. " + landslides["id"].astype(str)).where(landslides["id"] != "", "row " + landslides["row"].astype(str))


def density_data(cells: gpd.GeoDataFrame, shade: pd.Series, origin: np.ndarray) -> dict[str, Any]:
    """`shade` is the percentage that colours each cell."""
    corners = shapely.bounds(cells.geometry.to_numpy())[:, :2] - origin
    columns = {"x": corners[:, 0].round(1).tolist(), "y": corners[:, 1].round(1).tolist()}
    return columns | {"percent": listed(shade, 3)}


def exposed_data(exposed: gpd.GeoDataFrame, frame: shapely.Geometry, origin: np.ndarray) -> dict[str, Any]:
    exposed = exposed[exposed.intersects(frame)]
    is_hit = exposed["count"].fillna(0) > 0
    drawn = pd.concat((exposed[~is_hit][:MOST_UNTOUCHED], exposed[is_hit]))
    shapes = drawn.geometry.to_numpy()
    return {
        "shapes": packed(shapes, origin),
        "dimensions": shapely.get_dimensions(shapes).tolist(),
        "names": drawn["name"].tolist(),
        "fields": {"layer": drawn["layer"].tolist()}
        | {name: listed(drawn[name], 0) for name in ("count", "length_m", "area_m2")},
    }
