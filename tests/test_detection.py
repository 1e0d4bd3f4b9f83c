import json
import subprocess
import sys
from pathlib import Path

import geopandas as gpd
import numpy as np
import pyproj
import pytest
import shapely
from affine import Affine
from made import CRS, assert_finds, assert_refused, drawn, in_pixels, marked, on_map, run, save

import geoslide
from geoslide.models.session import Session

FIELDS = [
    "id",
    "class",
    "confidence",
    "area_m2",
    "length_m",
    "width_m",
    "lon",
    "lat",
    "scene",
    "model",
    "date",
    "review",
    "geometry",
]


@pytest.mark.parametrize("suffix", ["geojson", "shp", "gpkg"])
@pytest.mark.parametrize("geometry", ["box", "outline"])
def test_the_command_writes_each_format(scene, scars, suffix, geometry):
    result = run("detect", scene, "-o", f"slides.{suffix}", "--geometry", geometry, "--tile", 256, "--device", "cpu")
    frame = gpd.read_file(f"slides.{suffix}")
    assert_finds(frame, scars)
    assert list(frame.columns) == FIELDS
    assert frame.crs == ("EPSG:4326" if suffix == "geojson" else CRS)
    assert frame.is_valid.all()
    assert frame["confidence"].is_monotonic_decreasing
    assert frame["area_m2"].sum() == pytest.approx(on_map(scars).area.sum(), rel=0.25)
    assert result.stdout == ""
    assert all(words in result.stderr for words in ("the CPU", "12 landslides", "0.69 km² examined", "12 m across"))
    assert not list(Path().glob("*.progress*")) + list(Path().glob(".*"))


@pytest.mark.parametrize(
    "options",
    [
        {"model": "lp-yolo"},
        {"model": "yolox-pro-nano"},
        {"tiling": "crosscut"},
        {"thorough": True, "model": "yolox-pro-s"},
        {"precision": "fp32"},
    ],
)
@pytest.mark.slow
def test_the_library_finds_the_scars(scene, scars, options):
    assert_finds(geoslide.detect(scene, **options), scars)


@pytest.mark.slow
def test_the_default_model_fuses_its_views(scene, scars):
    found = geoslide.detect(scene, thorough=True, geometry="outline")
    truth = on_map(scars).union_all()
    assert found.intersection(truth).area.sum() > 0.8 * max(truth.area, found.area.sum())


def test_the_same_input_gives_the_same_file(scene):
    for name in ("a.geojson", "b.geojson"):
        assert run("detect", scene, "-o", name, "--tile", 256, "--geometry", "outline", "--quiet").stderr == ""
    assert Path("a.geojson").read_bytes() == Path("b.geojson").read_bytes()
    assert "crs" not in json.loads(Path("a.geojson").read_text())
    assert shapely.is_ccw(gpd.read_file("a.geojson").explode().exterior.to_numpy()).all()


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        (CRS, Affine(1.5, 0, 400_000, 0, -1.5, 3_600_000)),
        (CRS, Affine(0.6, 0, 400_000, 0, -0.6, 3_600_000)),
        ("EPSG:4326", Affine(1e-5, 0, 103, 0, -1e-5, 33)),
        ("EPSG:2240", Affine(3, 0, 2_200_000, 0, -3, 1_400_000)),
        ("EPSG:3857", Affine(2, 0, 1_100_000, 0, -2, 8_400_000)),
        ("EPSG:3031", Affine(2, 0, -1000, 0, -2, 1000)),
        ("EPSG:4326", Affine(2e-5, 0, 179.99, 0, -2e-5, -17)),
        (CRS, Affine(1.5, 0, 400_000, 0, 1.5, 3_600_000)),
        (CRS, Affine.translation(400_000, 3_600_000) @ Affine.rotation(30) @ Affine.scale(1, -1)),
    ],
)
def test_a_mark_lands_in_its_true_place_with_its_true_area(stand_in, crs, transform):
    corners = [transform @ corner for corner in ((900, 700), (1020, 700), (1020, 760), (900, 760))]
    path = save("mark.tif", marked(1100, 900, (900, 700, 1020, 760)), transform, crs)
    found = geoslide.detect(path, tile=256)
    (row,) = found.itertuples()
    stored = abs(transform.determinant) ** 0.5
    working = found.attrs["resolution_m"]
    lon, lat = pyproj.Transformer.from_crs(crs, 4326, always_xy=True).transform(*np.transpose(corners))
    area = abs(pyproj.Geod(ellps="WGS84").polygon_area_perimeter(lon, lat)[0])
    metres = (area / (120 * 60)) ** 0.5
    assert row.geometry.centroid.distance(shapely.Polygon(corners).centroid) < 0.75 * stored * working / metres
    assert row.area_m2 == pytest.approx(area, rel=0.06)
    assert row.length_m * row.width_m == pytest.approx(area, rel=0.1)
    assert -180 <= row.lon <= 180


@pytest.mark.parametrize("options", [{}, {"tiling": "crosscut"}, {"tile": 320, "overlap": 96}, {"thorough": True}])
def test_a_landslide_longer_than_a_tile_comes_out_whole(stand_in, options):
    boxes = [[100, 1500, 2300, 2100], [1700, 300, 2100, 420]]
    found = geoslide.detect(save("long.tif", marked(2400, 2200, *boxes)), geometry="outline", **options)
    assert np.allclose(in_pixels(found), boxes, atol=2)
    assert sorted(found["area_m2"]) == pytest.approx([400 * 120 * 2.25, 2200 * 600 * 2.25], rel=0.02)
    assert (found.count_geometries() == 1).all()


