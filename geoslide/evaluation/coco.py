"""The twelve COCO metrics, by faster-coco-eval."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import shapely
from faster_coco_eval import COCO, COCOeval_faster

from geoslide.evaluation.cases import Case
from geoslide.evaluation.matching import HIT
from geoslide.geometry import boxes as box
from geoslide.geometry import linking, sweep
from geoslide.geometry.detections import Detections

SIZES = ("", "_small", "_medium", "_large")
BOXES_AT_ONCE = 300


def coco_metrics(cases: Sequence[Case]) -> dict[str, float | None]:
    """`AR` stands for COCO's AR100, since a whole scene has no cap on its detections."""
    first = evaluated([replace(case, found=first_of_each_class(case, 10)) for case in cases], capped=True)
    result = evaluated(cases, capped=False)
    precision = result["precision"][..., 0]
    recall = result["recall"][..., 0]
    return {
        "AP": mean(precision[..., 0]),
        "AP50": mean(precision[0, ..., 0]),
        "AP75": mean(precision[5, ..., 0]),
        **{f"AP{size}": mean(precision[..., k]) for k, size in enumerate(SIZES) if size},
        "AR1": mean(first["recall"][..., 0, 0]),
        "AR10": mean(first["recall"][..., 0, 1]),
        **{f"AR{size}": mean(recall[..., k]) for k, size in enumerate(SIZES)},
    }


def first_of_each_class(case: Case, count: int) -> Detections:
    classes = case.found.classes
    return case.found[np.array([k for name in set(classes) for k in np.flatnonzero(classes == name)[:count]], int)]


def mean(values: np.ndarray) -> float | None:
    return float(values[values >= 0].mean()) if (values >= 0).any() else None


def parts(case: Case) -> np.ndarray:
    """A number for each landslide, then each detection, such that those that could match have the same.

    COCO compares all pairs in an image. Giving it these parts as images changes no score, and keeps the work linear.
    """
    true, found = sweep.touching(case.boxes, case.found.boxes)
    near = box.iou(case.boxes[true], case.found.boxes[found]) >= HIT - 1e-6
    count = len(case.truth) + len(case.found)
    return linking.batches(count, true[near], found[near] + len(case.truth), BOXES_AT_ONCE)


def evaluated(cases: Sequence[Case], capped: bool) -> dict[str, np.ndarray]:
    names = sorted({name for case in cases for name in (*case.classes, *case.found.classes)}) or ["landslide"]
    truth: list[dict[str, Any]] = []
    found: list[dict[str, Any]] = []
    images = 0
    for case in cases:
        count = len(case.truth)
        total = len(case.truth) + len(case.found)
        numbers = images + (parts(case) if not capped and total > BOXES_AT_ONCE else np.zeros(total, int))
        images = int(numbers.max(initial=images)) + 1
        boxes = np.concatenate((case.boxes, case.found.boxes)) / case.pixel
        areas = np.concatenate((shapely.area(case.truth) / case.pixel**2, box.areas(boxes[count:])))
        boxes[:, 2:] -= boxes[:, :2]
        rows = zip(
            numbers.tolist(),
            boxes.tolist(),
            areas.tolist(),
            (*case.classes, *case.found.classes),
            [1] * count + case.found.scores.tolist(),
        )
        for k, (image, bbox, area, name, score) in enumerate(rows):
            side = truth if k < count else found
            side.append(
                {
                    "id": len(side) + 1,
                    "image_id": image,
                    "category_id": names.index(name),
                    "bbox": bbox,
                    "area": area,
                    "score": score,
                    "iscrowd": 0,
                }
            )
    shared = {
        "images": [{"id": k} for k in range(images)],
        "categories": [{"id": k, "name": name} for k, name in enumerate(names)],
    }
    judge = COCOeval_faster(COCO(shared | {"annotations": truth}), COCO(shared | {"annotations": found}), "bbox")
    judge.params.maxDets = [1, 10] if capped else [int(np.bincount([0, *(row["image_id"] for row in found)]).max())]
    judge.evaluate()
    judge.accumulate()
    return judge.eval
