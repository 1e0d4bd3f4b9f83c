"""Which detection answers for which mapped landslide."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from geoslide.datasets.classes import class_key
from geoslide.evaluation.areas import shared_areas
from geoslide.evaluation.cases import Case
from geoslide.geometry import boxes as box
from geoslide.geometry import sweep
from geoslide.geometry.shapes import patches

HIT = 0.5  # box IoU


def with_compared_classes(cases: Sequence[Case]) -> list[Case]:
    """Classes count only where the detections tell several apart: a one-class model is not wrong about a rock slide."""
    true = {class_key(name) for case in cases for name in case.classes}
    found = {class_key(name) for case in cases for name in (*case.offered, *set(case.found.classes))}
    compared = len(found) > 1 and true & found

    def keys(names: np.ndarray) -> np.ndarray:
        return np.array([class_key(name) if compared else "landslide" for name in names], object)

    return [
        replace(case, classes=keys(case.classes), found=replace(case.found, classes=keys(case.found.classes)))
        for case in cases
    ]


def match(case: Case) -> np.ndarray:
    """For each detection, the landslide that it hits, or -1. The most confident chooses first, as in COCO."""
    found, true = sweep.touching(case.found.boxes, case.boxes)
    overlap = box.iou(case.found.boxes[found], case.boxes[true]) * (case.found.classes[found] == case.classes[true])
    order = np.lexsort((-overlap, found))
    hits = np.full(len(case.found), -1)
    taken = set()
    for detection, landslide in np.column_stack((found, true))[order[overlap[order] >= HIT]].tolist():
        if hits[detection] < 0 and landslide not in taken:
            hits[detection] = landslide
            taken.add(landslide)
    return hits


def without_excused(case: Case) -> Case:
    """A detection that hits nothing is no false alarm if it lies mostly on ignored ground, or holds a mapped point."""
    if not len(case.ignored) and not (len(case.points) and len(case.truth)):
        return case
    shapes = case.found.shapes()
    excused = shared_areas(shapes, patches(case.ignored)) > 0.5 * shapely.area(shapes)
    excused[shapely.STRtree(case.points).query(shapes, "intersects")[0]] = True
    return replace(case, found=case.found[~excused | (match(case) >= 0)])


def ranked(cases: Sequence[Case]) -> tuple[np.ndarray, np.ndarray]:
    """All confidences, falling, and whether each is a hit."""
    scores = np.concatenate([case.found.scores for case in cases])
    order = np.argsort(-scores, kind="stable")
    return scores[order], np.concatenate([match(case) >= 0 for case in cases])[order]
