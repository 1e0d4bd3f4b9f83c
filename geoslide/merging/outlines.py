"""Mending the outlines that different views gave."""

from dataclasses import replace

import numpy as np
import shapely

from geoslide.geometry import boxes as box
from geoslide.geometry.detections import Detections
from geoslide.geometry.shapes import polygonal


def welded(outlines: np.ndarray, gap: float) -> bytes | None:
    """The pieces' union, with the cracks between them closed."""
    whole = shapely.union_all(shapely.from_wkb(outlines))
    if shapely.get_num_geometries(whole) > 1:
        closed = whole.buffer(gap, join_style="bevel").buffer(-gap, join_style="bevel")
        whole = whole.union(closed)
    return shapely.to_wkb(polygonal(np.array([whole])))[0]


def separated(found: Detections, view: np.ndarray) -> Detections:
    """Ground counts once: where outlines from different views overlap, the less confident gives way."""
    best_first = np.argsort(-found.scores, kind="stable")
    best_first = best_first[found.outlines[best_first].astype(bool)]
    pairs = best_first[np.array(box.pairs(found.boxes[best_first]))]
    better, worse = pairs[:, view[pairs[0]] != view[pairs[1]]]
    involved = np.union1d(better, worse)
    shapes = np.full(len(found), None, object)
    shapes[involved] = shapely.from_wkb(found.outlines[involved])
    clash = shapely.intersects(shapes[better], shapes[worse])
    for winner, loser in zip(better[clash], worse[clash]):  # in order of the winners' confidence
        shapes[loser] = shapely.difference(shapes[loser], shapes[winner])
    losers = np.unique(worse[clash])
    outlines = found.outlines.copy()
    outlines[losers] = shapely.to_wkb(polygonal(shapes[losers]))
    return replace(found, outlines=outlines)
