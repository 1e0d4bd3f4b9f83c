"""Many kinds of job, each beside what its decoding and its network alone need."""

import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import rasterio
from timing import command, heading, row

import geoslide
from geoslide.common.process import core_count
from geoslide.geometry.detections import Detections
from geoslide.models.model import load_model
from geoslide.models.session import Session


def decoding(path):
    """Each pixel once, on every core."""

    def rows(tops):
        with rasterio.open(path) as scene:
            for top in tops:
                scene.read(window=((top, min(top + 1024, scene.height)), (0, scene.width)))

    with rasterio.Env(GDAL_CACHEMAX=2**26), rasterio.open(path) as scene, ThreadPoolExecutor() as pool:
        start = time.perf_counter()
        list(pool.map(rows, np.array_split(range(0, scene.height, 1024), core_count())))
    return time.perf_counter() - start


def network(path, **options):
    """The network alone, on as many tiles of each size as the job gives it."""
    shapes = {}
    real = Session.run

    def noted(self, tiles, threshold):
        shapes[tiles[0].shape] = shapes.get(tiles[0].shape, 0) + len(tiles)
        return real(self, [np.zeros((32, 32, 3), np.uint8)] * len(tiles), 1)

    with (
        mock.patch.object(Session, "run", noted),
        mock.patch("geoslide.engine.detector.Detector.detections", return_value=Detections()),
    ):
        geoslide.detect(path, **options)
    session = Session(load_model(options["model"]))
    blanks = [np.zeros(shape, np.uint8) for shape in shapes]
    tiles = [blank for blank, count in zip(blanks, shapes.values()) for _ in range(count)]
    with ThreadPoolExecutor(2) as pool:  # as the pipeline runs them
        list(pool.map(lambda tile: session.run([tile], 1), tiles[:2]))
        start = time.perf_counter()
        list(pool.map(lambda tile: session.run([tile], 1), tiles))
    return time.perf_counter() - start


def run(scenes, side=11200):
    crowded = scenes.mirrored(side)
    jobs = [
        ("Crowded, GeoJSON", crowded, "geojson", {}),
        ("Outlines, GeoJSON", crowded, "geojson", {"geometry": "outline"}),
        ("Outlines, shapefile", crowded, "shp", {"geometry": "outline"}),
        ("GeoPackage and preview", crowded, "gpkg", {"preview": scenes.work / "look.png"}),
        ("Cross-cut", crowded, "gpkg", {"tiling": "crosscut"}),
        ("lp-yolo", crowded, "gpkg", {"model": "lp-yolo"}),
        ("yolox-pro-nano", crowded, "gpkg", {"model": "yolox-pro-nano"}),
        ("Confidence 0.02", crowded, "gpkg", {"confidence": 0.02}),
        *((kind, scenes.saved_as(kind, side), "gpkg", {}) for kind in ("striped", "uint16", "jp2", "vrt")),
        ("Mostly empty", scenes.mirrored(side, source="jiuzhaigou"), "gpkg", {}),
        ("No landslides", scenes.mirrored(side, source="namie_no_landslides"), "gpkg", {}),
    ]
    heading(
        f"Kinds of job: {side} px square at 1 m, with yolox-pro-s",
        "",
        "Command, s",
        "Decoding + network, s",
        "Ratio",
        "Peak GB",
    )
    for name, path, suffix, own in jobs:
        options = {"model": "yolox-pro-s"} | own
        flags = [word for key, value in options.items() for word in (f"--{key}", value)]
        seconds, memory, _ = command("detect", path, "-o", scenes.work / f"out.{suffix}", "--overwrite", *flags)
        floor = decoding(path) + network(path, **{key: value for key, value in options.items() if key != "preview"})
        row(name, seconds, floor, seconds / floor, memory)
