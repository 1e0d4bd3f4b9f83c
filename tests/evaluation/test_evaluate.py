import json
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import shapely
from made import assert_refused, marked, on_map, run, save

import geoslide
from geoslide.evaluation import calibration, coco
from geoslide.models.confidence import rescale


def squares(*corners, side=40):
    return [shapely.box(x, y, x + side, y + side) for x, y in corners]


def test_scores_worked_out_by_hand():
    on_map(squares((0, 0), (100, 0), (200, 0), (300, 0))).to_crs(4326).to_file("truth.geojson")
    on_map(squares((0, 0), (0, 200), (104, 0), (2, 0)), confidence=[0.9, 0.8, 0.7, 0.6]).to_file("found.shp")
    on_map([shapely.box(-100, -100, 900, 900)]).to_file("mapped.gpkg")
    result = run(
        "evaluate",
        "found.shp",
        "--truth",
        "truth.geojson",
        "--aoi",
        "mapped.gpkg",
        "--json",
        "--plot",
        "pr.png",
        "--matches",
        "m.gpkg",
    )
    scores = json.loads(result.stdout)
    assert scores["AP50"] == pytest.approx((26 + 25 * 2 / 3) / 101, abs=1e-3)
    assert [scores[key] for key in ("precision", "recall", "F1", "best_threshold")] == pytest.approx(
        [2 / 3, 1 / 2, 4 / 7, 0.7], abs=1e-3
    )
    assert [scores[key] for key in ("hits", "misses", "false_alarms", "AR1", "AP_small")] == [2, 2, 2, 0.25, None]
    assert scores["false_alarms_per_km2"] == pytest.approx(2 / 2.25, rel=0.01)
    assert gpd.read_file("m.gpkg")["outcome"].tolist() == ["hit", "false alarm", "hit", "false alarm", "miss", "miss"]
    assert Path("pr.png").stat().st_size
    assert "AP50" in run("evaluate", "found.shp", "--truth", "truth.geojson").stdout


def test_a_whole_scene_has_no_cap_and_its_parts_change_no_score(monkeypatch):
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, 3000, (900, 2))
    truth = on_map(squares(*corners))
    found = on_map(squares(*corners + rng.normal(0, 5, (900, 2))), confidence=rng.random(900))
    in_parts = geoslide.evaluate(found, truth=truth)
    monkeypatch.setattr(coco, "BOXES_AT_ONCE", 10**6)
    assert geoslide.evaluate(found, truth=truth) == in_parts
    assert in_parts["AP50"] > 0.8


def test_classes_count_only_where_the_detections_have_several():
    shapes = squares((0, 0), (100, 0))
    truth = on_map(shapes, **{"class": ["rock slide", "debris flow"]})
    scores = [
        geoslide.evaluate(on_map(shapes, **{"class": names}), truth=truth)["F1"]
        for names in (["Rock slide", "debris flow"], ["debris flow", "rock slide"], ["landslide"] * 2)
    ]
    assert scores == [1, 0, 1]


def test_empty_layers_and_bad_input():
    some = on_map(squares((0, 0)))
    none = on_map([])
    assert geoslide.evaluate(none, truth=some)["AP50"] == 0
    assert geoslide.evaluate(some, truth=none)["false_alarms"] == 1
    assert geoslide.evaluate(none, truth=none)["AP50"] is None
    some.to_file("some.gpkg")
    some.centroid.to_file("points.gpkg")
    assert_refused(run("evaluate", "some.gpkg"), "--truth", status=2)
    assert_refused(run("evaluate", "points.gpkg", "--truth", "some.gpkg"), "points")


def test_a_model_on_a_scene_beside_its_inventory(scene, scars):
    on_map(scars).to_file("scene.gpkg")
    scores = geoslide.evaluate(scene, model="yolox-pro-nano", matches="matches.geojson")
    assert (scores["landslides"], scores["hits"], scores["false_alarms"]) == (12, 12, 0)
    assert scores["outline_IoU"] > 0.75
    assert geoslide.evaluate(scene, aoi=on_map([shapely.box(0, 0, 320, 480)]))["landslides"] == 6


def test_calibration_recovers_a_known_line():
    rng = np.random.default_rng(0)
    scores = rng.uniform(0.1, 0.9, 20_000)
    hits = rng.random(len(scores)) < rescale(scores, 2.5, -1)
    line = calibration.fit(scores, hits)
    assert line == pytest.approx([2.5, -1], abs=0.1)
    assert (
        calibration.calibration_error(rescale(scores, *line), hits)
        < 0.02
        < 0.1
        < calibration.calibration_error(scores, hits)
    )


def test_a_model_is_credited_with_a_landslide_that_crosses_tiles(stand_in):
    scars = [(100, 100, 700, 160), (40, 300, 90, 340)]
    on_map([shapely.box(*scar) for scar in scars]).to_file("truth.gpkg")
    scene = save("a.tif", marked(800, 400, *scars))
    scores = geoslide.evaluate(scene, truth="truth.gpkg", model="yolox-pro-nano", tile=320)
    assert (scores["hits"], scores["false_alarms"]) == (2, 0)
