"""Measures the scale at which small scenes and photos are best seen: small_scenes.py DATA

Crops of one slope come from the Jiuzhaigou scene, crops without a landslide from the Namie orthophoto, and the photos
are the validation chips that hold a landslide. Each is resized to several sides.
"""

import json
import sys
from pathlib import Path

import cv2
import geopandas as gpd
import numpy as np
import rasterio
import shapely

from geoslide.common.options import Options
from geoslide.engine.detector import Detector
from geoslide.geometry import boxes as box
from geoslide.geometry import geodesy
from geoslide.geometry.tiling import Window
from geoslide.models.model import load_model
from geoslide.models.session import Session
from geoslide.rasters import Pixels

data = Path(sys.argv[1])
sys.path.insert(0, str(data.parent / "tools"))
from score import score  # noqa: E402

model = load_model("default")
detector = Detector(model, Session(model), Options(confidence=0.05))


def detect(image, side):
    zoom = side / np.sqrt(image[..., 0].size)
    image = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)
    window = Window(0, 0, *image.shape[1::-1])
    tile = Pixels(image, np.ones(image.shape[:2], bool))
    found = detector.result(detector.look([tile], window)[0], tile, window, window).detections
    return found.boxes / zoom, found.scores


def slopes(metres):
    with rasterio.open(data / "scenes/jiuzhaigou.tif") as scene:
        rgb = scene.read().transpose(1, 2, 0)
        truth = gpd.read_file(data / "scenes/jiuzhaigou.geojson").to_crs(scene.crs)
        shapes = shapely.make_valid(geodesy.placed(truth.geometry.to_numpy(), ~scene.transform))
    rng = np.random.default_rng(0)
    for bounds in shapely.bounds(shapes):
        if 0.25 * metres < max(bounds[2:] - bounds[:2]) < 0.9 * metres:
            x, y = rng.uniform(bounds[2:] - metres, bounds[:2]).clip(0, 3840 - metres).astype(int)
            seen = shapely.intersection(shapes, shapely.box(x, y, x + metres, y + metres))
            yield rgb[y : y + metres, x : x + metres], shapely.bounds(seen[shapely.area(seen) > 60]) - (x, y, x, y)


def photos(source):
    coco = json.loads((data / "landslides/val.json").read_text())
    for image in coco["images"]:
        boxes = np.array([a["bbox"] for a in coco["annotations"] if a["image_id"] == image["id"]]).reshape(-1, 4)
        if image["source"] == source and len(boxes):
            rgb = cv2.imread(str(data / "landslides" / image["file_name"]), cv2.IMREAD_COLOR_RGB)
            yield rgb, box.common(np.hstack((boxes[:, :2], boxes[:, :2] + boxes[:, 2:])), np.array([0, 0, 1e9, 1e9]))


def ap50(examples, sides):
    return {side: score([(truth, *detect(rgb, side)) for rgb, truth in examples])["AP50"] for side in sides}


with rasterio.open(data / "scenes/namie_no_landslides.tif") as scene:
    town = scene.read().transpose(1, 2, 0)
for metres in (30, 60, 120):
    sides = sorted({round(metres / 1.5), 64, 96, 128, 192, 256})
    pixels = round(metres / 0.47)
    crops = [town[y : y + pixels, x : x + pixels] for y in range(600, 2400, 300) for x in range(1000, 4000, 300)]
    crops = [crop for crop in crops if crop.any()]
    alarms = {side: sum(int((detect(crop, side)[1] >= model.card.threshold).sum()) for crop in crops) for side in sides}
    print(f"{metres} m: AP50 {ap50(list(slopes(metres)), sides)}; false alarms on {len(crops)} crops {alarms}")
for source in ("bijie", "valleys"):
    print(f"{source} as photos: AP50 {ap50(list(photos(source)), (128, 192, 256, 320, 384, 512, 640))}")
