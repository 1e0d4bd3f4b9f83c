"""A perfect stand-in detector reports what each tile can see of known shapes; the merge must restore them."""

import numpy as np
import pytest
import shapely
from shapely import affinity

from geoslide.geometry import boxes as box
from geoslide.geometry import sweep, tiling
from geoslide.geometry.detections import Detections, TileResult
from geoslide.geometry.tiling import Window
from geoslide.merging.tiles import merge_tiles

SCHEMES = [("overlap", 1920, 300), ("crosscut", 0, 0), ("overlap", 320, 96), ("overlap", 640, 0)]


def scatter(seed, side, slanted):
    """Landslides from 8 to 3,000 px, as close as 12 px. Slanted ones' boxes overlap and nest."""
    rng = np.random.default_rng(seed)
    shapes = []
    for length in np.sort(np.exp(rng.uniform(np.log(8), np.log(3000), 500)))[::-1]:
        width = max(8, length * rng.uniform(0.15, 1))
        centre = rng.uniform(0, side, 2)
        shape = shapely.box(-length / 2, -width / 2, length / 2, width / 2)
        if slanted:
            shape = affinity.scale(shapely.Point(0, 0).buffer(0.5), length, width)
        shape = affinity.translate(
            affinity.rotate(shape, rng.uniform(0, 180) if slanted else 90 * rng.integers(2)), *centre
        )
        others = np.array(shapes, object)
        alike = box.iou(shapely.bounds(others).reshape(-1, 4), np.array([shape.bounds])) > 0.3
        if shapely.box(0, 0, side, side).contains(shape) and not (shapely.dwithin(others, shape, 12) | alike).any():
            shapes.append(shape)
    return np.array(shapes)


def seen(shapes, windows, outlines=True, seed=0):
    rng = np.random.default_rng(seed)
    findings = []
    for window in windows:
        parts = shapely.intersection(shapes, shapely.box(*window))
        parts = parts[shapely.area(parts) > 0]
        traced = shapely.to_wkb(parts) if outlines else np.full(len(parts), None)
        found = Detections(shapely.bounds(parts), rng.uniform(0.6, 0.9, len(parts)), np.zeros(len(parts), int), traced)
        findings.append(TileResult(window, found, shapely.box(*window)))
    return findings


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize(("slanted", "outlines"), [(False, False), (True, True), (True, False)])
@pytest.mark.slow
def test_each_landslide_comes_out_once_and_whole(scheme, slanted, outlines):
    right = total = extra = 0
    for seed in range(3):
        shapes = scatter(seed, 9000, slanted)
        results = seen(shapes, tiling.tiles(9000, 9000, *scheme), outlines, seed)
        merged = merge_tiles(results, Window(0, 0, 9000, 9000))
        truth, found = sweep.touching(shapely.bounds(shapes), merged.boxes)
        good = box.iou(shapely.bounds(shapes)[truth], merged.boxes[found]) >= 0.9
        right += (np.bincount(truth[good], minlength=len(shapes)) == 1).sum()
        total = total + len(shapes)
        extra = extra + len(merged) - good.sum()
        if outlines:
            traced = shapely.from_wkb(merged.outlines[found[good]])
            assert shapely.is_valid(traced).all()
            assert np.quantile(shapely.area(traced) / shapely.area(shapes[truth[good]]), [0.01, 0.99]) == pytest.approx(
                1, abs=0.02
            )
    allowed = 0.05 if scheme == ("overlap", 640, 0) else 0.01  # with no overlap there is little to agree on
    assert right / total >= 1 - allowed
    assert extra / total <= (0.02 if allowed == 0.01 else 0.15)


def merged_boxes(*boxes, side=1152):
    findings = seen(box.polygons(np.array(boxes, float)), tiling.tiles(side, side, "overlap", 640, 128), outlines=False)
    return sorted(map(tuple, merge_tiles(findings, Window(0, 0, side, side)).boxes.tolist()))


def test_a_landslide_over_a_four_tile_corner_is_one():
    assert merged_boxes((300, 350, 900, 850)) == [(300, 350, 900, 850)]


def test_touching_neighbours_across_a_seam_stay_apart():
    neighbours = [(300, 100, 900, 160), (300, 160, 900, 230), (520, 300, 570, 340), (570, 300, 630, 340)]
    assert merged_boxes(*neighbours) == neighbours


def test_a_small_landslide_inside_a_long_ones_box_survives():
    nested = [(100, 100, 1100, 400), (540, 120, 600, 170)]
    assert merged_boxes(*nested) == nested


def test_a_false_alarm_at_a_tile_edge_goes_where_the_next_tile_saw_nothing():
    windows = tiling.tiles(1152, 640, "overlap", 640, 128)
    alarm = seen(np.array([shapely.box(600, 50, 640, 90)]), windows[:1])
    assert len(merge_tiles(alarm + seen(np.array([], object), windows[1:]), Window(0, 0, 1152, 640))) == 0


@pytest.mark.parametrize("rows", [1, 2])
def test_tiles_do_not_overrule_each_other(rows):
    scene = Window(0, 0, 3540, 1920 if rows == 1 else 3540)
    results = []
    for window in tiling.tiles(scene.width, scene.height):
        x0, x1 = (1620, 1914) if window.x0 else (1626, 1920)
        y0, y1 = (1620, 1914) if window.y0 else (1626, 1920)
        results += seen(np.array([shapely.box(x0, y0, x1, y1)]), [window])
    assert merge_tiles(results, scene).boxes == pytest.approx(np.array([[1620, 1620, 1920, 1920]]), abs=6)


def test_the_order_of_tiles_does_not_matter():
    findings = seen(scatter(5, 4000, True), tiling.tiles(4000, 4000, "crosscut"))
    forwards = merge_tiles(findings, Window(0, 0, 4000, 4000))
    backwards = merge_tiles(findings[::-1], Window(0, 0, 4000, 4000))
    assert np.array_equal(forwards.boxes, backwards.boxes)
    assert list(forwards.outlines) == list(backwards.outlines)
