"""The plugin in real QGIS: Debian's, or the one whose folder of programs is in QGIS_BIN."""

import json
import math
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import cv2
import geopandas as gpd
import numpy as np
import pytest
from made import assert_refused, drawn, run, save
from served import serving

import geoslide

BIN = Path(os.environ.get("QGIS_BIN", "/usr/bin"))
HERE = Path(__file__).parent
MODEL = "yolox-pro-nano"
SETTINGS = r"""
[PythonPlugins]
geoslide_qgis=true
[core]
NewsFeed\httpsfeedqgisorg\disabled=true
[app]
news-feed\items\httpsfeedqgisorg\disabled=true
news-feed\disabled=true
[qgis]
checkVersion=false
allowVersionCheck=false
[plugin-manager]
automatically-check-for-updates=false
"""
needs_qgis = pytest.mark.skipif(not (BIN / "qgis").exists(), reason="needs QGIS")


def environment(**more):
    of_conda = {
        name: os.environ[f"QGIS_{name}"] for name in ("PYTHONPATH", "PROJ_DATA") if f"QGIS_{name}" in os.environ
    }
    own = {"HOME": str(Path.cwd()), "XDG_CACHE_HOME": os.environ["XDG_CACHE_HOME"], "TMPDIR": str(Path.cwd())}
    return own | {"LANG": "C.UTF-8", "OMP_WAIT_POLICY": "PASSIVE", "PATH": f"{BIN}:{os.defpath}", **of_conda, **more}


def in_qgis(statements):
    if not Path("plugin.zip").exists():
        assert run("plugin", "-o", "plugin.zip").exit_code == 0
    arguments = [BIN / "python3", HERE / "algorithms_in_qgis.py", "plugin.zip", statements]
    subprocess.run(arguments, env=environment(QT_QPA_PLATFORM="offscreen"), check=True, timeout=300)
    return json.loads(Path("runs.json").read_text())


@pytest.fixture
def profile(monkeypatch):
    """With the plugin installed and ticked, and with QGIS's own news and update checks off."""
    for version in ("QGIS3", "QGIS4"):
        settings = Path(f".local/share/QGIS/{version}/profiles/default/QGIS/{version}.ini")
        settings.parent.mkdir(parents=True)
        settings.write_text(SETTINGS)
    monkeypatch.setenv("XDG_DATA_HOME", str(Path(".local/share").absolute()))
    assert run("plugin", "--install").exit_code == 0


def test_the_zip_knows_where_this_geoslide_is(monkeypatch):
    assert run("plugin", "-o", "plugin.zip").exit_code == 0
    installed = json.loads(zipfile.Path("plugin.zip", "geoslide_qgis/installed.json").read_text())
    assert installed["python"] == sys.executable
    assert_refused(run("plugin", "-o", "plugin.zip"), "already exists")
    assert_refused(run("plugin"), "--install", status=2)
    monkeypatch.setenv("XDG_DATA_HOME", str(Path.cwd()))
    assert_refused(run("plugin", "--install"), "--profile")


@needs_qgis
@pytest.mark.slow
def test_each_algorithm_runs_from_paths_as_users_name_them(tmp_path):
    (folder := tmp_path / "九寨沟 after quake").mkdir()
    scene = save(folder / "影像 1.tif", drawn(1280, 960)[0])
    runs = in_qgis(f"""
scene, folder = {str(scene)!r}, {str(folder)!r}
run("detect", INPUT=scene, MODEL="{MODEL}", OUTPUT=(found := folder + "/滑坡 1.gpkg"))
run("survey", FOLDER=folder, MODEL="{MODEL}", GEOMETRY="box", OUTPUT=folder + "/区域.geojson")
layer = added(core.QgsVectorLayer(found, "滑坡"))
layer.selectByIds([1, 2, 3])
some = core.QgsProcessingFeatureSourceDefinition(layer.id(), True)
run("evaluate", INPUT=some, TRUTH=found, OUTPUT="TEMPORARY_OUTPUT")
run("report", INPUT=found, IMAGERY=scene, EXPOSED=[layer], LAYERS=folder + "/结果.gpkg", OUTPUT=folder + "/报告.html")
run("train", INPUT=scene, TRUTH=found, FROM="{MODEL}", MINUTES=0.05, OUTPUT=folder + "/模型.onnx")
run("detect", INPUT=scene, MODEL_FILE=folder + "/模型.onnx", OUTPUT=found)
""")
    assert [each["errors"] for each in runs[:5]] == [[]] * 5
    expected = geoslide.detect(scene, model=MODEL, geometry="outline")
    found = gpd.read_file(runs[0]["results"]["OUTPUT"], layer="landslides")
    assert len(found) > 10
    assert found.geom_equals(expected).all()
    assert runs[0]["progress"][-1] == 100
    assert len(gpd.read_file(runs[1]["results"]["OUTPUT"])) == len(found)
    assert (runs[2]["results"]["HITS"], runs[2]["results"]["MISSES"]) == (3, len(found) - 3)
    assert f"{len(found)} landslides" in (folder / "报告.html").read_text()
    assert (folder / "模型.onnx").exists()
    (refusal,) = runs[5]["errors"]
    assert refusal.endswith("already exists. Choose another name, or add --overwrite to replace it.")


