"""A layer for Google Earth: one folder, styled."""

import html
import zipfile
from collections.abc import Iterator
from pathlib import Path
from xml.sax.saxutils import escape

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geoslide.geometry.geodesy import WGS84, unwrapped

GRADES = {"Under 0.4": "#00e5ff", "0.4 to 0.6": "#ffea00", "0.6 to 0.8": "#ff9100", "0.8 and over": "#ff1744"}
OUTCOMES = {"hit": "#00c853", "false alarm": "#ff1744", "miss": "#00e5ff"}
TYPES = {"f": "double", "i": "int"}


def colours(confidence: np.ndarray) -> np.ndarray:
    """As in the QGIS style."""
    return np.array(list(GRADES.values()))[np.digitize(confidence, (0.4, 0.6, 0.8))]


def write_kml(path: Path, name: str, layer: gpd.GeoDataFrame) -> None:
    lines = (line.encode() for line in document(name, layer.to_crs(WGS84)))
    if path.suffix.lower() == ".kml":
        with path.open("wb") as file:
            file.writelines(lines)
        return
    entry = zipfile.ZipInfo("doc.kml")  # with no date, so that the same layer gives the same file
    entry.compress_type = zipfile.ZIP_DEFLATED
    with zipfile.ZipFile(path, "w") as archive, archive.open(entry, "w") as file:
        file.writelines(lines)


def document(name: str, layer: gpd.GeoDataFrame) -> Iterator[str]:
    fields = pd.DataFrame(layer.drop(columns="geometry"))
    styles = layer["outcome"].map(OUTCOMES) if "outcome" in layer else colours(layer["confidence"].to_numpy())
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<kml xmlns="http://www.opengis.net/kml/2.2"><Document>\n'
    for colour in sorted(set(styles)):
        reverse = bytes.fromhex(colour[1:])[::-1].hex()
        line = f"<LineStyle><color>ff{reverse}</color><width>2</width></LineStyle>"
        yield f'<Style id="c{colour[1:]}">{line}<PolyStyle><color>30{reverse}</color></PolyStyle></Style>\n'
    types = "".join(
        f'<SimpleField name="{key}" type="{TYPES.get(fields[key].dtype.kind, "string")}"/>' for key in fields
    )
    yield f'<Schema name="{name}" id="fields">{types}</Schema>\n<Folder><name>{name}</name>\n'
    shapes = as_polygons(layer.geometry.to_numpy())
    for number, (row, shape, colour) in enumerate(zip(fields.to_dict("records"), shapes, styles), 1):
        data = "".join(
            f'<SimpleData name="{key}">{as_text(value)}</SimpleData>' for key, value in row.items() if pd.notna(value)
        )
        yield f"<Placemark><name>{number}</name><styleUrl>#c{colour[1:]}</styleUrl>"
        yield f'<ExtendedData><SchemaData schemaUrl="#fields">{data}</SchemaData></ExtendedData>'
        yield f"<MultiGeometry>{shape}</MultiGeometry></Placemark>\n"
    yield "</Folder></Document></kml>\n"


def as_text(value: object) -> str:
    """Google Earth shows a value as HTML, so one that holds a tag is escaped for that too."""
    text = "".join(character for character in str(value) if character >= " ")
    return escape(html.escape(text) if "<" in text else text)


def as_polygons(shapes: np.ndarray) -> list[str]:
    """The KML of each shape's parts."""
    shapes = shapely.transform(shapes, lambda lon, lat: (unwrapped(lon, 0), lat), interleaved=False)
    parts, shape_of_part = shapely.get_parts(shapes, return_index=True)
    rings, part_of_ring = shapely.get_rings(parts, return_index=True)
    boundaries = [""] * len(parts)
    for part, text in zip(part_of_ring.tolist(), shapely.to_wkt(rings, 7, trim=False, output_dimension=2)):
        points = text.removeprefix("LINEARRING (").removesuffix(")").replace(" ", ",").replace(",,", " ")
        tag = "innerBoundaryIs" if boundaries[part] else "outerBoundaryIs"
        boundaries[part] += f"<{tag}><LinearRing><coordinates>{points}</coordinates></LinearRing></{tag}>"
    polygons = [""] * len(shapes)
    for shape, own in zip(shape_of_part.tolist(), boundaries):
        polygons[shape] += f"<Polygon>{own}</Polygon>"
    return polygons
