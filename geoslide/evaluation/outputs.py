"""The plot and the QGIS layer that show where a score comes from."""

from collections.abc import Sequence
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from matplotlib.figure import Figure

from geoslide.common.errors import GeoslideError
from geoslide.evaluation.calibration import reliability
from geoslide.evaluation.cases import Case
from geoslide.evaluation.matching import match, ranked
from geoslide.evaluation.points import are_points, inside
from geoslide.evaluation.scores import curve
from geoslide.geometry import boxes as box
from geoslide.geometry import geodesy


def draw_plot(path: Path, cases: Sequence[Case]) -> None:
    if are_points(cases):
        raise GeoslideError("An inventory of points gives no curves. Leave out --plot.")
    scores, hits = ranked(cases)
    points = curve(scores, hits, sum(len(case.truth) for case in cases))
    figure = Figure((10, 5), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.plot(points[:, 2], points[:, 1])
    if len(points):
        confidence, precision, recall, f1 = points[points[:, 3].argmax()]
        left.plot(recall, precision, "o", label=f"Best F1, {f1:.2f}, at confidence {confidence:.2f}")
        left.legend(loc="lower left")
    left.set(
        xlabel="Recall", ylabel="Precision", title="Precision and recall at box IoU 0.5", xlim=(0, 1), ylim=(0, 1.02)
    )
    right.plot((0, 1), (0, 1), ":", color="grey")
    bins = reliability(scores, hits)
    right.plot(bins[:, 0], bins[:, 1], "o-")
    for confidence, share, count in bins:
        right.annotate(f"{count:.0f}", (confidence, share), (4, -12), textcoords="offset points", fontsize=8)
    right.set(
        xlabel="Confidence", ylabel="Share that are hits", title="Reliability, with counts", xlim=(0, 1), ylim=(0, 1.02)
    )
    figure.savefig(path)


def matches_layer(cases: Sequence[Case], threshold: float) -> gpd.GeoDataFrame:
    """Hits and false alarms as they were outlined; misses as they were mapped, and points as small discs."""
    crs = cases[0].crs if len({case.crs for case in cases}) == 1 else geodesy.WGS84
    parts = []
    for case in cases:
        kept = case.found.scores >= threshold
        found = case.found[kept]
        overlap = np.full(len(found), np.nan)
        if are_points(cases):
            _, is_hit, points_found = inside(case, threshold)
            misses = shapely.buffer(case.points[~points_found], 5)
            missed_classes = np.full(len(misses), "landslide", object)
        else:
            hits = match(case)[kept]
            is_hit = hits >= 0
            overlap[is_hit] = box.iou(found.boxes[is_hit], case.boxes[hits[is_hit]])
            missed = np.setdiff1d(np.arange(len(case.truth)), hits)
            misses = shapely.buffer(case.truth[missed], 0)
            missed_classes = case.classes[missed]
        shapes = geodesy.placed(np.concatenate((found.shapes(), misses)), case.transform)
        blanks = np.full(len(misses), np.nan)
        columns = {
            "outcome": np.array([*np.where(is_hit, "hit", "false alarm").tolist(), *["miss"] * len(misses)], object),
            "class": np.concatenate((found.classes, missed_classes)),
            "confidence": np.concatenate((found.scores, blanks)),
            "iou": np.concatenate((overlap, blanks)).round(3),
            "scene": case.name,
            "geometry": geodesy.reprojected(shapes, case.crs, crs) if case.crs and crs else shapes,
        }
        parts.append(pd.DataFrame(columns))
    return gpd.GeoDataFrame(pd.concat(parts, ignore_index=True), geometry="geometry", crs=crs)
