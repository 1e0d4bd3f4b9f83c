"""From what each view (a tile, or a scene of a survey) saw to one detection a landslide.

A box that touches the edge of its view is a piece: the landslide may go on. Pieces join where they agree inside the
strip that both views share. Whole boxes are never joined to each other, only suppressed as copies.
"""

from dataclasses import dataclass

import numpy as np
import shapely

from geoslide.geometry import boxes as box
from geoslide.geometry import linking, sweep
from geoslide.geometry.detections import Detections
from geoslide.geometry.sizes import UNKNOWN
from geoslide.merging.outlines import separated, welded

EDGE = 4.0  # pixels: a box that ends this near an inner edge is cut by it
AGREE = 0.5  # IoU inside the common strip above which pieces join
WEAKEST_PIECE = 0.15  # of a piece's confidence: a fainter one is no part of the same landslide, and would drag it down
# A landslide goes on from a piece if it covers this share of the ground just beyond its cut, or a square of `reach`.
MEETS = 0.3
SURE = 0.75  # agreement of boxes that makes looking at the outlines needless


@dataclass(frozen=True)
class Views:
    """Detections from several views, in one plane. All but `grounds` has a row for each detection."""

    found: Detections
    view: np.ndarray  # the number of the view that saw it
    cut: np.ndarray  # whether it touches the edge of that view
    grounds: np.ndarray  # a polygon for each view
    reach: np.ndarray  # how far short of its view's edge a piece may stop
    shift: np.ndarray  # how far it may lie from its true place
    trust: np.ndarray | float = 1  # weighs confidence in the choice between copies

    @property
    def rank(self) -> np.ndarray:
        """The uncut, then the more confident, detection leads."""
        return self.found.scores * self.trust + ~self.cut


def merge(views: Views) -> tuple[Detections, np.ndarray]:
    """The landslides, and for each detection the row of the one that leads it: its own, another's, or -1 if dropped.

    The landslides come in the order of their leaders' rows.
    """
    found = views.found
    rows = np.arange(len(found))
    kept = without_copies(found.boxes, views.shift, found.scores * views.trust, views.view, among=~views.cut)
    leader = leaders(views, kept)

    # A member adds to its leader only what lies beyond the leader's view.
    members = np.flatnonzero(leader != rows)
    copies = members[~adds_ground(views, members, leader[members])]
    kept[copies] = False
    leader[copies] = copies

    leader = with_loose_ends_joined(views, kept, leader)
    group_size = np.bincount(leader, minlength=len(found))
    joined = group_size > 1
    scores = np.where(joined, mean_by_area(found.scores, found, leader), found.scores)
    history = found.history.copy()
    history[joined] = np.column_stack([mean_by_area(column, found, leader) for column in history.T])[joined]
    boxes = box.hulls(found.boxes, leader)
    view = np.where(joined, -1 - rows, views.view)  # what was joined is a view of its own
    stays = kept & (group_size > 0)
    stays &= without_copies(boxes, views.shift, scores * views.trust, view, among=stays)
    leader = np.where(kept & stays[leader], leader, -1)

    outlines = found.outlines.copy()
    for group in groups(leader, joined):
        gap = views.reach[group[0]] / 4 + views.shift[group[0]]
        outlines[leader[group[0]]] = welded(found.outlines[group], gap)
    sizes = np.where(joined, UNKNOWN, found.sizes)
    merged = Detections(boxes, scores, found.classes, outlines, history, sizes)[stays]
    return separated(merged, view[stays], thinnest=views.reach[stays] / 2), leader


def mean_by_area(values: np.ndarray, found: Detections, leader: np.ndarray) -> np.ndarray:
    """At each leader's row, the mean value of its group."""
    areas = box.areas(found.boxes)
    totals = np.bincount(leader, areas, len(found))
    return np.bincount(leader, areas * values, len(found)) / np.maximum(totals, 1e-300)


def groups(leader: np.ndarray, joined: np.ndarray) -> list[np.ndarray]:
    """The rows of each landslide that was joined."""
    rows = np.flatnonzero((leader >= 0) & joined[leader])
    return [rows[own] for own in linking.rows_by_number(leader[rows])]


def without_copies(
    boxes: np.ndarray, shift: np.ndarray, scores: np.ndarray, view: np.ndarray, among: np.ndarray
) -> np.ndarray:
    """Non-maximum suppression among some rows, between views only. False for the rows that it drops."""
    best_first = np.flatnonzero(among)[np.argsort(-scores[among], kind="stable")]
    boxes = boxes[best_first]
    shift = shift[best_first]
    view = view[best_first]
    better, worse = sweep.pairs(box.grown(boxes, shift / 2))
    offset = box.centres(boxes[better]) - box.centres(boxes[worse])
    aligned = box.moved(boxes[worse], by=shortened(offset, to=shift[worse]))
    same = (view[better] != view[worse]) & (box.iou(boxes[better], aligned) > box.SAME)
    winner = box.winners(len(boxes), better[same], worse[same])
    kept = np.ones(len(scores), bool)
    kept[best_first] = winner == np.arange(len(boxes))
    return kept


def shortened(vectors: np.ndarray, to: np.ndarray) -> np.ndarray:
    lengths = np.hypot(*vectors.T) + 1e-9
    return vectors * np.minimum(1, to / lengths)[:, None]