def test_outlines_never_count_ground_twice(scene):
    found = geoslide.detect(scene, geometry="outline", confidence=0.005, tile=192).dropna(subset="area_m2")
    assert found.union_all().area == pytest.approx(found.area.sum(), rel=1e-3)


def test_tiles_without_data_are_skipped(stand_in):
    pixels = marked(2000, 2000, (50, 50, 90, 90))
    pixels[150:] = 0
    pixels[:, 150:] = 0
    found = geoslide.detect(save("corner.tif", pixels), tile=256, overlap=64)
    assert stand_in == [(160, 160, 3)]
    assert found.attrs["examined_km2"] == pytest.approx(0.225**2, rel=0.03)


@pytest.mark.parametrize("suffix", ["geojson", "shp", "gpkg"])
def test_nothing_found_gives_a_valid_empty_file(suffix):
    result = run("detect", save("plain.tif", marked(100, 70)), "-o", f"none.{suffix}", "--preview", "look.png")
    assert "0 landslides" in result.stderr
    assert gpd.read_file(f"none.{suffix}").empty


def test_a_scene_with_no_valid_pixel_says_so():
    result = run("detect", save("blank.tif", np.zeros((90, 90, 3), np.uint16), nodata=0), "-o", "none.gpkg")
    assert result.exit_code == 0
    assert "no valid pixels" in result.stderr
    assert "0 landslides" not in result.stderr


def test_an_area_of_interest_reads_what_it_needs_and_keeps_landslides_whole(stand_in):
    path = save("long.tif", marked(3000, 3000, (100, 100, 1400, 160), (100, 200, 140, 240), (2800, 2800, 2900, 2900)))
    on_map([shapely.box(60, 60, 150, 150)]).to_crs(4326).to_file("area.geojson")
    assert in_pixels(geoslide.detect(path, aoi="area.geojson", tile=320, preview="look.png")) == [[100, 100, 1400, 160]]
    assert len(stand_in) < 10
    on_map([shapely.box(-900, -900, -800, -800)]).to_file("far.gpkg")
    assert_refused(run("detect", path, "-o", "x.gpkg", "--aoi", "far.gpkg"), "does not overlap")
    world = gpd.GeoSeries([shapely.box(-180, -90, 180, 90)], crs=4326)
    assert len(geoslide.detect(path, aoi=world)) == 3


def test_a_photo_is_mapped_in_its_stored_pixels(stand_in):
    path = save("photo.png", marked(1600, 1200, (400, 200, 800, 500)), None, None, driver="PNG")
    assert_refused(run("detect", path, "-o", "photo.geojson"), ".gpkg", ".shp")
    assert run("detect", path, "-o", "photo.gpkg", "--preview", "look.png").exit_code == 0
    found = gpd.read_file("photo.gpkg")
    assert found.total_bounds == pytest.approx((400, -500, 800, -200), abs=4)
    assert found[["area_m2", "length_m", "width_m", "lon", "lat"]].isna().all(axis=None)
    assert max(stand_in[0]) <= 384


def test_outputs_are_checked_before_the_work(scene, stand_in):
    Path("old.geojson").write_text("mine")
    assert_refused(run("detect", scene, "-o", "old.geojson"), "--overwrite")
    assert_refused(run("detect", scene, "-o", "missing/new.gpkg"), "Cannot write")
    assert_refused(run("detect", scene, "-o", "new.csv"), ".gpkg")
    assert_refused(run("detect", scene, "-o", "new.gpkg", "--preview", "missing/look.png"), "Cannot write")
    assert Path("old.geojson").read_text() == "mine"
    assert not stand_in


@pytest.mark.parametrize(
    "option",
    [
        "--tile 8",
        "--overlap 5000",
        "--confidence 50",
        "--confidence nan",
        "--bands 1,2",
        "--resolution -1",
        "--device tpu",
    ],
)
def test_bad_usage_exits_with_2(scene, option):
    assert_refused(run("detect", scene, "-o", "x.gpkg", *option.split()), option.split()[0], status=2)


def test_ctrl_c_keeps_the_old_output_and_the_finished_blocks(stand_in, monkeypatch):
    path = save("tall.tif", marked(200, 9000, (50, 8800, 90, 8850)))
    finish = Session.run
    Path("out.geojson").write_text("old")

    def interrupted(self, tiles, threshold):
        if tiles[0][..., 0].max() > 200:
            raise KeyboardInterrupt
        return finish(self, tiles, threshold)

    with monkeypatch.context() as patch:
        patch.setattr(Session, "run", interrupted)
        assert_refused(run("detect", path, "-o", "out.geojson", "--overwrite"), "Interrupted")
    assert Path("out.geojson").read_text() == "old"
    assert sorted(map(str, Path().iterdir())) == ["out.geojson", "out.geojson.progress", "tall.tif"]
    stand_in.clear()
    assert in_pixels(geoslide.detect(path, "out.geojson", overwrite=True)) == [[50, 8800, 90, 8850]]
    assert len(stand_in) == 1
    assert not Path("out.geojson.progress").exists()


def test_info_and_models():
    path = save(
        "deep.tif",
        drawn(640, 480)[0].astype(np.uint16) * 20,
        Affine(0.75, 0, 4e5, 0, -0.75, 36e5),
        names=["blue", "green", "red"],
    )
    shown = run("info", path).stdout
    assert all(words in shown for words in ("3,2,1", "becomes 0 to 255", "0.7502 m", "320 x 240", "1, of 2304"))
    assert "yolox-pro-dino (default)" in run("models").stdout


def test_help_loads_no_heavy_library():
    code = "import sys, geoslide.cli; print({'numpy', 'rasterio', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
