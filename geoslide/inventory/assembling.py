"""From the record of some scenes to an inventory: the landslides, and the ground that was examined."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import shapely

from geoslide.engine.jobs import merged
from geoslide.engine.record import Entry, Record
from geoslide.geometry import boxes as box
from geoslide.geometry.detections import Detections
from geoslide.geometry.shapes import polygonal
from geoslide.inventory.change import doubt_about_register
from geoslide.inventory.coverage import Failure, MapPlane, coverage_layer, ground_of, totals
from geoslide.inventory.filtering import filtered
from geoslide.inventory.table import table
from geoslide.merging.scenes import is_cut, join_scenes
from geoslide.models.confidence import JUST_UNDER
from geoslide.rasters.placing import Placement

log = logging.getLogger(__name__)


class Inventory(NamedTuple):
    landslides: gpd.GeoDataFrame
    coverage: gpd.GeoDataFrame


class Selection(NamedTuple):
    found: Detections
    owner: np.ndarray  # each landslide's entry
    grounds: np.ndarray  # each entry's
    clouds: np.ndarray
    just_under: int  # candidates that a lower threshold would add


def assemble(
    entries: Sequence[Entry], failures: Sequence[Failure], record: Record, geometry: str, drawn: str | None = None
) -> Inventory:
    """`geometry` decides what reaches into an area of interest, and is what is `drawn` unless that is given."""
    footprints = [entry.footprint for entry in entries]
    footprints += [failure.footprint for failure in failures if failure.footprint]
    plane = MapPlane.of(footprints)
    selection = landslides_of(entries, record, geometry)
    keep, terrain, left_out = filtered(selection.found, selection.owner, entries)
    found = selection.found[keep]
    owner = selection.owner[keep]
    landslides = table(found, owner, entries, drawn or geometry, plane.crs, None if terrain is None else terrain[keep])
    if not drawn and (doubt := doubt_about_register(selection.found.history)):
        log.warning("%s", doubt)
    counts = np.bincount(owner, minlength=len(entries))
    coverage = coverage_layer(entries, selection.grounds, selection.clouds, counts, failures, plane)

    landslides.attrs = totals(coverage, plane)
    landslides.attrs["resolution_m"] = max(footprint.resolution or 0 for footprint in footprints) or None
    landslides.attrs["pixel_m"] = max(footprint.pixel_m or 0 for footprint in footprints) or None
    landslides.attrs["left_out"] = {"old": left_out["old"], "flat": left_out["flat"]}
    landslides.attrs["slope_unknown"] = left_out["slope_unknown"]
    landslides.attrs["just_under"] = selection.just_under
    landslides.attrs["threshold"] = min((entry.threshold for entry in entries), default=None)
    if plane.has_scale and any(entry.aoi and entry.aoi.area for entry in entries):
        outlined = found.outlines.astype(bool)
        outlines = Placement(footprints).on_map(found[outlined].shapes(), owner[outlined], plane.crs)
        landslides.attrs["inside_aoi_m2"] = area_within(outlines, ground_of(coverage, "done"), plane)
    if footprints[0].local_crs:
        for layer in (landslides, coverage):
            layer.set_crs(footprints[0].local_crs, inplace=True)
    return Inventory(landslides, coverage)


def landslides_of(entries: Sequence[Entry], record: Record, geometry: str) -> Selection:
    """The confident landslides that reach into the area of interest."""
    just_under = 0
    several = len(entries) > 1
    parts = []
    cuts = [np.zeros(0, bool)]
    inside = [np.zeros(0, bool)]
    grounds = np.empty(len(entries), object)
    clouds = np.empty(len(entries), object)
    for number, entry in enumerate(entries):
        found, grounds[number], clouds[number] = merged(entry, record)
        # A weak piece may be the end of a strong one. A weak whole copy must not displace a strong one.
        cut = is_cut(found, grounds[number]) if several else np.zeros(len(found), bool)
        keep = cut | (found.scores >= entry.threshold)
        faint = found[(found.scores >= entry.threshold * JUST_UNDER) & (found.scores < entry.threshold)]
        large = faint.measured().sizes["area"] >= entry.least_pixels
        just_under += np.sum(reaching_into(entry.aoi, faint, geometry) & large)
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
    return Selection(found[rows].measured(), owner[rows], grounds, clouds, int(just_under))


def reaching_into(aoi: shapely.Geometry | None, found: Detections, geometry: str) -> np.ndarray:
    if aoi is None:
        return np.ones(len(found), bool)
    shapely.prepare(aoi)
    return shapely.intersects(aoi, found.shapes() if geometry == "outline" else box.polygons(found.boxes))


def area_within(outlines: np.ndarray, area: shapely.Geometry, plane: MapPlane) -> float:
    shapely.prepare(area)
    crossing = ~shapely.covers(area, outlines)
    outlines[crossing] = polygonal(shapely.intersection(outlines[crossing], area))
    return float(plane.areas_m2(outlines[~shapely.is_missing(outlines)]).sum())
