"""The figures that `evaluate` reports. docs/evaluation.md defines them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely

from geoslide.evaluation.calibration import calibration_error
from geoslide.evaluation.cases import Case
from geoslide.evaluation.coco import coco_metrics
from geoslide.evaluation.matching import ranked


def curve(scores: np.ndarray, hits: np.ndarray, landslides: int) -> np.ndarray:
    """Rows of confidence, precision, recall and F1, one for each possible threshold."""
    last = np.flatnonzero(np.diff(scores, append=-1))
    found, kept = hits.cumsum()[last], last + 1
    return np.column_stack((scores[last], found / kept, found / max(1, landslides), 2 * found / (kept + landslides)))


def score(cases: Sequence[Case], threshold: float) -> dict[str, Any]:
    (scores, hits), landslides = ranked(cases), sum(len(case.truth) for case in cases)
    points, kept = curve(scores, hits, landslides), scores >= threshold
    best, precision, recall, f1 = points[points[:, 3].argmax()].tolist() if len(points) else (None, 0.0, 0.0, 0.0)
    found, alarms = int(hits[kept].sum()), int((~hits[kept]).sum())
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
        "outline_IoU": outline_iou(cases, threshold),
        "area_km2": km2,
        "false_alarms_per_km2": alarms / km2 if km2 else None,
        "calibration_error": calibration_error(scores, hits),
    }
    return {key: round(value, 4) if isinstance(value, float) else value for key, value in figures.items()}


def outline_iou(cases: Sequence[Case], threshold: float) -> float | None:
    """Of all landslide ground, over the cases whose labels are outlines. None if either side has only boxes."""
    cases = [case for case in cases if 2 * case.outlined.sum() >= len(case.outlined)]
    if not any(len(case.truth) for case in cases) or not any(case.found.outlines.any() for case in cases):
        return None
    shared = either = 0.0
    for case in cases:
        outlines = shapely.from_wkb(case.found.outlines[case.found.scores >= threshold])
        true, found = (shapely.get_parts(shapely.disjoint_subset_union_all(side)) for side in (case.truth, outlines))
        a, b = shapely.STRtree(found).query(true, "intersects")
        common = shapely.area(shapely.intersection(true[a], found[b])).sum()
        shared += common / case.pixel**2
        either += (shapely.area(true).sum() + shapely.area(found).sum() - common) / case.pixel**2
    return float(shared / either)
