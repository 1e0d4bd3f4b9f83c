"""One randomly placed, turned, scaled and coloured view of an example, with its labels."""

import math
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
import shapely

from geoslide.datasets import Example
from geoslide.geometry import boxes as box
from geoslide.geometry.tiling import Window
from geoslide.training.ground import Ground

MIRRORED_SIDE = 512
MIRRORED_LABELS = 14
IGNORED = -1  # the class of ground that is neither landslide nor background
POINT_RADIUS = 24  # pixels that are ignored around a landslide of which only the place is known


class View(NamedTuple):
    rgb: np.ndarray
    shapes: np.ndarray  # cut to the view
    classes: np.ndarray  # numbers
    outlined: np.ndarray
    counted: np.ndarray  # whether enough of it shows for a box: a tenth, and 30 pixels


class Subject:
    """An example, prepared for sampling."""

    def __init__(self, number: int, example: Example, classes: list[str]) -> None:
        self.number = number
        self.example = example
        self.whole = example.scene.grid.window
        ignored = np.concatenate((shapely.get_parts(example.ignored), shapely.buffer(example.points, POINT_RADIUS)))
        shapes = np.concatenate((example.shapes, ignored))
        self.shapes = shapely.intersection(shapes, example.area) if example.area else shapes
        self.classes = np.array([*map(classes.index, example.classes), *[IGNORED] * len(ignored)], int)
        self.outlined = np.concatenate((example.outlined, np.ones(len(ignored), bool)))
        bounds = shapely.bounds(example.shapes).reshape(-1, 4)
        self.extent = np.array(example.ground.bounds)
        self.room = self.extent[2:] - self.extent[:2]
        self.centres = box.centres(bounds)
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
        if not self.example.area:
            return rng.uniform(self.extent[:2], self.extent[2:])
        points = rng.uniform(self.extent[:2], self.extent[2:], (32, 2))
        return points[shapely.contains_xy(self.example.area, *points.T).argmax()]


def draw(
    ground: Ground, subject: Subject, size: np.ndarray, aim: np.ndarray, step: float, rng: np.random.Generator
) -> View:
    """A view of `size` that shows the point `aim`. `step` is the example's pixels to a pixel of the view."""
    mirror = subject.can_mirror and rng.random() < 0.93
    if not mirror and rng.random() < 0.6:  # enlarge a small image towards filling the view
        filling = subject.room.min() / size.max()
        step = min(step, max(filling, 0.7 * step))
    matrix = step * random_turn(rng, may_slant=all(subject.example.outlined))  # boxes cannot turn
    reach = np.abs(matrix) @ size / 2
    inset = 0 if mirror else np.minimum(reach, subject.room / 2)
    centre = aim + rng.uniform(-0.7, 0.7, 2) * reach
    centre = np.clip(centre, subject.extent[:2] + inset, subject.extent[2:] - inset)
    offset = centre - matrix @ size / 2
    seen = np.concatenate((centre - reach, centre + reach))

    window = subject.whole if mirror else Window(*seen.astype(int).tolist()).grown(2).within(subject.whole)
    shift = offset + matrix.sum(1) / 2 - 0.5 - window[:2]  # OpenCV counts from pixel centres
    collar = 255 if rng.random() < 0.15 else 0
    rgb = cv2.warpAffine(
        ground.read(subject.number, window),
        np.column_stack((matrix, shift)),
        size.tolist(),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REFLECT if mirror else cv2.BORDER_CONSTANT,
        borderValue=(collar,) * 3,
    )

    rows, shapes = mirrored_labels(subject, seen) if mirror else labels_within(subject, seen)
    into_view = np.linalg.inv(matrix).T
    shapes = shapely.transform(shapes, lambda points: (points - offset) @ into_view)
    cut = shapely.clip_by_rect(shapes, 0, 0, *size)
    area = shapely.area(cut)
    counted = (area >= 30) & (area > 0.1 * shapely.area(shapes))
    counted &= subject.classes[rows] != IGNORED
    shown = area > 0
    shown[shown] = ~on_black(cut[shown], rgb)  # under cloud, or where there is no data
    return View(rgb, cut[shown], subject.classes[rows[shown]], subject.outlined[rows[shown]], counted[shown])


def on_black(shapes: np.ndarray, rgb: np.ndarray) -> np.ndarray:
    x, y = shapely.get_coordinates(shapely.point_on_surface(shapes)).astype(int).T
    return ~np.asarray(rgb[y.clip(0, rgb.shape[0] - 1), x.clip(0, rgb.shape[1] - 1)].any(1))


def random_turn(rng: np.random.Generator, may_slant: bool) -> np.ndarray:
    """A matrix that turns, may flip, and stretches a little."""
    slant = rng.uniform(-0.5, 0.5) if rng.random() < 0.4 and may_slant else 0
    angle = (rng.integers(4) + slant) * math.pi / 2
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    stretch = math.exp(rng.uniform(-0.15, 0.15))
    flip = rng.choice((-1, 1))
    return turn * (flip * stretch, 1 / stretch)


def labels_within(subject: Subject, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The numbers and shapes of the labels that may reach into the box `seen`."""
    rows = np.sort(subject.tree.query(shapely.box(*seen)))
    return rows, subject.shapes[rows]


def mirrored_labels(subject: Subject, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Likewise, for an example that is mirrored outwards into a grid of copies."""
    first, last = seen.reshape(2, 2) // subject.room
    across = np.arange(first[0], last[0] + 1)
    down = np.arange(first[1], last[1] + 1)
    copies = np.stack(np.meshgrid(across, down), -1).reshape(-1, 2)
    rows = np.tile(np.arange(len(subject.shapes)), len(copies))
    points, owner = shapely.get_coordinates(subject.shapes[rows], return_index=True)
    copy = copies.repeat(len(subject.shapes), 0)[owner]
    within_copy = np.where(copy % 2, subject.room - points, points)
    return rows, shapely.set_coordinates(subject.shapes[rows], copy * subject.room + within_copy)
