"""Logistic regressions of the label on a method's log odds, with errors clustered by patient.

They describe the test scans' probabilities. No answer of a method is changed by them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sonoselect.base.arrays import Floats, Ints, Mask
from sonoselect.evaluation.delong import two_sided
from sonoselect.evaluation.pooling import Column, Pool
from sonoselect.evaluation.resampling import Z, from_student, to_student, widening
from sonoselect.evaluation.summary import Estimate

SMALLEST = 1e-6  # A probability of 0 or 1 has no log odds.
MOST_STEPS, MOST_HALVINGS = 40, 30


@dataclass(frozen=True)
class Coefficient:
    value: float
    error: float
    patients: int

    @property
    def estimate(self) -> Estimate:
        half = to_student(Z, self.patients) * self.error
        return Estimate(value=self.value, low=self.value - half, high=self.value + half)

    @property
    def p_value(self) -> float:
        """Of Wald's test against 0."""
        if not self.error > 0:
            return math.nan
        return two_sided(from_student(abs(self.value) / self.error, self.patients))


def log_odds(probabilities: Floats) -> Floats:
    inside = probabilities.clip(SMALLEST, 1 - SMALLEST)
    return np.asarray(np.log(inside / (1 - inside)))


def calibration(pool: Pool, column: Column) -> dict[str, Estimate]:
    """The slope, and the intercept with the slope held at 1; those that have a finite value."""
    known = column.known
    logits, ones = log_odds(column.scores[:, known]), np.ones(known.sum())
    models = {
        "calibration_slope": [(np.column_stack([each, ones]), 0 * each) for each in logits],
        "calibration_intercept": [(ones[:, None], each) for each in logits],
    }
    found = {
        key: first_coefficient(repeats, pool.positive[known], pool.groups[known], pool.split)
        for key, repeats in models.items()
    }
    return {key: each.estimate for key, each in found.items() if each}


def first_coefficient(
    repeats: Sequence[tuple[Floats, Floats]], positive: Mask, groups: Ints, split: str
) -> Coefficient | None:
    """The mean over repeats, each given as its predictors and its offset, with a sandwich error.

    None where the likelihood has no maximum, as when a predictor separates the classes.
    """
    patients = len(np.unique(groups))
    if patients < 2 or positive.all() or not positive.any():
        return None
    values, influence = [], np.zeros(len(positive))
    for predictors, offset in repeats:
        if (weights := _fit(predictors, offset, positive)) is None:
            return None
        residuals, information = _derivatives(predictors, predictors @ weights + offset, positive)
        values.append(weights[0])
        influence += predictors @ np.linalg.inv(information)[0] * residuals / len(repeats)
    by_patient = np.bincount(groups, influence)
    error = math.sqrt(patients / (patients - 1) * (by_patient @ by_patient))
    return Coefficient(float(np.mean(values)), widening(split) * error, patients)


def _fit(predictors: Floats, offset: Floats, positive: Mask) -> Floats | None:
    """Newton's method. A library's solver would add its import to every report."""

    def loss(weights: Floats) -> float:
        logits = predictors @ weights + offset
        return float(np.logaddexp(0, np.where(positive, -logits, logits)).sum())

    weights = np.zeros(predictors.shape[1])
    for _ in range(MOST_STEPS):
        residuals, information = _derivatives(predictors, predictors @ weights + offset, positive)
        if np.linalg.matrix_rank(information) < len(weights):
            return None
        step = np.linalg.solve(information, predictors.T @ residuals)
        if np.abs(step).max() < 1e-6:
            return np.asarray(weights + step)
        before = loss(weights)
        for _ in range(MOST_HALVINGS):
            if loss(weights + step) <= before + 1e-9:
                break
            step /= 2
        weights = weights + step
    return None


def _derivatives(predictors: Floats, logits: Floats, positive: Mask) -> tuple[Floats, Floats]:
    """The residuals and the information matrix, exact even where a probability rounds to 1."""
    yes, no = np.exp(-np.logaddexp(0, -logits)), np.exp(-np.logaddexp(0, logits))
    return np.where(positive, no, -yes), (predictors.T * (yes * no)) @ predictors
