"""What the features are timed on, besides a scene. Each is made once in the work folder."""

import json

import cv2
import geopandas as gpd
import numpy as np
import rasterio
import rasterio.features
import rasterio.shutil
import shapely
from affine import Affine
from parts import ellipses, scattered

CHIP = 512


def made_once(suffix):
    """For a function that writes to a path, from a scene. It then takes the scene, and returns the path."""

    def decorate(write):
        def path_of(scene):
            path = scene.with_name(f"{write.__name__}-{scene.stem}{suffix}")
            if not path.exists():
                with rasterio.open(scene) as raster:
                    write(path, raster)
            return path

        return path_of

    return decorate


def save(path, pixels, crs, transform):
    size = dict(zip(("count", "height", "width"), pixels.shape))
    layout = {"tiled": True, "compress": "deflate", "zlevel": 1}
    with rasterio.open(path, "w", dtype=pixels.dtype, crs=crs, transform=transform, **size, **layout) as raster:
        raster.write(pixels)


def reflectance(scene):
    return scene.read().astype(np.uint16) * 12 + 200


def cover(side):
    """Cloud over a fifth of the ground, in patches."""
    coarse = np.random.default_rng(0).standard_normal((side // 300 + 2,) * 2, np.float32)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC) > 0.8


@made_once(".tif")
def deep(path, scene):
    save(path, reflectance(scene), scene.crs, scene.transform)


@made_once("")
def product(path, scene):
    """The same pixels as Sentinel-2's band files, with a clear SCL."""
    path.mkdir()
    for band, name in zip(reflectance(scene), ("B04", "B03", "B02")):
        save(path / f"T48SVA_20240801_{name}_10m.tif", band[None], scene.crs, scene.transform)
    clear = np.full((1, scene.height // 2, scene.width // 2), 4, np.uint8)
    save(path / "T48SVA_20240801_SCL_20m.tif", clear, scene.crs, scene.transform @ Affine.scale(2))


@made_once(".tif")
def cloudy(path, scene):
    save(path, np.where(cover(scene.width), np.uint16(8000), reflectance(scene)), scene.crs, scene.transform)


@made_once(".tif")
def cloud_raster(path, scene):
    save(path, cover(scene.width).view(np.uint8)[None], scene.crs, scene.transform)


@made_once(".gpkg")
def cloud_shapes(path, scene):
    cloud = cover(scene.width).view(np.uint8)
    shapes = [shapely.geometry.shape(shape) for shape, _ in rasterio.features.shapes(cloud, cloud, 4, scene.transform)]
    gpd.GeoSeries(shapes, crs=scene.crs).simplify(2).to_file(path)


@made_once(".tif")
def earlier(path, scene):
    """Darker, and 4 m out of register."""
    save(path, scene.read() // 4 * 3, scene.crs, scene.transform @ Affine.translation(4, 0))


@made_once(".tif")
def hills(path, scene):
    """A DEM of 30 m under a scene of 1 m."""
    y, x = np.mgrid[: scene.height // 30 + 1, : scene.width // 30 + 1].astype(np.float32) / 8
    save(path, (150 * np.sin(x) * np.cos(y))[None], scene.crs, scene.transform @ Affine.scale(30))


def inventory(work, count):
    """Landslides, and a grid of roads across them."""
    side = 190 * count**0.5
    outlines = shapely.from_wkb(ellipses(scattered(count, side, np.random.default_rng(0)) + 4e5, 60))
    steps = np.arange(0, side, 1000)
    roads = [[(x, y), (x + 1000, y + 300)] for x in steps for y in steps]
    paths = work / f"slides-{count}.gpkg", work / f"roads-{count}.gpkg"
    for path, shapes in zip(paths, (outlines, shapely.linestrings(np.add(roads, 4e5)))):
        gpd.GeoSeries(shapes, crs=32648).to_file(path)
    return paths


def labelled_chips(work, count):
    """The same chips, each with eight landslides, as a COCO file and as a folder of masks."""
    folder = work / f"chips-{count}"
    if not folder.exists():
        for name in ("images", "masks"):
            (folder / "masked" / name).mkdir(parents=True)
        rng = np.random.default_rng(0)
        coco = {"images": [], "annotations": [], "categories": [{"id": 1, "name": "landslide"}]}
        for number in range(count):
            name = f"masked/images/{number}.jpg"
            rings = [shape.exterior.coords for shape in shapely.from_wkb(ellipses(scattered(8, CHIP - 100, rng)))]
            mask = cv2.fillPoly(np.zeros((CHIP, CHIP), np.uint8), [np.int32(ring) for ring in rings], 255)
            cv2.imwrite(str(folder / name), cv2.merge([mask // 2 + 40] * 3))
            cv2.imwrite(str(folder / f"masked/masks/{number}.png"), mask)
            coco["images"].append({"id": number, "file_name": name, "width": CHIP, "height": CHIP})
            for ring in rings:
                label = {"image_id": number, "category_id": 1, "segmentation": [np.ravel(ring).round(1).tolist()]}
                coco["annotations"].append(label | {"id": len(coco["annotations"])})
        (folder / "coco.json").write_text(json.dumps(coco))
    return folder / "coco.json", folder / "masked"
