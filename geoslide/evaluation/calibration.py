"""Making confidence mean the chance of matching a mapped landslide, and measuring how far it does."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import logit

LOWEST_FITTED = 0.1  # detections below this are so many, and so surely wrong, that they would swamp the rest


def fit(scores: np.ndarray, hits: np.ndarray) -> list[float]:
    """Slope and offset on the logit (Platt scaling). With few detections, they stay near 1 and 0."""
    x = logit(scores[scores >= LOWEST_FITTED].clip(max=1 - 1e-6))
    hits = hits[scores >= LOWEST_FITTED]

    def loss(line: np.ndarray) -> float:
        z = line[0] * x + line[1]
        return (np.logaddexp(0, z) - hits * z).sum() + 0.5 * ((line[0] - 1) ** 2 + line[1] ** 2)

    return minimize(loss, (1, 0), bounds=((0.2, 10), (-10, 10))).x.round(4).tolist()


def reliability(scores: np.ndarray, hits: np.ndarray) -> np.ndarray:
    """Rows of mean confidence, share of hits and count, for each tenth of confidence that has detections."""
    bins = np.minimum(scores * 10, 9).astype(int)
    rows = [
        (scores[own].mean(), hits[own].mean(), own.sum())
        for k in range(round(LOWEST_FITTED * 10), 10)
        if (own := bins == k).any()
    ]
    return np.reshape(rows, (-1, 3))


def calibration_error(scores: np.ndarray, hits: np.ndarray) -> float | None:
    confidence, share, count = reliability(scores, hits).T
    return float(np.average(np.abs(confidence - share), weights=count)) if len(count) else None