def touching_pairs(views: Views, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each piece with each detection from another view that is near enough, and like enough, to be the same."""
    found = views.found
    rows = np.flatnonzero(kept)
    pieces = rows[views.cut[rows]]
    padded = box.grown(found.boxes, views.reach)
    piece, other = sweep.touching(padded[pieces], padded[rows])
    a = pieces[piece]
    b = rows[other]
    weaker = np.minimum(found.scores[a], found.scores[b])
    stronger = np.maximum(found.scores[a], found.scores[b])
    outlined = found.outlines.astype(bool)
    possible = (views.view[a] != views.view[b]) & (weaker > WEAKEST_PIECE * stronger) & (outlined[a] == outlined[b])
    return a[possible], b[possible]


def links(views: Views, kept: np.ndarray) -> list[tuple[int, int]]:
    """The pairs of rows that agree in their views' common strip, the likeliest first."""
    a, b = touching_pairs(views, kept)
    listed_once = ~views.cut[b] | (a < b)
    a = a[listed_once]
    b = b[listed_once]
    agreed = agreement(views, a, b)
    weaker = np.minimum(views.found.scores[a], views.found.scores[b])
    order = np.lexsort((b, a, -agreed * np.sqrt(weaker)))
    order = order[agreed[order] > AGREE]
    return list(zip(a[order].tolist(), b[order].tolist()))


def with_loose_ends_joined(views: Views, kept: np.ndarray, leader: np.ndarray) -> np.ndarray:
    """Two views may divide the same ground differently. A piece would then end in a straight cut, so it joins whatever
    goes on beyond that."""
    a, b = touching_pairs(views, kept & views.found.outlines.astype(bool))
    apart = leader[a] != leader[b]
    a = a[apart]
    b = b[apart]
    pieces, piece = np.unique(a, return_inverse=True)
    around = shapely.buffer(views.found[pieces].shapes(), views.reach[pieces], quad_segs=1)
    beyond = shapely.difference(around, views.grounds[views.view[pieces]])[piece]
    covered = shapely.area(shapely.intersection(beyond, views.found[b].shapes()))
    meets = covered > np.minimum(MEETS * shapely.area(beyond), views.reach[a] ** 2)
    if not meets.any():
        return leader
    group = linking.components(len(leader), leader[a[meets]], leader[b[meets]])[leader]
    best_last = np.argsort(views.rank[leader], kind="stable")
    best = np.empty(len(leader), int)
    best[group[best_last]] = leader[best_last]
    return best[group]


def leaders(views: Views, kept: np.ndarray) -> np.ndarray:
    """Joins the best links first. A group holds one detection from a view at most, and one whole one at most."""
    view = views.view.tolist()
    cut = views.cut.tolist()
    rank = views.rank.tolist()
    leader = list(range(len(view)))
    members: dict[int, dict[int, int]] = {}  # of each leader, by view
    for a, b in links(views, kept):
        low, high = sorted((leader[a], leader[b]), key=lambda row: (rank[row], -row))
        joining = members.get(low) or {view[low]: low}
        staying = members.get(high) or {view[high]: high}
        if cut[low] and joining.keys().isdisjoint(staying):
            for row in joining.values():
                leader[row] = high
            members[high] = staying | joining
    return np.array(leader, int)


def agreement(views: Views, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """IoU inside the two views' common strip, all grown by `reach`, so that views that only abut have one too."""
    reach = views.reach[a]
    extents = shapely.bounds(views.grounds).reshape(-1, 4)
    strip = box.grown(box.common(extents[views.view[a]], extents[views.view[b]]), reach / 2)
    first = box.common(box.grown(views.found.boxes[a], reach), strip)
    second = box.common(box.grown(views.found.boxes[b], reach), strip)
    agreed = box.iou(first, second)

    # The boxes of a slanting landslide's pieces differ even in the strip, and a view need not be a rectangle.
    shared = box.areas(box.common(first, second))
    smaller = np.minimum(box.areas(first), box.areas(second))
    doubt = (agreed < SURE) & (shared > 0.5 * smaller)
    near = box.polygons(box.around_both(first[doubt], second[doubt]))
    agreed[doubt] = np.maximum(agreed[doubt], agreement_of_shapes(views, a[doubt], b[doubt], near))
    return agreed


def agreement_of_shapes(views: Views, a: np.ndarray, b: np.ndarray, near: np.ndarray) -> np.ndarray:
    """As `agreement`, by the outlines and the views' own shapes, within the polygons `near`."""
    reach = views.reach[a]
    strip = near
    for rows in (a, b):
        ground = shapely.intersection(views.grounds[views.view[rows]], shapely.buffer(strip, reach, join_style="mitre"))
        strip = shapely.intersection(strip, shapely.buffer(ground, reach / 2, join_style="mitre"))
    outlined = views.found.outlines[a].astype(bool) & views.found.outlines[b].astype(bool)

    def in_strip(rows: np.ndarray) -> np.ndarray:
        shapes = np.where(outlined, views.found[rows].shapes(), box.polygons(views.found.boxes[rows]))
        return shapely.intersection(shapely.buffer(shapes, reach, quad_segs=2), strip)

    first = in_strip(a)
    second = in_strip(b)
    shared = shapely.area(shapely.intersection(first, second))
    union = shapely.area(first) + shapely.area(second) - shared
    return shared / np.maximum(union, 1e-300)


def adds_ground(views: Views, members: np.ndarray, leaders: np.ndarray) -> np.ndarray:
    """Whether each member shows ground that its leader's view lacks, more than misregistration could explain."""
    shapes = box.polygons(views.found.boxes[members])
    own_ground = views.grounds[views.view[members]]
    leaders_ground = views.grounds[views.view[leaders]]
    shift = views.shift[members]
    adds = ~shapely.covers(leaders_ground, shapes)
    doubt = adds & (shift > 0)
    beyond = shapely.difference(shapely.intersection(shapes[doubt], own_ground[doubt]), leaders_ground[doubt])
    adds[doubt] = ~shapely.is_empty(shapely.buffer(beyond, -shift[doubt] / 2, quad_segs=1))
    return adds
