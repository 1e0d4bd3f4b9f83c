"""Training batches. A batch depends only on the seed and its number, whichever process makes it."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import shapely
import torch
from torch import Tensor

from geoslide.datasets import Example
from geoslide.inference.model import OUTLINE_STRIDE
from geoslide.training.ground import Ground
from geoslide.training.recipes import Recipe
from geoslide.training.views import Subject, View, draw, recoloured

MOST_BOXES = 128  # an image; any more, the smallest, are left out
NEGATIVES = 0.3  # weight of a source's images without landslides
AT_LANDSLIDES, AT_MISTAKES = 0.7, 0.3  # shares of the views
CHIP = 256**2  # pixels of a scene that weigh as much as one small image


class Batch(NamedTuple):
    images: Tensor  # [B, S, S, 3] uint8
    boxes: Tensor  # [B, MOST_BOXES, 4]
    classes: Tensor  # [B, MOST_BOXES], or -1 where there is no box
    outline: Tensor  # [B, S/4, S/4]: the share of each cell that is landslide
    weight: Tensor  # [B, S/4, S/4] of each cell in the outline's loss: 0 inside a label that is only a box


class Sampler(torch.utils.data.Dataset):
    """`mistakes` are rows of an example's number and a point where the starting model was wrong."""

    def __init__(
        self, examples: Sequence[Example], classes: list[str], recipe: Recipe, seed: int, mistakes: np.ndarray
    ) -> None:
        self.ground, self.recipe, self.seed, self.mistakes = Ground(examples), recipe, seed, mistakes
        self.subjects = [Subject(number, example, classes) for number, example in enumerate(examples)]
        # Sources count by the root of their size, so that small regions are seen often.
        keys = [(example.source, len(example.shapes) > 0) for example in examples]
        sizes, totals = [max(1, example.ground.area / CHIP) for example in examples], Counter[tuple[str, bool]]()
        for key, size in zip(keys, sizes):
            totals[key] += size
        weights = np.array(
            [size / math.sqrt(totals[key]) * (1 if key[1] else NEGATIVES) for key, size in zip(keys, sizes)]
        )
        self.cumulative = weights.cumsum() / weights.sum()
        self.donors = [subject for subject in self.subjects if subject.example.outlined.any()]
        self.epoch = round(sum(max(1, example.ground.area / recipe.side**2) for example in examples))

    def __getitem__(self, key: tuple[int, int]) -> Batch:
        """`key` is the batch's number and size."""
        rng = np.random.default_rng((self.seed, key[0]))
        return Batch(
            *(torch.from_numpy(np.stack(arrays)) for arrays in zip(*(self.sample(rng) for _ in range(key[1]))))
        )

    def view(self, size: np.ndarray, rng: np.random.Generator, subject: Subject | None = None) -> View:
        if not subject and len(self.mistakes) and rng.random() < AT_MISTAKES:
            number, *point = rng.choice(self.mistakes)
            subject, aim = self.subjects[int(number)], np.array(point)
        else:
            aimed = bool(subject) or rng.random() < AT_LANDSLIDES
            subject = subject or self.subjects[min(len(self.subjects) - 1, self.cumulative.searchsorted(rng.random()))]
            aim = rng.choice(subject.centres) if aimed and len(subject.centres) else subject.anywhere(rng)
        # Coarse imagery is mostly enlarged, to look more like the rest.
        coarse = np.clip(1.5 / (subject.example.scene.resolution or 1.5), 0.3, 1) ** 0.35
        step = (coarse * math.exp(rng.uniform(-0.6, 0.4))) ** self.recipe.zoom
        view = draw(self.ground, subject, size, aim, step, rng)
        return view._replace(rgb=recoloured(view.rgb, self.recipe.colour, rng))

    def sample(self, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """A mosaic of four views, or sometimes of two or one."""
        side = self.recipe.side
        x, y = (
            side if not self.recipe.mosaic or rng.random() < 0.15 else round(rng.uniform(0.2, 0.8) * side / 4) * 4
            for _ in "xy"
        )
        image, views = np.empty((side, side, 3), np.uint8), []
        for x0, y0, x1, y1 in ((0, 0, x, y), (x, 0, side, y), (0, y, x, side), (x, y, side, side)):
            if x0 < x1 and y0 < y1:
                view = self.view(np.array([x1 - x0, y1 - y0]), rng)
                image[y0:y1, x0:x1] = view.rgb
                views.append(view._replace(shapes=moved(view.shapes, (x0, y0))))
        if self.donors and rng.random() < self.recipe.paste:
            views += self.paste(image, np.concatenate([view.shapes for view in views]), rng)
        shapes, classes, outlined, counted = (np.concatenate(arrays) for arrays in list(zip(*views))[1:])
        order = np.argsort(-shapely.area(shapes), kind="stable")
        rows, boxes, numbers = (
            order[counted[order]][:MOST_BOXES],
            np.zeros((MOST_BOXES, 4), np.float32),
            np.full(MOST_BOXES, -1),
        )
        boxes[: len(rows)], numbers[: len(rows)] = shapely.bounds(shapes[rows]), classes[rows]
        return image, boxes, numbers, *outline_targets(shapes[order], outlined[order], side, self.recipe.boundary)

    def paste(self, image: np.ndarray, taken: np.ndarray, rng: np.random.Generator) -> list[View]:
        """Blends another example's landslides onto free ground, so that they are not known by their surroundings."""
        side = len(image) // 2
        view, (x, y) = (
            self.view(np.array([side, side]), rng, self.donors[rng.integers(len(self.donors))]),
            rng.integers(side, size=2),
        )
        shapes, whole = moved(view.shapes, (x, y)), shapely.box(4, 4, side - 4, side - 4).contains(view.shapes)
        free = ~shapely.dwithin(shapes[:, None], shapely.envelope(taken), 4).any(1)
        rows = np.flatnonzero(view.outlined & view.counted & whole & free)[:4]
        alpha = cv2.blur(
            cv2.dilate((painted(view.shapes[rows], side, 1) > 0).astype(np.float32), np.ones((3, 3))), (5, 5)
        )
        patch = image[y : y + side, x : x + side]
        patch[:] = cv2.blendLinear(view.rgb, patch, alpha, 1 - alpha)
        return [View(view.rgb, shapes[rows], view.classes[rows], view.outlined[rows], view.counted[rows])]


def moved(shapes: np.ndarray, by: tuple[int, int]) -> np.ndarray:
    return shapely.transform(shapes, lambda points: points + by)


def painted(shapes: np.ndarray, side: int, step: int) -> np.ndarray:
    """Each shape's number, from 1, on a grid of `step` pixels."""
    canvas = np.zeros((side // step, side // step), np.uint16)
    parts, owner = shapely.get_parts(shapes, return_index=True)
    rings, part = shapely.get_rings(parts, return_index=True)
    points, ring = shapely.get_coordinates(rings, return_index=True)
    points = np.split(np.rint((points / step - 0.5) * 16).astype(np.int32), np.flatnonzero(np.diff(ring)) + 1)
    for k in np.unique(part):
        cv2.fillPoly(
            canvas, points[part.searchsorted(k) : part.searchsorted(k, "right")], (int(owner[k]) + 1,), shift=4
        )
    return canvas


def outline_targets(
    shapes: np.ndarray, outlined: np.ndarray, side: int, boundary: float
) -> tuple[np.ndarray, np.ndarray]:
    """With `boundary`, the line between touching landslides is background, and weighs that much more."""

    def cells(mask: np.ndarray) -> np.ndarray:
        return cv2.resize(
            mask.view(np.uint8) * np.uint8(255), (side // OUTLINE_STRIDE,) * 2, interpolation=cv2.INTER_AREA
        ) / np.float32(255)

    numbers = painted(shapes, side, 1)
    share, weight = cells(numbers > 0), np.ones((side // OUTLINE_STRIDE,) * 2, np.float32)
    if boundary:
        near = np.ones((5, 5), np.uint8)
        lowest = cv2.erode(numbers - np.uint16(1), near)  # the background wraps round to the highest
        between = cells(cv2.dilate(numbers, near) > lowest + np.int32(1))
        share, weight = share * (1 - between), weight + boundary * between
    if not outlined.all():
        weight *= cells(painted(shapes[~outlined], side, 1) > 0) == 0
    return share, weight
