"""Outputs meet full disks, other programs and their own inputs."""

import os
import resource
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import geopandas as gpd
import pyogrio
import pytest
import shapely
from made import assert_refused, in_pixels, marked, on_map, run, save

import geoslide
from geoslide.inventory import writing
from geoslide.models.model import model_path
from geoslide.models.session import Session
from geoslide.reports import preview

ONE = marked(200, 200, (20, 20, 60, 60))
TWO = marked(200, 200, (20, 20, 60, 60), (99, 99, 150, 150))


def files(pattern="*"):
    return {path: path.read_bytes() for path in Path().glob(pattern) if path.is_file()}


def meanwhile(monkeypatch, owner, name, action):
    """Does `action` once, just after the function's first call."""
    real = getattr(owner, name)
    actions = [action]

    def wrapped(*arguments, **options):
        result = real(*arguments, **options)
        if actions:
            actions.pop()()
        return result

    monkeypatch.setattr(owner, name, wrapped)


@pytest.mark.parametrize("suffix", ["geojson", "shp", "gpkg"])
@pytest.mark.parametrize("geometry", ["box", "outline"])
def test_a_disk_that_fills_at_the_last_moment_leaves_the_old_file(stand_in, suffix, geometry):
    squares = [(x, y, x + 20, y + 20) for x in range(10, 400, 40) for y in range(10, 400, 40)]
    layers = {"landslides": geoslide.detect(save("a.tif", marked(420, 420, *squares)), geometry=geometry)}
    writing.write(Path(f"whole.{suffix}"), layers, geometry, overwrite=False)
    size = max(len(data) for path, data in files("whole.*").items() if path.suffix != ".qml")
    writing.write(Path(f"out.{suffix}"), {"landslides": layers["landslides"][:1]}, geometry, overwrite=False)
    before = files()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for missing in (2, 3, 40, 700, 3000, 9000):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size - missing, limits[1]))
        try:
            with pytest.raises(geoslide.GeoslideError, match="free space"):
                writing.write(Path(f"out.{suffix}"), layers, geometry, overwrite=True)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert files() == before


def test_a_feature_saved_to_another_layer_during_the_write_stays(stand_in, monkeypatch):
    geoslide.detect(save("a.tif", ONE), "out.gpkg")
    road = on_map([shapely.box(0, 0, 9, 9)])
    meanwhile(monkeypatch, pyogrio, "write_dataframe", lambda: road.to_file("out.gpkg", layer="roads"))
    geoslide.detect(save("b.tif", TWO), "out.gpkg", overwrite=True)
    assert len(gpd.read_file("out.gpkg")) == 2
    assert len(gpd.read_file("out.gpkg", layer="roads")) == 1


