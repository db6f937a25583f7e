"""DeLong's test of two AUCs on the same scans, in Obuchowski's form for clustered scans.

With one scan for each patient, the two are the same test.
"""

import math
from dataclasses import dataclass

import numpy as np

from sonoselect.base.arrays import Floats, Ints, Mask

DELONG, OBUCHOWSKI = "DeLong", "Obuchowski"


@dataclass(frozen=True)
class AucTest:
    """A difference in AUC, its standard error, and the name of the test."""

    difference: float
    error: float
    name: str

    @property
    def p_value(self) -> float:
        if self.error > 1e-12:
            return two_sided(self.difference / self.error)
        is_same = self.error >= 0 and abs(self.difference) < 1e-12
        return 1.0 if is_same else math.nan


def two_sided(z: float) -> float:
    """The p-value of a standard normal statistic."""
    return math.erfc(abs(z) / math.sqrt(2))


def compare_aucs(first: Floats, second: Floats, positive: Mask, groups: Ints) -> AucTest:
    """`first` minus `second`. Scores are repeats x scans, and the AUC is the mean over repeats."""
    patients, groups = np.unique(groups, return_inverse=True)
    name = DELONG if len(patients) == len(groups) else OBUCHOWSKI
    gaps = _placements(first, positive) - _placements(second, positive)
    difference = float(gaps[positive].mean())
    variance, shares = 0.0, []
    for side in (positive, ~positive):
        if (count := len(np.unique(groups[side]))) < 2:
            return AucTest(difference, math.nan, name)
        share = np.bincount(groups[side], gaps[side] - difference, len(patients)) / side.sum()
        variance += count / (count - 1) * (share @ share)
        shares.append(share)
    # Patients who have scans of both classes tie the two parts together.
    variance += 2 * len(patients) / (len(patients) - 1) * (shares[0] @ shares[1])
    return AucTest(difference, math.sqrt(max(variance, 0)), name)


def _placements(scores: Floats, positive: Mask) -> Floats:
    """For each scan, the share of the other class that it is rightly ordered with."""

    def share_below(values: Floats, others: Floats) -> Floats:
        ordered = np.sort(others)
        ranks = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
        return np.asarray(ranks / (2 * len(others)))

    placements = np.empty(scores.shape)
    for own, repeat in zip(placements, scores, strict=True):
        own[positive] = share_below(repeat[positive], repeat[~positive])
        own[~positive] = 1 - share_below(repeat[~positive], repeat[positive])
    return np.asarray(placements.mean(axis=0))
