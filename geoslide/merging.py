"""From what each view (a tile, or a scene of a survey) saw to one detection a landslide. No I/O.

A box that touches the edge of its view is a piece: the landslide may go on. Pieces join where they agree inside the
strip that both views share. Whole boxes are never joined to each other, only suppressed as copies.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from geoslide import boxes as box
from geoslide.detections import Detections, Finding, polygonal

EDGE = 4.0  # pixels: a box that ends this near an inner edge is cut by it
AGREE = 0.5  # IoU inside the common strip above which pieces join
FAINT = 0.15  # of a piece's confidence: a fainter one is no part of the same landslide, and would only drag it down
SURE = 0.75  # agreement of boxes that makes looking at the outlines needless


@dataclass(frozen=True)
class Sightings:
    """Detections from several views, in one plane."""

    found: Detections
    source: np.ndarray  # each one's view
    cut: np.ndarray  # whether it touches the edge of that view
    views: np.ndarray  # a polygon a view
    reach: np.ndarray  # how far short of its view's edge each piece may stop
    shift: np.ndarray  # how far each one may lie from its true place
    trust: np.ndarray | float = 1  # weighs confidence in the choice between copies


def merge_tiles(findings: Sequence[Finding], width: int, height: int) -> Detections:
    """In order of falling confidence."""
    findings = sorted(findings, key=lambda finding: finding.window)
    found = Detections.stack([finding.detections for finding in findings])
    if len(findings) < 2:
        return found[np.argsort(-found.scores, kind="stable")]
    source = np.repeat(np.arange(len(findings)), [len(finding.detections) for finding in findings])
    windows = np.array([finding.window for finding in findings], float)
    interiors = np.where(windows == (0, 0, width, height), box.grown(windows, EDGE), box.grown(windows, -EDGE))
    cut = ~box.contains(interiors[source], found.boxes)

    # Another tile saw this piece's ground whole, and its word stands: this also removes false alarms at tile edges.
    pieces = np.flatnonzero(cut)
    piece, tile = box.touching(found.boxes[pieces], interiors)
    keep = np.ones(len(found), bool)
    keep[pieces[piece][box.contains(interiors[tile], found.boxes[pieces[piece]])]] = False

    zeros = np.zeros(keep.sum())
    merged, _ = merge(Sightings(found[keep], source[keep], cut[keep], box.polygons(windows), zeros + EDGE, zeros))
    return merged[np.argsort(-merged.scores, kind="stable")]


def merge(seen: Sightings) -> tuple[Detections, np.ndarray]:
    """The landslides, and for each sighting the row of the one that leads it: its own, another's, or -1 if dropped.

    The landslides come in the order of their leaders' rows. The uncut, then the more confident, sighting leads.
    """
    found, rows = seen.found, np.arange(len(seen.found))
    kept = suppress(found.boxes, seen.shift, found.scores * seen.trust, seen.source, ~seen.cut)
    leader = group(seen, kept)
    # A member adds to its leader only what lies beyond the leader's view.
    members = np.flatnonzero(leader != rows)
    copies = members[~adds_ground(seen, members, leader[members])]
    kept[copies], leader[copies] = False, copies

    size, total = box.areas(found.boxes), np.bincount(leader, minlength=len(found))
    joined, scores = total > 1, found.scores.copy()
    sums, sizes = (np.bincount(leader, weights, len(found))[joined] for weights in (size * scores, size))
    scores[joined] = sums / sizes
    boxes, source = box.hulls(found.boxes, leader), np.where(joined, -1 - rows, seen.source)
    standing = kept & (total > 0)
    standing &= suppress(boxes, seen.shift, scores * seen.trust, source, standing)
    leader = np.where(kept & standing[leader], leader, -1)

    outlines = found.outlines.copy()
    parts = np.flatnonzero((leader >= 0) & joined[leader])
    parts = parts[np.argsort(leader[parts], kind="stable")]
    for own in np.split(parts, np.flatnonzero(np.diff(leader[parts])) + 1) if len(parts) else ():
        outlines[leader[own[0]]] = welded(found.outlines[own], seen.reach[own[0]] / 4 + seen.shift[own[0]])
    return separated(Detections(boxes, scores, found.classes, outlines)[standing], source[standing]), leader


def suppress(
    boxes: np.ndarray, shift: np.ndarray, scores: np.ndarray, source: np.ndarray, among: np.ndarray
) -> np.ndarray:
    """Non-maximum suppression among some rows, between sources only. False for the rows that it drops."""
    order = np.flatnonzero(among)[np.argsort(-scores[among], kind="stable")]
    boxes, shift, source = boxes[order], shift[order, None], source[order]
    a, b = box.pairs(box.grown(boxes, shift / 2))
    apart = (boxes[a, :2] + boxes[a, 2:] - boxes[b, :2] - boxes[b, 2:]) / 2
    aligned = boxes[b] + np.tile(apart * np.minimum(1, shift[b] / (np.hypot(*apart.T)[:, None] + 1e-9)), 2)
    same = (source[a] != source[b]) & (box.iou(boxes[a], aligned) > box.SAME)
    kept = np.ones(len(scores), bool)
    kept[order] = box.winners(len(order), a[same], b[same]) == np.arange(len(order))
    return kept


def group(seen: Sightings, kept: np.ndarray) -> np.ndarray:
    """Joins the best links first. A group holds one sighting from a view at most, and one whole one at most."""
    scores, rows = seen.found.scores, np.flatnonzero(kept)
    pieces, padded = rows[seen.cut[rows]], box.grown(seen.found.boxes, seen.reach)
    piece, other = box.touching(padded[pieces], padded[rows])
    a, b = pieces[piece], rows[other]
    possible = (seen.source[a] != seen.source[b]) & (~seen.cut[b] | (a < b))
    possible &= np.minimum(scores[a], scores[b]) > FAINT * np.maximum(scores[a], scores[b])
    a, b = a[possible], b[possible]
    agreed = agreement(seen, a, b)
    order = np.lexsort((b, a, -agreed * np.sqrt(np.minimum(scores[a], scores[b]))))
    order = order[agreed[order] > AGREE]

    sources, cut, rank = seen.source.tolist(), seen.cut.tolist(), (scores * seen.trust + ~seen.cut).tolist()
    leader, groups = list(range(len(scores))), dict[int, dict[int, int]]()  # the members of each, by view
    for i, j in zip(a[order].tolist(), b[order].tolist()):
        low, high = sorted((leader[i], leader[j]), key=lambda row: (rank[row], -row))
        few, many = (groups.get(row) or {sources[row]: row} for row in (low, high))
        if cut[low] and few.keys().isdisjoint(many):
            for row in few.values():
                leader[row] = high
            groups[high] = many | few
    return np.array(leader, int)


def agreement(seen: Sightings, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """IoU inside the two views' common strip, all grown by `reach`, so that views that only abut have one too."""
    reach, boxes, extents = seen.reach[a], seen.found.boxes, shapely.bounds(seen.views).reshape(-1, 4)
    strip = box.grown(box.common(extents[seen.source[a]], extents[seen.source[b]]), reach / 2)
    first, second = (box.common(box.grown(boxes[rows], reach), strip) for rows in (a, b))
    agreed, shared = box.iou(first, second), box.areas(box.common(first, second))

    # The boxes of a slanting landslide's pieces differ even in the strip, and a view need not be a rectangle.
    doubt = np.flatnonzero((agreed < SURE) & (shared > 0.5 * np.minimum(box.areas(first), box.areas(second))))
    a, b, reach = a[doubt], b[doubt], reach[doubt]
    near = box.polygons(np.maximum(first[doubt] * box.OUTWARDS, second[doubt] * box.OUTWARDS) * box.OUTWARDS)
    for rows in (a, b):
        view = shapely.intersection(seen.views[seen.source[rows]], shapely.buffer(near, reach, join_style="mitre"))
        near = shapely.intersection(near, shapely.buffer(view, reach / 2, join_style="mitre"))
    outlined = seen.found.outlines[a].astype(bool) & seen.found.outlines[b].astype(bool)
    shapes = (
        np.where(outlined, shapely.from_wkb(seen.found.outlines[rows]), box.polygons(boxes[rows])) for rows in (a, b)
    )
    first, second = (shapely.intersection(shapely.buffer(shape, reach, quad_segs=2), near) for shape in shapes)
    shared = shapely.area(shapely.intersection(first, second))
    union = shapely.area(first) + shapely.area(second) - shared
    agreed[doubt] = np.maximum(agreed[doubt], shared / np.maximum(union, 1e-300))
    return agreed


