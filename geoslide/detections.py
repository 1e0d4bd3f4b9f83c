"""The plain data that passes between the stages."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import shapely

from geoslide.tiling import Window


class Pixels(NamedTuple):
    rgb: np.ndarray  # [H, W, 3] uint8, black where there is no data
    valid: np.ndarray  # [H, W] bool


@dataclass(frozen=True)
class Detections:
    boxes: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))  # x0, y0, x1, y1
    scores: np.ndarray = field(default_factory=lambda: np.zeros(0))
    classes: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    # WKB, or None. A million shapely polygons would take three times the memory.
    outlines: np.ndarray = field(default_factory=lambda: np.zeros(0, object))

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: np.ndarray | slice) -> "Detections":
        return Detections(self.boxes[rows], self.scores[rows], self.classes[rows], self.outlines[rows])

    @staticmethod
    def stack(parts: Sequence["Detections"]) -> "Detections":
        return Detections(*map(np.concatenate, zip(*(vars(part).values() for part in (Detections(), *parts)))))


class Finding(NamedTuple):
    """What one tile showed, in the scene's working pixels."""

    window: Window
    detections: Detections
    ground: shapely.Geometry  # the part that holds data


def polygonal(shapes: np.ndarray) -> np.ndarray:
    """Valid polygons or multipolygons, with None where no area is left."""
    shapes = np.array(shapes, object)
    odd = ~np.isin(shapely.get_type_id(shapes), (-1, 3, 6))
    shapes[odd] = shapely.buffer(shapes[odd], 0)
    broken = ~shapely.is_valid(shapes)
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure", keep_collapsed=False)
    shapes[shapely.is_empty(shapes)] = None
    return shapes
