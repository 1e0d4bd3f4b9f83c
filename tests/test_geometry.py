"""What is worked out for many shapes at once, against the plain way of doing one at a time."""

import contourpy
import cv2
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from geoslide.engine.basins import find_basins
from geoslide.engine.sharing import OWN_SHARE, claimed
from geoslide.engine.tracing import SPECK, trace
from geoslide.geometry import boxes as box
from geoslide.geometry import sweep, tiling
from geoslide.geometry.tiling import Window

seeds = st.integers(0, 2**32 - 1)


def some_boxes(rng, side=100):
    """On whole numbers, so that many only meet. Some are points, and a few are huge."""
    count = rng.integers(0, 60)
    corners = rng.integers(0, side, (count, 2))
    return np.hstack((corners, corners + np.floor(rng.lognormal(1.5, 1.5, (count, 2)))))


def rough_ground(rng, side=40):
    height = cv2.GaussianBlur(rng.standard_normal((side, side), np.float32), (0, 0), rng.uniform(0.5, 2)) * 20
    height[5, 5] = 1
    height = np.pad(height, 1, "edge")
    for rim in (np.s_[[0, -1], :], np.s_[:, [0, -1]]):
        height[rim] = -np.abs(height[rim])
    return height


@given(seeds, st.sampled_from([(1, 0), (1e-5, 179.9), (0.3, -9e6)]))
def test_the_sweep_finds_what_comparing_all_with_all_does(seed, plane):
    rng = np.random.default_rng(seed)
    scale, offset = plane
    a, b = (some_boxes(rng) * scale + offset for _ in range(2))

    def meeting(first, second):
        common = box.common(first[:, None], second[None])
        return (common[..., 2:] >= common[..., :2]).all(2)

    np.testing.assert_array_equal(sweep.touching(a, b), np.nonzero(meeting(a, b)))
    np.testing.assert_array_equal(sweep.pairs(a), np.nonzero(np.triu(meeting(a, a), 1)))


@given(seeds)
def test_outlines_are_the_contours_of_each_landslide_alone(seed):
    rng = np.random.default_rng(seed)
    height = rough_ground(rng)
    basins = find_basins(height)
    _, landslide = np.unique(rng.integers(0, 4, len(basins.size))[basins.of_cell], return_inverse=True)
    outlines = trace(height, basins.cells, landslide, Window(0, 0, 160, 160))
    assert shapely.is_valid(outlines).all()
    for number, outline in enumerate(outlines):
        sign = np.full(height.shape, -1)
        sign.flat[basins.cells[landslide == number]] = 1
        lines = contourpy.contour_generator(z=sign * (np.abs(height) + 0.01)).lines(0)
        rings = sorted((shapely.Polygon((line - 0.5) * 4) for line in lines), key=lambda ring: -ring.area)
        expected = rings[0]
        for ring in rings[1:]:
            expected ^= ring if ring.area >= SPECK else shapely.Polygon()
        assert (outline ^ expected).area < 0.01


@given(seeds)
def test_boxes_claim_what_they_would_in_turn(seed):
    rng = np.random.default_rng(seed)
    basins = find_basins(rough_ground(rng))
    boxes = some_boxes(rng, 40) + 0.123
    expected = np.full(len(basins.size), -1)
    for row, own in enumerate(boxes):
        inside = box.contains(own, np.tile(basins.centre, 2))
        free = inside & (expected < 0)
        if basins.size[free].sum() > OWN_SHARE * basins.size[inside].sum():
            ground = np.bincount(basins.patch[free], basins.size[free])
            expected[free & (basins.patch == np.flatnonzero(ground == ground.max())[-1])] = row
    np.testing.assert_array_equal(claimed(basins, boxes), expected)


@pytest.mark.parametrize(("scheme", "overlap"), [("overlap", 77), ("crosscut", tiling.CROSSCUT_OVERLAP)])
@given(st.integers(1, 4500))
def test_the_cores_of_tiles_cover_their_scene(scheme, overlap, width):
    scene = Window(0, 0, width, 700)
    cores = [tiling.core(tile, scene, overlap) for tile in tiling.tiles(width, 700, scheme, 500, overlap)]
    assert shapely.union_all(box.polygons(np.array(cores))).equals(shapely.box(*scene))
