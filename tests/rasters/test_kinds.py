"""The same ground gives the same landslides however it was saved."""

from pathlib import Path

import cv2
import numpy as np
import pyproj
import pytest
import rasterio
import rasterio.shutil
import shapely
from affine import Affine
from made import CRS, TRANSFORM, assert_finds, drawn, marked, read_whole, save
from real import warped

import geoslide
from geoslide.common.options import ReadOptions
from geoslide.geometry import geodesy, tiling
from geoslide.geometry.scale import Scale
from geoslide.geometry.tiling import Window
from geoslide.rasters import Reader, gdal, open_scene
from geoslide.rasters.exposure import Exposure


def deep(rgb):
    return rgb.astype(np.uint16) * 16 + 200


def with_prj(path):
    Path(f"{path}.aux.xml").unlink(missing_ok=True)
    Path(path).with_suffix(".wld").write_text("1.5\r\n0\r\n0\r\n-1.5\r\n400000.75\r\n3599999.25\r\n")
    Path(path).with_suffix(".prj").write_text(pyproj.CRS(CRS).to_wkt("WKT1_ESRI") + "\r\n", "utf-8-sig")
    return path


def copied(source, path, driver, **options):
    rasterio.shutil.copy(source, path, driver=driver, **options)
    return path


def fine(rgb):
    return save(
        "fine.tif", cv2.resize(rgb, None, fx=5, fy=5, interpolation=cv2.INTER_CUBIC), TRANSFORM @ Affine.scale(0.2)
    )


TURNED = TRANSFORM @ Affine.translation(320, 240) @ Affine.rotation(30) @ Affine.translation(-420, -420)
KINDS = {
    "uint16 blue first": lambda rgb: save("a.tif", deep(rgb[..., [2, 1, 0, 1]]), names=["Blue", "Green", "Red", "NIR"]),
    "sentinel numbers": lambda rgb: save("a.tif", deep(rgb[..., [2, 1, 0, 1]]), names=["B02", "B03", "B04", "B08"]),
    "red edge": lambda rgb: save("a.tif", deep(rgb[..., [1, 2, 1, 0]]), names=["Red edge", "blue", "green", "red"]),
    "colour tags": lambda rgb: save("a.tif", deep(rgb[..., [2, 1, 0, 1]]), tags=["blue", "green", "red", "undefined"]),
    "float with NaN": lambda rgb: save(
        "a.tif", np.pad(rgb / np.float32(900), ((0, 300), (0, 300), (0, 0)), constant_values=np.nan)
    ),
    "int16 with fill": lambda rgb: save(
        "a.tif", np.pad(deep(rgb).astype(np.int16), ((0, 99), (0, 0), (0, 0)), constant_values=-9999)
    ),
    "infrared as alpha": lambda rgb: save(
        "a.tif", np.dstack((rgb, np.where(rgb[..., 0] > 110, 0, rgb[..., 1]))), photometric="rgb", alpha="yes"
    ),
    "uint16 true alpha": lambda rgb: save(
        "a.tif", np.dstack((deep(rgb), np.full(rgb.shape[:2], 65535, np.uint16))), photometric="rgb", alpha="yes"
    ),
    "south up": lambda rgb: save("a.tif", rgb[::-1], TRANSFORM @ Affine(1, 0, 0, 0, -1, 480)),
    "rotated": lambda rgb: warped(save("a.tif", rgb), "b.tif", transform=TURNED, width=840, height=840),
    "degrees": lambda rgb: warped(save("a.tif", rgb), "b.tif", crs="EPSG:4326"),
    "web mercator": lambda rgb: warped(save("a.tif", rgb), "b.tif", crs="EPSG:3857"),
    "oblong": lambda rgb: save("a.tif", rgb.repeat(3, 1), TRANSFORM @ Affine.scale(1 / 3, 1)),
    "0.3 m": fine,
    "overviews": lambda rgb: copied(fine(rgb), "cog.tif", "COG"),
    "bigtiff": lambda rgb: save("a.tif", rgb, bigtiff="yes", interleave="band"),
    "jpeg 2000": lambda rgb: copied(save("a.tif", rgb), "a.jp2", "JP2OpenJPEG"),
    "vrt": lambda rgb: copied(save("a.tif", rgb), "a.vrt", "VRT"),
    "png": lambda rgb: with_prj(save("a.png", rgb, None, None, driver="PNG")),
    "jpeg": lambda rgb: with_prj(save("a.jpg", rgb, None, None, driver="JPEG")),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_each_kind_gives_the_same_landslides(kind, rgb, scars):
    assert_finds(geoslide.detect(KINDS[kind](rgb)), scars)


@pytest.mark.parametrize("kind", ["black", "white", "nodata", "alpha", "mask", "external mask"])
def test_a_collar_is_not_examined(kind, rgb):
    rows, columns = np.mgrid[:480, :640]
    valid = rows + columns > 300
    rgb[~valid] = {"black": 0, "white": 255}.get(kind, 170)
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=kind != "external mask"):
        if kind == "alpha":
            save("a.tif", np.dstack((rgb, valid * np.uint8(255))), photometric="rgb", alpha="yes")
        else:
            save("a.tif", rgb, nodata=170 if kind == "nodata" else None, mask=valid if "mask" in kind else None)
    assert (read_whole("a.tif").valid == valid).mean() > 0.99
    found = geoslide.detect("a.tif")
    assert found.attrs["examined_km2"] == pytest.approx(valid.sum() * 2.25e-6, rel=0.02)
    data = shapely.Polygon([(300, 0), (640, 0), (640, 480), (0, 480), (0, 300)])
    shown = shapely.intersection(drawn(640, 480)[1], data)
    touches = shapely.intersects(shown[:, None], geodesy.placed(found.geometry.to_numpy(), ~TRANSFORM))
    assert touches.any(0).all()
    assert touches[shapely.area(shown) > 600].any(1).tolist() == [True] * 10


