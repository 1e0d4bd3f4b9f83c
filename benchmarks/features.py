"""What each option adds to a whole command on crowded ground, and a report of 100,000 landslides."""

import geopandas as gpd
import numpy as np
import rasterio
import rasterio.shutil
import shapely
from affine import Affine
from parts import ellipses, scattered
from timing import command, heading, row


def hills(scene, path):
    """A DEM of 30 m under a scene of 1 m."""
    with rasterio.open(scene) as raster:
        side = raster.width // 30 + 1
        place = {"crs": raster.crs, "transform": raster.transform @ Affine.scale(30)}
    y, x = np.mgrid[:side, :side] / 8
    with rasterio.open(path, "w", width=side, height=side, count=1, dtype="float32", **place) as dem:
        dem.write(150 * np.sin(x) * np.cos(y), 1)
    return path


def sentinel(scenes, side):
    """The same 16-bit pixels as a folder of band files with a cloud mask, and as one GeoTIFF."""
    folder = scenes.work / f"sentinel-{side}"
    single = folder.with_suffix(".tif")
    if single.exists():
        return folder, single
    folder.mkdir(exist_ok=True)
    with rasterio.open(scenes.mirrored(side)) as scene:
        values = scene.read().astype(np.uint16) * 12 + 200
    profile = {"crs": "EPSG:32648", "tiled": True, "compress": "deflate", "zlevel": 1}

    def write(path, pixels, metres):
        size = dict(zip(("count", "height", "width"), pixels.shape))
        transform = Affine(metres, 0, 4e5, 0, -metres, 36e5)
        with rasterio.open(path, "w", dtype=pixels.dtype, transform=transform, **size, **profile) as raster:
            raster.write(pixels)

    for band, name in zip(values, ("B04", "B03", "B02")):
        write(folder / f"T48SVA_20240801_{name}_10m.tif", band[None], 10)
    write(folder / "T48SVA_20240801_SCL_20m.tif", np.full((1, side // 2, side // 2), 4, np.uint8), 20)
    write(single, values, 10)
    return folder, single


def run(scenes):
    work = scenes.work
    sides = (2500, 7900)

    def detect(scene, *flags):
        return command("detect", scene, "-o", work / "out.gpkg", "--overwrite", *flags)[:2]

    detect(scenes.mirrored(sides[0]))  # the first run derives the INT8 graph
    heading("Options", "", *(f"{side} px, {unit}" for side in sides for unit in ("s", "GB")))
    options = {
        "None": lambda scene: (),
        "`--dem`": lambda scene: ("--dem", hills(scene, work / "dem.tif")),
        "`--before`": lambda scene: ("--before", rasterio.shutil.copyfiles(scene, work / "b.tif") or work / "b.tif"),
        "`--probability`": lambda scene: ("--probability", work / "probability.tif"),
        "`--report`": lambda scene: ("--report", work / "report.html"),
    }
    for name, flags in options.items():
        row(name, *(figure for scene in map(scenes.mirrored, sides) for figure in detect(scene, *flags(scene))))

    heading("Other commands", "", "Seconds", "Peak GB")
    for name, scene in zip(("band files with SCL", "one GeoTIFF"), sentinel(scenes, 10980)):
        row(f"Sentinel-2's size as {name}", *detect(scene, "--resolution", "native", "--model", "yolox-pro-nano"))
    outlines = shapely.from_wkb(ellipses(scattered(100_000, 60_000, np.random.default_rng(0)) + 4e5, 60))
    gpd.GeoDataFrame(geometry=outlines, crs=32648).to_file(work / "many.gpkg")
    figures = command("report", work / "many.gpkg", "-o", work / "report.html", "--overwrite")[:2]
    row(f"A report of 100,000 landslides, {(work / 'report.html').stat().st_size / 1e6:.0f} MB", *figures)
