"""What a method is worth in the clinic: its net benefit, and what it adds to BI-RADS."""

import math
from dataclasses import dataclass

import numpy as np

from sonoselect.base.arrays import Floats, Mask
from sonoselect.config.schema import RADIOLOGISTS
from sonoselect.evaluation.differences import between
from sonoselect.evaluation.pooling import Pool
from sonoselect.evaluation.regression import Coefficient, first_coefficient, log_odds
from sonoselect.evaluation.summary import Difference

TREAT_ALL = "treat all"


@dataclass(frozen=True)
class AddedValue:
    """`doubling` is the log odds ratio for each doubling of the method's odds, among scans of the
    same BI-RADS category."""

    difference: Difference
    doubling: Coefficient | None


def net_benefit(scores: Floats, positive: Mask, thresholds: Floats) -> Floats:
    """True positives minus false positives weighted by the threshold's odds, as a share of scans.

    `scores` is repeats x scans, and a scan is called positive from the threshold.
    """

    def called(side: Mask) -> Floats:
        ordered = np.sort(scores[:, side], axis=None)
        return np.asarray((len(ordered) - np.searchsorted(ordered, thresholds)) / scores.size)

    return np.asarray(called(positive) - called(~positive) * thresholds / (1 - thresholds))


def decision_curves(pool: Pool, thresholds: Floats) -> dict[str, Floats]:
    """For each method, the radiologists and `TREAT_ALL`, each on the scans that it answered."""
    curves = {}
    for name in (*pool.methods, RADIOLOGISTS):
        if (column := pool.columns.get(name)) is None or not column.known.any():
            continue
        scores = column.scores
        if name == RADIOLOGISTS:  # A category is no probability: they act from BI-RADS 4.
            scores = (column.predicted == len(pool.classes) - 1).astype(float)
        curves[name] = net_benefit(scores[:, column.known], pool.positive[column.known], thresholds)
    everyone = np.ones((1, len(pool.rows)))
    return curves | {TREAT_ALL: net_benefit(everyone, pool.positive, thresholds)}


def added_value(pool: Pool) -> list[AddedValue]:
    """Each method against the radiologists, as one family of comparisons."""
    if RADIOLOGISTS not in pool.columns:
        return []
    found = between(pool, [(name, RADIOLOGISTS) for name in pool.methods])
    return [AddedValue(each, _given_birads(pool, each.method)) for each in found]


def _given_birads(pool: Pool, name: str) -> Coefficient | None:
    shared = pool.shared([name, RADIOLOGISTS])
    categories = np.array([sample.birads or "" for sample in pool.samples])
    # A category of one class says nothing of the method, and its own weight would be infinite.
    mixed = np.intersect1d(categories[shared & pool.positive], categories[shared & ~pool.positive])
    rows = shared & np.isin(categories, mixed)
    indicators = categories[rows, None] == mixed
    doublings = log_odds(pool.columns[name].scores[:, rows]) / math.log(2)
    repeats = [(np.column_stack([each, indicators]), 0 * each) for each in doublings]
    return first_coefficient(repeats, pool.positive[rows], pool.groups[rows], pool.split)
