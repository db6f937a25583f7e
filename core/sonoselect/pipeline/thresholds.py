"""From probabilities to decisions."""

import math

import numpy as np

from sonoselect.base.arrays import Floats, Ints


def threshold_for(positive_scores: Floats, sensitivity: float) -> float:
    """The highest threshold that a new positive scan reaches with at least that probability.

    A new score falls below the k-th lowest of n with probability k / (n + 1). With too few scans
    for any k, it is the lowest.
    """
    if not len(positive_scores):
        return 0.0
    rank = math.floor((1 - sensitivity) * (len(positive_scores) + 1) + 1e-9)
    return float(np.sort(positive_scores)[min(max(rank, 1), len(positive_scores)) - 1])


def decide(probabilities: Floats, threshold: float) -> Ints:
    """The class of each answer: by the threshold for two classes, else the likeliest."""
    if probabilities.shape[-1] == 2:
        return (probabilities[..., 1] >= threshold).astype(np.intp)
    return np.asarray(probabilities.argmax(axis=-1), np.intp)
