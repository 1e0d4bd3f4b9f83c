"""Only the new landslides, with their terrain."""

import math
from pathlib import Path

import cv2
import geopandas as gpd
import numpy as np
import pytest
import shapely
from affine import Affine
from made import CRS, TRANSFORM, assert_refused, command, drawn, in_pixels, marked, on_map, run, save, sheet
from real import warped

import geoslide
from geoslide.geometry import geodesy

NEW, OLD, ENLARGED, UNSEEN, SNOWY = ([x, 100, x + 60, 180] for x in (40, 160, 280, 520, 400))
CHANGES = ["new", "old", "enlarged", "unknown", "unknown"]  # from west to east


def forest(*boxes):
    pixels = drawn(640, 480)[0].clip(0, 85)[:300]
    for x0, y0, x1, y1 in boxes:
        pixels[y0:y1, x0:x1] = 250, 140, 120
    return pixels


def earlier(name="before.tif", shift=(0, 0), factor=1):
    """In other colours, and without the east."""
    pixels = forest(OLD, [280, 100, 340, 140])[:, :480]
    pixels = (250 * (pixels[..., ::-1] / 255) ** 0.7 * (1, 0.9, 0.7)).astype(np.uint8)
    pixels[70:210, 380:470] = 240
    pixels = cv2.resize(pixels, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
    return save(name, pixels, Affine.translation(*shift) @ TRANSFORM @ Affine.scale(factor))


@pytest.fixture
def after():
    return save("after.tif", forest(NEW, OLD, ENLARGED, UNSEEN, SNOWY))


def in_two_sheets():
    pixels = cv2.imread(earlier(), cv2.IMREAD_COLOR_RGB)
    for x in (0, 190):
        sheet(f"sheets/{x}.tif", x, pixels[:, x : x + 190 + 100 * bool(x)])
    save("sheets/dem.tif", pixels[..., :1])
    return "sheets"


EARLIER = {
    "plain": earlier,
    "shifted": lambda: earlier(shift=(12, -14)),
    "coarse": lambda: earlier(factor=4),
    "degrees": lambda: warped(earlier(shift=(-5, 0)), "degrees.tif", crs="EPSG:4326"),
    "sheets": in_two_sheets,
}


@pytest.mark.parametrize("kind", EARLIER)
@pytest.mark.parametrize("tile", [None, 128])
def test_each_landslide_is_new_enlarged_old_or_unknown(stand_in, after, kind, tile, caplog):
    found = geoslide.detect(after, before=EARLIER[kind](), keep_old=True, tile=tile).sort_values("lon")
    assert found["change"].tolist() == CHANGES
    assert (found["new_m2"] / found["area_m2"]).tolist() == pytest.approx(
        [1, 0, 0.5, np.nan, np.nan], abs=0.1, nan_ok=True
    )
    assert "earlier image" not in caplog.text


def test_old_ones_are_left_out_and_counted_and_both_dates_are_drawn(stand_in, after):
    result = run("detect", after, "-o", "a.shp", "--before", earlier(), "--preview", "look.png")
    assert "1 new, 1 enlarged, 2 that could not be compared. Left out 1 " in result.stderr
    assert OLD not in in_pixels(gpd.read_file("a.shp"))
    look = cv2.imread("look.png", cv2.IMREAD_COLOR_RGB)
    assert look[350, 175, 0] < 130 < 240 < look[350, 1600 + 175, 0]
    truth = on_map([shapely.box(*NEW)])
    assert geoslide.evaluate(after, truth=truth, before="before.tif")["false_alarms"] == 3


def test_a_large_shift_is_named(stand_in, after, caplog):
    geoslide.detect(after, before=earlier(shift=(30, 0)))
    assert "about 30 m out of register" in caplog.text
    geoslide.detect(after, before=earlier(shift=(0, 120)))
    assert "could not be matched" in caplog.text


def test_a_survey_compares_across_sheets_and_resumes(stand_in):
    pixels = forest(NEW, OLD, ENLARGED, UNSEEN, SNOWY)
    sheets = [sheet(f"{x0}.tif", x0, pixels[:, x0:x1]) for x0, x1 in ((0, 190), (190, 490), (490, 640))]
    options = {"before": earlier(), "dem": plane(20, 90)}
    assert len(geoslide.survey(sheets, "region.gpkg", **options)) == 4
    stand_in.clear()
    found = geoslide.survey(sheets, "region.gpkg", keep_old=True, **options).sort_values("lon")
    assert found["change"].tolist() == CHANGES
    assert not stand_in
    found = geoslide.survey(sheet("later.tif", 900, marked(99, 99, (20, 20, 60, 60))), "region.gpkg").sort_values("lon")
    assert found["change"].fillna("").tolist() == [*CHANGES, ""]
    assert found["slope_deg"].tolist() == pytest.approx([20] * 5 + [np.nan], abs=0.2, nan_ok=True)


@pytest.mark.slow
@pytest.mark.parametrize("workers", [("--workers", 2), ("--ray", "local")])
def test_other_processes_compare_too(scene, rgb, workers):
    before = save("before.tif", np.hstack((rgb[:, :320], rgb[:, 320:].clip(0, 70))))
    options = ("--before", before, "--dem", plane(20, 90), "--model", "yolox-pro-nano")
    assert "Left out 6 " in command("survey", scene, "-o", "a.gpkg", *options, *workers).stderr


def plane(
    slope, aspect, name="dem.tif", crs=CRS, transform=None, size=(80, 80), centre=(400_300, 3_599_800), **profile
):
    """It falls towards `aspect`, from true north, and is 1000 m high at `centre`."""
    transform = transform or Affine(20, 0, 399_700, 0, -20, 3_600_400)
    columns, rows = np.meshgrid(np.arange(size[0]) + 0.5, np.arange(size[1]) + 0.5)
    to_degrees = geodesy.transformer(crs, geodesy.WGS84).transform
    lon, lat = to_degrees(*transform @ (columns, rows))
    middle = [np.full(lon.shape, value) for value in to_degrees(*centre)]
    azimuth, _, distance = geodesy.ELLIPSOID.inv(*middle, lon, lat)
    heights = 1000 - distance * np.cos(np.radians(azimuth - aspect)) * math.tan(math.radians(slope))
    Path(name).parent.mkdir(exist_ok=True)
    return save(name, heights[..., None].astype(np.float32), transform, crs, **profile)


@pytest.mark.parametrize(("slope", "aspect"), [(12, 0), (30, 135), (45, 250)])
@pytest.mark.parametrize("kind", ["UTM", "degrees", "tiles", "fine"])
def test_slope_aspect_and_heights_on_a_plane(stand_in, kind, slope, aspect):
    north = Affine(1.5, 0, 660_000, 0, -1.5, 6_655_000)  # at 60° N, where the grid's north is 2.5° off
    centre = north @ (100, 100)
    scene = save("a.tif", marked(200, 200, (60, 80, 140, 120), (20, 20, 28, 28)), north, "EPSG:32632")
    options = {"crs": "EPSG:32632", "centre": centre, "transform": north @ Affine(12, 0, -380, 0, 12, -380)}
    if kind == "degrees":
        lon, lat = geodesy.transformer("EPSG:32632", geodesy.WGS84).transform(*centre)
        options = {
            "crs": geodesy.WGS84,
            "centre": (lon, lat),
            "transform": Affine(3e-4, 0, lon - 0.012, 0, -3e-4, lat + 0.012),
        }
    if kind == "fine":
        options |= {"transform": north @ Affine(0.4, 0, -60, 0, 0.4, -60), "size": (800, 800)}
    if kind == "tiles":
        plane(
            slope, aspect, "dem/east.tif", **options | {"transform": options["transform"] @ Affine.translation(40, 0)}
        )
        options["size"] = (40, 80)
    plane(slope, aspect, "dem/a.tif", **options)
    found = geoslide.detect(scene, dem="dem" if kind == "tiles" else "dem/a.tif").sort_values(
        "area_m2", ascending=False
    )
    assert found["slope_deg"].tolist() == pytest.approx([slope] * 2, abs=0.3)
    assert ((found["aspect_deg"] - aspect + 180) % 360 - 180).abs().max() < 1
    turned = math.radians(aspect - 2.5)
    rise = (60 * abs(math.sin(turned)) + 30 * abs(math.cos(turned))) * math.tan(math.radians(slope))
    assert found[["top_m", "toe_m"]].iloc[0].tolist() == pytest.approx([1000 + rise, 1000 - rise], abs=4)


def test_flat_ground_is_left_out_but_not_the_foot_of_a_slope_nor_what_the_dem_lacks(stand_in):
    boxes = [[20, 20, 60, 60], [216, 20, 256, 60], [300, 20, 340, 60], [450, 20, 490, 60], [900, 20, 940, 60]]
    scene = save("a.tif", marked(1000, 100, *boxes))
    heights = np.tile(np.maximum(0, 300 - np.arange(-95, 900, 10)) * 0.5, (40, 1))
    heights[:, 75:] = -9999
    dem = save("dem.tif", heights[..., None].astype(np.int16), Affine(10, 0, 399_900, 0, -10, 3_600_100), nodata=-9999)
    result = run("detect", scene, "-o", "a.gpkg", "--dem", dem)
    found = gpd.read_file("a.gpkg").sort_values("lon")
    assert in_pixels(found) == boxes[:2] + boxes[3:]
    assert found["slope_deg"].tolist() == pytest.approx([26.6, 0, np.nan, np.nan], abs=0.5, nan_ok=True)
    assert all(words in result.stderr for words in ("Left out 1 on flat ground", "Kept 2 whatever their slope"))
    assert len(geoslide.detect(scene, dem=dem, min_slope=0)) == 5


def test_a_coarse_dem_leaves_nothing_out(stand_in):
    dem = plane(1, 0, transform=Affine(90, 0, 399_000, 0, -90, 3_601_000))
    result = run("detect", save("a.tif", marked(99, 99, (20, 20, 60, 60))), "-o", "a.gpkg", "--dem", dem)
    assert "coarser than 35 m" in result.stderr
    assert gpd.read_file("a.gpkg")["slope_deg"].tolist() == [1]


def test_bad_requests_are_refused_before_the_work(stand_in, after):
    far = sheet("far.tif", 9000, marked(99, 99))
    photo = save("photo.png", marked(99, 99), None, None, driver="PNG")
    cases = {"--before": {far: "No earlier imagery", after: "No earlier imagery", photo: "no georeference"}}
    cases["--dem"] = {after: "no DEM", "gone.tif": "no file"}
    for option, refusals in cases.items():
        for value, words in refusals.items():
            assert_refused(run("detect", after, "-o", "a.gpkg", option, value), words)
    assert_refused(run("detect", after, "-o", "a.gpkg", "--keep-old"), "--before", status=2)
    assert not stand_in
