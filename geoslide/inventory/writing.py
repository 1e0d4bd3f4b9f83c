"""Writes layers by the file's extension, styled for QGIS. Nothing changes until all is written."""

import errno
import logging
import os
import sqlite3
import struct
import warnings
from collections.abc import Callable, Mapping
from importlib import resources
from pathlib import Path
from typing import Any

import geopandas as gpd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from geoslide.common.errors import GeoslideError, cause
from geoslide.common.files import check_absent, flush, staging
from geoslide.inventory import geopackage
from geoslide.inventory.geojson import write_geojson
from geoslide.inventory.kml import write_kml
from geoslide.vectors.ogr import literal

log = logging.getLogger(__name__)
DRIVERS = {".geojson": "GeoJSON", ".shp": "ESRI Shapefile", ".gpkg": "GPKG", ".kml": "KML", ".kmz": "KML"}
OPTIONS: dict[str, dict[str, Any]] = {
    "ESRI Shapefile": {"encoding": "UTF-8"},
    "GPKG": {"dataset_options": {"VERSION": "1.3"}},  # the QGIS that Debian ships warns of later ones
}
STALE_SHAPEFILE_PARTS = (".prj", ".qpj", ".qix", ".sbn", ".sbx")


def style(layer: str) -> str:
    return (resources.files(__package__) / f"{layer}.qml").read_text("utf-8")


def check_format(path: Path, georeferenced: bool) -> None:
    suffix = path.suffix.lower()
    if DRIVERS[suffix] in ("GeoJSON", "KML") and not georeferenced:
        raise GeoslideError(
            "A photo or a site's own grid gives coordinates that readers of this format would take for degrees. "
            "Write a .gpkg or .shp instead."
        )
    if suffix == ".shp" and path.suffix != suffix:
        raise GeoslideError(f"A shapefile's parts are written in small letters. Name it {path.with_suffix(suffix)}.")
    if geopackage.exists(path):
        try:
            geopackage.layers_in(path)
        except sqlite3.DatabaseError as error:
            raise GeoslideError(
                f"{path} cannot be opened as a GeoPackage ({cause(error)}). Choose another name."
            ) from None


def write(
    path: Path,
    layers: Mapping[str, gpd.GeoDataFrame],
    geometry: str,
    overwrite: bool,
    before_replacing: Callable[[Path], None] | None = None,
) -> None:
    """Only a GeoPackage takes more than the first layer. A style that is there stays, as it may be the user's."""
    driver = DRIVERS[path.suffix.lower()]
    if not overwrite:
        check_absent(path)  # it may have appeared during the work
    try:
        names = writable_layers(path, list(layers))
        styles = {name: style(name) for name in names}
        with staging(path) as staged:
            for name in names:
                multi = geometry == "outline" or name == "coverage" or (layers[name].geom_type == "MultiPolygon").any()
                write_layer(staged, name, layers[name], driver, multi)
            if not is_complete(staged, {name: layers[name] for name in names}):
                raise OSError(errno.ENOSPC, "the disk took only a part of it")
            if driver == "GPKG":
                geopackage.finish(staged, styles)
            elif driver != "KML" and not path.with_suffix(".qml").exists():
                staged.with_suffix(".qml").write_text(styles[names[0]], "utf-8")
            if before_replacing:
                before_replacing(staged)
            if not overwrite:
                check_absent(path)  # or since
            if geopackage.exists(path):
                geopackage.finish(path, styles, source=staged)
            else:
                move_into_place(staged, path)
    except (DataSourceError, DataLayerError, sqlite3.Error) as error:
        raise GeoslideError(
            f"Cannot write {path}: {cause(error)}. Close it in other programs, and check the disk's free space."
        ) from None


def writable_layers(path: Path, names: list[str]) -> list[str]:
    """A layer of the user's own that happens to be named `coverage` is not ours to replace."""
    if path.suffix.lower() != ".gpkg":
        return names[:1]
    taken = geopackage.exists(path) and "coverage" in geopackage.layers_in(path) and not geopackage.has_coverage(path)
    if taken and "coverage" in names:
        log.warning("%s has a layer coverage of its own, so the examined ground is not written.", path)
        names.remove("coverage")
    return names


def write_layer(path: Path, name: str, layer: gpd.GeoDataFrame, driver: str, multi: bool) -> None:
    if driver == "KML":
        write_kml(path, name, layer)
        return
    if driver == "GeoJSON":
        write_geojson(path, name, layer, multi)
        return
    kind = "MultiPolygon" if multi else "Polygon"
    with literal(path) as file, warnings.catch_warnings(action="ignore"):
        pyogrio.write_dataframe(
            layer, file, name, driver, geometry_type=kind, promote_to_multi=multi, **OPTIONS[driver]
        )


def is_complete(path: Path, layers: Mapping[str, gpd.GeoDataFrame]) -> bool:
    """GDAL says nothing when the disk fills as it closes a file, so each format's own end is looked for."""
    first = next(iter(layers.values()))
    if path.suffix.lower() == ".gpkg":
        return geopackage.is_complete(path, {name: layer.geometry.count() for name, layer in layers.items()})
    if DRIVERS[path.suffix.lower()] in ("GeoJSON", "KML"):  # written here, where a full disk is an error
        return True
    index = path.with_suffix(".shx").read_bytes()
    if len(index) != 100 + 8 * len(first):
        return False
    last_start, last_length = struct.unpack(">2i", index[-8:]) if len(first) else (46, 0)  # in pairs of bytes
    return (
        path.stat().st_size == 2 * (last_start + 4 + last_length)
        and ending(path.with_suffix(".dbf")).endswith(b"\x1a")
        and ending(path.with_suffix(".cpg")) == b"UTF-8"
        and (first.crs is None or ending(path.with_suffix(".prj")).endswith(b"]"))
    )


def ending(path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 16))
        return file.read()


def move_into_place(staged: Path, path: Path) -> None:
    parts = sorted(staged.parent.iterdir(), key=lambda part: part == staged)  # the file that users open comes last
    for part in parts:
        flush(part)
    for part in parts:
        part.replace(path.with_suffix(part.suffix))
    if path.suffix == ".shp":
        for suffix in set(STALE_SHAPEFILE_PARTS) - {part.suffix for part in parts}:
            path.with_suffix(suffix).unlink(missing_ok=True)
