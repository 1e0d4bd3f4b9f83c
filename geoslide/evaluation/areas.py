"""Scores by area: how much of the mapped ground was found, and how much of the found ground is mapped."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from geoslide.evaluation.cases import Case
from geoslide.geometry.shapes import patches

PAIRS_AT_ONCE = 10_000  # bounds the memory that their intersections take


class Areas(NamedTuple):
    mapped: float
    found: float
    shared: float


def with_outlines(cases: Sequence[Case]) -> list[Case]:
    """Those whose labels are mostly outlines; none, if the detections are only boxes."""
    only_boxes = any(len(case.found) for case in cases) and not any(case.found.outlines.any() for case in cases)
    return [] if only_boxes else [case for case in cases if 2 * case.outlined.sum() >= len(case.outlined)]


def shared_areas(shapes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """How much of each shape lies in `others`, which do not overlap."""
    own, other = shapely.STRtree(others).query(shapes, "intersects")
    parts = [slice(start, start + PAIRS_AT_ONCE) for start in range(0, len(own) + 1, PAIRS_AT_ONCE)]
    areas = [shapely.area(shapely.intersection(shapes[own[part]], others[other[part]])) for part in parts]
    return np.bincount(own, np.concatenate(areas), len(shapes))


def ignored_areas(shapes: np.ndarray, case: Case) -> np.ndarray:
    if not len(case.ignored):
        return np.zeros(len(shapes))
    return shared_areas(shapes, patches(shapely.difference(case.ignored, shapely.union_all(case.truth))))


def areas_of(case: Case, threshold: float) -> Areas:
    """In the case's plane."""
    mapped = patches(case.truth)
    found = patches(case.found[case.found.scores >= threshold].shapes())
    counted = shapely.area(found).sum() - ignored_areas(found, case).sum()
    return Areas(shapely.area(mapped).sum(), counted, shared_areas(found, mapped).sum())


def area_scores(cases: Sequence[Case], threshold: float) -> dict[str, float | None]:
    """Images are summed in their stored pixels. A score that the cases cannot give is None."""
    cases = with_outlines(cases)
    areas = np.reshape([areas_of(case, threshold) for case in cases], (-1, 3))
    mapped, found, shared = (np.array([case.pixel**-2 for case in cases]) @ areas).tolist()
    measured = bool(cases) and all(case.metres for case in cases)
    km2 = Areas(*(np.array([(case.metres or 0) ** 2 for case in cases]) @ areas / 1e6).tolist())
    return {
        "area_recall": shared / mapped if mapped else None,
        "area_precision": shared / (found or 1) if mapped else None,
        "area_F1": 2 * shared / (mapped + found) if mapped else None,
        "outline_IoU": shared / (mapped + found - shared) if mapped else None,
        "mapped_km2": km2.mapped if measured else None,
        "found_km2": km2.shared if measured else None,
        "false_km2": max(0.0, km2.found - km2.shared) if measured else None,
    }


def area_f1_by_threshold(cases: Sequence[Case], thresholds: np.ndarray) -> np.ndarray | None:
    """For a model's own detections, whose outlines never overlap."""
    totals = np.zeros((3, len(thresholds)))
    for case in with_outlines(cases):
        mapped = patches(case.truth)
        shapes = shapely.from_wkb(case.found.outlines)
        kept = case.found.scores >= thresholds[:, None]
        totals[0] += shapely.area(mapped).sum() / case.pixel**2
        totals[1] += kept @ (np.nan_to_num(shapely.area(shapes)) - ignored_areas(shapes, case)) / case.pixel**2
        totals[2] += kept @ shared_areas(shapes, mapped) / case.pixel**2
    mapped, found, shared = totals
    return 2 * shared / (mapped + found) if mapped.any() else None
