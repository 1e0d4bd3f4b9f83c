"""Cloud is not examined ground, and does not change how the rest is seen."""

import cv2
import numpy as np
import pytest
import shapely
from affine import Affine
from made import TRANSFORM, assert_refused, clouded, drawn, in_pixels, marked, on_map, read_whole, run, save
from real import warped

import geoslide
from geoslide.reports.preview import CLOUD

SCARS = [[20, 20, 60, 60], [120, 120, 160, 160]]


def users_mask(kind):
    values = np.zeros((200, 200, 1), np.uint8)
    values[100:, 100:] = 1
    if kind == "polygons":
        on_map([shapely.box(100, 100, 900, 900)]).to_crs(4326).to_file("clouds.geojson")
        return "clouds.geojson"
    if kind == "picture":
        return save("clouds.png", 255 * values[::2, ::2], None, None, driver="PNG")
    if kind == "SCL":
        return save("T48_SCL_20m.tif", 4 + 5 * values)
    if kind == "nodata":
        return save("clouds.tif", np.where(values, 1, 255).astype(np.uint8), nodata=255)
    return warped(save("utm.tif", values.repeat(3, 2)), "clouds.tif", crs="EPSG:4326")


@pytest.mark.parametrize("kind", ["polygons", "picture", "SCL", "nodata", "degrees"])
def test_a_mask_of_the_users(stand_in, kind):
    scene = save("a.tif", marked(200, 200, *SCARS))
    assert in_pixels(geoslide.survey(scene, "a.gpkg")) == SCARS
    found = geoslide.survey(scene, "a.gpkg", mask=users_mask(kind))
    assert in_pixels(found) == SCARS[:1]
    assert (found.attrs["examined_km2"], found.attrs["cloud_km2"]) == pytest.approx((0.0675, 0.0225), rel=0.05)


def test_cloud_shows_in_the_summary_and_the_preview(stand_in):
    scene = save("a.tif", marked(200, 200, *SCARS))
    result = run("detect", scene, "-o", "a.gpkg", "--mask", users_mask("polygons"), "--preview", "look.png")
    assert "m² under cloud, shadow or snow" in result.stderr
    assert tuple(cv2.imread("look.png", cv2.IMREAD_COLOR_RGB)[1200, 1200]) == CLOUD
    assert_refused(run("detect", scene, "-o", "b.gpkg", "--mask", "gone.tif"), "gone.tif", "--mask")


def test_a_scene_that_is_all_cloud_says_so(stand_in):
    on_map([shapely.box(-9, -9, 900, 900)]).to_file("clouds.gpkg")
    scene = save("a.tif", marked(200, 200, *SCARS).astype(np.uint16))
    assert "under cloud" in run("detect", scene, "-o", "a.gpkg", "--mask", "clouds.gpkg").stderr
    assert not stand_in


@pytest.mark.parametrize("pixel", [1.5, 10])
@pytest.mark.parametrize("share", [0.03, 0.3, 0.6])
@pytest.mark.parametrize("scale", [1, 1e-4])
@pytest.mark.slow
def test_opaque_cloud_is_found_and_leaves_the_stretch_alone(pixel, share, scale):
    land = drawn(1280, 960)[0] * 12.0 + 200
    cloudy, cover = clouded(land, share, size=200)
    clear, seen = (
        read_whole(
            save(name, (values * scale).astype("f4"), TRANSFORM @ Affine.scale(pixel / 1.5)), resolution="native"
        )
        for name, values in (("a.tif", land), ("b.tif", cloudy))
    )
    assert clear.cloud is None
    assert seen.cloud[cover > 0.9].mean() > 0.9
    assert seen.cloud[cover == 0].mean() < 0.05
    open_ground = seen.valid & (cover == 0)
    assert seen.rgb[open_ground].mean() == pytest.approx(clear.rgb[open_ground].mean(), rel=0.15)


@pytest.mark.parametrize("pixel", [1.5, 10])
@pytest.mark.parametrize("gain", [1, 12, 257])
def test_a_bright_white_scar_survives_beside_cloud(rgb, pixel, gain):
    land = np.pad(rgb, ((0, 0), (0, 400), (0, 0)), "reflect").astype(float)
    scar = np.s_[100:400, 200 : 200 + round(180 / pixel)]
    land[scar] = 250
    land[100:400, 700:1000] = 248 if gain == 1 else min(700, 65000 / gain)
    values = (land * gain).astype(np.uint8 if gain == 1 else np.uint16)
    seen = read_whole(save("a.tif", values, TRANSFORM @ Affine.scale(pixel / 1.5)), resolution="native")
    assert seen.valid[scar].all()
    assert gain == 257 or seen.cloud[100:400, 700:1000].all()


@pytest.mark.parametrize("kind", ["dark", "darker", "haze"])
def test_dull_8_bit_scenes_are_stretched(rgb, kind):
    dull = {"dark": 0.3 * rgb, "darker": 0.15 * rgb, "haze": 0.4 * rgb + 130}[kind].round().astype(np.uint8)
    assert read_whole(save("a.tif", dull)).rgb.std() > 0.85 * rgb.std()


def test_well_exposed_8_bit_scenes_stay_as_they_are_even_plain_forest(rgb):
    for pixels in (rgb, rgb.clip(0, 90)):
        assert np.array_equal(read_whole(save("a.tif", pixels)).rgb, pixels)
