"""How much each feature moved a classifier's answer away from that for the median training scan."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sonoselect.base.arrays import Floats

MOST_ORDERINGS, MOST_PROBES = 16, 4096
# Trees and neighbours give probabilities of exactly 0, whose logit would swamp all else.
FLOOR = 1e-3


@dataclass(frozen=True, eq=False)
class Shapley:
    """`baseline`, the logit of the median training scan, and `contributions` add up to `logit`."""

    baseline: float
    contributions: Floats
    logit: float


def shapley(
    predict: Callable[[Floats], Floats], values: Floats, median: Floats, label: int
) -> Shapley:
    """Shapley values of the logit of one class, from orderings in which the median's features are
    swapped for these `values` one by one.

    Each ordering adds up exactly, and for an additive model such as logistic regression all agree.
    """
    count, rng = len(values), np.random.default_rng(0)
    pairs = int(np.clip(MOST_PROBES // (2 * count), 1, MOST_ORDERINGS // 2))
    forwards = np.array([rng.permutation(count) for _ in range(pairs)])
    turns = np.vstack([forwards, count - 1 - forwards])  # When each feature is swapped.
    is_swapped = turns[:, None, :] < np.arange(count + 1)[:, None]
    probes = np.where(is_swapped, values, median).reshape(-1, count)
    logits = _logits(predict(probes), label).reshape(len(turns), count + 1)
    contributions = np.take_along_axis(np.diff(logits), turns, axis=1).mean(axis=0)
    return Shapley(float(logits[0, 0]), contributions, float(logits[0, -1]))


def _logits(probabilities: Floats, label: int) -> Floats:
    own, others = probabilities[:, label], np.delete(probabilities, label, axis=1).sum(axis=1)
    floor = 0 if own.all() and others.all() else FLOOR
    return np.asarray(np.log(np.maximum(own, floor)) - np.log(np.maximum(others, floor)))
