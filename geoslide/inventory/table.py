"""Detections as a GeoDataFrame, with their measures on the ellipsoid."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import geopandas as gpd
import numpy as np

from geoslide.common.process import core_count
from geoslide.engine.record import Entry
from geoslide.geometry import geodesy
from geoslide.geometry.detections import Detections
from geoslide.geometry.sizes import length_and_width
from geoslide.inventory.change import changes, new_areas
from geoslide.inventory.terrain import FIELDS as TERRAIN
from geoslide.rasters.placing import Placement

MEASURES = {"area_m2": 1, "length_m": 1, "width_m": 1, "lon": 7, "lat": 7}  # and their decimals
ROWS_A_TASK = 2500


def table(
    found: Detections,
    owner: np.ndarray,
    entries: Sequence[Entry],
    geometry: str,
    crs: str | None,
    terrain: np.ndarray | None,
) -> gpd.GeoDataFrame:
    """By falling confidence. `owner` is the number of each detection's entry."""
    order = np.argsort(-found.scores, kind="stable")
    found = found[order]
    owner = owner[order]
    placement = Placement([entry.footprint for entry in entries])
    shapes = np.empty(len(found), object)
    measures = np.empty((len(found), len(MEASURES)))

    def fill(start: int) -> None:
        part = slice(start, start + ROWS_A_TASK)
        if geometry == "outline":
            shapes[part] = placement.on_map(found[part].shapes(), owner[part], crs)
        else:
            shapes[part] = placement.boxes_on_map(found.boxes[part], owner[part], crs)
        measures[part] = measured(found.sizes[part], owner[part], placement)

    with ThreadPoolExecutor(min(core_count(), 4)) as pool:
        list(pool.map(fill, range(0, len(found), ROWS_A_TASK)))
    measures[~found.outlines.astype(bool), :3] = np.nan  # a box has a place, but no size

    class_names = np.array([name for entry in entries for name in entry.classes], object)
    first_class = np.cumsum([0, *(len(entry.classes) for entry in entries)])
    columns = {
        "id": np.arange(1, len(found) + 1, dtype=np.int32),
        "class": class_names[first_class[owner] + found.classes],
        "confidence": found.scores.round(6),
        **{name: values.round(decimals) for (name, decimals), values in zip(MEASURES.items(), measures.T)},
        "scene": np.array([entry.footprint.name for entry in entries], object)[owner],
        "model": np.array([entry.model for entry in entries], object)[owner],
        "date": np.array([entry.footprint.date for entry in entries], object)[owner],
        "review": np.full(len(found), None, object),
    }
    if any(entry.compared for entry in entries):
        columns |= {"change": changes(found.history), "new_m2": new_areas(found.history, columns["area_m2"])}
    if terrain is not None:
        columns |= dict(zip(TERRAIN, terrain[order].T))
    return gpd.GeoDataFrame(columns, geometry=shapes, crs=crs)


def measured(sizes: np.ndarray, owner: np.ndarray, placement: Placement) -> np.ndarray:
    """A row of MEASURES for each size in working pixels. With no CRS there is no place, and may be no size."""
    frames = placement.resolution[owner, None, None] * np.eye(2)  # from a step in pixels to one in metres
    places = np.full((len(sizes), 2), np.nan)
    scale = placement.scale[owner]
    centres = sizes["centre"] * scale + placement.offset[owner]
    for crs, rows in placement.by_crs(owner):
        if crs:
            lon, lat, from_map = geodesy.local_frames(crs, *centres[rows].T)
            frames[rows] = from_map * scale[rows, None]
            places[rows] = np.column_stack((geodesy.unwrapped(lon, 0), lat))
    pixel_area = np.abs(frames[:, 0, 0] * frames[:, 1, 1] - frames[:, 0, 1] * frames[:, 1, 0])
    return np.column_stack((sizes["area"] * pixel_area, *length_and_width(sizes["sides"] @ frames.mT), places))
