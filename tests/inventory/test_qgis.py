import json
import os
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest
from made import CRS, marked, save

import geoslide

pytestmark = pytest.mark.skipif(
    not Path("/usr/lib/python3/dist-packages/qgis").exists(), reason="needs Debian's python3-qgis"
)
BOX = (100, 60, 220, 140)


def in_qgis(scene, sources):
    jobs = [(str(scene), str(source), f"drawn{k}.png") for k, source in enumerate(sources)]
    environment = {"QT_QPA_PLATFORM": "offscreen", "HOME": str(Path.cwd()), "LANG": "C.UTF-8", "PATH": os.defpath}
    printed = subprocess.check_output(
        ["/usr/bin/python3", Path(__file__).with_name("in_qgis.py"), json.dumps(jobs)], env=environment
    )
    return [
        facts | {"drawn": cv2.imread(picture).min(2) < 200} for facts, (*_, picture) in zip(json.loads(printed), jobs)
    ]


def assert_outlines_the_box(drawn):
    rows, columns = np.nonzero(drawn)
    assert (columns.min(), rows.min(), columns.max(), rows.max()) == pytest.approx(BOX, abs=3)
    assert not drawn[70:130, 110:210].any()


@pytest.mark.parametrize("boxes", [[BOX], []])
@pytest.mark.slow
def test_each_format_opens_styled_and_in_place(stand_in, tmp_path, boxes):
    (folder := tmp_path / "九寨沟 after quake").mkdir()
    scene = save(folder / "影像 1.tif", marked(320, 240, *boxes))
    outputs = [folder / f"滑坡 {suffix}.{suffix}" for suffix in ("geojson", "shp", "gpkg")]
    for output in outputs:
        geoslide.detect(scene, output)
    for output, layer in zip(outputs, in_qgis(scene, outputs)):
        assert layer["valid"]
        assert layer["count"] == len(boxes)
        if boxes or output.suffix != ".geojson":  # an empty GeoJSON states neither fields nor a geometry type
            assert layer["crs"] == ("EPSG:4326" if output.suffix == ".geojson" else CRS)
            assert layer["renderer"] == "graduatedSymbol"
            assert layer["aliases"]["area_m2"] == "Area (m²)"
            assert all(alias for field, alias in layer["aliases"].items() if field != "fid")
        if boxes:
            assert_outlines_the_box(layer["drawn"])


@pytest.mark.slow
def test_a_photos_landslides_overlay_it(stand_in):
    photo = save("photo.png", marked(320, 240, BOX), None, None, driver="PNG")
    for output in (outputs := ["photo.gpkg", "photo.shp"]):
        geoslide.detect(photo, output)
    for layer in in_qgis(photo, outputs):
        assert layer["crs"] == ""
        assert_outlines_the_box(layer["drawn"])


@pytest.mark.slow
def test_coverage_and_matches_are_styled(stand_in):
    scene = save("a.tif", marked(320, 240, BOX))
    geoslide.evaluate(geoslide.survey(scene, "region.gpkg"), truth="region.gpkg", matches="matches.gpkg")
    coverage, matches = in_qgis(scene, ["region.gpkg|layername=coverage", "matches.gpkg"])
    assert coverage["renderer"] == matches["renderer"] == "categorizedSymbol"
    assert_outlines_the_box(matches["drawn"])


@pytest.mark.slow
def test_a_reports_layers_are_styled(stand_in):
    scene = save("a.tif", marked(320, 240, BOX))
    geoslide.report(found := geoslide.detect(scene), "report.html", imagery=scene, exposed=found, layers="results.gpkg")
    for layer in in_qgis(scene, ["results.gpkg|layername=density", "results.gpkg|layername=exposed"]):
        assert layer["renderer"] != "singleSymbol"
        assert layer["drawn"][60:140, 100:220].any()
