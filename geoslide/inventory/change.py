"""What the comparison with an earlier image makes of each landslide."""

import numpy as np

OLD = 0.85  # of a landslide was there before: it is old
NEW = 0.25  # less than this was: it is new
UNKNOWN = 0.35  # of it cannot be compared
LARGE_SHIFT = 20.0  # metres


def changes(history: np.ndarray) -> np.ndarray:
    """None where there was no --before."""
    old, unknown, _ = history.T
    conditions = (np.isnan(old), unknown > UNKNOWN, old >= OLD, old > NEW)
    return np.select(conditions, np.array([None, "unknown", "old", "enlarged"], object), "new")


def new_areas(history: np.ndarray, areas: np.ndarray) -> np.ndarray:
    change = changes(history)
    shares = np.select((change == "new", change == "enlarged", change == "old"), (1, 1 - history[:, 0], 0), np.nan)
    return (shares * areas).round(1)


def doubt_about_register(history: np.ndarray) -> str | None:
    shifts = history[history[:, 1] < UNKNOWN, 2]
    large = shifts[shifts > LARGE_SHIFT]
    if len(large) > len(shifts) / 5:
        return f"The earlier image lies about {np.median(large):.0f} m out of register. Check the result, or mend that."
    if np.isnan(shifts).sum() > len(shifts) / 2:
        return (
            "The earlier image could not be matched around most landslides, so old ones may be called new. "
            "It may be over 45 m out of register, or look too different."
        )
    return None
