"""Intervals from resampling patients. All repeats of a patient are drawn together."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from sonoselect.base.arrays import Array, Floats, Ints, Mask
from sonoselect.base.scores import weighted_auc
from sonoselect.evaluation.delong import two_sided
from sonoselect.evaluation.summary import Estimate

LEVEL = 0.95
Z = NormalDist().inv_cdf((1 + LEVEL) / 2)
# In cross-validation each patient also shapes the other folds' models, which resampling cannot
# see. Without this factor, benchmarks/intervals.py finds intervals about two points short.
SHARED_TRAINING = 1.1
CELLS_AT_ONCE = 1 << 22


def widening(split: str) -> float:
    return SHARED_TRAINING if split == "cv" else 1


def to_student(normal: float, patients: int) -> float:
    """A normal quantile as Student's, for an error that is itself estimated (Fisher)."""
    return normal + (normal**3 + normal) / (4 * max(patients - 1, 1))


def from_student(student: float, patients: int) -> float:
    """The inverse of `to_student`: the one real root of its cubic."""
    cubic = 1 / (4 * max(patients - 1, 1))
    scale = 2 * math.sqrt((1 + cubic) / (3 * cubic))
    return scale * math.sinh(math.asinh(3 * student / ((1 + cubic) * scale)) / 3)


@dataclass(frozen=True, eq=False)
class Draws:
    """A statistic on the data, then on each resample; and how many patients it rests on."""

    values: Floats
    patients: int

    def __sub__(self, other: "Draws") -> "Draws":
        return Draws(self.values - other.values, min(self.patients, other.patients))

    @property
    def error(self) -> float:
        """The standard error, or NaN if there are no resamples."""
        finite = self.values[1:][np.isfinite(self.values[1:])]
        return float(finite.std()) if len(finite) > 1 else math.nan

    def widened(self, critical: float = Z) -> float:
        return to_student(critical, self.patients)

    def at_least(self, error: float) -> "Draws":
        """These draws, spread out until their standard error is no smaller than that."""
        if not 1e-12 < self.error < error:
            return self
        spread = (self.values - self.values[0]) * error / self.error
        return Draws(self.values[0] + spread, self.patients)

    def share(self) -> Estimate:
        """Wilson's interval, for as many independent cases as would give this error."""
        value, error = float(self.values[0]), self.error
        if math.isnan(value + error):
            return Estimate(value=value)
        count = value * (1 - value) / error**2 if error > 1e-9 else self.patients
        spread = self.widened() ** 2 / max(count, 1e-9)
        half = math.sqrt(max(spread * value * (1 - value), 0) + spread**2 / 4)
        low, high = ((value + spread / 2 + sign * half) / (1 + spread) for sign in (-1, 1))
        return Estimate(value=value, low=max(low, 0), high=min(high, 1))

    def symmetric(self, critical: float = Z) -> Estimate:
        value, half = float(self.values[0]), self.widened(critical) * self.error
        return Estimate(value=value, low=value - half, high=value + half)

    def percentiles(self) -> Estimate:
        """For ratios of differences, whose errors are far from normal."""
        finite = self.values[np.isfinite(self.values)]
        ends = np.quantile(
            finite if len(finite) else [math.nan], [(1 - LEVEL) / 2, (1 + LEVEL) / 2]
        )
        return Estimate(value=self.values[0], low=ends[0], high=ends[1])


class Resamples:
    """The same draws serve every method, which pairs their differences."""

    def __init__(self, groups: Ints, count: int, split: str = "test") -> None:
        self._widening = widening(split)
        self._groups, patients = groups, int(groups.max()) + 1
        rng = np.random.default_rng(0)
        self._counts = np.ones((patients, 1 + count), np.float32)
        for column in self._counts.T[1:]:
            column[:] = np.bincount(rng.integers(patients, size=patients), minlength=patients)

    def ratio(self, values: Array, among: Mask) -> Draws:
        """The mean of `values` (repeats x scans) where `among` (that, or scans) is true."""
        values, among = np.broadcast_arrays(np.atleast_2d(values), among)
        parts = np.where(among, values, 0).sum(axis=0), among.sum(axis=0)
        sums = np.array([np.bincount(self._groups, part, len(self._counts)) for part in parts])
        if values.dtype == bool:  # Counts add up exactly, in whatever order threads take them.
            totals = (sums.astype(np.float32) @ self._counts).astype(float)
        else:
            totals = np.einsum("kp,pr->kr", sums.astype(np.float32), self._counts).astype(float)
        totals[:, 0] = sums.sum(axis=1)
        with np.errstate(invalid="ignore"):
            return self._draws(totals[0] / totals[1], int(np.count_nonzero(sums[1])))

    def auc(self, scores: Floats, positive: Mask, among: Mask) -> Draws:
        """The mean over repeats of the AUC of `scores` (repeats x scans)."""
        groups, positive = self._groups[among], positive[among]
        blocks = []
        step = max(CELLS_AT_ONCE // max(len(groups), 1), 1)
        for start in range(0, self._counts.shape[1], step):
            weights = self._counts[groups, start : start + step].T
            blocks.append(
                np.mean([weighted_auc(s[among], positive, weights) for s in scores], axis=0)
            )
        patients = min(len(np.unique(groups[side])) for side in (positive, ~positive))
        return self._draws(np.concatenate(blocks), patients)

    def _draws(self, values: Floats, patients: int) -> Draws:
        return Draws(values[0] + self._widening * (values - values[0]), patients)


def positive_auc(scores: Floats, positive: Mask) -> float:
    """The AUC of one score for each scan, with no resamples."""
    return float(weighted_auc(scores, positive, np.ones((1, len(scores))))[0])


def mean_of(parts: Sequence[Draws]) -> Draws:
    """The mean of those that are defined."""
    present = [each for each in parts if each.patients] or parts
    values = np.mean([each.values for each in present], axis=0)
    return Draws(values, min(each.patients for each in present))


def defined(metrics: Mapping[str, Draws]) -> dict[str, Draws]:
    """Those that have a value on these scans."""
    return {key: each for key, each in metrics.items() if np.isfinite(each.values[0])}


def together(differences: Sequence[Draws]) -> list[Estimate]:
    """Simultaneous intervals for differences between shares, such as AUCs.

    They come from the largest studentised deviation in each resample.
    """
    largest = _largest_deviations(differences)
    critical = max(float(np.quantile(largest, LEVEL)), Z) if len(largest) else Z
    return [
        Estimate(value=each.value, low=max(each.low, -1), high=min(each.high, 1))
        for each in (difference.symmetric(critical) for difference in differences)
    ]


def adjusted_p_values(differences: Sequence[Draws]) -> list[float]:
    """Each is below 0.05 exactly when its interval from `together` is clear of zero."""
    largest = np.sort(_largest_deviations(differences))

    def adjusted(each: Draws) -> float:
        if not each.error > 1e-12:
            return 1.0 if abs(each.values[0]) < 1e-12 else math.nan
        z = from_student(abs(each.values[0]) / each.error, each.patients)
        resampled = float(np.interp(z, largest, np.linspace(1, 0, len(largest))))
        # Past the last resample, Bonferroni's bound takes over.
        far_out = min(len(differences) * two_sided(z), 1 / len(largest))
        return max(resampled, two_sided(z), far_out)

    return list(map(adjusted, differences))


def _largest_deviations(differences: Sequence[Draws]) -> Floats:
    deviations = [
        np.nan_to_num(np.abs(each.values[1:] - each.values[0]) / each.error)
        for each in differences
        if each.error > 1e-12
    ]
    return np.max(deviations, axis=0) if deviations else np.zeros(0)
