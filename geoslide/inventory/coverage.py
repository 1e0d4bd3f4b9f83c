"""The layer `coverage`: the ground of each scene that was examined, lay under cloud, or failed."""

from collections.abc import Sequence
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import shapely

from geoslide.engine.jobs import within_aoi
from geoslide.engine.record import Entry
from geoslide.geometry import geodesy
from geoslide.geometry.shapes import polygonal
from geoslide.rasters.placing import Footprint, Placement

COLUMNS = ["scene", "status", "cause", "area_km2", "pixel_m", "landslides", "geometry"]


class Failure(NamedTuple):
    """A scene that gives nothing, even if it failed only part of the way, so that `coverage` stays true."""

    name: str
    cause: str
    footprint: Footprint | None = None


class MapPlane(NamedTuple):
    """What an inventory is drawn in: a CRS, or else a photo's or a site's own grid, whose unit may be known."""

    crs: str | None
    unit_m: float | None = None

    @classmethod
    def of(cls, footprints: Sequence[Footprint]) -> "MapPlane":
        """The scenes' CRS if they share one, and WGS 84 otherwise."""
        first, *others = dict.fromkeys(footprint.crs for footprint in footprints)
        if first is None:
            resolution = footprints[0].resolution
            return cls(None, resolution and resolution / footprints[0].transform.a)
        same = all(geodesy.parse_crs(first).equals(other, ignore_axis_order=True) for other in others)
        return cls(first if same else geodesy.WGS84)

    @property
    def has_scale(self) -> bool:
        return bool(self.crs or self.unit_m)

    def areas_m2(self, shapes: np.ndarray) -> np.ndarray:
        if self.crs:
            return shapely.area(geodesy.in_metres(shapes, self.crs)[0])
        return shapely.area(shapes) * (self.unit_m or np.nan) ** 2

    def km2(self, shape: shapely.Geometry | None) -> float:
        """Part by part, as the parts may lie far apart."""
        return float(self.areas_m2(shapely.get_parts(shape)).sum() / 1e6) if shape else 0.0


def coverage_layer(
    entries: Sequence[Entry],
    grounds: np.ndarray,
    clouds: np.ndarray,
    counts: np.ndarray,
    failures: Sequence[Failure],
    plane: MapPlane,
) -> gpd.GeoDataFrame:
    """A row for each scene, and another if it has cloud."""
    placement = Placement([entry.footprint for entry in entries])

    def on_map(areas: np.ndarray) -> np.ndarray:
        inside = np.array([within_aoi(area, entry.aoi) for entry, area in zip(entries, areas)], object)
        return polygonal(placement.areas_on_map(inside, plane.crs))

    rows = []
    for entry, examined, cloud, count in zip(entries, on_map(grounds), on_map(clouds), counts):
        name = entry.footprint.name
        if examined or not cloud:
            rows.append(
                (name, status(entry, examined), "", plane.km2(examined), entry.footprint.pixel_m, count, examined)
            )
        if cloud:
            rows.append((name, "cloud", "", plane.km2(cloud), entry.footprint.pixel_m, 0, cloud))
    for name, cause, footprint in failures:
        frame = footprint and Placement([footprint]).areas_on_map([shapely.box(*footprint.window)], plane.crs)[0]
        rows.append((name, "failed", cause, 0, footprint and footprint.pixel_m, 0, frame))
    layer = gpd.GeoDataFrame(sorted(rows, key=lambda row: row[0]), columns=COLUMNS, geometry="geometry", crs=plane.crs)
    layer = layer.astype({"area_km2": float, "pixel_m": float, "landslides": "int32"})
    return layer.round({"area_km2": 6, "pixel_m": 4})


def status(entry: Entry, examined: shapely.Geometry | None) -> str:
    if examined:
        return "done"
    outside = entry.aoi is not None and not entry.aoi.intersects(shapely.box(*entry.footprint.window))
    return "outside aoi" if outside else "no data"


def ground_of(coverage: gpd.GeoDataFrame, status: str) -> shapely.Geometry:
    return shapely.union_all(coverage.geometry[coverage["status"] == status].to_numpy())


def totals(coverage: gpd.GeoDataFrame, plane: MapPlane) -> dict[str, object]:
    """Ground that several scenes show counts once, and is not under cloud if any of them shows it clear."""
    examined = ground_of(coverage, "done")
    cloud = ground_of(coverage, "cloud")
    return {
        "examined_km2": plane.km2(examined) if plane.has_scale else None,
        "cloud_km2": plane.km2(cloud.difference(examined) if cloud else None) if plane.has_scale else None,
        "has_data": bool(examined or cloud),
    }
