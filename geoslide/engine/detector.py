"""From a tile's pixels to its landslides."""

from collections import defaultdict
from collections.abc import Sequence

import cv2
import numpy as np
import rasterio.features
import shapely
from affine import Affine

from geoslide.engine import fusion
from geoslide.engine.outlines import counts_within, trace
from geoslide.geometry import boxes as box
from geoslide.geometry.detections import Detections, TileResult
from geoslide.geometry.tiling import Window
from geoslide.models.confidence import calibrated, score_of
from geoslide.models.model import OUTLINE_STRIDE, Model
from geoslide.models.session import Candidates, Session
from geoslide.rasters import Pixels

MULTIPLE = 32  # of a tile's sides, as the networks halve them five times
REPEAT = 0.85  # of its score is left to a box nested in a better one; dropping such boxes measures worse
LEAST_DATA = 0.4  # the share of a box that must hold data, or it is the edge of the data that was seen


class Detector:
    def __init__(self, model: Model, session: Session, confidence: float, thorough: bool = False) -> None:
        self.session = session
        self.thorough = thorough
        self.outlines = model.card.outlines
        self.calibration = model.card.calibration.get("thorough" if thorough else "single", (1, 0))
        # Weaker candidates vote on boxes, and may be the far end of a landslide that another tile is sure of.
        self.floor = score_of(confidence, *self.calibration) * fusion.RUNNER_UP

    def examine(self, windows: Sequence[Window], tiles: Sequence[Pixels]) -> list[TileResult]:
        """Only the part of a tile that holds data is run. Parts of one size share a batch."""
        results = [TileResult(window, Detections(), shapely.Polygon()) for window in windows]
        parts = [with_data(tile.valid) for tile in tiles]
        by_size = defaultdict(list)
        for k, part in enumerate(parts):
            if part.width:
                by_size[part.width, part.height].append(k)
        for batch in by_size.values():
            for k, found in zip(batch, self.candidates([cropped(tiles[k].rgb, parts[k]) for k in batch])):
                detections = self.detections(found, tiles[k].valid, parts[k], windows[k])
                results[k] = TileResult(windows[k], detections, ground(tiles[k].valid, windows[k]))
        return results

    def candidates(self, tiles: Sequence[np.ndarray]) -> list[Candidates]:
        if not self.thorough:
            return [fusion.best(found) for found in self.session.run(tiles, self.floor)]
        height, width, _ = tiles[0].shape
        views = []
        for scale, turn in fusion.THOROUGH_VIEWS:
            seen = self.session.run([fusion.viewed(tile, scale, turn) for tile in tiles], min(self.floor, 0.05))
            views.append([fusion.unviewed(fusion.best(found), height, width, turn, OUTLINE_STRIDE) for found in seen])
        return [fusion.fused(own) for own in zip(*views)]

    def detections(self, found: Candidates, valid: np.ndarray, part: Window, window: Window) -> Detections:
        origin = (window.x0 + part.x0, window.y0 + part.y0)
        extent = np.array([0, 0, min(part.width, window.x1 - origin[0]), min(part.height, window.y1 - origin[1])])
        boxes = box.common(found.boxes, extent)
        keep = (found.scores >= self.floor) & (boxes[:, 2:] - boxes[:, :2] >= 2).all(1)
        logits = found.outline
        if not valid.all():
            mask = cropped(valid.view(np.uint8), part)
            cells = np.rint(boxes[keep]).astype(int)
            keep[keep] = counts_within(mask, cells) >= LEAST_DATA * box.areas(cells)
            logits = np.where(mask[1::OUTLINE_STRIDE, 1::OUTLINE_STRIDE], logits, -np.abs(logits))
        scores = found.scores[keep]
        outlines = np.full(keep.sum(), None, object)
        if self.outlines:
            outlines, repeats = trace(logits, boxes[keep], origin)
            scores[repeats] *= REPEAT
        scores = calibrated(scores, *self.calibration)
        return Detections(boxes[keep] + np.tile(origin, 2), scores, found.classes[keep], outlines)


def with_data(valid: np.ndarray) -> Window:
    """The part of a tile around its data, on the networks' grid. It may reach past the tile's far edges."""
    x, y, width, height = cv2.boundingRect(valid.view(np.uint8))
    starts = (n // MULTIPLE * MULTIPLE for n in (x, y))
    ends = (n + -n % MULTIPLE for n in (x + width, y + height))
    return Window(*starts, *ends)


def cropped(image: np.ndarray, part: Window) -> np.ndarray:
    image = image[part.y0 : part.y1, part.x0 : part.x1]
    below = part.height - image.shape[0]
    right = part.width - image.shape[1]
    return cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_CONSTANT) if below or right else image


def ground(valid: np.ndarray, window: Window) -> shapely.Geometry:
    """The data in a tile as polygons, to within a few pixels."""
    if valid.all():
        return shapely.box(*window)
    size = max(1, window.width // 4), max(1, window.height // 4)
    coarse = (cv2.resize(valid.view(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT) > 0).view(np.uint8)
    transform = Affine(window.width / size[0], 0, window.x0, 0, window.height / size[1], window.y0)
    coarse = rasterio.features.sieve(coarse, 16) if coarse.size > 1000 else coarse
    shapes = rasterio.features.shapes(coarse, coarse, transform=transform)
    return shapely.MultiPolygon([shapely.geometry.shape(shape) for shape, _ in shapes])
