import os
import shutil
import subprocess
import sys
from pathlib import Path

import geopandas as gpd
import pytest

ROOT = Path(__file__).parent.parent


@pytest.mark.slow
def test_a_wheel_runs_outside_the_checkout_with_its_models_and_no_torch(tmp_path):
    shutil.copytree(ROOT, "source", ignore=shutil.ignore_patterns(".*", "build", "*.egg-info", "tests"))
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", "site", "./source"], check=True
    )
    shutil.rmtree("source")
    subprocess.run([sys.executable, ROOT / "examples/draw_scene.py", "synthetic.tif"], check=True)
    code = (
        "import sys; sys.modules['torch'] = None; from geoslide import *; import geoslide, geoslide_models; "
        "geoslide.survey('synthetic.tif', 'slides.gpkg', report='r.html'); "
        "print(geoslide.__file__, geoslide_models.__file__)"
    )
    places = subprocess.check_output(
        [sys.executable, "-c", code], text=True, env=os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    )
    assert places.count(str(tmp_path / "site")) == 2
    assert len(gpd.read_file("slides.gpkg")) > 100
    assert Path("site/geoslide/qgis_plugin/metadata.txt").exists()


def test_the_models_stay_small():
    assert sum(path.stat().st_size for path in (ROOT / "models").glob("*.*")) < 80e6
