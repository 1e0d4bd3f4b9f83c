"""Scores against an inventory of points alone, as many landslides are published."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely

from geoslide.evaluation.cases import Case


def are_points(cases: Sequence[Case]) -> bool:
    return any(len(case.points) for case in cases) and not any(len(case.truth) for case in cases)


def inside(case: Case, threshold: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The detections' shapes; which of them hold a point; and which points fall in one."""
    shapes = case.found[case.found.scores >= threshold].shapes()
    detection, point = shapely.STRtree(case.points).query(shapes, "intersects")
    return shapes, np.isin(np.arange(len(shapes)), detection), np.isin(np.arange(len(case.points)), point)


def point_scores(cases: Sequence[Case], threshold: float) -> dict[str, Any]:
    """A hit is a point in a detection, and a false alarm a detection with no point."""
    _, holding, found = (np.concatenate(parts) for parts in zip(*(inside(case, threshold) for case in cases)))
    recall = float(found.mean()) if len(found) else 0.0
    precision = float(holding.mean()) if len(holding) else 0.0
    f1 = 2 * precision * recall / (precision + recall or 1)
    counts = {"hits": int(found.sum()), "misses": int((~found).sum()), "false_alarms": int((~holding).sum())}
    return {
        "landslides": len(found),
        "precision": precision,
        "recall": recall,
        "F1": f1,
        "F1_at_threshold": f1,
        **counts,
    }
