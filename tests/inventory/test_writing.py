import json
import sqlite3
from contextlib import closing
from pathlib import Path

import cv2
import geopandas as gpd
import numpy as np
import pytest
import shapely
from made import assert_refused, marked, on_map, run, save

import geoslide
from geoslide.inventory import writing


def test_overwriting_a_geopackage_keeps_other_layers_and_an_edited_style(stand_in):
    geoslide.detect(save("a.tif", marked(200, 200, (20, 20, 60, 60))), "out.gpkg")
    on_map([shapely.box(0, 0, 9, 9)], name=["mine"]).to_file("out.gpkg", layer="roads")
    with closing(sqlite3.connect("out.gpkg")) as open_in_qgis:
        open_in_qgis.executescript("PRAGMA journal_mode = WAL; UPDATE layer_styles SET styleQML = 'edited'")
        geoslide.detect(
            save("b.tif", marked(200, 200, (20, 20, 60, 60), (99, 99, 150, 150))), "out.gpkg", overwrite=True
        )
        assert open_in_qgis.execute("SELECT styleQML FROM layer_styles").fetchall() == [("edited",)] * 2
    assert len(gpd.read_file("out.gpkg")) == 2
    assert gpd.read_file("out.gpkg", layer="roads")["name"].tolist() == ["mine"]


def test_overwriting_a_shapefile_keeps_the_style_and_drops_a_stale_index(stand_in):
    scene = save("滑坡.tif", marked(200, 200, (20, 20, 60, 60)))
    geoslide.detect(scene, "out.v2.shp")
    Path("out.v2.qml").write_text("edited")
    Path("out.v2.qix").write_text("stale")
    geoslide.detect(scene, "out.v2.shp", overwrite=True)
    assert Path("out.v2.qml").read_text() == "edited"
    assert not Path("out.v2.qix").exists()
    assert gpd.read_file("out.v2.shp")["scene"].tolist() == ["滑坡.tif"]


@pytest.mark.parametrize("suffix", ["geojson", "shp", "gpkg"])
def test_a_failed_write_leaves_the_old_output(scene, monkeypatch, suffix):
    geoslide.detect(scene, f"out.{suffix}")
    before = {path: path.read_bytes() for path in Path().glob("out.*")}
    write = writing.write_layer

    def full_disk(path, name, frame, *arguments):
        write(path, name, frame[:1], *arguments)
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(writing, "write_layer", full_disk)
    assert_refused(run("detect", scene, "-o", f"out.{suffix}", "--overwrite"), "No space left")
    assert {path: path.read_bytes() for path in before} == before
    assert not list(Path().glob(".*"))


def test_the_preview_draws_detections_where_they_are(stand_in):
    geoslide.detect(save("a.tif", marked(400, 400, (100, 200, 300, 300))), preview="look.png")
    look = cv2.imread("look.png", cv2.IMREAD_COLOR_RGB).astype(int)
    assert look.shape[1] == 1600
    crimson = np.abs(look[:1600] - (255, 23, 68)).max(2) < 25  # neither the patch's red nor the grey around it
    rows, columns = np.nonzero(crimson)
    assert (columns.min(), rows.min(), columns.max(), rows.max()) == pytest.approx((400, 800, 1200, 1200), abs=3)
    assert abs(look[1000, 800] - (240, 20, 20)).max() < 3


@pytest.mark.parametrize("suffix", ["geojson", "shp", "gpkg"])
@pytest.mark.slow
def test_paths_that_look_like_addresses(scene, suffix):
    Path("!urgent").mkdir()
    for output in (Path(f"!urgent/slides.{suffix}"), Path(f"quake! #2; final.{suffix}")):
        for _ in range(2):
            geoslide.survey(scene, output)
        assert geoslide.evaluate(output, truth=output)["hits"] == 12
    assert not list(Path().glob("urgent*")) + list(Path().glob(" #2*"))


def test_geojson_holds_any_text_and_valid_shapes_that_turn_the_right_way(monkeypatch):
    monkeypatch.setattr("geoslide.inventory.geojson.ROWS_AT_ONCE", 2)
    holed = shapely.box(0, 0, 50, 50) - shapely.box(10, 10, 20, 20)
    thinner_than_rounding = shapely.Polygon([(100, 0), (140, 0.001), (100, 0.002)])
    names = ['滑坡 "1"\n\u2028/\\', None, "c"]
    layer = on_map([holed, thinner_than_rounding, shapely.reverse(holed)], scene=names, area_m2=[1.0, None, 0.1])
    writing.write(Path("a.geojson"), {"landslides": layer}, "outline", False)
    features = json.loads(Path("a.geojson").read_text("utf-8"))["features"]
    assert [list(each["properties"].values()) for each in features] == [[names[0], 1], [None, None], ["c", 0.1]]
    shapes = [shapely.geometry.shape(each["geometry"]) for each in features]
    assert shapely.is_valid(shapes).all()
    assert all(shape.geoms[0].exterior.is_ccw for shape in shapes)
    assert not shapes[0].geoms[0].interiors[0].is_ccw
    assert gpd.read_file("a.geojson").to_crs(layer.crs).area[0] == pytest.approx(layer.area[0], rel=1e-3)
