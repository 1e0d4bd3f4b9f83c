"""One detection a landslide across the tiles of a scene."""

from collections.abc import Sequence

import numpy as np

from geoslide.geometry import boxes as box
from geoslide.geometry import sweep
from geoslide.geometry.detections import Detections, TileResult
from geoslide.geometry.tiling import Window
from geoslide.merging.views import EDGE, Views, merge

MOSTLY = 0.5  # of a piece's box lies in another: the two tiles saw the same thing


def merge_tiles(results: Sequence[TileResult], scene: Window) -> Detections:
    """In order of falling confidence."""
    results = sorted(results, key=lambda result: result.window)
    found = Detections.stack([result.detections for result in results])
    if len(results) < 2:
        return found.best_first()
    tile = np.repeat(np.arange(len(results)), [len(result.detections) for result in results])
    windows = np.array([result.window for result in results], float)
    at_scene_edge = windows == scene
    interiors = np.where(at_scene_edge, box.grown(windows, EDGE), box.grown(windows, -EDGE))
    cut = ~box.contains(interiors[tile], found.boxes)
    keep = ~overruled(found.boxes, tile, cut, interiors)
    views = Views(
        found=found[keep],
        view=tile[keep],
        cut=cut[keep],
        grounds=box.polygons(windows),
        reach=np.full(keep.sum(), EDGE),
        shift=np.zeros(keep.sum()),
    )
    merged, _ = merge(views)
    return merged.best_first()


def overruled(boxes: np.ndarray, tile: np.ndarray, cut: np.ndarray, interiors: np.ndarray) -> np.ndarray:
    """The pieces whose ground another tile saw whole. Its word stands, which removes false alarms at tile edges.

    But two tiles that each saw a piece must not overrule each other, and leave nothing.
    """
    pieces = np.flatnonzero(cut)
    piece, other_tile = sweep.touching(boxes[pieces], interiors)
    seen_whole = box.contains(interiors[other_tile], boxes[pieces[piece]])
    dropped = np.zeros(len(boxes), bool)
    dropped[pieces[piece[seen_whole]]] = True

    losers = np.flatnonzero(dropped)
    loser, other = sweep.touching(boxes[losers], boxes)
    loser = losers[loser]
    shared = box.areas(box.common(boxes[loser], boxes[other]))
    confirms = shared > MOSTLY * box.areas(boxes[loser])
    confirms &= (tile[loser] != tile[other]) & box.contains(interiors[tile[other]], boxes[loser])
    confirmed = loser[confirms]
    replaced = loser[confirms & ~dropped[other]]
    dropped[np.setdiff1d(confirmed, replaced)] = False
    return dropped
