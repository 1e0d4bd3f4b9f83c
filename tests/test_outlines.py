"""The mask says where landslide ground is, and the boxes how it divides."""

from pathlib import Path

import cv2
import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from made import TRANSFORM, assert_refused, assert_sound, in_pixels, marked, on_map, run, save, sheet

import geoslide
from geoslide.engine.landslides import whole_landslides
from geoslide.geometry import boxes as box
from geoslide.geometry.tiling import Window
from geoslide.models.session import Candidates, Session

Y, X = (np.mgrid[:100, :100] + 0.5) * 4


def hill(x, y, radius, peak=8):
    """Logits that are zero at `radius`."""
    return np.maximum(peak * (1 - np.hypot(X - x, Y - y) ** 2 / radius**2), -8)


def landslides(logits, *boxes):
    rows = np.reshape(boxes, (-1, 5)).astype(float)
    found = Candidates(rows[:, :4], rows[:, 4], np.zeros(len(rows), int), logits.astype(np.float32))
    return whole_landslides(found, 0.1, Window(0, 0, 400, 400), Window(0, 0, 400, 400))


def test_a_box_gets_its_whole_patch_and_then_holds_it():
    found, _ = landslides(np.maximum(hill(100, 100, 50), hill(160, 130, 40)), (60, 60, 120, 130, 0.9))
    (outline,) = found.shapes()
    assert outline.bounds == pytest.approx((50, 50, 200, 170), abs=3)
    assert box.contains(found.boxes, shapely.bounds(found.shapes())).all()


def test_a_patch_divides_at_its_saddle_wherever_the_boxes_end():
    logits = np.maximum(hill(100, 100, 50), hill(160, 160, 50))
    found, _ = landslides(logits, (50, 50, 150, 118, 0.9), (135, 100, 210, 210, 0.8))
    first, second = found.shapes()
    border = first.buffer(0.01).intersection(second)
    assert first.area == pytest.approx(second.area, rel=0.06)
    assert border.hausdorff_distance(shapely.LineString([(112, 148), (148, 112)])) < 6


def test_a_confident_patch_needs_no_box_but_a_box_needs_ground():
    logits = np.maximum.reduce([hill(100, 100, 40), hill(300, 100, 40), hill(300, 300, 40, peak=0.5)])
    found, groundless = landslides(logits, (60, 60, 140, 140, 0.9), (70, 70, 120, 120, 0.8), (50, 250, 150, 350, 0.7))
    assert groundless.tolist() == [False, True, True]
    assert box.centres(found.boxes) == pytest.approx(np.array([(100, 100), (300, 100), (300, 300)]), abs=1)
    assert found.scores[0] > 0.8 > 0.35 < found.scores[1] > 0.25 > found.scores[2]


@pytest.mark.parametrize("seed", range(20))
def test_any_mask_and_boxes_give_valid_outlines_that_never_overlap(seed):
    rng = np.random.default_rng(seed)
    logits = cv2.resize(rng.normal(-1, 4, (rng.integers(5, 60),) * 2), (100, 100), interpolation=cv2.INTER_CUBIC)
    corners = rng.uniform(0, 350, (40, 2))
    boxes = np.column_stack((corners, corners + rng.uniform(8, 50, (40, 2)), np.linspace(0.9, 0.1, 40)))
    found, _ = landslides(np.round(logits * 12) / 12, *boxes)
    shapes = found.shapes()
    assert shapely.is_valid(shapes).all()
    assert shapely.union_all(shapes).area == pytest.approx(shapely.area(shapes).sum(), rel=1e-3)
    assert shapely.area(shapes).sum() == pytest.approx(16 * (logits > 0).sum(), rel=0.25)
    assert box.contains(found.boxes, shapely.bounds(shapes)).all()


def test_boxes_with_no_ground_show_only_at_a_confidence_too_low_for_an_inventory(stand_in, monkeypatch):
    real = Session.run

    def with_a_stray_box(self, tiles, threshold):
        (found,) = real(self, tiles, threshold)
        boxes = np.vstack((found.boxes, (120, 120, 180, 180)))
        return [Candidates(boxes, np.append(found.scores, 0.99), np.append(found.classes, 0), found.outline)]

    monkeypatch.setattr(Session, "run", with_a_stray_box)
    scene = save("a.tif", marked(200, 200, (20, 20, 60, 60)))
    assert len(geoslide.detect(scene, confidence=0.05)) == 1
    assert geoslide.detect(scene, confidence=0.02)["area_m2"].isna().tolist() == [False, True]


@pytest.mark.parametrize("confidence", [None, 0.2])
def test_the_default_models_outlines_are_sound(scene, confidence):
    assert_sound(geoslide.detect(scene, geometry="outline", confidence=confidence, tile=192))


