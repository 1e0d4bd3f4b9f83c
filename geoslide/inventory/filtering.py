"""Which of the merged detections are landslides to report: large enough, not old, and not on flat ground."""

import logging
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from geoslide.common.errors import GeoslideError
from geoslide.engine.record import Entry
from geoslide.geometry.detections import ROWS_AT_ONCE, Detections
from geoslide.inventory import terrain
from geoslide.inventory.change import changes
from geoslide.rasters.dem import open_dems
from geoslide.rasters.placing import Placement

log = logging.getLogger(__name__)


class Filtered(NamedTuple):
    keep: np.ndarray
    terrain: np.ndarray | None  # each detection's terrain.FIELDS, if any scene has a DEM
    counts: Counter[str]  # of those left out as old or flat, and of those whose slope could not be judged


def filtered(found: Detections, owner: np.ndarray, entries: Sequence[Entry]) -> Filtered:
    """What could not be compared or measured stays."""

    def setting(name: str) -> np.ndarray:
        return np.array([getattr(entry, name) for entry in entries])[owner]

    keep = found.measured().sizes["area"] >= setting("least_pixels")
    old = keep & (changes(found.history) == "old") & ~setting("keep_old").astype(bool)
    keep &= ~old
    counts = Counter(old=int(old.sum()))
    if not any(entry.dem for entry in entries):
        return Filtered(keep, None, counts)
    measures = measure_terrain(found, owner, entries, keep)
    steepest, complete = measures[:, -2:].T
    no_slope_seen = keep & ~(steepest >= setting("min_slope")) & setting("dem").astype(bool)
    flat = no_slope_seen & (complete == 1)
    counts["flat"] = int(flat.sum())
    counts["slope_unknown"] = int((no_slope_seen & ~flat).sum())
    return Filtered(keep & ~flat, measures[:, :-2], counts)


def measure_terrain(found: Detections, owner: np.ndarray, entries: Sequence[Entry], wanted: np.ndarray) -> np.ndarray:
    measures = np.full((len(found), len(terrain.FIELDS) + 2), np.nan)
    placement = Placement([entry.footprint for entry in entries])
    for path in {entry.dem for entry in entries if entry.dem}:
        try:
            dems = open_dems(path)
        except GeoslideError as error:  # of an earlier run: one that was given now has been opened already
            log.warning("Earlier scenes lose their terrain. %s", error)
            continue
        has_dem = wanted & np.array([entry.dem == path for entry in entries])[owner]
        for crs, in_crs in placement.by_crs(owner):
            rows = np.flatnonzero(has_dem & in_crs)
            rows = rows[np.lexsort((found.boxes[rows, 1], owner[rows]))]  # so that each part is of one place
            for start in range(0, len(rows) if crs else 0, ROWS_AT_ONCE):
                part = rows[start : start + ROWS_AT_ONCE]
                measures[part] = terrain.terrain(placement.on_map(found[part].shapes(), owner[part]), crs or "", dems)
    return measures
