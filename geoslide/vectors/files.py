"""A layer from a vector file, a zip that holds one, a KML's folders, or a table of places."""

import csv
import io
import re
import warnings
import zipfile
from pathlib import Path, PurePosixPath

import geopandas as gpd
import pandas as pd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from geoslide.common.addresses import is_remote
from geoslide.common.errors import GeoslideError, cause, some_of
from geoslide.geometry.geodesy import WGS84
from geoslide.vectors.ogr import literal

SUFFIXES = (".gpkg", ".geojson", ".shp", ".fgb", ".kml", ".kmz", ".gml", ".tab")
LONGITUDE = re.compile(r"\W*(lon|long|lng|longitude|x|经度)(?![a-z]).*", re.IGNORECASE)
LATITUDE = re.compile(r"\W*(lat|latitude|y|纬度)(?![a-z]).*", re.IGNORECASE)


def read_file(name: str, prefer: str) -> gpd.GeoDataFrame:
    """`file.gpkg|layername=NAME` picks a layer, as in QGIS. Of several, that named `prefer` needs no picking."""
    text, _, layer = name.partition("|layername=")
    path = Path(text)
    if is_remote(text):
        raise GeoslideError(f"{text} is an address, and vector layers are read from files. Download it first.")
    if not path.exists():
        raise GeoslideError(f"There is no file {path}. Check the path.")
    try:
        if path.suffix.lower() == ".csv":
            return read_table(path)
        with literal(path) as file, warnings.catch_warnings(action="ignore"):
            source = member_of(file, layer, name) if path.suffix.lower() in (".zip", ".kmz") else str(file)
            return read_layers(source, layer, prefer, text)
    except (DataSourceError, DataLayerError, UnicodeError, OSError, csv.Error, zipfile.BadZipFile) as error:
        raise GeoslideError(
            f"Cannot read {path} as a vector layer ({cause(error).partition('.;')[0]}). Save it again from QGIS."
        ) from None


def member_of(archive: Path, layer: str, name: str) -> str:
    with zipfile.ZipFile(archive) as opened:
        paths = [PurePosixPath(each) for each in opened.namelist() if "__MACOSX" not in each]
    members = [path for path in paths if path.suffix.lower() in SUFFIXES and not path.name.startswith(".")]
    members = [path for path in members if path.stem == layer] or members
    if not members:
        raise GeoslideError(f"{name} holds no vector file. Give a GeoPackage, a shapefile or a zip of one.")
    if len(members) > 1:
        listed = some_of([str(path) for path in members])
        raise GeoslideError(
            f'{name} holds {listed}. Unzip it, or name one, as in "{name}|layername={members[0].stem}".'
        )
    return f"/vsizip/{{{archive}}}/{members[0]}"


def read_layers(source: str, layer: str, prefer: str, name: str) -> gpd.GeoDataFrame:
    """A KML's folders are only a way to sort its features, so they are read together."""
    layers = {number: own for number, (own, kind) in enumerate(pyogrio.list_layers(source)) if kind}
    if not layers:
        raise GeoslideError(f"{name} holds no geometry. Give a vector layer, such as a GeoPackage or shapefile.")
    if source.lower().endswith(".kml") and not layer:
        return pd.concat(
            [gpd.read_file(source, layer=number, on_invalid="fix") for number in layers], ignore_index=True
        )
    preferred = [own for own in layers.values() if own.lower() == prefer]
    first, *others = preferred or layers.values()
    if others and not layer:
        listed = some_of([first, *others])
        raise GeoslideError(f'{name} has the layers {listed}. Name one, as in "{name}|layername={first}".')
    return gpd.read_file(source, layer=layer or first, on_invalid="fix")


def read_table(path: Path) -> gpd.GeoDataFrame:
    """Points in WGS 84, from the columns of longitude and latitude under the first line that names both."""
    lines = path.read_text("utf-8-sig", "replace").splitlines(keepends=True)
    for start, line in enumerate(lines[:20]):
        for separator in ",;\t":
            header = [name.strip() for name in next(csv.reader([line], delimiter=separator), [])]
            columns = [[name for name in header if pattern.fullmatch(name)] for pattern in (LONGITUDE, LATITUDE)]
            if all(columns):
                rows = csv.DictReader(io.StringIO("".join(lines[start + 1 :])), header, delimiter=separator)
                return points_of(pd.DataFrame(rows, columns=header), columns, path, first_line=start + 2)
    raise GeoslideError(
        f"{path} has no columns of longitude and latitude. Name them lon and lat, and save it as UTF-8."
    )


def points_of(table: pd.DataFrame, columns: list[list[str]], path: Path, first_line: int) -> gpd.GeoDataFrame:
    table = table.fillna("").map(str.strip)
    table = table[(table != "").any(axis=1)]
    degrees = []
    for names, limit in zip(columns, (180, 90)):
        names = [name for name in names if name[0].lower() not in "xy"] or names
        if len(names) > 1:
            raise GeoslideError(f"{path} has the columns {' and '.join(names)}. Rename or remove all but one.")
        texts = table[names[0]]
        values = pd.to_numeric(
            texts.str.normalize("NFKC").str.replace(",", ".").str.replace("−", "-").str.rstrip("°"), errors="coerce"
        )
        odd = texts[~(values.abs() <= limit)]
        if len(odd):
            raise GeoslideError(
                f"{path}, line {first_line + odd.index[0]}, has the {names[0]} {odd.iloc[0]!r}. Give decimal degrees."
            )
        degrees.append(values)
    return gpd.GeoDataFrame(table, geometry=gpd.points_from_xy(*degrees), crs=WGS84)