def test_two_branches_that_meet_one_across_a_sheets_edge_are_one_landslide(stand_in):
    whole = marked(600, 300, (200, 60, 300, 100), (200, 140, 300, 180), (300, 60, 400, 180), (200, 240, 280, 280))
    found = geoslide.survey([sheet(f"{x}.tif", x, whole[:, x : x + 300]) for x in (0, 300)], geometry="outline")
    assert np.allclose(in_pixels(found), [[200, 60, 400, 180], [200, 240, 280, 280]], atol=1)
    assert (found.count_geometries() == 1).all()


def test_min_area(stand_in):
    pixels = marked(200, 200, (20, 20, 24, 24), (40, 40, 52, 52), (100, 100, 140, 140))
    scene = save("a.tif", pixels)
    assert [len(geoslide.detect(scene, min_area=area)) for area in (0, None, 500)] == [3, 2, 1]
    photo = save("a.png", pixels, None, None, driver="PNG")
    assert_refused(run("detect", photo, "-o", "a.gpkg", "--min-area", 50), "no pixel size")
    assert_refused(run("detect", scene, "-o", "a.gpkg", "--min-area", -1), "--min-area", status=2)


@pytest.mark.parametrize("options", [{"tile": 256}, {"tiling": "crosscut"}, {"resolution": 3}])
def test_probability_is_a_cog_on_the_scenes_ground(stand_in, options):
    pixels = marked(1000, 704, (200, 200, 600, 320))
    pixels[:, 800:] = 0
    geoslide.detect(save("a.tif", pixels), probability="p.tif", **options)
    with rasterio.open("p.tif") as raster:
        values = raster.read(1)
        cell = raster.res[0] / 1.5
        assert raster.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert raster.bounds == pytest.approx((400_000, 3_600_000 - 1056, 401_500, 3_600_000))
    rows, columns = np.nonzero(values > 0.5)
    assert np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]) * cell == pytest.approx(
        (200, 200, 600, 320), abs=4
    )
    assert np.isnan(values).mean() == pytest.approx(0.2, abs=0.01)
    assert np.nanmin(values) == pytest.approx(1 / (1 + np.exp(7.5)), rel=0.01)


def test_a_surveys_probability_covers_its_scenes_and_is_asked_for_late(stand_in):
    for x in (0, 400):
        sheet(f"in/{x}.tif", x, marked(200, 200, (20, 20, 60, 60)))
    for options, tiles in (({}, 2), ({"probability": "in/p.tif"}, 4), ({"probability": "in/p.tif"}, 4)):
        assert not geoslide.survey("in", "region.gpkg", **options).attrs["failed"]
        assert len(stand_in) == tiles
    with rasterio.open("in/p.tif") as raster:
        assert (raster.shape, (raster.read(1) > 0.5).sum()) == ((50, 150), 200)


def test_a_photos_probability_overlays_it(stand_in):
    geoslide.detect(save("a.png", marked(320, 240, (20, 20, 60, 60)), None, None, driver="PNG"), probability="p.tif")
    with rasterio.open("p.tif") as raster:
        assert (raster.crs, tuple(raster.bounds)) == (None, (0, -240, 320, 0))
        assert next(raster.sample([(40, -40)])) > 0.9


def test_the_summary_gives_the_area_inside_a_corridor(stand_in):
    on_map([shapely.box(0, 90, 200, 110)]).to_file("road.gpkg")
    result = run("detect", save("a.tif", marked(200, 200, (40, 20, 80, 180))), "-o", "a.gpkg", "--aoi", "road.gpkg")
    inside, whole = (float(words.split()[-1].replace(",", "").lstrip("(")) for words in result.stderr.split(" m²")[:2])
    assert (inside, whole) == pytest.approx((40 * 20 * 2.25, 40 * 160 * 2.25), rel=0.04)


def test_the_smallest_landslide_follows_the_stored_pixels(stand_in):
    scene = save("a.tif", marked(60, 60), TRANSFORM @ Affine.scale(10 / 1.5))
    assert "about 80 m across" in run("detect", scene, "-o", "a.gpkg").stderr


def test_many_candidates_just_under_the_threshold_are_mentioned(stand_in):
    scene = save("a.tif", marked(400, 100, *((x, 20, x + 24, 60) for x in range(20, 380, 40))))
    result = run("detect", scene, "-o", "a.gpkg", "--confidence", 1)
    assert all(words in result.stderr for words in ("0 landslides", "9 more candidates", "--confidence 0.5"))
    assert "more candidates" not in run("detect", scene, "-o", "b.gpkg", "--confidence", 0.5).stderr


def test_matches_keep_outlines(scene, scars):
    geoslide.evaluate(scene, truth=on_map(scars), matches="matches.gpkg", model="yolox-pro-nano")
    matches = gpd.read_file(Path("matches.gpkg"))
    assert (matches.area < 0.85 * matches.envelope.area).all()
