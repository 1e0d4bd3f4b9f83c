"""From the record of a survey to its two layers: the landslides, and the ground that was examined."""

from collections.abc import Mapping, Sequence

import geopandas as gpd
import numpy as np
import shapely

from geoslide import geodesy
from geoslide.detections import Detections, polygonal
from geoslide.inference.model import Model
from geoslide.inventory.placing import Placement
from geoslide.inventory.table import table
from geoslide.options import Options
from geoslide.pipeline import Job
from geoslide.record import Record
from geoslide.surveying.joining import is_cut, join_scenes


def common_crs(crss: Sequence[str | None]) -> str:
    first, *others = (geodesy.parse_crs(crs) for crs in crss)
    return first.srs if all(first.equals(other, ignore_axis_order=True) for other in others) else geodesy.WGS84


def assemble(
    jobs: Sequence[Job], unopened: Mapping[str, str], record: Record, model: Model, options: Options
) -> tuple[gpd.GeoDataFrame, gpd.GeoDataFrame]:
    """A scene that failed part of the way gives nothing, so that `coverage` stays true."""
    placement, threshold = Placement([job.scene for job in jobs]), model.threshold(options.confidence)
    crs, parts, cuts, grounds = common_crs(placement.crss), [], [], np.empty(len(jobs), object)
    for number, job in enumerate(jobs):
        found, grounds[number] = (Detections(), shapely.Polygon()) if job.error else job.merged(record)
        # A weak piece may be the end of a strong one. A weak whole copy must not displace a strong one.
        cut = is_cut(found, grounds[number])
        keep = cut | (found.scores >= threshold)
        parts.append(found[keep])
        cuts.append(cut[keep])
    found, owner = Detections.stack(parts), np.repeat(np.arange(len(jobs)), list(map(len, parts)))
    del parts
    rows = join_scenes(found, owner, np.concatenate(cuts), grounds, placement)
    landslides = table(found[rows], owner[rows], placement, [job.aoi for job in jobs], model, options, crs)

    examined = np.array([job.within_aoi(ground) for job, ground in zip(jobs, grounds)])
    failed, numbers = np.array([bool(job.error) for job in jobs]), np.arange(len(jobs))
    examined[failed] = [shapely.box(*job.scene.grid.window) for job in jobs if job.error]
    shapes = polygonal(placement.on_map(shapely.segmentize(examined, 500), numbers, crs))
    counts = landslides["scene"].value_counts().to_dict()
    records = [
        (
            job.scene.name,
            status(job, shape),
            str(job.error or ""),
            0 if job.error else geodesy.area_km2(shape, crs),
            job.scene.pixel_m,
            counts.get(job.scene.name, 0),
            shape,
        )
        for job, shape in zip(jobs, shapes)
    ]
    records += [(name, "failed", cause, 0, np.nan, 0, None) for name, cause in unopened.items()]
    columns = ["scene", "status", "cause", "area_km2", "pixel_m", "landslides", "geometry"]
    coverage = gpd.GeoDataFrame(sorted(records, key=lambda row: row[0]), columns=columns, geometry="geometry", crs=crs)
    whole = shapely.union_all(shapes[~failed])
    landslides.attrs = {
        "examined_km2": sum(geodesy.area_km2(part, crs) for part in shapely.get_parts(whole)),
        "resolution_m": max(job.scene.resolution or 0 for job in jobs),
        "has_data": not whole.is_empty,
        "failed": {name: cause for name, _, cause, *_ in records if cause},
    }
    return landslides, coverage.astype({"area_km2": float, "landslides": "int32"}).round({"area_km2": 6, "pixel_m": 4})


def status(job: Job, examined: shapely.Geometry | None) -> str:
    return "failed" if job.error else "done" if examined else "no data" if job.tiles() else "outside aoi"
