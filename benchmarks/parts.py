"""The parts around the network: merging, scoring, and drawing training batches."""

import cv2
import geopandas as gpd
import numpy as np
import shapely
from timing import heading, row, timed

import geoslide
from geoslide.common.options import ReadOptions
from geoslide.datasets import load_examples
from geoslide.geometry import boxes as box
from geoslide.geometry import sweep, tiling
from geoslide.geometry.detections import Detections, TileResult
from geoslide.geometry.scale import Scale
from geoslide.merging.tiles import merge_tiles
from geoslide.training.recipes import RECIPES
from geoslide.training.sampler import Sampler


def ellipses(boxes, points=24):
    angles = np.linspace(0, 2 * np.pi, points)
    circle = (1 + np.column_stack((np.cos(angles), np.sin(angles)))) / 2
    return shapely.to_wkb(shapely.polygons(boxes[:, None, :2] + circle * (boxes[:, None, 2:] - boxes[:, None, :2])))


def made_findings(boxes, windows, rng):
    """What a perfect detector would report."""
    tile, seen = sweep.touching(np.array(windows, float), boxes)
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


def run(scenes):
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
