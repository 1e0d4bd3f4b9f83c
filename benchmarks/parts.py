"""The parts around the network: feeding it, merging, scoring, and drawing training batches."""

import time
from unittest import mock

import cv2
import geopandas as gpd
import numpy as np
import shapely
from breadth import decoding
from timing import heading, row

import geoslide
from geoslide.common.options import ReadOptions
from geoslide.datasets import load_examples
from geoslide.geometry import boxes as box
from geoslide.geometry import tiling
from geoslide.geometry.detections import Detections, TileResult
from geoslide.geometry.scale import Scale
from geoslide.merging.tiles import merge_tiles
from geoslide.models.session import Session
from geoslide.training.recipes import RECIPES
from geoslide.training.sampler import Sampler


def timed(work, *arguments, **options):
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


def ellipses(boxes, points=24):
    angles = np.linspace(0, 2 * np.pi, points)
    circle = (1 + np.column_stack((np.cos(angles), np.sin(angles)))) / 2
    return shapely.to_wkb(shapely.polygons(boxes[:, None, :2] + circle * (boxes[:, None, 2:] - boxes[:, None, :2])))


def made_findings(boxes, windows, rng):
    """What a perfect detector would report."""
    tile, seen = box.touching(np.array(windows, float), boxes)
    for window, rows in zip(windows, np.split(seen, tile.searchsorted(range(1, len(windows))))):
        cut = box.common(boxes[rows], np.array(window))
        cut = cut[(cut[:, 2:] - cut[:, :2] > 2).all(1)]
        yield TileResult(
            window,
            Detections(cut, rng.uniform(0.5, 1, len(cut)), np.zeros(len(cut), int), ellipses(cut)),
            shapely.box(*window),
        )


def scattered(count, side, rng):
    corners = rng.uniform(0, side, (count, 2))
    return np.hstack((corners, corners + rng.lognormal(3.2, 0.5, (count, 2))))


def feeding(path, crowded):
    """With a network that costs nothing: it answers with one real tile's result, or with no landslide."""
    real = Session.run
    answers = {}
    options = {"resolution": "native", "model": "yolox-pro-s"}

    def free(self, tiles, threshold):
        if tiles[0].shape not in answers:
            answers[tiles[0].shape] = real(self, [tiles[0] if crowded else np.zeros_like(tiles[0])], threshold)
        return answers[tiles[0].shape] * len(tiles)

    with mock.patch.object(Session, "run", free):
        return min(
            timed(geoslide.detect, path, path.with_name("out.gpkg"), overwrite=True, **options) for _ in range(2)
        )


def run(scenes):
    heading(
        "Feeding a network that costs nothing: 11200 px square, Mpx/s", "", "Decoding alone", "No landslides", "Crowded"
    )
    for codec in ("jpeg", "deflate"):
        path = scenes.mirrored(11200, codec)
        row(
            codec,
            *(11200**2 / 1e6 / seconds for seconds in (decoding(path), feeding(path, False), feeding(path, True))),
        )

    heading("Other parts", "", "")
    rng = np.random.default_rng(0)
    for count in (14_500, 145_000):
        side = int(count**0.5 * 120)
        boxes = scattered(count, side, rng)
        findings = list(made_findings(boxes, tiling.tiles(side, side), rng))
        row(
            f"Merging {sum(len(finding.detections) for finding in findings):,} detections",
            f"{timed(merge_tiles, findings, tiling.Window(0, 0, side, side)):.2f} s",
        )
        truth, found = (
            gpd.GeoDataFrame({"confidence": rng.random(count)}, geometry=box.polygons(boxes + 4e5 + shift), crs=32648)
            for shift in (0, 3)
        )
        row(f"Evaluating {count:,} against {count:,}", f"{timed(geoslide.evaluate, found, truth=truth):.2f} s")
    for name, datasets in (
        ("the shared chips", ["landslides/train.json", "landslides/negatives.json"]),
        ("a scene", ["scenes/atsuma.tif"]),
    ):
        examples = load_examples([scenes.shared / "data" / path for path in datasets], ReadOptions(), Scale())
        sampler = Sampler(examples, ["landslide"], RECIPES["default"], 0, np.zeros((0, 3)))
        cv2.setNumThreads(0)
        sampler[0, 640]
        row(
            f"Drawing 448 px mosaics from {name}, cached",
            f"{640 / timed(sampler.__getitem__, (0, 640)):.0f} images/s a core",
        )
