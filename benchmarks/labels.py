"""Large inventories: many small scenes against one, and two against each other."""

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from parts import ellipses, scattered
from timing import command, heading, row

COUNT = 100_000


def run(scenes):
    rng = np.random.default_rng(0)
    sheets = scenes.sheets(40, 256)
    with rasterio.open(sheets / "0.tif") as sheet:
        corner = np.tile((sheet.bounds.left, sheet.bounds.top - 38_000), 2)
        crs = sheet.crs
    boxes = scattered(COUNT, 38_000, rng) + corner
    for name, shift in (("truth", 0), ("found", 3)):
        layer = gpd.GeoDataFrame(
            {"confidence": rng.random(COUNT)}, geometry=shapely.from_wkb(ellipses(boxes + shift)), crs=crs
        )
        layer.to_file(scenes.work / f"{name}.gpkg")
    own = layer.cx[: corner[0] + 8192, corner[1] + 37_488 :]
    own.to_file(scenes.work / "own.gpkg")

    heading("Large inventories", "", "Seconds", "Peak GB")
    for name, count in (("own", len(own)), ("truth", COUNT)):
        arguments = ("evaluate", sheets, "--truth", scenes.work / f"{name}.gpkg", "--model", "yolox-pro-nano")
        row(f"40 small scenes against {count:,} polygons", *command(*arguments)[:2])
    arguments = ("evaluate", scenes.work / "found.gpkg", "--truth", scenes.work / "truth.gpkg")
    row(f"{COUNT:,} outlines against {COUNT:,}", *command(*arguments)[:2])
