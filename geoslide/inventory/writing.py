"""Writes layers by the file's extension, styled for QGIS. Nothing changes until all is written."""

import sqlite3
import warnings
from collections.abc import Callable, Mapping
from contextlib import closing
from importlib import resources
from pathlib import Path
from typing import Any

import geopandas as gpd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from geoslide.errors import GeoslideError, cause
from geoslide.files import publish, staging
from geoslide.inventory.ogr import literal

DRIVERS = {".geojson": "GeoJSON", ".shp": "ESRI Shapefile", ".gpkg": "GPKG"}
OPTIONS: dict[str, dict[str, Any]] = {
    "GeoJSON": {"layer_options": {"RFC7946": "YES"}},
    "ESRI Shapefile": {"encoding": "UTF-8"},
    "GPKG": {"dataset_options": {"VERSION": "1.3"}},  # the QGIS that Debian ships warns of later ones
}
STALE_SHAPEFILE_PARTS = (".prj", ".qpj", ".qix", ".sbn", ".sbx")
STYLE_TABLE = """
    CREATE TABLE IF NOT EXISTS layer_styles (
        id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, f_table_catalog TEXT(256), f_table_schema TEXT(256),
        f_table_name TEXT(256), f_geometry_column TEXT(256), styleName TEXT(30), styleQML TEXT, styleSLD TEXT,
        useAsDefault BOOLEAN, description TEXT, owner TEXT(30), ui TEXT(30), update_time DATETIME
    );
    INSERT OR IGNORE INTO gpkg_contents (table_name, data_type, identifier)
    VALUES ('layer_styles', 'attributes', 'layer_styles');
"""
# A replaced layer would go to the end of the list, and readers open the first by default.
LIST_FIRST = "UPDATE gpkg_contents SET rowid = (SELECT min(rowid) - 1 FROM gpkg_contents) WHERE table_name = ?"
ADD_STYLE = """
    INSERT INTO layer_styles
        (f_table_catalog, f_table_schema, f_table_name, f_geometry_column, styleName, styleQML, useAsDefault)
    SELECT '', '', :layer, 'geom', 'geoslide', :style, 1
    WHERE NOT EXISTS (SELECT 1 FROM layer_styles WHERE f_table_name = :layer)
"""


def style(layer: str) -> str:
    return (resources.files(__package__) / f"{layer}.qml").read_text("utf-8")


def check_format(path: Path, crs: str | None) -> None:
    suffix = path.suffix.lower()
    if crs is None and suffix == ".geojson":
        raise GeoslideError(
            "A photo with no georeference gives pixel coordinates, which GeoJSON readers would take for degrees. "
            "Write a .gpkg or .shp instead."
        )
    if suffix == ".shp" and path.suffix != suffix:
        raise GeoslideError(f"A shapefile's parts are written in small letters. Name it {path.with_suffix(suffix)}.")
    if suffix == ".gpkg" and path.exists() and path.stat().st_size:
        try:
            with closing(sqlite3.connect(path)) as database:
                database.execute("SELECT 1 FROM gpkg_contents")
        except sqlite3.DatabaseError as error:
            raise GeoslideError(
                f"{path} cannot be opened as a GeoPackage ({cause(error)}). Choose another name."
            ) from None


def write(
    path: Path,
    layers: Mapping[str, gpd.GeoDataFrame],
    geometry: str,
    before_replacing: Callable[[Path], None] | None = None,
) -> None:
    """Only a GeoPackage takes more than the first layer. A style that is there stays, as it may be the user's."""
    driver = DRIVERS[path.suffix.lower()]
    names, updating = (
        list(layers)[: None if driver == "GPKG" else 1],
        driver == "GPKG" and path.exists() and path.stat().st_size,
    )
    try:
        with staging(path) as aside, literal(aside) as staged, warnings.catch_warnings(action="ignore"):
            if updating:  # keeps its other layers
                copy_database(path, staged)
            for name in names:
                multi = geometry == "outline" or name == "coverage"
                kind = "MultiPolygon" if multi else "Polygon"
                pyogrio.write_dataframe(
                    layers[name], staged, name, driver, geometry_type=kind, promote_to_multi=multi, **OPTIONS[driver]
                )
            if driver == "GPKG":
                with closing(sqlite3.connect(staged)) as database, database:
                    database.executescript(STYLE_TABLE)
                    database.execute(LIST_FIRST, names[:1])
                    database.executemany(ADD_STYLE, [{"layer": name, "style": style(name)} for name in names])
            elif not path.with_suffix(".qml").exists():
                staged.with_suffix(".qml").write_text(style(names[0]), "utf-8")
            if before_replacing:
                before_replacing(staged)
            if updating:
                copy_database(staged, path)
            else:
                move_into_place(staged, path)
    except (DataSourceError, DataLayerError, sqlite3.Error) as error:
        raise GeoslideError(
            f"Cannot write {path}: {cause(error)}. Close it in other programs, and check the disk's free space."
        ) from None


def copy_database(source: Path, target: Path) -> None:
    """As one transaction. Copying the file would go wrong while QGIS has it open, with changes in its -wal file."""

    def give_up(status: int, *_: int) -> None:
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):  # or it would wait for ever
            raise sqlite3.OperationalError("it is locked")

    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
        old.backup(new, progress=give_up)


def move_into_place(staged: Path, path: Path) -> None:
    parts = sorted(staged.parent.iterdir(), key=lambda part: part == staged)  # the file that users open comes last
    written = {part.suffix for part in parts}
    for part in parts:
        publish(part, path.with_suffix(part.suffix))
    for suffix in STALE_SHAPEFILE_PARTS if path.suffix == ".shp" else ():
        if suffix not in written:
            path.with_suffix(suffix).unlink(missing_ok=True)
