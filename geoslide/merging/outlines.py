"""Mending the outlines that different views gave."""

from dataclasses import replace

import numpy as np
import shapely

from geoslide.geometry import sweep
from geoslide.geometry.detections import Detections
from geoslide.geometry.shapes import polygonal
from geoslide.geometry.sizes import UNKNOWN

LEAST_LEFT = 0.3  # of an outline, once better ones have taken their ground


def welded(outlines: np.ndarray, gap: float) -> bytes | None:
    """The pieces' union, with the cracks between them closed."""
    whole = shapely.union_all(shapely.from_wkb(outlines))
    if shapely.get_num_geometries(whole) > 1:
        closed = whole.buffer(gap, join_style="bevel").buffer(-gap, join_style="bevel")
        whole = whole.union(closed)
    return shapely.to_wkb(polygonal(np.array([whole])))[0]


def separated(found: Detections, view: np.ndarray, thinnest: np.ndarray) -> Detections:
    """Ground counts once: where outlines from different views overlap, the less confident gives way.

    It keeps nothing thinner than `thinnest`. With little left, it was a copy, and its score becomes zero.
    """
    best_first = np.argsort(-found.scores, kind="stable")
    best_first = best_first[found.outlines[best_first].astype(bool)]
    pairs = best_first[np.array(sweep.pairs(found.boxes[best_first]))]
    better, worse = pairs[:, view[pairs[0]] != view[pairs[1]]]
    involved = np.union1d(better, worse)
    shapes = np.full(len(found), None, object)
    shapes[involved] = shapely.from_wkb(found.outlines[involved])
    clash = shapely.intersects(shapes[better], shapes[worse])
    losers = np.unique(worse[clash])
    before = shapely.area(shapes[losers])
    for winner, loser in zip(better[clash], worse[clash]):  # in order of the winners' confidence
        shapes[loser] = shapely.difference(shapes[loser], shapes[winner])
    left = polygonal(without_slivers(shapes[losers], thinnest[losers]))
    outlines = found.outlines.copy()
    outlines[losers] = shapely.to_wkb(left)
    scores = found.scores.copy()
    scores[losers] *= shapely.area(left) >= LEAST_LEFT * before
    sizes = found.sizes.copy()
    sizes[losers] = UNKNOWN
    return replace(found, scores=scores, outlines=outlines, sizes=sizes)


def without_slivers(shapes: np.ndarray, thinnest: np.ndarray) -> np.ndarray:
    cores = shapely.buffer(shapes, -thinnest / 2, quad_segs=1)
    return shapely.intersection(shapes, shapely.buffer(cores, thinnest, quad_segs=1))
