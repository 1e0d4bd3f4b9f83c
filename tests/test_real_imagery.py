"""The same real ground gives the same landslides, however it is saved, tiled or cut."""

import csv
import shutil

import geopandas as gpd
import numpy as np
import pytest
import rasterio
from affine import Affine
from made import assert_refused, read_whole, run, save
from real import DATA, JIUZHAIGOU, ap50, cut_into_sheets, independent_scores, needs_data, warped
from spoiled import KINDS, hits_kept

import geoslide
from geoslide.common.options import ReadOptions
from geoslide.geometry.scale import Scale
from geoslide.rasters import open_scene

QUICK = "yolox-pro-s"
pytestmark = [needs_data, pytest.mark.slow]
INDEX = list(csv.DictReader((DATA / "rasters/index.csv").read_text().splitlines())) if DATA.exists() else []


def scored(source, output="found.geojson", call=geoslide.detect, **options):
    call(source, output, model=QUICK, confidence=0.02, overwrite=True, **options)
    return ap50(output)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return scored(JIUZHAIGOU, tmp_path_factory.mktemp("whole") / "found.geojson")


@pytest.mark.parametrize("options", [{"tiling": "crosscut"}, {"tile": 320, "overlap": 96}])
def test_other_tilings(whole, options):
    assert scored(JIUZHAIGOU, **options) == pytest.approx(whole, abs=0.03)


@pytest.mark.parametrize("kind", ["uint16", "float", "south-up", "rotated", "degrees", "mercator", "0.3 m"])
def test_the_scene_saved_another_way(whole, kind):
    with rasterio.open(JIUZHAIGOU) as scene:
        rgb = scene.read().transpose(1, 2, 0)
        valid = scene.dataset_mask() > 0
        transform = scene.transform
        crs = scene.crs
    height, width = valid.shape
    if kind == "uint16":
        save(
            "copy.tif",
            (rgb[..., ::-1].astype(np.uint16) * 14 + 300) * valid[..., None],
            transform,
            crs,
            ["Blue", "Green", "Red"],
            nodata=0,
        )
    elif kind == "float":
        save("copy.tif", np.where(valid[..., None], rgb / np.float32(700), np.nan), transform, crs)
    elif kind == "south-up":
        save("copy.tif", rgb[::-1], transform @ Affine(1, 0, 0, 0, -1, height), crs, mask=valid[::-1])
    else:
        turned = (
            transform
            @ Affine.translation(width / 2, height / 2)
            @ Affine.rotation(30)
            @ Affine.translation(-2700, -2700)
        )
        grids = {
            "rotated": {"transform": turned, "width": 5400, "height": 5400},
            "degrees": {"crs": "EPSG:4326"},
            "mercator": {"crs": "EPSG:3857"},
            "0.3 m": {
                "transform": transform @ Affine.scale(0.3),
                "width": int(width / 0.3),
                "height": int(height / 0.3),
            },
        }
        warped(JIUZHAIGOU, "copy.tif", **grids[kind])
    assert scored("copy.tif") == pytest.approx(whole, abs=0.05)


@pytest.mark.parametrize("overlap", [300, 0])
def test_the_scene_cut_into_a_survey(whole, tmp_path, overlap):
    folder = cut_into_sheets(JIUZHAIGOU, tmp_path / "sheets", 3, overlap, "EPSG:3857")
    assert scored(folder, call=geoslide.survey) == pytest.approx(whole, abs=0.03)
    with rasterio.open(shutil.copyfile(JIUZHAIGOU, folder / "shifted.tif"), "r+") as copy:
        save(folder / "white.tif", np.full((*copy.shape, 3), 255, np.uint8), copy.transform, copy.crs)
        copy.transform = Affine.translation(3, 0) @ copy.transform
    assert scored(folder, call=geoslide.survey) == pytest.approx(whole, abs=0.03)


@pytest.mark.parametrize("row", INDEX, ids=lambda row: row["file"])
def test_rasters_as_users_have_them(row):
    path = DATA / "rasters" / row["file"]
    options = row["runs_with"].split()
    if row["by_default"] == "refuse":
        result = run("detect", path, "-o", "out.gpkg")
        assert_refused(result)
        assert any(word in result.stderr for word in row["message_names_one_of"].split())
    if row["by_default"] == "run" or options:
        assert run("detect", path, "-o", "out.gpkg", *options).exit_code == 0
        assert gpd.read_file("out.gpkg").is_valid.all()
        scene = open_scene(
            path, ReadOptions(**{key[2:]: value for key, value in zip(options[::2], options[1::2])}), Scale()
        )
        assert ",".join(map(str, scene.delivery.band_numbers)) == row["rgb_bands"]
        assert scene.delivery.pixel_m == (pytest.approx(float(row["pixel_m"]), rel=0.01) if row["pixel_m"] else None)


def test_evaluate_agrees_with_the_independent_scorer():
    scored(JIUZHAIGOU)
    theirs = independent_scores("found.geojson")
    for ours in (
        geoslide.evaluate("found.geojson", truth=JIUZHAIGOU.with_suffix(".geojson")),
        geoslide.evaluate(JIUZHAIGOU, model=QUICK),
    ):
        assert [ours[key] for key in ("AP50", "AP", "F1", "precision", "recall")] == pytest.approx(
            [theirs[key] for key in ("AP50", "AP", "F1", "P", "R")], abs=0.005
        )


@pytest.mark.parametrize("kind", KINDS)
def test_the_default_model_keeps_its_hits_on_the_scene_as_it_might_be_delivered(kind, tmp_path):
    kept, hits = hits_kept(kind, tmp_path)
    assert kept >= 0.9 * hits > 50


@pytest.mark.parametrize("product", sorted(DATA.glob("products/S2*")), ids=lambda path: path.name)
def test_cloud_is_found_about_where_the_products_own_mask_has_it(product, tmp_path):
    (bare := tmp_path / "bands").mkdir()
    for file in product.glob("B0*"):
        shutil.copyfile(file, bare / file.name)
    with rasterio.open(product / "SCL.tif") as mask:
        has_data = np.count_nonzero(mask.read(1))
    masked, unmasked = (read_whole(path, resolution="native").valid.sum() / has_data for path in (product, bare))
    assert unmasked == pytest.approx(masked, abs=0.05)
