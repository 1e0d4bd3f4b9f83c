"""The figures that `evaluate` reports. docs/evaluation.md defines them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from geoslide.evaluation.areas import area_scores
from geoslide.evaluation.calibration import calibration_error
from geoslide.evaluation.cases import Case
from geoslide.evaluation.coco import coco_metrics
from geoslide.evaluation.matching import ranked
from geoslide.evaluation.points import are_points, point_scores


def curve(scores: np.ndarray, hits: np.ndarray, landslides: int) -> np.ndarray:
    """Rows of confidence, precision, recall and F1, one for each possible threshold."""
    last = np.flatnonzero(np.diff(scores, append=-1))
    found = hits.cumsum()[last]
    kept = last + 1
    return np.column_stack((scores[last], found / kept, found / max(1, landslides), 2 * found / (kept + landslides)))


def score(cases: Sequence[Case], threshold: float) -> dict[str, Any]:
    scores, hits = ranked(cases)
    landslides = sum(len(case.truth) for case in cases)
    points = curve(scores, hits, landslides)
    kept = scores >= threshold
    best, precision, recall, f1 = points[points[:, 3].argmax()].tolist() if len(points) else (None, 0.0, 0.0, 0.0)
    found = int(hits[kept].sum())
    alarms = int((~hits[kept]).sum())
    km2 = None if any(case.km2 is None for case in cases) else sum(case.km2 or 0 for case in cases)
    figures = {
        "landslides": landslides,
        **coco_metrics(cases),
        "F1": f1,
        "precision": precision,
        "recall": recall,
        "best_threshold": best,
        "threshold": float(threshold),
        "hits": found,
        "misses": landslides - found,
        "false_alarms": alarms,
        "F1_at_threshold": 2 * found / max(1, found + alarms + landslides),
        **area_scores(cases, threshold),
        "area_km2": km2,
        "false_alarms_per_km2": alarms / km2 if km2 else None,
        "calibration_error": calibration_error(scores, hits),
    }
    if are_points(cases):
        by_points = point_scores(cases, threshold)
        by_points["false_alarms_per_km2"] = by_points["false_alarms"] / km2 if km2 else None
        figures = dict.fromkeys(figures) | {"threshold": float(threshold), "area_km2": km2} | by_points
    return {
        key: round(value, 6 if key.endswith("_km2") else 4) if isinstance(value, float) else value
        for key, value in figures.items()
    }
