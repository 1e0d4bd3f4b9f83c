"""Fine-tunes a model on the west half of Atsuma and scores the east half: fine_tuning.py DATA WORK MODEL MINUTES"""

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
    start = sys.argv[3]
    geoslide.train(scene, model, from_=start, aoi=west, minutes=float(sys.argv[4]), overwrite=True)
    for name in (start, model):
        scores = geoslide.evaluate(scene, model=name, aoi=east)
        print(name, {key: scores[key] for key in ("AP50", "F1_at_threshold", "area_F1", "threshold")})
