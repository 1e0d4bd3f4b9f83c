"""What a library call does to the process and the machine that it runs on."""

import inspect
import os
import subprocess
import sys
from pathlib import Path

import pytest
from made import command, in_pixels, marked, save

import geoslide
from geoslide.cli import cli

STATE = """
import sys, warnings, cv2, geopandas, rasterio.env, geoslide
import geoslide.api.detect, geoslide.api.survey

def state():
    cache = rasterio.env.get_gdal_config("GDAL_CACHEMAX")
    return cache, cv2.getNumThreads(), sys.stdout

def watch(status, share):
    assert state() == before

cv2.setNumThreads(3)
before = state()
geoslide.detect("scene.tif", model="yolox-pro-nano")
filters = list(warnings.filters)
assert not [row for row in filters if row[2] is rasterio.errors.NotGeoreferencedWarning]
for _ in range(3):
    geoslide.detect("scene.tif", model="yolox-pro-nano", tile=256, progress=watch)
assert state() == before and warnings.filters == filters
"""


@pytest.mark.slow
def test_a_library_call_leaves_its_host_as_it_was(scene):
    subprocess.run([sys.executable, "-c", STATE], check=True)


@pytest.mark.slow
def test_no_telemetry_is_stored_by_the_command_or_its_workers(scene, tmp_path, monkeypatch):
    for name in ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY", "XDG_CACHE_HOME", "CI"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    Path("home").mkdir()
    assert command("survey", scene, "-o", "out.gpkg", "--workers", 2, "--model", "yolox-pro-nano").returncode == 0
    stored = {file.parent.relative_to("home") for file in Path("home").rglob("*") if file.is_file()}
    assert stored == {Path(".cache/geoslide")}


def test_telemetry_is_off_for_the_tests_too():
    assert os.environ["ORT_DISABLE_TELEMETRY"] == os.environ["HF_HUB_DISABLE_TELEMETRY"] == "1"


@pytest.mark.parametrize("name", ["detect", "survey", "evaluate", "train"])
def test_each_option_is_a_typed_keyword(name):
    parameters = inspect.signature(getattr(geoslide, name)).parameters
    assert {option.name for option in cli.commands[name].params} - {"as_json"} == set(parameters)
    assert all(each.annotation is not each.empty and each.kind != each.VAR_KEYWORD for each in parameters.values())


def test_progress_is_reported_and_cancelling_keeps_the_finished_tiles(stand_in):
    path = save("tall.tif", marked(200, 20_000, (50, 19_800, 90, 19_850)))
    shares = []

    def cancel_halfway(status, share):
        shares.append(share)
        if share > 0.5:
            raise geoslide.Cancelled

    with pytest.raises(geoslide.Cancelled):
        geoslide.detect(path, "out.gpkg", model="yolox-pro-nano", progress=cancel_halfway)
    assert shares == pytest.approx([k / 13 for k in range(8)])
    assert not Path("out.gpkg").exists()
    stand_in.clear()
    assert in_pixels(geoslide.detect(path, "out.gpkg", model="yolox-pro-nano")) == [[50, 19_800, 90, 19_850]]
    assert len(stand_in) == 6
