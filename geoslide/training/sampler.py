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
from geoslide.geometry.shapes import moved, painted
from geoslide.training import looks
from geoslide.training.ground import Ground
from geoslide.training.recipes import Recipe
from geoslide.training.targets import outline_targets, share_of_cells
from geoslide.training.views import IGNORED, Subject, View, draw

MOST_BOXES = 128  # an image; any more, the smallest, are left out
NEGATIVES = 0.5  # weight of a source's images without landslides
SOURCE_POWER = 1 / 3  # a source counts by this power of its size, so that small regions are seen often
AT_LANDSLIDES = 0.7  # share of the views
AT_MISTAKES = 0.3
UNDIVIDED = 0.3  # share of mosaics that are not cut along an axis, so that large landslides show whole
CHIP = 256**2  # stored pixels of a scene that weigh as much as one small image


class Batch(NamedTuple):
    images: Tensor  # [B, S, S, 3] uint8
    boxes: Tensor  # [B, MOST_BOXES, 4]
    classes: Tensor  # [B, MOST_BOXES], or -1 where there is no box
    outline: Tensor  # [B, S/4, S/4]: the share of each cell that is landslide
    weight: Tensor  # [B, S/4, S/4] of each cell in the outline's loss: 0 inside a label that is only a box
    ignored: Tensor  # [B, S/4, S/4] bool: cells that are not taught as background


def chances(examples: Sequence[Example]) -> np.ndarray:
    """How often each example is to be drawn."""
    groups = [(example.source, len(example.shapes) > 0) for example in examples]
    sizes = [max(1, example.ground.area / CHIP / max(1, example.scene.enlargement) ** 2) for example in examples]
    totals = Counter[tuple[str, bool]]()
    for group, size in zip(groups, sizes):
        totals[group] += size
    weights = np.array([size * totals[group] ** (SOURCE_POWER - 1) for group, size in zip(groups, sizes)])
    weights *= [1 if has_landslides else NEGATIVES for _, has_landslides in groups]
    return weights / weights.sum()


