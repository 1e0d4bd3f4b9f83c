"""One randomly placed, turned, scaled and coloured view of an example, with its labels."""

import math
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
import shapely

from geoslide import boxes as box
from geoslide.datasets import Example
from geoslide.tiling import Window
from geoslide.training.ground import Ground

MIRRORED_SIDE, MIRRORED_LABELS = 512, 14


class View(NamedTuple):
    rgb: np.ndarray
    shapes: np.ndarray  # cut to the view
    classes: np.ndarray  # numbers
    outlined: np.ndarray
    counted: np.ndarray  # whether enough of it shows for a box: a tenth, and 30 pixels


class Subject:
    """An example, prepared for sampling."""

    def __init__(self, number: int, example: Example, classes: list[str]) -> None:
        self.number, self.example, self.whole = number, example, example.scene.grid.window
        self.shapes = shapely.intersection(example.shapes, example.area) if example.area else example.shapes
        self.classes = np.array([classes.index(name) for name in example.classes], int)
        bounds, self.extent = shapely.bounds(example.shapes).reshape(-1, 4), np.array(example.ground.bounds)
        self.centres = (bounds[:, :2] + bounds[:, 2:]) / 2
        # Chips are often cut at a fixed margin around a landslide. Mirroring hides that edge, which gives the box away.
        self.can_mirror = (
            example.area is None
            and max(self.whole) <= MIRRORED_SIDE
            and len(bounds) <= MIRRORED_LABELS
            and box.contains(np.array(self.whole.grown(-1)), bounds).all()
        )

    @cached_property
    def tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.shapes)

    @cached_property
    def chances(self) -> np.ndarray:
        """Of each landslide to be looked at. Large ones are few, and hold most of the area."""
        weights = shapely.area(self.example.shapes) ** 0.25
        return weights / weights.sum()

    def a_landslide(self, rng: np.random.Generator) -> np.ndarray:
        return rng.choice(self.centres, p=self.chances)

    def anywhere(self, rng: np.random.Generator) -> np.ndarray:
        points = rng.uniform(self.extent[:2], self.extent[2:], (32 if self.example.area else 1, 2))
        return points[shapely.contains_xy(self.example.area, *points.T).argmax() if self.example.area else 0]


def draw(
    ground: Ground, subject: Subject, size: np.ndarray, aim: np.ndarray, step: float, rng: np.random.Generator
) -> View:
    """A view of `size` that shows the point `aim`. `step` is the example's pixels to a pixel of the view."""
    mirror, room = subject.can_mirror and rng.random() < 0.93, subject.extent[2:] - subject.extent[:2]
    if not mirror and rng.random() < 0.6:  # enlarge a small image towards filling the view
        step = min(step, max(room.min() / size.max(), 0.7 * step))
    slant = rng.uniform(-0.5, 0.5) if rng.random() < 0.4 and subject.example.outlined.all() else 0  # boxes cannot turn
    angle, stretch = (rng.integers(4) + slant) * math.pi / 2, math.exp(rng.uniform(-0.15, 0.15))
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    matrix = turn * step * (rng.choice((-1, 1)) * stretch, 1 / stretch)
    reach = np.abs(matrix) @ size / 2
    inset = 0 if mirror else np.minimum(reach, room / 2)
    centre = np.clip(aim + rng.uniform(-0.7, 0.7, 2) * reach, subject.extent[:2] + inset, subject.extent[2:] - inset)
    offset, seen = centre - matrix @ size / 2, np.concatenate((centre - reach, centre + reach))

    window = subject.whole if mirror else Window(*seen.astype(int).tolist()).grown(2).within(subject.whole)
    shift = offset + matrix.sum(1) / 2 - 0.5 - window[:2]  # OpenCV counts from pixel centres
    rgb = cv2.warpAffine(
        ground.read(subject.number, window),
        np.column_stack((matrix, shift)),
        size.tolist(),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REFLECT if mirror else cv2.BORDER_CONSTANT,
        borderValue=(255 * (rng.random() < 0.15),) * 3,
    )

    if mirror:
        copies = np.stack(
            np.meshgrid(*(np.arange(seen[k] // room[k], seen[k + 2] // room[k] + 1) for k in (0, 1))), -1
        ).reshape(-1, 2)
        rows, copies = np.tile(np.arange(len(subject.shapes)), len(copies)), copies.repeat(len(subject.shapes), 0)
    else:
        rows = np.sort(subject.tree.query(shapely.box(*seen)))
        copies = np.zeros((len(rows), 2))
    points, owner = shapely.get_coordinates(subject.shapes[rows], return_index=True)
    points = copies[owner] * room + np.where(copies[owner] % 2, room - points, points)
    shapes = shapely.set_coordinates(subject.shapes[rows], (points - offset) @ np.linalg.inv(matrix).T)
    cut = shapely.clip_by_rect(shapes, 0, 0, *size)
    area = shapely.area(cut)
    counted, shown = (area >= 30) & (area > 0.1 * shapely.area(shapes)), area > 0
    return View(rgb, cut[shown], subject.classes[rows[shown]], subject.example.outlined[rows[shown]], counted[shown])