@needs_qgis
@pytest.mark.slow
def test_cancelling_keeps_the_work_done():
    save("a.tif", np.tile(drawn(640, 480)[0], (20, 2, 1)), tiled=True)
    stopped, finished = in_qgis(f"""
for cancels in (True, False):
    run("detect", cancels, INPUT="a.tif", MODEL="{MODEL}", OUTPUT="TEMPORARY_OUTPUT")
""")
    assert stopped["errors"] == ["Stopped. Run it again to carry on."]
    assert finished["errors"] == []
    assert len(finished["progress"]) < len(
        in_qgis(f"run('detect', INPUT='a.tif', MODEL='{MODEL}', OUTPUT='b.gpkg')")[0]["progress"]
    )


@needs_qgis
@pytest.mark.slow
def test_a_tile_layer_is_rendered_within_the_extent(rgb, scars):
    half = 20037508.342789244
    side = 2 * half / 2**17
    first = 2**16
    for x, y in np.ndindex(2, 2):
        Path(f"tiles/{first + x}").mkdir(parents=True, exist_ok=True)
        tile = cv2.resize(rgb[240 * y :, 240 * x :][:240, :240, ::-1], (256, 256))
        cv2.imwrite(f"tiles/{first + x}/{first + y}.png", tile)
    with serving("tiles") as server:
        source = f"type=xyz&zmin=17&zmax=17&url={server.url}/%7Bx%7D/%7By%7D.png?z%3D%7Bz%7D"
        unbounded, found = in_qgis(f"""
tiles = added(core.QgsRasterLayer({source!r}, "tiles", "wms"))
for extent in (None, "0,{2 * side},{-2 * side},0 [EPSG:3857]"):
    run("detect", INPUT=tiles, EXTENT=extent, RENDER=1.5, MODEL="{MODEL}", OUTPUT="found.gpkg")
""")
    assert unbounded["errors"] == ["tiles is no file. Give an extent or an area of interest to render."]
    assert found["errors"] == []
    middles = gpd.read_file("found.gpkg", layer="landslides").centroid
    pixels = np.column_stack((middles.x, -middles.y)) * 240 / side
    inside = [scar for scar in scars if scar.centroid.x < 460]
    assert (
        sum(min(math.dist(scar.centroid.coords[0], each) for each in pixels) < 8 for scar in inside) > len(inside) / 2
    )


@needs_qgis
@pytest.mark.slow
def test_a_geoslide_that_has_moved_is_located_by_a_setting(scene):
    lost, located = in_qgis(f"""
sys.modules["geoslide_qgis.process"].INSTALLED["python"] = "/gone/python"
run("detect", INPUT="scene.tif", OUTPUT="a.gpkg")
core.QgsSettings().setValue("geoslide/program", {str(Path(sys.executable).with_name("geoslide"))!r})
run("detect", INPUT="scene.tif", MODEL="{MODEL}", OUTPUT="a.gpkg")
""")
    assert "Locate geoslide" in lost["errors"][0]
    assert located["errors"] == []


@needs_qgis
@pytest.mark.slow
def test_qgis_process(profile, scene):
    program = max(BIN.glob("qgis_process*"))  # Debian's wrapper adds an option that its qgis_process.bin refuses
    for arguments in (
        ["plugins", "enable", "geoslide_qgis"],
        ["run", "geoslide:detect", "--", f"INPUT={scene}", f"MODEL={MODEL}", f"OUTPUT={scene.with_name('a b.gpkg')}"],
    ):
        subprocess.run([program, *arguments], env=environment(QT_QPA_PLATFORM="offscreen"), timeout=120)
    assert len(gpd.read_file("a b.gpkg", layer="landslides")) > 5


@needs_qgis
@pytest.mark.slow
def test_the_whole_loop_in_the_window(profile):
    rgb = drawn(1280, 960)[0]
    save("scene.tif", rgb)
    save("earlier.tif", rgb.clip(0, 70))
    window = ["xvfb-run", "-a", "-s", "-screen 0 1280x900x24", BIN / "qgis", "--nologo", "--noversioncheck"]
    subprocess.run(["timeout", "150", *window, "--code", HERE / "loop_in_qgis.py"], env=environment(MODEL=MODEL))
    seen = json.loads(Path("seen.json").read_text())
    assert "error" not in seen, seen["error"]
    assert seen["renderer"] == "graduatedSymbol"
    assert seen["flicked"]
    assert seen["status"].startswith(f"4 of {seen['found']}")
    reviewed = gpd.read_file("审查 1.gpkg", layer="landslides").sort_values("confidence")
    assert reviewed["review"].dropna().tolist() == reviewed["review"][:4].tolist() == ["rejected", "kept"] * 2
    assert seen["tuned"].startswith("The tuned model")
    assert seen["layers"] == 2
    assert len(seen["report"]) == 2
    assert "singleSymbol" not in seen["report"]
    assert gpd.read_file("审查 1_tuned_1.gpkg", layer="landslides")["model"][0] == "审查 1_tuned_1"
