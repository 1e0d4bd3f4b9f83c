"""What users have stored must keep opening. These tests spell the formats out, and stay as they are."""

import hashlib
import json
import sqlite3
import struct
from contextlib import closing
from pathlib import Path

import geopandas as gpd
import onnx
import pytest
import shapely
from affine import Affine
from made import TRANSFORM, command, in_pixels, marked, save
from served import etag, serving

import geoslide
from geoslide.common.options import ReadOptions
from geoslide.geometry.scale import Scale
from geoslide.models.model import load_model
from geoslide.rasters import open_scene


def model_of_format_1(resolution=1.5):
    proto = load_model("yolox-pro-nano").proto
    card = {"format": 1, "architecture": "yolox-pro-nano", "classes": ["scar"]}
    card |= {"attention": "ca", "attention_at": "dark2", "resolution": resolution, "threshold": 0.5, "outlines": True}
    card |= {"calibration": {"single": [3, -0.6]}, "scores": {}, "credits": "", "ranges": {}}
    onnx.helper.set_model_props(proto, {"geoslide": json.dumps(card)})
    onnx.save(proto, "old.onnx")
    return Path("old.onnx")


def test_a_model_of_format_1(scene):
    assert geoslide.detect(scene, model=model_of_format_1())["class"].tolist() == ["scar"] * 12


def record_of_format_1(files, model):
    reading = [files, [1, 2, 3], [0, 0, 200, 100], [1.5, 0.0, 400_000.0, 0.0, -1.5, 3_600_000.0]]
    job = [
        reading,
        hashlib.sha256(model.read_bytes()).hexdigest(),
        [None, False, "auto", "auto", "overlap", 1920, 300],
        None,
    ]
    outline = shapely.box(10, 20, 50, 40).wkb
    row = (struct.pack("<5d2i", 10, 20, 50, 60, 0.9, 0, len(outline)), outline, shapely.box(0, 0, 200, 100).wkb)
    with closing(sqlite3.connect("region.gpkg.progress")) as record, record:
        record.execute("CREATE TABLE tiles (job, x0, y0, x1, y1, scene, detections, outlines, ground)")
        record.executescript("CREATE TABLE outputs (digest PRIMARY KEY); PRAGMA user_version = 1")
        record.execute(
            "INSERT INTO tiles VALUES (?, 0, 0, 200, 100, '', ?, ?, ?)",
            (hashlib.sha256(json.dumps(job).encode()).hexdigest(), *row),
        )


def test_a_record_of_format_1(tmp_path, stand_in):
    scene = save(tmp_path / "a.tif", marked(200, 100))
    model = model_of_format_1()
    files = [[str(scene), [scene.stat().st_size, scene.stat().st_mtime_ns, scene.stat().st_ctime_ns]]]
    record_of_format_1(files, model)
    found = geoslide.survey(scene, "region.gpkg", model=model)
    assert in_pixels(found) == [[10, 20, 50, 60]]
    assert round(found["area_m2"][0], -1) == 1800
    assert not stand_in


@pytest.mark.parametrize(("resolution", "pixel", "working"), [(1.5, 10, 5), (10, 10, 10), (10, 3, 10), (30, 30, 30)])
def test_a_model_of_format_1_runs_at_the_scale_that_it_learnt(stand_in, resolution, pixel, working):
    scene = save("a.tif", marked(600, 600), TRANSFORM @ Affine.scale(pixel / 1.5))
    found = geoslide.detect(scene, model=model_of_format_1(resolution))
    assert found.attrs["resolution_m"] == pytest.approx(working, rel=0.02)


@pytest.mark.slow
def test_a_record_of_format_1_under_a_signed_address():
    save("a.tif", marked(200, 100))
    with serving(".") as server:
        address = f"{server.url}/a.tif?sig=one"
        record_of_format_1([[address, etag("a.tif")], [f"/vsicurl/{address}", etag("a.tif")]], model_of_format_1())
        for signed in (address, address.replace("one", "two")):
            assert "Running" not in command("survey", signed, "-o", "region.gpkg", "--model", "old.onnx").stderr
    assert in_pixels(gpd.read_file("region.gpkg")) == [[10, 20, 50, 60]]


@pytest.mark.parametrize("width", [400, 3000])
def test_a_striped_files_grid_keeps_the_size_that_its_key_was_made_from(width):
    path = save("a.tif", marked(width, 1035), TRANSFORM @ Affine.scale(1 / 6), blockysize=1)
    assert open_scene(path, ReadOptions(1.5), Scale()).grid.height == 172
