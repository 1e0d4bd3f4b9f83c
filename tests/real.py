"""The real imagery, where it is at hand, and ways to save it again."""

import importlib.util
from pathlib import Path

import pytest
import rasterio
from affine import Affine
from rasterio.enums import Resampling
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

SHARED = Path(__file__).parents[2] / "shared"
DATA = SHARED / "data"
JIUZHAIGOU = DATA / "scenes/jiuzhaigou.tif"
needs_data = pytest.mark.skipif(not DATA.exists(), reason="needs the shared imagery")


def scorer():
    spec = importlib.util.spec_from_file_location("score", SHARED / "tools/score.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def independent_scores(path):
    return scorer().score_files(JIUZHAIGOU.with_suffix(".geojson"), path)


def ap50(path):
    return independent_scores(path)["AP50"]


def warped(source, path, **grid):
    with rasterio.open(source) as scene, WarpedVRT(scene, resampling=Resampling.cubic, add_alpha=True, **grid) as vrt:
        profile = vrt.meta | {
            "driver": "GTiff",
            "tiled": True,
            "compress": "zstd",
            "zstd_level": 1,
            "alpha": "yes",
            "photometric": "rgb",
        }
        with rasterio.open(path, "w", **profile) as out:
            for top in range(0, vrt.height, 1024):
                window = Window(0, top, vrt.width, min(1024, vrt.height - top))
                out.write(vrt.read(window=window), window=window)
    return path


def cut_into_sheets(source, folder, count, overlap, other_crs):
    """`count` by `count` sheets, every other one in `other_crs`."""
    folder.mkdir(exist_ok=True)
    with rasterio.open(source) as scene:
        width = -(-scene.width // count)
        height = -(-scene.height // count)
        for number in range(count * count):
            x = number % count * width
            y = number // count * height
            window = Window(x, y, width + overlap, height + overlap).intersection(
                Window(0, 0, scene.width, scene.height)
            )
            profile = scene.meta | {
                "width": window.width,
                "height": window.height,
                "tiled": True,
                "transform": scene.transform @ Affine.translation(x, y),
            }
            with rasterio.open(path := folder / f"sheet{number}.tif", "w", **profile) as sheet:
                sheet.write(scene.read(window=window))
                sheet.write_mask(scene.dataset_mask(window=window))
            if number % 2:
                warped(path, folder / "warped.tif", crs=other_crs).replace(path)
    return folder
