"""Inventories and areas of interest as people have them."""

import zipfile
from pathlib import Path

import geopandas as gpd
import pytest
import shapely
from made import assert_refused, in_pixels, marked, on_map, run, save

import geoslide

BOXES = [[20 + 60 * k, 20, 60 + 60 * k, 60] for k in range(5)]
SHAPES = [shapely.box(*box) for box in BOXES]


def counts(truth, **options):
    scores = geoslide.evaluate(on_map(SHAPES), truth=truth, **options)
    return [scores[key] for key in ("landslides", "hits", "misses", "false_alarms")]


def kml(path):
    rings = [" ".join(f"{x},{y},0" for x, y in shape.exterior.coords) for shape in on_map(SHAPES).to_crs(4326).geometry]
    polygon = (
        "<Polygon><outerBoundaryIs><LinearRing><coordinates>{}</coordinates></LinearRing></outerBoundaryIs></Polygon>"
    )
    marks = [f"<Placemark>{polygon.format(ring)}</Placemark>" for ring in rings]
    folders = zip(("landslides", "new", "new"), (marks[:2], marks[2:3], marks[3:]))
    body = "".join(f"<Folder><name>{name}</name>{''.join(own)}</Folder>" for name, own in folders)
    Path(path).write_text(f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{body}</Document></kml>')
    return path


def zipped(path, files, folder=""):
    with zipfile.ZipFile(path, "w") as archive:
        for file in files:
            archive.write(file, f"{folder}{file}")
    return path


def saved(shapes, path="truth.geojson"):
    on_map(shapes).to_file(path)
    return path


KINDS = {
    "KML folders": lambda: kml("truth.kml"),
    "KMZ": lambda: zipped("truth.kmz", [kml("doc.kml")]),
    "zip": lambda: saved(SHAPES, "t.shp") and zipped("truth.zip", list(Path().glob("t.*")), "my map/"),
    "dissolved": lambda: saved([shapely.union_all(SHAPES)]),
    "partly dissolved": lambda: saved([*SHAPES[1:4], SHAPES[0].union(SHAPES[4].buffer(0))]),
    "closed lines": lambda: saved([shapely.LineString(shape.exterior) for shape in SHAPES]),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_holds_the_five_landslides(kind, caplog):
    assert counts(KINDS[kind]()) == [5, 5, 0, 0]
    assert ("Splitting" in caplog.text) == ("dissolved" in kind)


def test_a_landslide_of_two_parts_stays_one():
    parted = SHAPES[0].difference(shapely.box(38, 0, 42, 99))
    assert counts(on_map([parted, *SHAPES[1:]])) == [5, 5, 0, 0]


def test_points_among_polygons_count_neither_way(caplog):
    assert counts(on_map([*SHAPES[:3], *shapely.centroid(SHAPES[3:])])) == [3, 3, 0, 0]
    assert "rows 4, 5" in caplog.text


def test_points_alone_are_scored_by_the_detections_that_they_fall_in(stand_in):
    points = on_map(shapely.points([(30, 30), (50, 50), (100, 40), (100, 90)]))
    assert counts(points, matches="matches.gpkg") == [4, 3, 1, 3]
    assert gpd.read_file("matches.gpkg")["outcome"].value_counts().to_dict() == {"false alarm": 3, "hit": 2, "miss": 1}
    scene = save("a.tif", marked(320, 100, *BOXES))
    assert geoslide.evaluate(scene, truth=points)["recall"] == 0.75
    points.to_file("points.gpkg")
    assert "mapped as points" in run("evaluate", scene, "--truth", "points.gpkg").stdout
    assert_refused(run("train", scene, "--truth", "points.gpkg", "-o", "m.onnx"), "Points alone")


def test_a_closed_line_is_the_area_inside_it(stand_in):
    area = saved([shapely.LineString(shapely.box(0, 0, 130, 99).exterior)])
    assert in_pixels(geoslide.detect(save("a.tif", marked(320, 100, *BOXES)), aoi=area)) == BOXES[:2]
    assert counts(on_map(SHAPES), aoi=area) == [2, 2, 0, 0]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("name,lon,lat", "a,{x},{y}"),
        ("\ufeffSites, 2024\r\n\r\nLatitude (°);Longitude (°);Name", "{y};{x};é\r\n;;"),
        ('"X"\t"Y"', '"{x}"\t {y}'),
    ],
)
def test_a_table_of_places(header, row):
    places = on_map(shapely.centroid(SHAPES[:2])).to_crs(4326).geometry
    rows = [row.format(x=place.x, y=place.y) for place in places]
    text = "\n".join([header, *rows])
    Path("sites.csv").write_text(text.replace(".", ",") if ";" in header else text)
    assert counts("sites.csv") == [2, 2, 0, 3]


def test_what_cannot_be_read_is_named():
    saved(SHAPES, "found.gpkg")
    Path("metres.csv").write_text("x,y\n400000,3600000\n")
    Path("nowhere.csv").write_text("name,height\na,1\n")
    zipped("two.zip", [saved(SHAPES, "a.geojson"), saved(SHAPES[:1], "b.geojson")])
    for name, words in (("metres.csv", "line 2"), ("nowhere.csv", "lon and lat"), ("two.zip", "a.geojson, b.geojson")):
        assert_refused(run("evaluate", "found.gpkg", "--truth", name), words)
    assert counts("two.zip|layername=b")[0] == 1