class Sampler(torch.utils.data.Dataset):
    """`mistakes` are rows of an example's number and a point where the starting model was wrong."""

    def __init__(
        self, examples: Sequence[Example], classes: list[str], recipe: Recipe, seed: int, mistakes: np.ndarray
    ) -> None:
        self.ground = Ground(examples)
        self.recipe = recipe
        self.seed = seed
        self.mistakes = mistakes
        self.subjects = [Subject(number, example, classes) for number, example in enumerate(examples)]
        self.cumulative = chances(examples).cumsum()
        self.outlined = [subject for subject in self.subjects if subject.example.outlined.any()]
        self.negatives = [subject for subject in self.subjects if not len(subject.shapes)]
        self.epoch = round(sum(max(1, example.ground.area / recipe.side**2) for example in examples))

    def __getitem__(self, key: tuple[int, int]) -> Batch:
        number, size = key
        rng = np.random.default_rng((self.seed, number))
        samples = [self.sample(rng) for _ in range(size)]
        return Batch(*(torch.from_numpy(np.stack(arrays)) for arrays in zip(*samples)))

    def sample(self, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        image, views = self.mosaic(rng)
        if self.outlined and rng.random() < self.recipe.paste:
            views.append(self.paste_landslides(image, np.concatenate([view.shapes for view in views]), rng))
        _, *labels = zip(*views)
        shapes, classes, outlined, counted = map(np.concatenate, labels)
        largest_first = np.argsort(-shapely.area(shapes).round(1), kind="stable")
        rows = largest_first[counted[largest_first]][:MOST_BOXES]
        boxes = np.zeros((MOST_BOXES, 4), np.float32)
        boxes[: len(rows)] = shapely.bounds(shapes[rows])
        numbers = np.full(MOST_BOXES, -1)
        numbers[: len(rows)] = classes[rows]
        real = largest_first[classes[largest_first] != IGNORED]
        share, weight = outline_targets(shapes[real], outlined[real], len(image), self.recipe.boundary)
        ignored = share_of_cells(painted(shapes[classes == IGNORED], image.shape[:2]) > 0) > share
        return image, boxes, numbers, share, weight * ~ignored, ignored

    def mosaic(self, rng: np.random.Generator) -> tuple[np.ndarray, list[View]]:
        """Of four views, or sometimes of two or one."""
        side = self.recipe.side
        x = self.cut(rng)
        y = self.cut(rng)
        image = np.empty((side, side, 3), np.uint8)
        views = []
        for x0, y0, x1, y1 in ((0, 0, x, y), (x, 0, side, y), (0, y, x, side), (x, y, side, side)):
            if x0 < x1 and y0 < y1:
                view = self.view(np.array([x1 - x0, y1 - y0]), *self.choose(rng), rng)
                image[y0:y1, x0:x1] = self.disguised(view, rng)
                views.append(view._replace(shapes=moved(view.shapes, (x0, y0))))
        return image, views

    def cut(self, rng: np.random.Generator) -> int:
        if not self.recipe.mosaic or rng.random() < UNDIVIDED:
            return self.recipe.side
        return round(rng.uniform(0.2, 0.8) * self.recipe.side / 4) * 4

    def choose(self, rng: np.random.Generator) -> tuple[Subject, np.ndarray]:
        """An example, and the point in it to look at."""
        if len(self.mistakes) and rng.random() < AT_MISTAKES:
            number, *point = rng.choice(self.mistakes)
            return self.subjects[int(number)], np.array(point)
        subject = self.subjects[min(len(self.subjects) - 1, int(self.cumulative.searchsorted(rng.random())))]
        aimed = len(subject.centres) and rng.random() < AT_LANDSLIDES
        return subject, subject.a_landslide(rng) if aimed else subject.anywhere(rng)

    def view(self, size: np.ndarray, subject: Subject, aim: np.ndarray, rng: np.random.Generator) -> View:
        step = math.exp(self.recipe.zoom * rng.uniform(-0.55, 0.4))
        return draw(self.ground, subject, size, aim, step, rng)

    def disguised(self, view: View, rng: np.random.Generator) -> np.ndarray:
        """The view's pixels with look-alikes and gaps in the data, in other colours."""
        rgb = view.rgb
        if rng.random() < self.recipe.worlds:
            if self.negatives and rng.random() < 0.3:
                self.paste_field(view, rng)
            if rng.random() < 0.15:
                cut_holes(view, rng)
            rgb = looks.in_another_world(rgb, len(view.shapes) > 0, rng)
        return looks.recoloured(rgb, self.recipe.colour, rng)

    def paste_field(self, view: View, rng: np.random.Generator) -> None:
        """A straight-edged piece of other landslide-free ground: a bare patch in a forest is not always a scar."""
        size = np.array(view.rgb.shape[1::-1])
        sides = rng.uniform(14, 110, 2)
        corners = cv2.boxPoints((rng.uniform(0, size).tolist(), sides.tolist(), rng.uniform(0, 180)))
        corners = corners + rng.normal(0, 0.12 * sides.min(), (4, 2))
        if shapely.dwithin(shapely.multipoints(corners).convex_hull, view.shapes, 4).any():
            return
        donor = self.negatives[rng.integers(len(self.negatives))]
        other = self.view(size, donor, donor.anywhere(rng), rng).rgb
        alpha = cv2.blur(cv2.fillPoly(np.zeros(size[::-1], np.float32), [corners.astype(np.int32)], (1,)), (3, 3))
        alpha *= view.rgb[..., 1] > 0
        view.rgb[:] = cv2.blendLinear(other, view.rgb, alpha, 1 - alpha)

    def paste_landslides(self, image: np.ndarray, taken: np.ndarray, rng: np.random.Generator) -> View:
        """Blends another example's landslides onto free ground, so that they are not known by their surroundings."""
        side = len(image) // 2
        donor = self.outlined[rng.integers(len(self.outlined))]
        view = self.view(np.array([side, side]), donor, donor.a_landslide(rng), rng)
        x, y = rng.integers(side, size=2)
        shapes = moved(view.shapes, (x, y))
        whole = shapely.box(4, 4, side - 4, side - 4).contains(view.shapes)
        free = ~shapely.dwithin(shapes[:, None], shapely.envelope(taken), 4).any(1)
        rows = np.flatnonzero(view.outlined & view.counted & whole & free)[:4]
        inside = (painted(view.shapes[rows], (side, side)) > 0).astype(np.float32)
        alpha = cv2.blur(cv2.dilate(inside, np.ones((3, 3))), (5, 5))
        patch = image[y : y + side, x : x + side]
        patch[:] = cv2.blendLinear(looks.recoloured(view.rgb, self.recipe.colour, rng), patch, alpha, 1 - alpha)
        return View(view.rgb, shapes[rows], view.classes[rows], view.outlined[rows], view.counted[rows])


def cut_holes(view: View, rng: np.random.Generator) -> None:
    """Gaps in the data away from landslides. In labelled imagery they mostly border one, which the network learns."""
    size = np.array(view.rgb.shape[1::-1])
    for _ in range(rng.integers(1, 4)):
        centre = rng.uniform(0, size)
        reach = rng.uniform(0.1, 0.4, 2) * size
        x0, y0, x1, y1 = np.concatenate((centre - reach, centre + reach)).clip(0).astype(int).tolist()
        if not shapely.intersects(shapely.box(x0, y0, x1, y1), view.shapes).any():
            view.rgb[y0:y1, x0:x1] = 0