def test_a_saturated_scar_is_no_collar(rgb):
    rgb[100:300, 200:280] = rgb[400:, 300:360] = 255
    assert read_whole(save("a.tif", rgb)).valid.all()


@pytest.mark.parametrize("kind", ["cloud", "sea", "collar"])
def test_the_stretch_does_not_depend_on_what_surrounds_the_land(kind, rgb):
    rng = np.random.default_rng(0)
    land = deep(rgb)
    billows = cv2.resize(rng.normal(1, 0.08, (12, 24)), (1900, 960), interpolation=cv2.INTER_CUBIC)[..., None]
    around = {
        "cloud": 12000 * billows + rng.normal(0, 60, (960, 1900, 3)),
        "sea": rng.normal((150, 260, 330), 8, (960, 1900, 3)),
        "collar": np.zeros((960, 1900, 3)),
    }[kind]
    around[:480, :640] = land
    alone, amid = (
        read_whole(save(name, pixels.astype(np.uint16))).rgb[:480, :640]
        for name, pixels in (("a.tif", land), ("b.tif", around))
    )
    assert np.abs(alone.astype(int) - amid).mean() < 3


def test_a_little_data_in_a_large_empty_scene_is_found(rgb):
    profile = {"width": 9000, "height": 9000, "count": 3, "dtype": "uint16", "tiled": True, "sparse_ok": True}
    with rasterio.open("a.tif", "w", crs=CRS, transform=TRANSFORM, nodata=0, **profile) as raster:
        raster.write(deep(rgb[:200, :200]).transpose(2, 0, 1), window=((5000, 5200), (7000, 7200)))
    assert len(geoslide.detect("a.tif")) >= 1


@pytest.mark.parametrize("pixel", [0.37, 0.6, 1.5, 8])
def test_pixels_do_not_depend_on_the_window(pixel):
    rgb = drawn(1700, 1300)[0].copy()
    rgb[:, :130] = 255
    scene = open_scene(save("a.tif", rgb, TRANSFORM @ Affine.scale(pixel / 1.5), tiled=True), ReadOptions(), Scale())
    with Reader(scene) as reader:
        whole = reader.read(scene.grid.window)
        for window in tiling.tiles(scene.grid.width, scene.grid.height, "overlap", 333, 50):
            assert np.abs(reader.read(window).rgb - whole.rgb[window.slices(scene.grid.window)].astype(int)).max() <= 2


@pytest.mark.parametrize("tiled", [False, True])
def test_each_pixel_is_decoded_once(tiled, stand_in, monkeypatch):
    monkeypatch.setattr("geoslide.rasters.reader.find_exposure", lambda *_: Exposure())  # which takes a bounded sample
    decoded = []
    read = gdal.read
    monkeypatch.setattr(
        gdal, "read", lambda dataset, bands, window: decoded.append(window) or read(dataset, bands, window)
    )
    geoslide.detect(save("a.tif", marked(3000, 3400), compress="deflate", tiled=tiled), tile=640)
    assert sum(window.width * window.height for window in decoded) == 3000 * 3400
    assert tiled or {window.width for window in decoded} == {3000}


@pytest.mark.parametrize(
    ("pixel", "side", "working"),
    [(0.5, 900, 1.5), (3, 300, 3), (8, 300, 10 / 3), (10.4, 300, 10 / 3), (0.05, 640, 0.25)],
)
def test_the_working_resolution(pixel, side, working):
    path = save("a.tif", marked(side, side), TRANSFORM @ Affine.scale(pixel / 1.5))
    assert open_scene(path, ReadOptions(), Scale()).resolution == pytest.approx(working, rel=0.02)
    assert open_scene(path, ReadOptions("native"), Scale()).grid.window == Window(0, 0, side, side)


def test_geojson_is_cut_at_the_antimeridian(stand_in):
    x, y = pyproj.Transformer.from_crs(4326, 32760, always_xy=True).transform(180, -17)
    geoslide.detect(
        save("a.tif", marked(400, 400, (150, 150, 250, 250)), Affine(2, 0, x - 400, 0, -2, y + 400), "EPSG:32760"),
        "a.geojson",
    )
    parts = shapely.get_parts(shapely.from_geojson(Path("a.geojson").read_text()).geoms[0])
    assert sorted(round(part.centroid.x) for part in parts) == [-180, 180]
