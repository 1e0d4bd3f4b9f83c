"""Judges snapshots, and gives the best one its INT8 ranges, calibration and threshold. Needs no torch."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import shapely

from geoslide.common.options import Options
from geoslide.datasets import Example
from geoslide.engine.detector import MULTIPLE, cropped, rounded_up
from geoslide.evaluation import calibration
from geoslide.evaluation.areas import area_f1_by_threshold
from geoslide.evaluation.cases import Case, run_model
from geoslide.evaluation.coco import coco_metrics
from geoslide.evaluation.matching import match, ranked, with_compared_classes, without_excused
from geoslide.geometry import boxes as box
from geoslide.geometry.tiling import Window
from geoslide.models.confidence import calibrated
from geoslide.models.graphs import activation_ranges
from geoslide.models.model import Model
from geoslide.rasters import Reader

INT8_LOSS = 0.02  # of AP50 and F1 together: a model that loses more runs in float
THRESHOLDS = np.linspace(0.02, 0.98, 97)
CHIPS = 96
CHIP = 320  # for the ranges
MINED_PIXELS = 60e6  # of training ground that the starting model is run on


def amended(model: Model, **fields: Any) -> Model:
    return Model(model.name, replace(model.card, **fields), model.graph)


def run(model: Model, examples: Sequence[Example], **options: Any) -> list[Case]:
    return [without_excused(case) for case in with_compared_classes(run_model(examples, model, Options(**options)))]


def judge(model: Model, examples: Sequence[Example], **options: Any) -> dict[str, float]:
    """Each F1 is at its own best threshold. Area F1 needs outlines."""
    cases = run(model, examples, **options)
    scores = {name: value or 0.0 for name, value in coco_metrics(cases).items() if name in ("AP50", "AP")}
    scores["F1"] = round(float(box_f1_by_threshold(cases, THRESHOLDS).max()), 4)
    by_area = area_f1_by_threshold(cases, THRESHOLDS)
    return scores if by_area is None else scores | {"area_F1": round(float(by_area.max()), 4)}


def merit(scores: Mapping[str, float]) -> float:
    """What snapshots are chosen by."""
    return scores["AP50"] + scores.get("area_F1", scores["F1"])


def box_f1_by_threshold(cases: Sequence[Case], thresholds: np.ndarray) -> np.ndarray:
    scores, hits = ranked(cases)
    kept = scores >= thresholds[:, None]
    landslides = sum(len(case.truth) for case in cases)
    return 2 * (kept & hits).sum(1) / np.maximum(1, kept.sum(1) + landslides)


def best_threshold(cases: Sequence[Case]) -> float:
    """By box F1 and area F1 together, with each source counting alike, so that a familiar one hides no other."""
    total = np.zeros(len(THRESHOLDS))
    for source in {case.source for case in cases}:
        own = [case for case in cases if case.source == source]
        by_boxes = box_f1_by_threshold(own, THRESHOLDS)
        by_area = area_f1_by_threshold(own, THRESHOLDS)
        total += by_boxes + (by_boxes if by_area is None else by_area)
    # F1 is ragged on few landslides, so take the middle of the thresholds that come near its best.
    return float(np.median(THRESHOLDS[total >= 0.97 * total.max()]))


def mistakes(model: Model, examples: Sequence[Example], device: str, seed: int) -> np.ndarray:
    """Rows of an example's number and the middle of a miss or a false alarm, for the papers' second round."""
    order = np.random.default_rng(seed).permutation(len(examples))
    order = order[np.cumsum([0, *(examples[k].ground.area for k in order[:-1])]) < MINED_PIXELS]
    rows = []
    for number, case in zip(order, run(model, [examples[k] for k in order], device=device)):
        kept = case.found.scores >= model.card.threshold
        hits = match(case)[kept]
        wrong = np.concatenate((case.found.boxes[kept][hits < 0], np.delete(case.boxes, hits[hits >= 0], 0)))
        rows.append(np.column_stack((np.full(len(wrong), number), box.centres(wrong))))
    return np.concatenate(rows)


def rejections(examples: Sequence[Example]) -> np.ndarray:
    """Likewise, for what a review has rejected."""
    middles = [shapely.get_coordinates(shapely.point_on_surface(example.rejected)) for example in examples]
    return np.concatenate([np.column_stack((np.full(len(own), number), own)) for number, own in enumerate(middles)])


def chips(examples: Sequence[Example]) -> Iterator[np.ndarray]:
    """Around landslides, from each source alike."""
    rng = np.random.default_rng(0)
    positive = [example for example in examples if len(example.shapes)]
    _, source, counts = np.unique([example.source for example in positive], return_inverse=True, return_counts=True)
    numbers = rng.choice(len(positive), CHIPS, p=1 / counts[source] / len(counts))
    for number, count in zip(*np.unique(numbers, return_counts=True)):
        example = positive[number]
        with Reader(example.scene) as reader:
            for shape in rng.choice(example.shapes, count):
                x = round(shape.centroid.x)
                y = round(shape.centroid.y)
                rgb = reader.read(Window(x, y, x, y).grown(CHIP // 2).within(example.scene.grid.window)).rgb
                yield cropped(rgb, Window(0, 0, *(rounded_up(side, MULTIPLE) for side in rgb.shape[1::-1])))


def finish(model: Model, training: Sequence[Example], validation: Sequence[Example], device: str) -> Model:
    model = amended(model, calibration={}, ranges=activation_ranges(model, chips(training)))
    exact = judge(model, validation, device="cpu", precision="fp32")
    fast = judge(model, validation, device="cpu", precision="int8")
    if merit(fast) < merit(exact) - INT8_LOSS:
        model = amended(model, ranges={})
    single = run(model, validation, device=device)
    thorough = run(model, validation, device=device, thorough=True)
    lines = {"single": calibration.fit(*ranked(single)), "thorough": calibration.fit(*ranked(thorough))}
    threshold = float(calibrated(np.array(best_threshold(single)), *lines["single"]))
    scores = {name: round(value, 4) for name, value in exact.items()}
    return amended(model, calibration=lines, threshold=max(0.1, round(threshold, 2)), scores=scores)
