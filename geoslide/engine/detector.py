"""From a tile's pixels to its landslides."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import rasterio.features
import shapely
from affine import Affine

from geoslide.common.options import Options
from geoslide.engine import fusion
from geoslide.engine.landslides import DIVIDES, whole_landslides
from geoslide.geometry import boxes as box
from geoslide.geometry.detections import NO_MASK, Detections, TileResult
from geoslide.geometry.tiling import Window
from geoslide.models.confidence import JUST_UNDER, calibrated, score_of
from geoslide.models.model import LOGIT_STEP, OUTLINE_STRIDE, Model
from geoslide.models.session import Candidates, Session
from geoslide.rasters import Pixels

MULTIPLE = 32  # of a tile's sides, as the networks halve them five times
LEAST_DATA = 0.4  # the share of a box that must hold data, or it is the edge of the data that was seen
NO_DATA_LOGIT = -2.0  # at most; it is below any landslide's edge
GROUNDLESS = 0.04  # a box with no ground of its own is no landslide. It stays under this confidence, for AP's sake


class Detector:
    def __init__(self, model: Model, session: Session, options: Options) -> None:
        self.session = session
        self.options = options
        self.outlines = model.card.outlines
        self.calibration = model.card.calibration.get("thorough" if options.thorough else "single", (1, 0))
        # Weaker candidates vote on boxes, are counted in the summary, and may be the far end of a landslide that
        # another tile is sure of.
        confidence = model.threshold(options.confidence)
        voters = score_of(confidence, *self.calibration) * fusion.RUNNER_UP
        self.floor = min(voters, score_of(confidence * JUST_UNDER, *self.calibration))
        self.box_floor = min(self.floor, DIVIDES) if self.outlines else self.floor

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
                results[k] = self.result(found, tiles[k].valid, parts[k], windows[k])
        return [
            result if tile.cloud is None else result._replace(cloud=ground(tile.cloud, result.window))
            for result, tile in zip(results, tiles)
        ]

    def candidates(self, tiles: Sequence[np.ndarray]) -> list[Candidates]:
        if not self.options.thorough:
            return [fusion.best(found) for found in self.session.run(tiles, self.box_floor)]
        height, width, _ = tiles[0].shape
        views = []
        for scale, turn in fusion.THOROUGH_VIEWS:
            seen = self.session.run([fusion.viewed(tile, scale, turn) for tile in tiles], min(self.box_floor, 0.05))
            views.append([fusion.unviewed(fusion.best(found), height, width, turn, OUTLINE_STRIDE) for found in seen])
        return [fusion.fused(own) for own in zip(*views)]

    def result(self, found: Candidates, valid: np.ndarray, part: Window, window: Window) -> TileResult:
        place = Window(*box.moved(np.array(part), by=window[:2]).tolist()).within(window)
        found = on_data(found, valid, part, place)
        result = TileResult(window, self.detections(found, place), ground(valid, window))
        if not self.options.keeps_masks:
            return result
        return result._replace(mask=as_mask(found.outline, valid, part))

    def detections(self, found: Candidates, place: Window) -> Detections:
        confidences = calibrated(found.scores, *self.calibration)
        boxes = Detections(
            box.moved(found.boxes, by=place[:2]), confidences, found.classes, np.full(len(confidences), None)
        )
        if not self.outlines:
            return boxes[found.scores >= self.floor]
        whole, groundless = whole_landslides(found, self.floor, place)
        whole = replace(whole, scores=calibrated(whole.scores, *self.calibration))
        if (self.options.confidence or 1) >= GROUNDLESS:
            return whole
        demoted = replace(boxes, scores=confidences / (1 + confidences / GROUNDLESS))
        return Detections.stack([whole, demoted[groundless & (found.scores >= self.floor)]])


def on_data(found: Candidates, valid: np.ndarray, part: Window, place: Window) -> Candidates:
    """Cut to the tile, and without what lies on ground with no data."""
    boxes = box.common(found.boxes, np.array([0, 0, place.width, place.height]))
    keep = (boxes[:, 2:] - boxes[:, :2] >= 2).all(1)
    logits = found.outline
    if not valid.all():
        mask = cropped(valid.view(np.uint8), part)
        pixels = np.rint(boxes[keep]).astype(int)
        keep[keep] = counts_within(mask, pixels) >= LEAST_DATA * box.areas(pixels)
        logits = np.where(
            mask[1::OUTLINE_STRIDE, 1::OUTLINE_STRIDE], logits, np.minimum(-np.abs(logits), NO_DATA_LOGIT)
        )
    rows = math.ceil(place.height / OUTLINE_STRIDE)
    columns = math.ceil(place.width / OUTLINE_STRIDE)
    return Candidates(boxes[keep], found.scores[keep], found.classes[keep], logits[:rows, :columns])


def as_mask(logits: np.ndarray, valid: np.ndarray, part: Window) -> np.ndarray:
    """The whole tile's logits as the record keeps them."""
    has_data = valid[::OUTLINE_STRIDE, ::OUTLINE_STRIDE]
    steps = np.full(has_data.shape, NO_MASK, np.int8)
    x = part.x0 // OUTLINE_STRIDE
    y = part.y0 // OUTLINE_STRIDE
    steps[y : y + logits.shape[0], x : x + logits.shape[1]] = np.rint(logits / LOGIT_STEP).clip(-127, 127)
    return np.where(has_data, steps, np.int8(NO_MASK))


def counts_within(mask: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """The sum of a uint8 mask inside each box of whole pixels."""
    sums = cv2.integral(mask)
    x0, y0, x1, y1 = boxes.T
    return sums[y1, x1] - sums[y0, x1] - sums[y1, x0] + sums[y0, x0]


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
    """Part of a tile as polygons, to within a few pixels."""
    if valid.all():
        return shapely.box(*window)
    size = max(1, window.width // 4), max(1, window.height // 4)
    coarse = (cv2.resize(valid.view(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT) > 0).view(np.uint8)
    transform = Affine(window.width / size[0], 0, window.x0, 0, window.height / size[1], window.y0)
    coarse = rasterio.features.sieve(coarse, 16) if coarse.size > 1000 else coarse
    shapes = rasterio.features.shapes(coarse, coarse, transform=transform)
    return shapely.MultiPolygon([shapely.geometry.shape(shape) for shape, _ in shapes])