def test_a_replaced_layer_is_whole_in_a_file_of_the_users(stand_in):
    """It has another CRS under the number that ours would take, and our layer's name in capitals."""
    theirs, ours = (f"+proj=tmerc +lon_0={lon} +x_0=400000 +datum=WGS84" for lon in (10, 105.5))
    users = on_map([shapely.box(0, 0, 9, 9)]).set_crs(theirs, allow_override=True)
    for layer in ("roads", "Landslides", "coverage"):
        users.to_file("out.gpkg", layer=layer)
    found = geoslide.detect(save("a.tif", TWO, crs=ours), "out.gpkg", overwrite=True)
    assert gpd.read_file("out.gpkg").crs == found.crs
    assert len(gpd.read_file("out.gpkg", bbox=found.geometry[0].bounds)) == 1
    assert all(gpd.read_file("out.gpkg", layer=layer).crs == users.crs for layer in ("roads", "coverage"))
    found[:1].to_file("out.gpkg", layer="landslides", mode="a")
    assert len(gpd.read_file("out.gpkg", bbox=found.geometry[0].bounds)) == 2
    with closing(sqlite3.connect("out.gpkg")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert not database.execute("PRAGMA foreign_key_check").fetchall()


@pytest.mark.parametrize("name", ["out.geojson", "out.shp", "out.gpkg", "look.png"])
def test_a_file_that_appears_during_the_work_stays(stand_in, monkeypatch, name):
    meanwhile(monkeypatch, Session, "run", lambda: Path(name).write_text("mine"))
    output = name if name.startswith("out") else "out.gpkg"
    assert_refused(run("detect", save("a.tif", ONE), "-o", output, "--preview", "look.png"), "already exists")
    assert Path(name).read_text() == "mine"


@pytest.mark.parametrize(
    "line",
    [
        "detect scene.png -o area.geojson --aoi area.geojson",
        "detect scene.png -o link.geojson --aoi area.geojson",
        "detect scene.png -o out.gpkg --preview sub/../scene.png",
        "survey scene.png -o area.gpkg --aoi area.gpkg",
        "survey scene.png -o area.gpkg --aoi area.gpkg|layername=landslides",
        "survey . -o out.gpkg --preview scene.png",
        "evaluate area.gpkg --truth area.geojson --matches area.geojson",
        "evaluate area.geojson --truth area.gpkg --matches area.geojson",
        "evaluate scene.png --matches scene.shp",
        "evaluate scene.png --plot scene.png",
        "export mine.onnx -o ./mine.onnx --for deepness",
        "train scene.png --val scene.png --from mine.onnx -o mine.onnx",
    ],
)
def test_an_output_that_names_an_input_is_refused(stand_in, line):
    save("scene.png", ONE, driver="PNG")
    for name in ("area.geojson", "area.gpkg", "scene.shp"):
        on_map([shapely.box(20, 20, 60, 60)]).to_file(name, layer="landslides" if "gpkg" in name else None)
    Path("sub").mkdir()
    os.link("area.geojson", "link.geojson")
    shutil.copy(model_path("yolox-pro-nano"), "mine.onnx")
    before = files()
    assert_refused(run(*line.split(), "--overwrite"), "is an input too")
    assert files() == before


def test_another_layer_of_the_output_may_be_the_area_of_interest(stand_in):
    on_map([shapely.box(0, 0, 70, 70)]).to_file("project.gpkg", layer="valley")
    geoslide.detect(save("a.tif", TWO), "project.gpkg", aoi="project.gpkg|layername=valley", overwrite=True)
    assert in_pixels(gpd.read_file("project.gpkg")) == [[20, 20, 60, 60]]
    assert len(gpd.read_file("project.gpkg", layer="valley")) == 1


def test_after_ctrl_c_during_the_preview_the_same_command_works(stand_in, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    meanwhile(monkeypatch, preview, "draw_preview", interrupt)
    command = ("detect", save("a.tif", ONE), "-o", "out.gpkg", "--preview", "look.png")
    assert_refused(run(*command), "Interrupted")
    assert run(*command).exit_code == 0
    assert len(stand_in) == 1
    assert Path("look.png").exists()


def test_a_scene_that_is_rewritten_during_the_run_is_refused(stand_in, monkeypatch):
    save("a.tif", ONE)
    meanwhile(monkeypatch, Session, "run", lambda: Path(save("new.tif", TWO)).replace("a.tif"))
    assert_refused(run("detect", "a.tif", "-o", "out.gpkg", "--tile", 64), "changed while")
    assert not list(Path().glob("out*"))
    assert len(geoslide.detect("a.tif", "out.gpkg")) == 2


def test_outputs_inherit_their_folders_permissions(stand_in, monkeypatch):
    """On Windows, a folder made with mode 700 passes on an owner-only ACL."""
    modes = []
    mkdir = os.mkdir
    monkeypatch.setattr(os, "mkdir", lambda path, mode=0o777: modes.append(mode) or mkdir(path, mode))
    geoslide.detect(save("a.tif", ONE), "out.shp")
    assert set(modes) == {0o777}
