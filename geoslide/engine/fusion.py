"""From a network's many overlapping candidates, of one view of a tile or several, to one box a landslide."""

from collections.abc import Sequence

import cv2
import numpy as np

from geoslide.geometry import boxes as box
from geoslide.geometry import sweep
from geoslide.models.session import Candidates

RUNNER_UP = 0.7  # of the best candidate's score: the least that a voter has
NEAR_COPY = 0.7  # IoU; less costs AP
VOTERS = 0.6  # IoU with the best candidate above which a candidate has a say in its box
# Scale, and which of the eight turns and flips: bit 0 mirrors left to right, bit 1 top to bottom, bit 2 transposes.
THOROUGH_VIEWS = ((1.0, 0), (1.0, 6), (1.25, 3), (1.25, 5), (0.75, 5), (0.75, 3))


def clusters(found: Candidates) -> tuple[Candidates, np.ndarray, np.ndarray]:
    """The candidates by falling score, the row that each yields to under NMS, and where each came from."""
    order = np.argsort(-found.scores)
    boxes = found.boxes.take(order, 0).astype(float)
    leaders = np.arange(len(boxes))
    leader = leaders  # of each row, as a place among the leaders
    for shift in (0, 0.5):
        first = first_alike(boxes.take(leaders, 0), shift)
        leads = first == np.arange(len(first))
        leader = (leads.cumsum() - 1)[first][leader]
        leaders = leaders[leads]
    distinct = boxes.take(leaders, 0)
    a, b = sweep.pairs(distinct)
    same = box.iou(distinct.take(a, 0), distinct.take(b, 0)) > box.SAME
    winner = leaders[box.winners(len(leaders), a[same], b[same])]
    ranked = Candidates(boxes, found.scores[order].astype(float), found.classes[order], found.outline)
    return ranked, winner[leader], order


def first_alike(boxes: np.ndarray, shift: float) -> np.ndarray:
    """For each box, the first in its square of a grid of places and sizes, if that is a near copy; or else itself.

    Each cell on a landslide gives it a box, so most are near copies, and need not be compared with any other.
    """
    x0, y0, x1, y1 = boxes.T
    _, octave = np.frexp(np.maximum(x1 - x0, y1 - y0) * 2**shift)
    column = (np.ldexp(x0 + x1, -octave) + shift).astype(int)
    row = (np.ldexp(y0 + y1, -octave) + shift).astype(int)
    squares, square = np.unique((row * 2**20 + column) * 2**8 + octave, return_inverse=True)
    rows = np.arange(len(boxes))
    firsts = np.full(len(squares), len(boxes))
    np.minimum.at(firsts, square, rows)
    first = firsts[square]
    return np.where(box.iou(boxes, boxes.take(first, 0)) > NEAR_COPY, first, rows)


def averaged(found: Candidates, winner: np.ndarray, weights: np.ndarray) -> Candidates:
    """The winners, each with the weighted mean of its cluster's boxes."""
    kept = winner == np.arange(len(winner))
    sums = np.stack([np.bincount(winner, weights * side)[winner[kept]] for side in (*found.boxes.T, 1)], 1)
    return Candidates(sums[:, :4] / sums[:, 4:], found.scores[kept], found.classes[kept], found.outline)


def best(found: Candidates) -> Candidates:
    """Classes compete, since a landslide is of one class."""
    if not len(found.scores):
        return found
    found, winner, _ = clusters(found)
    close = box.iou(found.boxes, found.boxes.take(winner, 0)) > VOTERS
    close &= found.scores >= found.scores[winner] * RUNNER_UP
    return averaged(found, winner, found.scores * (close | (winner == np.arange(len(winner)))))


def fused(views: Sequence[Candidates]) -> Candidates:
    """A landslide's score is its mean over all views, those that missed it counting zero."""
    boxes, scores, classes, outlines = zip(*views)
    together = Candidates(*map(np.concatenate, (boxes, scores, classes)), sum(outlines) / len(views))  # type: ignore[call-arg]
    found, winner, order = clusters(together)
    table = np.zeros((len(order), len(views)))
    np.maximum.at(table, (winner, np.repeat(np.arange(len(views)), list(map(len, scores)))[order]), found.scores)
    found = averaged(found._replace(scores=table.mean(1)), winner, found.scores)
    order = np.argsort(-found.scores, kind="stable")
    return Candidates(found.boxes[order], found.scores[order], found.classes[order], found.outline)


def viewed(tile: np.ndarray, scale: float, turn: int) -> np.ndarray:
    if scale != 1:
        size = [max(32, round(side * scale / 32) * 32) for side in tile.shape[1::-1]]
        tile = cv2.resize(tile, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
    tile = cv2.flip(tile, (1, 0, -1)[turn % 4 - 1]) if turn % 4 else tile
    return cv2.transpose(tile) if turn & 4 else tile


def unviewed(found: Candidates, height: int, width: int, turn: int, stride: int) -> Candidates:
    """Candidates from a view, back in the pixels of the tile."""
    boxes = found.boxes / np.tile(found.outline.shape[::-1], 2) / stride
    outline = found.outline
    if turn & 4:
        boxes = boxes[:, [1, 0, 3, 2]]
        outline = outline.T
    if turn & 2:
        boxes[:, 1::2] = 1 - boxes[:, 3:0:-2]
        outline = outline[::-1]
    if turn & 1:
        boxes[:, ::2] = 1 - boxes[:, 2::-2]
        outline = outline[:, ::-1]
    outline = cv2.resize(outline, (width // stride, height // stride))
    return found._replace(boxes=boxes * (width, height, width, height), outline=outline)
