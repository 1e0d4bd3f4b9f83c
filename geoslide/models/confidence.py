"""From a network's scores to confidences, and back."""

import numpy as np

# The fitted line falls to nothing for faint scores, which in a new region are often right. So a score keeps this share
# of its value at least, and a low --confidence still reaches it.
LEAST_SHARE = 0.2
JUST_UNDER = 0.5  # of the threshold: candidates from there up are counted, as zero is a claim too


def calibrated(scores: np.ndarray, slope: float, offset: float) -> np.ndarray:
    return np.maximum(rescale(scores, slope, offset), scores * LEAST_SHARE)


def score_of(confidence: float, slope: float, offset: float) -> float:
    on_line = float(rescale(np.array(confidence), 1 / slope, -offset / slope))
    return min(on_line, confidence / LEAST_SHARE)


def rescale(scores: np.ndarray, slope: float, offset: float) -> np.ndarray:
    """A straight line on the scores' logits."""
    scores = np.clip(np.asarray(scores, float), 1e-9, 1 - 1e-9)
    logits = np.log(scores / (1 - scores))
    return 1 / (1 + np.exp(-slope * logits - offset))
