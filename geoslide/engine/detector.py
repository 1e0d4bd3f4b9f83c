"""From a tile's pixels to its landslides."""

import math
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
from geoslide.geometry import tiling
from geoslide.geometry.detections import NO_MASK, Detections, TileResult
from geoslide.geometry.tiling import Window
from geoslide.models.confidence import JUST_UNDER, calibrated, score_of
from geoslide.models.model import LOGIT_STEP, OUTLINE_STRIDE, Model
from geoslide.models.session import Candidates, Session
from geoslide.rasters import Pixels, gdal

MULTIPLE = 32  # of a tile's sides, as the networks halve them five times
SHAPE_STEP = 256  # scenes that are smaller than a tile share a few shapes
LEAST_DATA = 0.4  # the share of a box that must hold data, or it is the edge of the data that was seen
NO_DATA_LOGIT = -2.0  # at most; it is below any landslide's edge
GROUNDLESS = 0.04  # a box with no ground of its own is no landslide. It stays under this confidence, for AP's sake


class Detector:
    def __init__(self, model: Model, session: Session, options: Options) -> None:
        self.session = session
        self.options = options
        crosscut = options.tiling == "crosscut"
        self.tile, self.overlap = (tiling.PATCH, tiling.CROSSCUT_OVERLAP) if crosscut else options.tile_size
        self.outlines = model.card.outlines
        self.calibration = model.card.calibration.get("thorough" if options.thorough else "single", (1, 0))
        # Weaker candidates vote on boxes, are counted in the summary, and may be the far end of a landslide that
        # another tile is sure of.
        confidence = model.threshold(options.confidence)
        voters = score_of(confidence, *self.calibration) * fusion.RUNNER_UP
        self.floor = min(voters, score_of(confidence * JUST_UNDER, *self.calibration))
        self.box_floor = min(self.floor, DIVIDES) if self.outlines else self.floor

    def batch_size(self, scene: Window) -> int:
        """The tiles of a scene that run together."""
        shape = self.fixed_shape(scene)
        if scene.within(shape) == scene:
            return 1
        return max(1, self.session.batch_pixels // (shape.width * shape.height))

    def fixed_shape(self, scene: Window) -> Window:
        """What a GPU is given for every tile of a scene. Each change of shape costs it as much as dozens of tiles."""
        side = rounded_up(self.tile, MULTIPLE)
        return Window(0, 0, *(min(side, rounded_up(length, SHAPE_STEP)) for length in scene[2:]))

    def look(self, tiles: Sequence[Pixels], scene: Window) -> list[Candidates | None]:
        """What the network sees in the part of each tile that holds data, if any does."""
        parts = {k: with_data(tile.valid) for k, tile in enumerate(tiles) if tile.valid.any()}
        if parts and self.session.on_gpu:
            shape = self.fixed_shape(scene)
            images = [cropped(tiles[k].rgb, shape.moved(part.x0, part.y0)) for k, part in parts.items()]
            seen = self.candidates(images + images[:1] * (self.batch_size(scene) - len(images)))
        else:
            seen = [self.candidates([cropped(tiles[k].rgb, part)])[0] for k, part in parts.items()]
        by_tile = dict(zip(parts, seen))
        return [by_tile.get(k) for k in range(len(tiles))]

    def candidates(self, tiles: Sequence[np.ndarray]) -> list[Candidates]:
        if not self.options.thorough:
            return self.session.run(tiles, self.box_floor)
        height, width, _ = tiles[0].shape
        views = []
        for scale, turn in fusion.THOROUGH_VIEWS:
            session = self.session.for_shape((scale, bool(turn & 4) and height != width))
            seen = session.run([fusion.viewed(tile, scale, turn) for tile in tiles], min(self.box_floor, 0.05))
            views.append([fusion.unviewed(fusion.best(found), height, width, turn, OUTLINE_STRIDE) for found in seen])
        return [fusion.fused(own) for own in zip(*views)]

    def result(self, found: Candidates | None, tile: Pixels, window: Window, scene: Window) -> TileResult:
        cloud = shapely.Polygon() if tile.cloud is None else ground(tile.cloud, window)
        if found is None:
            return TileResult(window, Detections(), shapely.Polygon(), cloud)
        part = with_data(tile.valid)
        place = part.moved(window.x0, window.y0).within(window)
        found = on_data(found if self.options.thorough else fusion.best(found), tile.valid, part, place)
        detections = self.detections(found, place, tiling.core(window, scene, self.overlap))
        mask = as_mask(found.outline, tile.valid, part) if self.options.keeps_masks else None
        return TileResult(window, detections, ground(tile.valid, window), cloud, mask)

    def detections(self, found: Candidates, place: Window, core: Window) -> Detections:
        """A landslide that lies wholly outside `core` is left to the tile that sees more around it."""
        confidences = calibrated(found.scores, *self.calibration)
        boxes = Detections(
            box.moved(found.boxes, by=place[:2]), confidences, found.classes, np.full(len(confidences), None)
        )
        if not self.outlines:
            return boxes[found.scores >= self.floor]
        whole, groundless = whole_landslides(found, self.floor, place, core)
        whole = replace(whole, scores=calibrated(whole.scores, *self.calibration))
        if (self.options.confidence or 1) >= GROUNDLESS:
            return whole
        demoted = replace(boxes, scores=confidences / (1 + confidences / GROUNDLESS))
        return Detections.stack([whole, demoted[groundless & (found.scores >= self.floor)]])


def on_data(found: Candidates, valid: np.ndarray, part: Window, place: Window) -> Candidates:
    """Cut to the tile, and without what lies on ground with no data."""
    boxes = box.common(found.boxes, np.array([0, 0, place.width, place.height]))
    keep = (boxes[:, 2:] - boxes[:, :2] >= 2).all(1)
    logits = found.outline[: part.height // OUTLINE_STRIDE, : part.width // OUTLINE_STRIDE]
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
    ends = (rounded_up(n, MULTIPLE) for n in (x + width, y + height))
    return Window(*starts, *ends)


def rounded_up(length: int, step: int) -> int:
    return length + -length % step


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
    with gdal.unplaced():
        coarse = rasterio.features.sieve(coarse, 16) if coarse.size > 1000 else coarse
        shapes = list(rasterio.features.shapes(coarse, coarse, transform=transform))
    return shapely.MultiPolygon([shapely.geometry.shape(shape) for shape, _ in shapes])
