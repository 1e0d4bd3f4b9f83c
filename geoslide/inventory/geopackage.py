"""Putting layers into a GeoPackage that others may be using, as one transaction that touches nothing else."""

import sqlite3
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

PATIENCE = 5  # seconds to wait for another program's write
STYLE_TABLE = """
    CREATE TABLE IF NOT EXISTS main.layer_styles (
        id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, f_table_catalog TEXT(256), f_table_schema TEXT(256),
        f_table_name TEXT(256), f_geometry_column TEXT(256), styleName TEXT(30), styleQML TEXT, styleSLD TEXT,
        useAsDefault BOOLEAN, description TEXT, owner TEXT(30), ui TEXT(30), update_time DATETIME
    )
"""
LIST_STYLE_TABLE = """
    INSERT OR IGNORE INTO main.gpkg_contents (table_name, data_type, identifier)
    VALUES ('layer_styles', 'attributes', 'layer_styles')
"""
ADD_STYLE = """
    INSERT INTO main.layer_styles
        (f_table_catalog, f_table_schema, f_table_name, f_geometry_column, styleName, styleQML, useAsDefault)
    SELECT '', '', ?1, 'geom', 'geoslide', ?2, 1
    WHERE NOT EXISTS (SELECT 1 FROM main.layer_styles WHERE f_table_name = ?1)
"""
# A replaced layer would go to the end of the list, and readers open the first by default.
LIST_FIRST = (
    "UPDATE main.gpkg_contents SET rowid = (SELECT min(rowid) - 1 FROM main.gpkg_contents) WHERE table_name = ?"
)
SRS = "srs_name, organization, organization_coordsys_id, definition"
# The tables that say something of each layer, by its `table_name`.
CATALOGUES = ("gpkg_contents", "gpkg_geometry_columns", "gpkg_extensions", "gpkg_ogr_contents")
OPTIONAL_CATALOGUES = ("gpkg_data_columns", "gpkg_metadata_reference")


def exists(path: Path) -> bool:
    return path.suffix.lower() == ".gpkg" and path.exists() and path.stat().st_size > 0


def has_coverage(path: Path) -> bool:
    """A layer of examined ground, and not just one of that name."""
    return exists(path) and {"scene", "status"} <= set(layers_in(path).get("coverage", ()))


def layers_in(path: Path) -> dict[str, list[str]]:
    """Each layer's fields, by its name in small letters."""
    with closing(sqlite3.connect(path, timeout=PATIENCE)) as database:
        names = [name for (name,) in database.execute("SELECT table_name FROM gpkg_contents")]
        return {name.lower(): columns(database, "main", name) for name in names}


def is_complete(path: Path, counts: Mapping[str, int]) -> bool:
    """Whether each layer has its shapes and its index, which GDAL writes as it closes, and may lose without a word."""
    with closing(sqlite3.connect(path)) as database:
        query = 'SELECT (SELECT count(geom) FROM "{0}"), (SELECT count(*) FROM "rtree_{0}_geom")'
        return all(database.execute(query.format(name)).fetchone() == (count, count) for name, count in counts.items())


def finish(path: Path, styles: Mapping[str, str], source: Path | None = None) -> None:
    """Gives layers their styles, unless they have one. With a `source`, first replaces them with that file's."""
    with closing(sqlite3.connect(path, timeout=PATIENCE, isolation_level=None)) as database:
        if source:
            database.execute("ATTACH CAST(? AS TEXT) AS new", (bytes(source),))
        database.execute("BEGIN IMMEDIATE")
        for name in styles if source else ():
            drop_layer(database, name)
            copy_layer(database, name)
        database.execute(STYLE_TABLE)
        database.execute(LIST_STYLE_TABLE)
        database.execute(LIST_FIRST, (next(iter(styles)),))
        database.executemany(ADD_STYLE, styles.items())
        database.execute("COMMIT")


