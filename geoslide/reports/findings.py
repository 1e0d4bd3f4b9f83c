"""Everything that a report says, worked out from an inventory and what comes with it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import shapely

from geoslide.common.errors import GeoslideError
from geoslide.common.files import PathLike
from geoslide.geometry import geodesy
from geoslide.inventory import density, exposure
from geoslide.inventory.reviewed import Reviewed, read_reviewed
from geoslide.rasters.delivery import Delivery
from geoslide.reports.backdrop import Imagery, Mosaic, frame_in
from geoslide.vectors.reading import Layer, united_in_plane


@dataclass(frozen=True)
class Sources:
    inventory: Layer
    coverage: gpd.GeoDataFrame | None = None
    aoi: gpd.GeoSeries | None = None
    imagery: Sequence[Delivery] = ()
    before: Sequence[Delivery] = ()
    dem: PathLike | None = None
    exposed: Sequence[Layer] = ()
    within: float = 0
    cell: float | None = None
    settings: dict[str, Any] = field(default_factory=dict)  # to list on the page


class Findings(NamedTuple):
    reviewed: Reviewed
    examined: shapely.Geometry | None  # None if nothing tells
    cloud: shapely.Geometry
    bounds: np.ndarray  # of the map
    imagery: Imagery | None
    backdrop: Mosaic | None
    cell: float
    density: gpd.GeoDataFrame
    exposed: gpd.GeoDataFrame | None


def find(sources: Sources) -> Findings:
    reviewed = read_reviewed(sources.inventory, sources.dem, somewhere(sources))
    landslides = reviewed.landslides
    plane = landslides.crs.srs
    if sources.exposed and (reviewed.are_boxes or landslides["area_m2"].isna().all()) and len(landslides):
        raise GeoslideError("Exposure cannot be measured from boxes or points. Detect again with --geometry outline.")
    imagery = Imagery(sources.imagery, plane) if sources.imagery else None
    examined, cloud = stated_ground(sources, plane)
    frames = imagery.frames.geometries if imagery and examined is None else []
    whole = shapely.total_bounds([*landslides.geometry.to_numpy(), examined, cloud, *frames])
    bounds = whole + np.array([-1, -1, 1, 1]) * max(20, 0.01 * np.ptp(whole.reshape(2, 2), axis=0).max())
    backdrop = imagery.overview(bounds.tolist()) if imagery else None
    if backdrop and not backdrop.pixels.valid.any() and sources.coverage is None:
        raise GeoslideError("The imagery shows none of the inventory's ground. Check --imagery, and their CRSs.")
    if backdrop and examined is None:
        examined = backdrop.clear_ground()

    shown = shapely.box(*whole) if examined is None else shapely.union_all([examined, cloud, *frames])
    cell = sources.cell or density.default_cell(shown)
    cells = density.density(landslides, examined, shown, cell)
    exposed = None
    if sources.exposed:
        exposed = exposure.exposure(exposure.read_exposed(sources.exposed, plane), landslides, sources.within, examined)
    return Findings(reviewed, examined, cloud, bounds, imagery, backdrop, cell, cells, exposed)


def somewhere(sources: Sources) -> gpd.GeoSeries | None:
    if sources.coverage is not None and sources.coverage.geometry.notna().any():
        return sources.coverage.geometry.dropna()
    if sources.aoi is not None or not sources.imagery:
        return sources.aoi
    crs = sources.imagery[0].crs or geodesy.WGS84
    return gpd.GeoSeries([frame_in(sources.imagery[0], crs)], crs=crs)


def stated_ground(sources: Sources, plane: str) -> tuple[shapely.Geometry | None, shapely.Geometry]:
    """The examined ground by `coverage` and the area of interest, and what lay under cloud."""
    area = None if sources.aoi is None else united_in_plane(sources.aoi, plane)
    if area is not None and not area.area:
        raise GeoslideError("The area of interest holds only points or lines. Give the examined ground as polygons.")
    if sources.coverage is None:
        return area, shapely.Polygon()
    examined, cloud = (
        united_in_plane(sources.coverage.geometry[sources.coverage["status"] == name], plane)
        for name in ("done", "cloud")
    )
    cloud = cloud.difference(examined)
    return (examined, cloud) if area is None else (examined.intersection(area), cloud.intersection(area))
