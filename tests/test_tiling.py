import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from geoslide.geometry import tiling

sides = st.integers(1, 30_000)


def assert_covers(spans, length, size, overlap):
    starts, ends = np.array(spans).T
    assert (starts[0], ends[-1]) == (0, length)
    assert (ends - starts <= size).all()
    assert (ends[:-1] - starts[1:] >= overlap).all()
    assert (np.diff(ends) > 0).all()


@given(sides, st.integers(64, 4000), st.floats(0, 0.75))
def test_overlapping_tiles_cover_any_length(length, size, share):
    assert_covers(tiling.spans(length, size, int(size * share)), length, size, int(size * share))


@given(sides)
def test_crosscut_covers_any_length(length):
    assert_covers(tiling.crosscut_spans(length), length, 640, 186)


@given(st.integers(1, 4500), st.integers(1, 4500), st.sampled_from(["overlap", "crosscut"]))
def test_blocks_of_tiles_cover_every_pixel(width, height, scheme):
    covered = np.zeros((height, width), bool)
    for block in tiling.blocks(tiling.tiles(width, height, scheme), 2000, 1500):
        for x0, y0, x1, y1 in block:
            covered[y0:y1, x0:x1] = True
    assert covered.all()


def test_the_papers_layouts():
    assert tiling.spans(3540, 1920, 300) == [(0, 1920), (1620, 3540)]
    assert tiling.crosscut_spans(2000) == [(0, 640), (453, 1093), (907, 1547), (1360, 2000)]
    assert tiling.crosscut_spans(3813)[4:] == [(1813, 2453), (2266, 2906), (2720, 3360), (3173, 3813)]
