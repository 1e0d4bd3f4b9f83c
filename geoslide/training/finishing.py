"""Judges snapshots, and gives the best one its INT8 ranges, calibration and threshold. Needs no torch."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from geoslide.datasets import Example
from geoslide.evaluation import calibration
from geoslide.evaluation.cases import Case, run_model
from geoslide.evaluation.matching import match, ranked, with_compared_classes
from geoslide.evaluation.scores import curve, score
from geoslide.inference.detector import cropped
from geoslide.inference.graphs import activation_ranges
from geoslide.inference.model import Model, calibrated
from geoslide.options import Options
from geoslide.scenes import Reader
from geoslide.tiling import Window

INT8_LOSS = 0.01  # of AP50: a model that loses more runs in float
CHIPS, CHIP = 96, 320  # for the ranges
MINED_PIXELS = 60e6  # of training ground that the starting model is run on


def amended(model: Model, **fields: Any) -> Model:
    return Model(model.name, replace(model.card, **fields), model.graph)


def run(model: Model, examples: Sequence[Example], **options: Any) -> list[Case]:
    return with_compared_classes(run_model(examples, model, Options(**options)))


def judge(model: Model, examples: Sequence[Example], **options: Any) -> dict[str, float]:
    scores = score(run(model, examples, **options), model.card.threshold)
    return {name: scores[name] or 0.0 for name in ("AP50", "AP", "F1")}


def mistakes(model: Model, examples: Sequence[Example], device: str, seed: int) -> np.ndarray:
    """Rows of an example's number and the middle of a miss or a false alarm, for the papers' second round."""
    order = np.random.default_rng(seed).permutation(len(examples))
    order = order[np.cumsum([0, *(examples[k].ground.area for k in order[:-1])]) < MINED_PIXELS]
    rows = []
    for number, case in zip(order, run(model, [examples[k] for k in order], device=device)):
        kept = case.found.scores >= model.card.threshold
        hits = match(case)[kept]
        wrong = np.concatenate((case.found.boxes[kept][hits < 0], np.delete(case.boxes, hits[hits >= 0], 0)))
        rows.append(np.column_stack((np.full(len(wrong), number), (wrong[:, :2] + wrong[:, 2:]) / 2)))
    return np.concatenate(rows)


def chips(examples: Sequence[Example]) -> Iterator[np.ndarray]:
    """Around landslides, from each source alike."""
    rng, positive = np.random.default_rng(0), [example for example in examples if len(example.shapes)]
    _, source, counts = np.unique([example.source for example in positive], return_inverse=True, return_counts=True)
    numbers = rng.choice(len(positive), CHIPS, p=1 / counts[source] / len(counts))
    for number, count in zip(*np.unique(numbers, return_counts=True)):
        example = positive[number]
        with Reader(example.scene) as reader:
            for shape in rng.choice(example.shapes, count):
                x, y = round(shape.centroid.x), round(shape.centroid.y)
                rgb = reader.read(Window(x, y, x, y).grown(CHIP // 2).within(example.scene.grid.window)).rgb
                yield cropped(rgb, Window(0, 0, *(side + -side % 32 for side in rgb.shape[1::-1])))


def finish(model: Model, training: Sequence[Example], validation: Sequence[Example], device: str) -> Model:
    model = amended(model, calibration={}, ranges=activation_ranges(model, chips(training)))
    exact, fast = (judge(model, validation, device="cpu", precision=precision) for precision in ("fp32", "int8"))
    if fast["AP50"] < exact["AP50"] - INT8_LOSS:
        model = amended(model, ranges={})
    single, thorough = (ranked(run(model, validation, device=device, thorough=mode)) for mode in (False, True))
    lines = {"single": calibration.fit(*single), "thorough": calibration.fit(*thorough)}
    # F1 is ragged on few landslides, so take the middle of the thresholds that come near its best.
    points = curve(*single, sum(len(example.shapes) for example in validation))
    good = points[points[:, 3] >= 0.95 * points[:, 3].max(initial=0), 0]
    threshold = float(calibrated(np.median(good), *lines["single"])) if single[1].any() else 0.5
    return amended(model, calibration=lines, threshold=max(0.05, round(threshold, 2)), scores=exact)
