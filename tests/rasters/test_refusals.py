import os
from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from affine import Affine
from made import CRS, TRANSFORM, assert_finds, assert_refused, run, save
from rasterio.control import GroundControlPoint

import geoslide


def truncated(path):
    os.truncate(path, Path(path).stat().st_size * 2 // 3)
    return path


def damaged(path):
    data = bytearray(Path(path).read_bytes())
    data[len(data) // 2 : len(data) // 2 + 30_000] = bytes(30_000)
    Path(path).write_bytes(data)
    return path


def text(path, content):
    Path(path).write_text(content)
    return path


def palette(rgb):
    with rasterio.open(save("a.tif", rgb[..., :1]), "r+") as raster:
        raster.write_colormap(1, {0: (0, 0, 0), 1: (9, 9, 9)})
    return "a.tif"


def lost_source(rgb):
    rasterio.shutil.copy(save("source.tif", rgb), "a.vrt", driver="VRT")
    Path("source.tif").unlink()
    return "a.vrt"


POINTS = [GroundControlPoint(*point) for point in ((0, 0, 4e5, 36e5), (0, 9, 400_009, 36e5), (9, 0, 4e5, 3_599_991))]
BAD = {
    "no CRS": (lambda rgb: save("a.tif", rgb, crs=None), "--crs"),
    "control points": (lambda rgb: save("a.tif", rgb, None, gcps=POINTS), "orthorectified"),
    "one band": (lambda rgb: save("a.tif", rgb[..., :1]), "one band"),
    "palette": (palette, "palette"),
    "unnamed deep bands": (
        lambda rgb: save("a.tif", rgb[..., [2, 1, 0, 0]].astype(np.uint16), photometric="rgb"),
        "--bands",
    ),
    "false colour": (lambda rgb: save("a.tif", rgb, names=["NIR", "Red", "Green"]), "--bands"),
    "landsat 7 numbers": (
        lambda rgb: save("a.tif", rgb[..., [2, 1, 0, 0, 0]], names=["B1", "B2", "B3", "B4", "B7"]),
        "--bands",
    ),
    "coarse": (lambda rgb: save("a.tif", rgb, TRANSFORM @ Affine.scale(7.2)), "--resolution"),
    "metres called degrees": (lambda rgb: save("a.tif", rgb, crs="EPSG:4326"), "not on Earth"),
    "truncated": (lambda rgb: truncated(save("a.tif", rgb)), "truncated"),
    "truncated jpeg": (lambda rgb: truncated(save("a.jpg", rgb, driver="JPEG")), "truncated"),
    "truncated png": (lambda rgb: truncated(save("a.png", rgb, driver="PNG")), "truncated"),
    "bad block": (lambda rgb: damaged(save("a.tif", rgb, tiled=True, compress="deflate")), "damaged"),
    "bad jpeg block": (
        lambda rgb: damaged(save("a.tif", rgb, tiled=True, compress="jpeg", jpeg_quality=95)),
        "damaged",
    ),
    "lost VRT source": (lost_source, "source.tif"),
    "not a raster": (lambda rgb: text("a.tif", "<html>Not found</html>"), "Cannot read"),
    "missing": (lambda rgb: "a.tif", "no file"),
    "absurd size": (
        lambda rgb: text(
            "a.vrt",
            '<VRTDataset rasterXSize="900000000" rasterYSize="900000000"><VRTRasterBand dataType="Byte"/></VRTDataset>',
        ),
        "size limit",
    ),
}


@pytest.mark.parametrize("kind", BAD)
def test_the_cause_is_named_and_nothing_is_written(kind, rgb):
    make, word = BAD[kind]
    assert_refused(run("detect", make(rgb), "-o", "out.gpkg"), word)
    assert not list(Path().glob("*out*"))


def test_crs_supplies_but_never_contradicts(scene, rgb, scars):
    assert_finds(geoslide.detect(save("bare.tif", rgb, crs=None), crs=CRS), scars)
    assert_finds(geoslide.detect(scene, crs=32648), scars)
    assert_refused(run("detect", scene, "-o", "out.gpkg", "--crs", "EPSG:32647"), "contradicts")
    assert_refused(run("detect", "bare.tif", "-o", "out.gpkg", "--crs", "UTM please"), "not a known CRS")


def test_bands_can_be_given(rgb, scars):
    path = save("a.tif", rgb[..., [2, 1, 0, 0]].astype(np.uint16))
    assert_finds(geoslide.detect(path, bands=(3, 2, 1)), scars)
    assert_refused(run("detect", path, "-o", "out.gpkg", "--bands", "5,3,2"), "no band 5")
