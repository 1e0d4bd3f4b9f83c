"""From the record of some scenes to an inventory: the landslides, and the ground that was examined."""

from collections.abc import Sequence
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import shapely

from geoslide.engine.jobs import merged, pixel_areas, within_aoi
from geoslide.engine.record import Entry, Record
from geoslide.geometry import boxes as box
from geoslide.geometry import geodesy
from geoslide.geometry.detections import Detections
from geoslide.geometry.shapes import polygonal
from geoslide.inventory.table import table
from geoslide.merging.scenes import is_cut, join_scenes
from geoslide.models.confidence import JUST_UNDER
from geoslide.rasters.placing import Footprint, Placement

COVERAGE = ["scene", "status", "cause", "area_km2", "pixel_m", "landslides", "geometry"]


class Failure(NamedTuple):
    """A scene that gives nothing, even if it failed only part of the way, so that `coverage` stays true."""

    name: str
    cause: str
    footprint: Footprint | None = None


class Inventory(NamedTuple):
    landslides: gpd.GeoDataFrame
    coverage: gpd.GeoDataFrame


class Selection(NamedTuple):
    found: Detections
    owner: np.ndarray  # each landslide's entry
    grounds: np.ndarray  # each entry's
    just_under: int  # candidates that a lower threshold would add


def assemble(entries: Sequence[Entry], failures: Sequence[Failure], record: Record, geometry: str) -> Inventory:
    footprints = [entry.footprint for entry in entries]
    footprints += [failure.footprint for failure in failures if failure.footprint]
    crs = common_crs([footprint.crs for footprint in footprints])
    found, owner, grounds, just_under = landslides_of(entries, record, geometry)
    landslides = table(found, owner, entries, geometry, crs)

    examined = [within_aoi(ground, entry.aoi) for entry, ground in zip(entries, grounds)]
    frames = [shapely.box(*footprint.window) for footprint in footprints[len(entries) :]]
    shapes = polygonal(Placement(footprints).areas_on_map(np.array(examined + frames, object), crs))
    shape_of = {footprint.name: shape for footprint, shape in zip(footprints, shapes)}
    counts = np.bincount(owner, minlength=len(entries))
    rows = []
    for entry, shape, count in zip(entries, shapes, counts):
        area = geodesy.area_km2(shape, crs) if crs else np.nan
        rows.append((entry.footprint.name, status(entry, shape), "", area, entry.footprint.pixel_m, count, shape))
    for name, cause, footprint in failures:
        rows.append((name, "failed", cause, 0, footprint and footprint.pixel_m, 0, shape_of.get(name)))
    coverage = gpd.GeoDataFrame(sorted(rows, key=lambda row: row[0]), columns=COVERAGE, geometry="geometry", crs=crs)
    coverage = coverage.astype({"area_km2": float, "pixel_m": float, "landslides": "int32"})

    landslides.attrs = totals(coverage)
    landslides.attrs["resolution_m"] = max(footprint.resolution or 0 for footprint in footprints) or None
    landslides.attrs["pixel_m"] = max(footprint.pixel_m or 0 for footprint in footprints) or None
    landslides.attrs["just_under"] = just_under
    landslides.attrs["threshold"] = min((entry.threshold for entry in entries), default=None)
    if crs and any(entry.aoi and entry.aoi.area for entry in entries):
        outlined = found.outlines.astype(bool)
        outlines = Placement(footprints).on_map(found[outlined].shapes(), owner[outlined], crs)
        landslides.attrs["inside_aoi_m2"] = area_within(outlines, shapes[: len(entries)], crs)
    return Inventory(landslides, coverage.round({"area_km2": 6, "pixel_m": 4}))


def common_crs(crss: Sequence[str | None]) -> str | None:
    first, *others = dict.fromkeys(crss)
    same = all(geodesy.parse_crs(first).equals(other, ignore_axis_order=True) for other in others)
    return first if same else geodesy.WGS84


def landslides_of(entries: Sequence[Entry], record: Record, geometry: str) -> Selection:
    """The confident landslides that reach into the area of interest and are large enough."""
    just_under = 0
    several = len(entries) > 1
    parts = []
    cuts = [np.zeros(0, bool)]
    inside = [np.zeros(0, bool)]
    grounds = np.empty(len(entries), object)
    for number, entry in enumerate(entries):
        found, grounds[number] = merged(entry, record)
        # A weak piece may be the end of a strong one. A weak whole copy must not displace a strong one.
        cut = is_cut(found, grounds[number]) if several else np.zeros(len(found), bool)
        keep = cut | (found.scores >= entry.threshold)
        faint = found[(found.scores >= entry.threshold * JUST_UNDER) & (found.scores < entry.threshold)]
        just_under += np.sum(reaching_into(entry.aoi, faint, geometry) & (pixel_areas(faint) >= entry.least_pixels))
        parts.append(found[keep])
        cuts.append(cut[keep])
        inside.append(reaching_into(entry.aoi, found[keep], geometry))
    owner = np.repeat(np.arange(len(entries)), [len(part) for part in parts])
    found = Detections.stack(parts)
    del parts

    leader = np.arange(len(found))
    if several:
        placement = Placement([entry.footprint for entry in entries])
        leader = join_scenes(found, owner, np.concatenate(cuts), grounds, placement)
    rows = np.unique(leader[np.concatenate(inside) & (leader >= 0)])  # any piece inside keeps the whole
    thresholds = np.array([entry.threshold for entry in entries])
    rows = rows[found.scores[rows] >= thresholds[owner[rows]]]
    least_pixels = np.array([entry.least_pixels for entry in entries])
    rows = rows[pixel_areas(found[rows]) >= least_pixels[owner[rows]]]
    return Selection(found[rows], owner[rows], grounds, int(just_under))


def reaching_into(aoi: shapely.Geometry | None, found: Detections, geometry: str) -> np.ndarray:
    if aoi is None:
        return np.ones(len(found), bool)
    shapely.prepare(aoi)
    return shapely.intersects(aoi, found.shapes() if geometry == "outline" else box.polygons(found.boxes))


def area_within(outlines: np.ndarray, examined: np.ndarray, crs: str) -> float:
    """In square metres."""
    area = shapely.union_all(examined)
    shapely.prepare(area)
    crossing = ~shapely.covers(area, outlines)
    outlines[crossing] = polygonal(shapely.intersection(outlines[crossing], area))
    flat, _, _ = geodesy.in_metres(outlines[~shapely.is_missing(outlines)], crs)
    return float(shapely.area(flat).sum())


def status(entry: Entry, examined: shapely.Geometry | None) -> str:
    if examined:
        return "done"
    outside = entry.aoi is not None and not entry.aoi.intersects(shapely.box(*entry.footprint.window))
    return "outside aoi" if outside else "no data"


def totals(coverage: gpd.GeoDataFrame) -> dict[str, object]:
    """Ground that several scenes show counts once."""
    examined = shapely.union_all(coverage.geometry[coverage["status"] == "done"].to_numpy())
    return {
        "examined_km2": geodesy.area_km2(examined, coverage.crs.srs) if coverage.crs else None,
        "has_data": not examined.is_empty,
    }
