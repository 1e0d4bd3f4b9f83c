"""Fine-tunes nano on the west half of Atsuma and scores the east half: fine_tuning.py DATA WORK [MINUTES]"""

import sys
from pathlib import Path

import geopandas as gpd
import rasterio
import shapely

import geoslide

if __name__ == "__main__":
    scene = Path(sys.argv[1], "scenes/atsuma.tif")
    model = Path(sys.argv[2], "atsuma.onnx")
    with rasterio.open(scene) as raster:
        left, bottom, right, top = raster.bounds
        middle = (left + right) / 2
        west, east = (
            gpd.GeoSeries([shapely.box(a, bottom, b, top)], crs=raster.crs)
            for a, b in ((left, middle), (middle, right))
        )
    geoslide.train(
        scene, model, from_="yolox-pro-nano", aoi=west, minutes=float((sys.argv[3:] or [10])[0]), overwrite=True
    )
    for name in ("yolox-pro-nano", model):
        scores = geoslide.evaluate(scene, model=name, aoi=east)
        print(name, {key: scores[key] for key in ("AP50", "F1", "F1_at_threshold", "threshold", "outline_IoU")})
