"""Imagery as vendors deliver it. The stand-in network finds only red, so it also checks the order of the bands."""

import json
import shutil
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
from affine import Affine
from made import TRANSFORM, assert_refused, command, coverage, drawn, in_pixels, on_map, read_whole, run, save
from served import serving

import geoslide

CLEAR, CLOUDY = [40, 40, 100, 80], [200, 160, 260, 200]


@pytest.fixture
def colours():
    """Forest, with one red scar in the open and one where the masks say cloud."""
    pixels = drawn(640, 480)[0][:256, :320].clip(30, 80)
    for x0, y0, x1, y1 in (CLEAR, CLOUDY):
        pixels[y0:y1, x0:x1] = 240, 20, 20
    return pixels


def deep(pixels, offset=0):
    return pixels.astype(np.uint16) * 10 + offset


def mask(path, clear, cloud, scar=None, **profile):
    """At half the resolution."""
    values = np.full((128, 160, np.size(clear)), clear, np.uint8)
    values[64:, 80:] = cloud
    values[20:40, 20:50] = scar or clear
    return write(path, values, TRANSFORM @ Affine.scale(2), **profile)


def write(path, *arguments, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    if str(path).lower().endswith("jp2"):
        options |= {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100}
    return save(path, *arguments, **options)


def band_files(pattern, pixels, names=("B04", "B03", "B02"), **options):
    for band, name in enumerate(names):
        write(pattern.format(name), pixels[..., [band]], **options)


def safe(colours, level="2A", offset=1000):
    root = Path(f"in/S2A_MSIL{level}_20240102T031131_N0510.SAFE")
    start = f"{root}/GRANULE/L{level}_T48SUB/IMG_DATA/{{}}T48SUB_20240102T031131_"
    ten, twenty = ("R10m/", "_10m") if level == "2A" else ("", ""), ("R20m/", "_20m")
    band_files(f"{start.format(ten[0])}{{}}{ten[1]}.jp2", deep(colours, offset))
    write(f"{start.format(ten[0])}TCI{ten[1]}.jp2", colours[..., ::-1])
    write(f"{root}/GRANULE/L{level}_T48SUB/QI_DATA/T48SUB_PVI.jp2", colours)
    if level == "2A":
        band_files(f"{start.format(twenty[0])}{{}}_20m.jp2", deep(colours[::2, ::2, ::-1]))
        mask(f"{start.format(twenty[0])}SCL_20m.jp2", 4, 9, scar=7)
    tag = "BOA_ADD_OFFSET" if level == "2A" else "RADIO_ADD_OFFSET"
    text = (
        f'<n1:P xmlns:n1="x"><PRODUCT_START_TIME>2024-01-02T03:11Z</PRODUCT_START_TIME><{tag}>{-offset}</{tag}></n1:P>'
    )
    (root / f"MTD_MSIL{level}.xml").write_text(text)
    return root


def zipped(colours):
    shutil.make_archive("S2A", "zip", safe(colours).parent)
    shutil.rmtree("in")
    return "S2A.zip"


def planet(colours, count=4):
    order = [2, 1, 0, 1] if count == 4 else [1, 2, 1, 1, 1, 0, 1, 1]
    mask("in/20240102_031131_12_2440_3B_udm2_clip.tif", [1, 0, 0, 0, 0, 0, 90, 0], [0, 0, 0, 0, 0, 1, 90, 0])
    name = f"in/20240102_031131_12_2440_3B_AnalyticMS_SR{'_8b' * (count == 8)}_clip.tif"
    return write(name, deep(colours[..., order]))


def maxar(colours):
    write("in/2024-01-02/1030-ms.tif", deep(colours[..., [2, 1, 0, 1]]))
    write("in/2024-01-02/1030-pan.tif", deep(colours[..., :1]))
    mask("in/2024-01-02/1030-clouds.tif", 1, 2)
    return write("in/2024-01-02/1030-visual.tif", colours)


def pleiades(colours):
    write("in/IMG_PNEO3_202401020311318_MS-FS_NED_R1C1.TIF", deep(colours[..., ::-1]))
    write("in/PREVIEW_PNEO3_202401020311318_MS-FS.JPG", colours, None, None, driver="JPEG")
    return write("in/IMG_PNEO3_202401020311318_MS-FS_RGB_R1C1.TIF", deep(colours))


def item(colours, name="S2B_48SUB", folder="in", **options):
    band_files(f"{folder}/{name}/{{}}.tif", deep(colours, 1000), ("r", "g", "b"), **options)
    mask(f"{folder}/{name}/classes.tif", 4, 8, scar=5)
    offset = {"raster:bands": [{"scale": 1e-4, "offset": -0.1}]}
    assets = {
        f"band{k}": {"href": f"./{name}/{colour[0]}.tif", "eo:bands": [{"common_name": colour}], **offset}
        for k, colour in enumerate(("blue", "green", "red"))
    }
    document = {"type": "Feature", "stac_version": "1.0.0", "id": name, "geometry": None, "links": []}
    document |= {"properties": {"datetime": "2024-01-02T03:11:31Z"}}
    document |= {"assets": assets | {"SCL": {"href": f"{name}/classes.tif"}}}
    Path(f"{folder}/{name}.json").write_text(json.dumps(document))
    return Path(f"{folder}/{name}.json")


def folder_of(pattern, names):
    return lambda colours: band_files(pattern, deep(colours), names) or "in"


# What makes the product and gives the path to name, and whether it has a mask.
PRODUCTS = {
    "band files": (folder_of("in/x_20240102_{}.tif", ("B04", "B03", "B02")), False),
    "colour names": (folder_of("in/2024-01-02/{}.tif", ("Red", "Green", "Blue")), False),
    "browser download": (folder_of("in/2024-01-02-00_00_L2A_{}_(Raw).tiff", ("B04", "B03", "B02")), False),
    "landsat 7": (folder_of("in/LE07_L2SP_130037_20240102_SR_{}.TIF", ("B3", "B2", "B1")), False),
    "SAFE": (safe, True),
    "SAFE's XML": (lambda colours: safe(colours) / "MTD_MSIL2A.xml", True),
    "SAFE's zip": (zipped, True),
    "L1C": (lambda colours: safe(colours, "1C"), False),
    "planet": (planet, True),
    "planet's 8 bands": (lambda colours: Path(planet(colours, 8)).parent, True),
    "maxar": (maxar, True),
    "pleiades": (lambda colours: Path(pleiades(colours)).parent, False),
    "STAC item": (item, True),
}


@pytest.mark.parametrize("kind", PRODUCTS)
@pytest.mark.slow
def test_each_product_is_one_scene_with_its_date_and_mask(stand_in, colours, kind):
    make, has_mask = PRODUCTS[kind]
    path = make(colours)
    for found in (geoslide.detect(path), geoslide.survey(path if "STAC" in kind else ".", "region.gpkg")):
        assert in_pixels(found) == ([CLEAR] if has_mask else [CLEAR, CLOUDY])
        assert set(found["date"]) == {"2024-01-02"}
        assert not found.attrs.get("failed")
        assert found.attrs["cloud_km2"] == pytest.approx(0.24 * 0.192 * has_mask, rel=0.01)
        assert found.attrs["examined_km2"] + found.attrs["cloud_km2"] == pytest.approx(0.48 * 0.384, rel=0.01)
    assert coverage()["status"].tolist() == ["done", "cloud"][: 1 + has_mask]
    scores = geoslide.evaluate(path, truth=on_map([shapely.box(*CLEAR), shapely.box(*CLOUDY)]))
    assert (scores["hits"], scores["misses"]) == (2 - has_mask, 0)
    assert "2024-01-02" in run("info", path).stdout
    stand_in.clear()
    geoslide.survey(path if "STAC" in kind else ".", "region.gpkg")
    assert not stand_in


def test_the_radiometric_offset_changes_nothing(colours):
    shifted = run("info", safe(colours)).stdout
    assert shifted.replace(", after an offset of -1000", "") == run("info", safe(colours, offset=0)).stdout != shifted


@pytest.mark.slow
def test_train_takes_a_product(rgb, scars):
    band_files("in/{}.tif", deep(rgb))
    geoslide.train("in", "mine.onnx", truth=on_map(scars), from_="yolox-pro-nano", epochs=1)
    assert len(geoslide.detect("in", model="mine.onnx")) == 12


@pytest.mark.slow
def test_items_are_read_from_an_address_by_the_ranges_needed():
    pixels = drawn(3200, 3200)[0]
    items = [json.loads(item(pixels, name, "www", driver="COG").read_text()) for name in ("one", "two")]
    Path("www/search").write_text(json.dumps({"type": "FeatureCollection", "features": items}))
    on_map([shapely.box(0, 0, 150, 150)]).to_file("area.gpkg")
    options = ("--aoi", "area.gpkg", "--tile", 256, "--model", "yolox-pro-nano")
    with serving("www") as server:
        assert command("detect", f"{server.url}/one.json?token=HUSH", "-o", "one.gpkg", *options).returncode == 0
        assert server.sent < 0.3 * sum(file.stat().st_size for file in Path("www/one").iterdir())
        assert "2 scenes" in command("detect", f"{server.url}/search?limit=2", "-o", "two.gpkg").stderr
        assert command("survey", f"{server.url}/search?limit=2", "-o", "two.gpkg", *options).returncode == 0
    assert gpd.read_file("one.gpkg")["scene"].tolist() == ["one"]
    assert coverage("two.gpkg").index.unique().tolist() == ["one", "two"]


def test_bad_products_are_named(colours):
    band_files("in/{}.tif", deep(colours))
    write("in/B02.tif", deep(colours[::2, ::2, :1]))
    Path("a.json").write_text('{"type": "Catalog"}')
    Path("a.zip").write_text("cut short")
    cases = {
        "in": "differ in size",
        "in/B04.tif": "give their folder",
        "a.json": "not a STAC item",
        "a.zip": "as a zip",
    }
    for path, words in cases.items():
        assert_refused(run("detect", path, "-o", "out.gpkg"), words)


def test_a_stack_of_band_files_and_a_file_in_a_zip(stand_in, colours):
    band_files("in/x_{}.tif", deep(colours))
    source = '<SimpleSource><SourceFilename relativeToVRT="1">in/x_B0{}.tif</SourceFilename></SimpleSource>'
    bands = "".join(f'<VRTRasterBand dataType="UInt16">{source.format(k)}</VRTRasterBand>' for k in (2, 3, 4))
    place = f"<SRS>EPSG:32648</SRS><GeoTransform>{str(TRANSFORM.to_gdal())[1:-1]}</GeoTransform>"
    Path("stack.vrt").write_text(f'<VRTDataset rasterXSize="320" rasterYSize="256">{place}{bands}</VRTDataset>')
    shutil.make_archive("a", "zip", Path(write("zipped/a.tif", colours)).parent)
    for path in ("stack.vrt", "/vsizip/a.zip/a.tif"):
        assert in_pixels(geoslide.detect(path)) == [CLEAR, CLOUDY]


def test_a_survey_maps_every_format_and_lists_what_it_left_out(stand_in, colours):
    names = {"ENVI": "a.dat", "NITF": "b.ntf", "GPKG": "c.gpkg", "GTiff": "sheet_B2.tif"}
    Path("in").mkdir()
    for number, (driver, name) in enumerate(names.items()):
        source = save("source.tif", colours, TRANSFORM @ Affine.translation(400 * number, 0))
        rasterio.shutil.copy(source, f"in/{name}", driver=driver, **{"icords": "N"} if driver == "NITF" else {})
    for name in ("sheet_B3.tif", "sheet_B4.tif"):
        shutil.copy(source, f"in/{name}")
    save("in/dem.tif", colours[..., :1])
    on_map([shapely.box(0, 0, 9, 9)]).to_file("in/roads.gpkg")
    result = run("survey", "in", "-o", "region.gpkg")
    assert result.exit_code == 0
    assert "not colour imagery: dem.tif." in result.stderr
    assert len(coverage()) == 6
    assert len(gpd.read_file("region.gpkg")) == 8


@pytest.mark.parametrize(("unit", "metres"), [("metre", 1), ("foot", 0.3048)])
def test_a_sites_own_grid(stand_in, colours, unit, metres):
    crs = f'LOCAL_CS["Site grid",UNIT["{unit}",{metres}]]'
    transform = Affine.translation(1000, 2000) @ Affine.scale(1.5 / metres, -1.5 / metres)
    for x in (0, 70):
        write(f"in/{x}.tif", colours[:, x:] if x else colours[:, :70], transform @ Affine.translation(x, 0), crs)
    geoslide.detect(save("site.tif", colours, transform, crs), "site.gpkg")
    for found in (gpd.read_file("site.gpkg"), geoslide.survey("in")):
        assert found.crs.name == "Site grid"
        assert found.total_bounds == pytest.approx((*transform @ (40, 200), *transform @ (260, 40)), abs=0.1)
        assert found["area_m2"].tolist() == pytest.approx([5400] * 2, rel=0.02)
        assert found[["lon", "lat"]].isna().all(axis=None)


def test_pixel_size_gives_a_photo_its_scale(stand_in, colours):
    photo = save("a.png", colours.repeat(3, 0).repeat(3, 1), None, None, driver="PNG")
    assert "--pixel-size" in run("detect", photo, "-o", "a.gpkg").stderr
    found = geoslide.detect(photo, pixel_size=0.5)
    assert found["area_m2"].tolist() == pytest.approx([5400] * 2, rel=0.02)
    assert found.attrs["examined_km2"] == pytest.approx(0.48 * 0.384, rel=0.01)
    assert_refused(run("detect", save("a.tif", colours), "-o", "b.gpkg", "--pixel-size", 9), "has pixels of 1.5 m")


def test_five_bands_with_a_true_alpha(colours):
    bands = np.dstack((colours, colours[..., 1], np.full(colours.shape[:2], 255, np.uint8)))
    path = save("a.tif", bands, tags=["red", "green", "blue", "undefined", "alpha"])
    assert np.array_equal(read_whole(path).rgb, colours)


@pytest.mark.parametrize("words", ["false colour", "hillshade"])
def test_what_is_not_true_colour_is_named(stand_in, rgb, words):
    pixels = rgb[..., [1, 1, 1]] if words == "hillshade" else np.dstack((rgb[..., 1] // 2 + 110, rgb[..., :2]))
    assert words in run("detect", save("a.tif", pixels), "-o", "a.gpkg").stderr
    assert "seems" not in run("detect", save("b.tif", rgb), "-o", "b.gpkg").stderr
