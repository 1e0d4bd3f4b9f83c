"""`geoslide.report`: from a reviewed inventory to what a responder must hand in."""

import math
import os
import sqlite3
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import geopandas as gpd
import shapely

from geoslide.common.addresses import name_of
from geoslide.common.files import PathLike, check_not_inputs, check_writable, optional_output, replacing
from geoslide.common.options import Bands, Crs, ReadOptions, require
from geoslide.inventory import earlier, geopackage, writing
from geoslide.inventory.exposure import as_csv
from geoslide.rasters.dem import dem_files
from geoslide.rasters.earlier import open_imagery
from geoslide.reports.findings import Findings, Sources, find
from geoslide.reports.page import write_page
from geoslide.vectors import reading
from geoslide.vectors.reading import Layer

MARGIN = 5.0  # metres around an exposed line or point, so that all lie in one layer of polygons


def report(
    inventory: Layer,
    output: PathLike,
    *,
    imagery: PathLike | None = None,
    before: PathLike | None = None,
    dem: PathLike | None = None,
    aoi: Layer | None = None,
    exposed: Layer | Sequence[Layer] = (),
    within: float = 0,
    cell: float | None = None,
    layers: PathLike | None = None,
    bands: Bands | None = None,
    crs: Crs | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Writes the page to `output`. The keywords are the command's options.

    Returns the counts `landslides` and `rejected`, and the GeoDataFrames `density` and `exposed`.
    """
    options = ReadOptions.among(locals())
    require(0 <= within < math.inf, "--within must be 0 or more, in metres.")
    require(cell is None or 0 < cell < math.inf, "--cell must be above 0, in metres.")
    exposed = [exposed] if isinstance(exposed, str | os.PathLike | gpd.GeoDataFrame | gpd.GeoSeries) else list(exposed)
    page = Path(output)
    check_writable(page, [".html"], overwrite)
    package = optional_output(layers, [".gpkg"], overwrite)
    table = optional_output(package.with_suffix(".csv"), [".csv"], overwrite) if package and exposed else None
    if package:
        writing.check_format(package, georeferenced=True)
    named = {"inventory": inventory, "aoi": aoi, "dem": dem}
    sources = Sources(
        inventory,
        coverage=coverage_of(inventory),
        aoi=reading.read_aoi(aoi),
        imagery=open_imagery(imagery, options) if imagery else (),
        before=open_imagery(before, options, any_order=True) if before else (),
        dem=dem,
        exposed=exposed,
        within=within,
        cell=cell,
        settings={key: name_of(value) for key, value in named.items() if isinstance(value, str | os.PathLike)},
    )
    vectors = [reading.file_at_risk(each, ("density", "exposed")) for each in (inventory, aoi, *exposed)]
    rasters = [file for delivery in (*sources.imagery, *sources.before) for file in delivery.files]
    check_not_inputs([page, package, table], [*vectors, *rasters, *dem_files(dem)])

    findings = find(sources)
    with ExitStack() as stack:
        write_page(stack.enter_context(replacing(page, overwrite)), findings, sources)
        if table and findings.exposed is not None:
            stack.enter_context(replacing(table, overwrite)).write_bytes(as_csv(findings.exposed))
        if package:
            writing.write(package, as_layers(findings), "outline", overwrite)
    counts = {"landslides": len(findings.reviewed.landslides), "rejected": findings.reviewed.rejected}
    return {**counts, "density": findings.density, "exposed": findings.exposed}


def coverage_of(inventory: Layer) -> gpd.GeoDataFrame | None:
    if not isinstance(inventory, str | os.PathLike):
        return None
    path = Path(os.fspath(inventory).partition("|")[0])
    try:
        if not geopackage.has_coverage(path):
            return None
    except sqlite3.DatabaseError:
        return None  # reading its landslides will say what is wrong
    return earlier.read(path, "coverage")


def as_layers(findings: Findings) -> dict[str, gpd.GeoDataFrame]:
    if findings.exposed is None:
        return {"density": findings.density}
    shapes = findings.exposed.geometry.to_numpy()
    margins = MARGIN * (shapely.get_dimensions(shapes) < 2)
    polygons = gpd.GeoSeries(shapely.buffer(shapes, margins, quad_segs=4), crs=findings.exposed.crs)
    return {"density": findings.density, "exposed": findings.exposed.set_geometry(polygons)}
