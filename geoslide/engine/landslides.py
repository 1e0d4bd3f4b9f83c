"""From a tile's boxes and outline mask to whole landslides, each with an outline, a box that holds it, and a score."""

from dataclasses import replace

import cv2
import numpy as np
import shapely

from geoslide.engine.basins import find_basins
from geoslide.engine.sharing import share_out
from geoslide.engine.tracing import trace
from geoslide.geometry import boxes as box
from geoslide.geometry.detections import Detections
from geoslide.geometry.sizes import sizes_of
from geoslide.geometry.tiling import Window
from geoslide.models.model import OUTLINE_STRIDE
from geoslide.models.session import Candidates

# On unfamiliar ground the mask still ranks well, but its logits shrink. So a landslide's edge lies a fixed depth below
# the highest logit nearby, between two levels.
DEPTH = 3.5
LOWEST_EDGE = -1.0
HIGHEST_EDGE = 0.5
NEARBY = 11  # cells a side
DIVIDES = 0.2  # score from which a box has a say in how the ground divides
UNBOXED = 0.55  # score of ground that the mask is certain of, and that no box vouches for


def whole_landslides(found: Candidates, floor: float, place: Window, core: Window) -> tuple[Detections, np.ndarray]:
    """Those that reach into `core` and score `floor` or more, and which of the boxes have no ground of their own.

    `found` is in the pixels of a tile, the most confident first. The result is in those of its scene, at `place`.
    """
    groundless = np.ones(len(found.scores), bool)
    if found.outline.max() <= LOWEST_EDGE:
        return Detections(), groundless
    logits = np.pad(found.outline, 1, "edge")
    height = above_edge(logits)
    basins = find_basins(height)
    dividing = np.count_nonzero(found.scores >= DIVIDES)
    owner = share_out(basins, found.boxes[:dividing] / OUTLINE_STRIDE + 1)
    rows, landslide_of_basin = np.unique(owner, return_inverse=True)
    landslide = landslide_of_basin[basins.of_cell]
    boxed = rows < dividing
    groundless[rows[boxed]] = False

    probability = 1 / (1 + np.exp(-logits.ravel()[basins.cells]))
    certainty = np.bincount(landslide, probability) / np.bincount(landslide)
    scores = UNBOXED * certainty
    scores[boxed] = np.maximum(scores[boxed], found.scores[rows[boxed]] * np.sqrt(certainty[boxed]))
    in_core = cells_in(core.moved(-place.x0, -place.y0), height.shape).ravel()[basins.cells]
    wanted = (scores >= floor) & (np.bincount(landslide, in_core) > 0)
    if not wanted.any():
        return Detections(), groundless

    traced = wanted[landslide]
    outlines = trace(height, basins.cells[traced], (wanted.cumsum() - 1)[landslide[traced]], place)
    bounds = shapely.bounds(outlines)
    own = rows[wanted][boxed[wanted]]
    boxes = bounds.copy()
    seen = box.moved(found.boxes[own], by=place[:2])
    boxes[boxed[wanted]] = (bounds[boxed[wanted]] + seen) / 2  # the mean is nearer the truth than either
    classes = np.full(len(outlines), commonest(found.classes))
    classes[boxed[wanted]] = found.classes[own]
    whole = Detections(
        boxes=box.around_both(boxes, bounds),
        scores=scores[wanted],
        classes=classes,
        outlines=shapely.to_wkb(outlines),
    )
    real = ~shapely.is_missing(outlines)
    return replace(whole[real], sizes=sizes_of(outlines[real])), groundless


def cells_in(window: Window, shape: tuple[int, ...]) -> np.ndarray:
    """`window` is in pixels from the corner of cell (1, 1)."""
    x0, y0, x1, y1 = (max(0, side // OUTLINE_STRIDE + 1) for side in window)
    inside = np.zeros(shape, bool)
    inside[y0 : y1 + 1, x0 : x1 + 1] = True
    return inside


def above_edge(logits: np.ndarray) -> np.ndarray:
    """Above zero on landslide ground, but never in the outermost cells, which lie beyond the tile."""
    peak = cv2.blur(cv2.dilate(logits, np.ones((NEARBY, NEARBY), np.uint8)), (NEARBY, NEARBY))
    height = logits - (peak - np.float32(DEPTH)).clip(LOWEST_EDGE, HIGHEST_EDGE)
    for rim in (np.s_[[0, -1], :], np.s_[:, [0, -1]]):
        height[rim] = -np.abs(height[rim])
    return height


def commonest(classes: np.ndarray) -> int:
    """The mask knows no classes, so ground with no box takes the tile's usual one."""
    return int(np.bincount(classes, minlength=1).argmax())