def columns(database: sqlite3.Connection, schema: str, table: str) -> list[str]:
    return [name for (name,) in database.execute("SELECT name FROM pragma_table_info(?, ?)", (table, schema))]


def drop_layer(database: sqlite3.Connection, name: str) -> None:
    """Names are one whatever their case, to SQLite."""
    query = "SELECT column_name FROM main.gpkg_geometry_columns WHERE table_name = ? COLLATE NOCASE"
    has_shapes = columns(database, "main", "gpkg_geometry_columns")
    for (column,) in database.execute(query, (name,)).fetchall() if has_shapes else ():
        index = f"rtree_{name}_{column}".replace('"', '""')
        database.execute(f'DROP TABLE IF EXISTS main."{index}"')
    database.execute(f'DROP TABLE IF EXISTS main."{name}"')
    for catalogue in (*CATALOGUES, *OPTIONAL_CATALOGUES):
        if columns(database, "main", catalogue):
            database.execute(f"DELETE FROM main.{catalogue} WHERE table_name = ? COLLATE NOCASE", (name,))


def copy_layer(database: sqlite3.Connection, name: str) -> None:
    def create(kind: str, table: str) -> None:
        query = "SELECT sql FROM new.sqlite_master WHERE type = ? AND tbl_name = ?"
        for (statement,) in database.execute(query, (kind, table)).fetchall():
            database.execute(statement)

    for catalogue in CATALOGUES:
        if not columns(database, "main", catalogue):
            create("table", catalogue)
        fields = ", ".join(columns(database, "new", catalogue))
        query = f"INSERT INTO main.{catalogue} ({fields}) SELECT {fields} FROM new.{catalogue} WHERE table_name = ?"
        database.execute(query, (name,))
    index = f"rtree_{name}_geom"
    create("table", name)
    create("table", index)
    database.execute(f'DELETE FROM main."{index}_node"')
    for table in (name, f"{index}_node", f"{index}_parent", f"{index}_rowid"):  # ten times faster than indexing anew
        database.execute(f'INSERT INTO main."{table}" SELECT * FROM new."{table}"')
    copy_crs(database, name)
    create("trigger", name)  # last, as they call functions that only GIS programs have


def copy_crs(database: sqlite3.Connection, name: str) -> None:
    """Each file numbers the CRSs that have no code as it pleases, so this one may need another number."""
    (theirs,) = database.execute("SELECT srs_id FROM new.gpkg_contents WHERE table_name = ?", (name,)).fetchone()
    crs = database.execute(f"SELECT {SRS} FROM new.gpkg_spatial_ref_sys WHERE srs_id = ?", (theirs,)).fetchone()
    known = {number: row for number, *row in database.execute(f"SELECT srs_id, {SRS} FROM main.gpkg_spatial_ref_sys")}
    compared = slice(1, 3) if crs[1] == "EPSG" else slice(0, 4)
    ours = next((number for number, row in known.items() if tuple(row[compared]) == crs[compared]), None)
    if ours is None:
        ours = max(100_000, *known) + 1 if theirs in known else theirs
        database.execute(f"INSERT INTO main.gpkg_spatial_ref_sys (srs_id, {SRS}) VALUES (?, ?, ?, ?, ?)", (ours, *crs))
    if ours == theirs:
        return

    def renumbered(shape: bytes | None) -> bytes | None:
        """The fourth byte of a shape's header gives its byte order, and the next four its CRS."""
        return shape and shape[:4] + ours.to_bytes(4, "little" if shape[3] & 1 else "big", signed=True) + shape[8:]

    database.create_function("renumbered", 1, renumbered)
    database.execute(f'UPDATE main."{name}" SET geom = renumbered(geom)')
    for catalogue in ("gpkg_contents", "gpkg_geometry_columns"):
        database.execute(f"UPDATE main.{catalogue} SET srs_id = ? WHERE table_name = ?", (ours, name))
