"""The shipped models on the shared imagery, scored independently of geoslide."""

import geopandas as gpd
import pytest
import rasterio
import shapely
from made import assert_sound
from real import DATA, JIUZHAIGOU, ap50, needs_data, scorer
from spoiled import earlier_jiuzhaigou

import geoslide
from geoslide.models.model import SHIPPED

pytestmark = [needs_data, pytest.mark.slow]
HOKKAIDO = DATA / "scenes/hokkaido_sentinel2"


def by_area(scene, truth, **options):
    geoslide.detect(scene, "found.geojson", geometry="outline", overwrite=True, **options)
    return scorer().score_areas(truth, "found.geojson")


@pytest.mark.parametrize("name", SHIPPED)
def test_each_model_finds_the_landslides_one_by_one(name):
    geoslide.detect(JIUZHAIGOU, "found.geojson", model=name, confidence=0.02)
    assert ap50("found.geojson") >= 0.6


@pytest.mark.parametrize("bands", [None, "3,2,1"])
def test_the_default_finds_their_area_whatever_the_band_order(bands):
    assert by_area(JIUZHAIGOU, JIUZHAIGOU.with_suffix(".geojson"), bands=bands)["area_F1"] >= 0.83


def test_the_default_raises_few_false_alarms():
    assert len(geoslide.detect(DATA / "scenes/namie_no_landslides.tif")) <= 1
    alarms = geoslide.detect(DATA / "scenes/chimanimani_before.tif")
    assert alarms["area_m2"].sum() / 1e6 < 0.015 * alarms.attrs["examined_km2"]


def test_the_hokkaido_disaster_is_mapped_and_stays_so_with_its_earlier_image_and_dem():
    scene = HOKKAIDO / "after.tif"
    alone = by_area(scene, HOKKAIDO / "scars.geojson")
    filtered = by_area(scene, HOKKAIDO / "scars.geojson", before=HOKKAIDO / "before.tif", dem=HOKKAIDO / "dem.tif")
    assert alone["area_F1"] >= 0.37
    assert filtered["area_recall"] >= 0.9 * alone["area_recall"]


@pytest.mark.parametrize("confidence", [None, 0.2])
def test_crowded_outlines_are_sound(confidence):
    with rasterio.open(scene := DATA / "scenes/atsuma.tif") as raster:
        ground = shapely.box(*raster.bounds)
    assert_sound(geoslide.detect(scene, geometry="outline", confidence=confidence), ground)


def test_new_landslides_stay_and_old_ones_go():
    patches = earlier_jiuzhaigou("before.tif")
    found = geoslide.detect(JIUZHAIGOU, before="before.tif", keep_old=True, geometry="outline")
    found = gpd.sjoin(found.set_geometry(found.representative_point()), patches)
    is_old = found["change"] == "old"
    assert is_old[found["is_new"]].mean() <= 0.05
    assert is_old[~found["is_new"]].mean() >= 0.9
