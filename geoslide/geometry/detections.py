"""The plain data that passes between the stages."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import shapely

from geoslide.geometry.sizes import SIZE, UNKNOWN, sizes_of, sizes_of_boxes
from geoslide.geometry.tiling import Window

ROWS_AT_ONCE = 20_000  # bounds the memory that parsed outlines take
NO_MASK = -128  # in a tile's mask, where there is no data


@dataclass(frozen=True)
class Detections:
    boxes: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))  # x0, y0, x1, y1
    scores: np.ndarray = field(default_factory=lambda: np.zeros(0))
    classes: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    # WKB, or None. A million shapely polygons would take three times the memory.
    outlines: np.ndarray = field(default_factory=lambda: np.zeros(0, object))
    # Against an earlier image: the share that was there before, the share that cannot be compared, and the metres
    # that the image was out of register by. NaN without one.
    history: np.ndarray = field(default_factory=lambda: np.zeros((0, 3)))
    # Measured as the outlines are traced, while later tiles run. Whatever changes an outline makes its size UNKNOWN.
    sizes: np.ndarray = field(default_factory=lambda: np.zeros(0, SIZE))

    def __post_init__(self) -> None:
        if len(self.history) != len(self.scores):
            object.__setattr__(self, "history", np.broadcast_to(np.nan, (len(self.scores), 3)))
        if len(self.sizes) != len(self.scores):
            object.__setattr__(self, "sizes", np.broadcast_to(UNKNOWN, len(self.scores)))

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: np.ndarray | slice) -> "Detections":
        return Detections(*(column[rows] for column in vars(self).values()))

    @staticmethod
    def stack(parts: Sequence["Detections"]) -> "Detections":
        columns = zip(*(vars(part).values() for part in (Detections(), *parts)))
        return Detections(*map(np.concatenate, columns))

    def best_first(self) -> "Detections":
        return self[np.argsort(-self.scores, kind="stable")]

    def measured(self) -> "Detections":
        """With every size known."""
        sizes = self.sizes.copy()
        unknown = np.isnan(sizes["area"])
        only_boxes = unknown & ~self.outlines.astype(bool)
        sizes[only_boxes] = sizes_of_boxes(self.boxes[only_boxes])
        outlined = np.flatnonzero(unknown & ~only_boxes)
        for start in range(0, len(outlined), ROWS_AT_ONCE):
            rows = outlined[start : start + ROWS_AT_ONCE]
            sizes[rows] = sizes_of(self[rows].shapes())
        return replace(self, sizes=sizes)

    def shapes(self) -> np.ndarray:
        """The outlines, or the boxes of those that have none."""
        shapes = shapely.from_wkb(self.outlines)
        missing = shapely.is_missing(shapes)
        shapes[missing] = shapely.box(*self.boxes[missing].T)
        return shapes


class TileResult(NamedTuple):
    """What one tile showed, in the scene's working pixels."""

    window: Window
    detections: Detections
    ground: shapely.Geometry  # the part that was examined
    cloud: shapely.Geometry = shapely.Polygon()  # the part that is cloud, cloud shadow or snow
    mask: np.ndarray | None = None  # the outline's logits in int8 steps, if they are to be kept