def adds_ground(seen: Sightings, members: np.ndarray, leaders: np.ndarray) -> np.ndarray:
    """Whether each member shows ground that its leader's view lacks, more than misregistration could explain."""
    shapes, own, other = (
        box.polygons(seen.found.boxes[members]),
        *(seen.views[seen.source[rows]] for rows in (members, leaders)),
    )
    adds = ~shapely.covers(other, shapes)
    doubt = adds & (seen.shift[members] > 0)
    beyond = shapely.difference(shapely.intersection(shapes[doubt], own[doubt]), other[doubt])
    adds[doubt] = ~shapely.is_empty(shapely.buffer(beyond, -seen.shift[members][doubt] / 2, quad_segs=1))
    return adds


def welded(outlines: np.ndarray, gap: float) -> bytes | None:
    """The pieces' union, with the cracks between them closed."""
    whole = shapely.union_all(shapely.from_wkb(outlines))
    if shapely.get_num_geometries(whole) > 1:
        whole = whole.union(whole.buffer(gap, join_style="bevel").buffer(-gap, join_style="bevel"))
    return shapely.to_wkb(polygonal(np.array([whole])))[0]


def separated(found: Detections, source: np.ndarray) -> Detections:
    """Ground counts once: where outlines from different views overlap, the less confident gives way."""
    order = np.argsort(-found.scores, kind="stable")
    order = order[found.outlines[order].astype(bool)]
    better, worse = (order[rows] for rows in box.pairs(found.boxes[order]))
    apart = source[better] != source[worse]
    better, worse, shapes = better[apart], worse[apart], np.full(len(found), None, object)
    involved = np.union1d(better, worse)
    shapes[involved] = shapely.from_wkb(found.outlines[involved])
    clash = shapely.intersects(shapes[better], shapes[worse])
    for winner, loser in zip(better[clash], worse[clash]):  # in order of the winners' confidence
        shapes[loser] = shapely.difference(shapes[loser], shapes[winner])
    outlines, losers = found.outlines.copy(), np.unique(worse[clash])
    outlines[losers] = shapely.to_wkb(polygonal(shapes[losers]))
    return replace(found, outlines=outlines)
