"""A survey adds scenes to its inventory: those that an earlier run mapped keep their rows."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from geoslide.common.addresses import parts_of
from geoslide.engine.record import Entry, Record
from geoslide.geometry import boxes as box
from geoslide.geometry import sweep
from geoslide.inventory.assembling import Inventory
from geoslide.inventory.coverage import MapPlane, totals
from geoslide.inventory.geopackage import has_coverage
from geoslide.rasters import gdal
from geoslide.vectors.ogr import literal


def still_wanted(earlier: Sequence[Entry], fresh: Sequence[Entry]) -> list[Entry]:
    """The earlier entries that no fresh one replaces. A scene that was moved replaces itself."""
    scenes = {entry.scene for entry in fresh}
    places = {place(entry) for entry in fresh}

    def moved(entry: Entry) -> bool:
        return place(entry) in places and gdal.is_local(entry.file) and not Path(entry.file).exists()

    return [entry for entry in earlier if entry.scene not in scenes and not moved(entry)]


def place(entry: Entry) -> tuple[object, ...]:
    footprint = entry.footprint
    return parts_of(entry.path)[-1], footprint.crs, round(footprint.transform.c, 6), round(footprint.transform.f, 6)


def unrecorded_scenes(path: Path, record: Record, fresh: Sequence[Entry]) -> set[str]:
    """The inventory's scenes that have no entry. A record of format 1 has none, so their rows are all there is."""
    if not path.exists() or not record.outputs or path.suffix.lower() in (".kml", ".kmz"):
        return set()
    names = set[str]()
    with suppress(DataSourceError, DataLayerError):  # --overwrite replaces a file that cannot be read
        names.update(read(path, "landslides", columns=["scene"], ignore_geometry=True).get("scene", ()))
    if has_coverage(path):
        names.update(read(path, "coverage", where="status != 'failed'", ignore_geometry=True)["scene"])
    recorded = record.entries()
    names -= {entry.footprint.name for entry in recorded}
    known = {entry.scene for entry in recorded}
    for entry in fresh:
        if entry.scene not in known and record.has_tiles_of(entry.scene):
            parts = parts_of(entry.path)
            names -= {"/".join(parts[start:]) for start in range(len(parts))}
    return names


def with_unrecorded(inventory: Inventory, path: Path, scenes: Collection[str]) -> Inventory:
    """Adds those scenes' rows as they stand in the file, less the landslides that the inventory has too."""
    landslides, coverage = inventory
    old = rows_of(path, "landslides", scenes).to_crs(landslides.crs)
    old_boxes = shapely.bounds(old.geometry.to_numpy()).reshape(-1, 4)
    new_boxes = shapely.bounds(landslides.geometry.to_numpy()).reshape(-1, 4)
    a, b = sweep.touching(old_boxes, new_boxes)
    copies = a[box.iou(old_boxes[a], new_boxes[b]) > box.SAME]
    joined = pd.concat((landslides, old.drop(old.index[copies]))).reindex(columns=landslides.columns)
    joined = joined.sort_values("confidence", ascending=False, kind="stable", ignore_index=True)
    joined["id"] = np.arange(1, len(joined) + 1, dtype=np.int32)
    if has_coverage(path):
        coverage = pd.concat((coverage, rows_of(path, "coverage", scenes).to_crs(coverage.crs)))
        coverage = coverage.sort_values("scene", ignore_index=True)
    joined.attrs = landslides.attrs | totals(coverage, MapPlane(coverage.crs.srs))
    joined.attrs["has_data"] = True
    return Inventory(joined, coverage)


def read(path: Path, layer: str, **options: Any) -> gpd.GeoDataFrame:
    with literal(path) as file:
        return gpd.read_file(file, layer=layer if path.suffix.lower() == ".gpkg" else None, **options)


def rows_of(path: Path, layer: str, scenes: Collection[str]) -> gpd.GeoDataFrame:
    rows = read(path, layer)
    return rows[rows["scene"].isin(scenes)] if len(rows) else rows  # an empty GeoJSON has no fields
