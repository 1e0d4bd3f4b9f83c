"""The Jiuzhaigou scene as it might have been delivered, and how many of its hits each copy keeps."""

from functools import cache

import cv2
import geopandas as gpd
import numpy as np
import rasterio
import rasterio.features
import shapely
from made import clouded, save
from real import JIUZHAIGOU

import geoslide
from geoslide.geometry import boxes as box
from geoslide.geometry import geodesy, sweep

KINDS = ["blue first, 16-bit", "blue first, with infrared", "patchy cloud", "thick cloud", "snow"]
KINDS += ["0.3 of its brightness", "0.15 of its brightness", "haze", "no georeference"]


def spoiled(rgb, kind):
    """The pixels, and how far each is covered."""
    deep = rgb * 12.0 + 200
    if kind in ("patchy cloud", "thick cloud", "snow"):
        share, size = {"patchy cloud": (0.024, 60), "thick cloud": (0.26, 400), "snow": (0.08, 200)}[kind]
        values, cover = clouded(deep, share, size)
        if kind == "snow":  # with sharp edges, and the ground's own shading
            cover = (cover > 0.5).astype(np.float32)
            values = np.where(cover[..., None] > 0, 6000 + deep, deep)
        return values.astype(np.uint16), cover
    pixels = {
        "blue first, 16-bit": lambda: deep[..., ::-1].astype(np.uint16),
        "blue first, with infrared": lambda: np.dstack((rgb[..., ::-1], rgb[..., 1] // 2 + 100)),
        "0.3 of its brightness": lambda: (0.3 * rgb).round().astype(np.uint8),
        "0.15 of its brightness": lambda: (0.15 * rgb).round().astype(np.uint8),
        "haze": lambda: (0.45 * rgb + (110, 115, 125)).astype(np.uint8),
        "no georeference": lambda: rgb,
    }[kind]()
    return pixels, np.zeros(rgb.shape[:2], np.float32)


@cache
def found_on_the_scene():
    return geoslide.detect(JIUZHAIGOU)


def hits_kept(kind, folder):
    """Among the landslides that are not covered: the hits on the copy, and those on the scene itself."""
    with rasterio.open(JIUZHAIGOU) as scene:
        rgb = scene.read().transpose(1, 2, 0)
        valid = scene.dataset_mask() > 0
        transform = scene.transform
        truth = gpd.read_file(JIUZHAIGOU.with_suffix(".geojson")).to_crs(scene.crs)
    pixels, cover = spoiled(rgb, kind)
    true_boxes = shapely.bounds(geodesy.placed(truth.geometry.to_numpy(), ~transform))
    cover = cv2.integral(cover)
    x0, y0, x1, y1 = true_boxes.astype(int).clip(0, np.tile(valid.shape[::-1], 2)).T
    in_the_open = cover[y1, x1] - cover[y0, x1] - cover[y1, x0] + cover[y0, x0] < 0.05 * box.areas(true_boxes)

    def hits(found, to_pixels):
        boxes = shapely.bounds(geodesy.placed(found.geometry.to_numpy(), to_pixels)).reshape(-1, 4)
        a, b = sweep.touching(true_boxes, boxes)
        return int(in_the_open[np.unique(a[box.iou(true_boxes[a], boxes[b]) >= 0.5])].sum())

    pixels = pixels * valid[..., None]
    if kind == "no georeference":
        found = geoslide.detect(save(folder / "copy.tif", pixels, None, None), pixel_size=1)
        kept = hits(found, rasterio.Affine.scale(1, -1))
    else:
        copy = save(folder / "copy.tif", pixels, transform, truth.crs, mask=valid, tiled=True, alpha="unspecified")
        kept = hits(geoslide.detect(copy), ~transform)
    return kept, hits(found_on_the_scene(), ~transform)


def earlier_jiuzhaigou(path, seed=0):
    """Forests over every other landslide, recolours, shifts by 5 m and resamples. Returns them, marked `is_new`."""
    rng = np.random.default_rng(seed)
    with rasterio.open(JIUZHAIGOU) as scene:
        rgb = scene.read().transpose(1, 2, 0)
        valid = scene.dataset_mask() > 0
        transform = scene.transform
        truth = gpd.read_file(JIUZHAIGOU.with_suffix(".geojson")).to_crs(scene.crs)
    patches = shapely.get_parts(truth.buffer(6).union_all())
    patches = gpd.GeoDataFrame({"is_new": rng.random(len(patches)) < 0.5}, geometry=patches, crs=truth.crs)
    scars = rasterio.features.rasterize(patches.geometry, valid.shape, transform=transform)
    corners = rng.integers(0, 3700, (20_000, 2))
    forest = [
        rgb[y : y + 64, x : x + 64]
        for y, x in corners
        if valid[y : y + 64, x : x + 64].all() and not scars[y : y + 64, x : x + 64].any()
    ]
    forest = [patch for patch in forest if 25 < patch.mean() < 55][:64]
    cover = np.vstack([np.hstack([forest[k] for k in row]) for row in rng.integers(len(forest), size=(62, 62))])
    new = rasterio.features.rasterize(patches.geometry[patches["is_new"]], valid.shape, transform=transform)
    alpha = cv2.GaussianBlur(new.astype(np.float32), (0, 0), 2)[..., None]
    before = rgb * (1 - alpha) + cover[: len(rgb), : rgb.shape[1]] * alpha
    before = 255 * (before / 255) ** 0.75 * (0.9, 1, 0.75) + 10 + rng.normal(0, 3, rgb.shape)
    small = cv2.resize(
        (before.clip(3, 255) * valid[..., None]).astype(np.uint8), None, fx=0.4, fy=0.4, interpolation=cv2.INTER_AREA
    )
    save(
        path, small, rasterio.Affine.translation(4, -3) @ transform @ rasterio.Affine.scale(2.5), truth.crs, tiled=True
    )
    return patches
