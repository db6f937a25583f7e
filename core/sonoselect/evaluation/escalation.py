"""A selector under a budget, against random choice at the same cost."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from sonoselect.base.arrays import Floats
from sonoselect.evaluation.pooling import Column, Pool, pick
from sonoselect.evaluation.resampling import Draws, Resamples, positive_auc
from sonoselect.evaluation.summary import CostPoint

BUDGETS = np.linspace(0, 1, 21)
T = TypeVar("T")


def random_choice_auc(pool: Pool, column: Column, draws: Resamples) -> Draws:
    """The expected AUC if the same share of scans, drawn at random, got the costly classifier."""
    assert column.escalation is not None
    aucs = _pairings(pool, column, lambda scores: draws.auc(scores, pool.positive, column.known))
    asked = draws.ratio(column.escalation.asked, column.known).values
    return Draws(_expected([each.values for each in aucs], asked), aucs[0].patients)


def cost_curve(pool: Pool, column: Column) -> list[CostPoint]:
    """The AUC at each budget, spent in each fold in the order of the selector's priority."""
    if column.escalation is None:
        return []
    known = column.known

    def auc(scores: Floats) -> float:
        return float(np.mean([positive_auc(each[known], pool.positive[known]) for each in scores]))

    # Priorities come from each fold's own model, so only their order within a fold counts.
    place = np.ones(column.scores.shape)
    for fold in pool.folds:
        repeat, rows = pool.repeats.index(fold.repeat), np.searchsorted(pool.rows, fold.test)
        rows = rows[known[rows]]
        # Ties are broken at random, because scans are often sorted by class.
        rows = np.random.default_rng(0).permutation(rows)
        order = np.argsort(-column.escalation.priority[repeat, rows], kind="stable")
        place[repeat, rows[order]] = (np.arange(len(rows)) + 0.5) / len(rows)
    cheap, costly = _cheap_and_costly(column)
    at_random = _expected([np.array(each) for each in _pairings(pool, column, auc)], BUDGETS)
    return [
        CostPoint(asked=budget, auc=auc(np.where(place < budget, costly, cheap)), random=random)
        for budget, random in zip(BUDGETS.round(2), at_random, strict=True)
    ]


def _cheap_and_costly(column: Column) -> tuple[Floats, Floats]:
    """Their scores. Where one of the two has no answer, the other's stands."""
    assert column.options is not None and column.escalation is not None  # noqa: PT018
    cheap = pick(column.options, column.escalation.cheap)[..., -1]
    costly = pick(column.options, column.escalation.costly)[..., -1]
    cheap = np.where(np.isnan(cheap), column.scores, cheap)
    return cheap, np.where(np.isnan(costly), cheap, costly)


def _pairings(pool: Pool, column: Column, auc: Callable[[Floats], T]) -> list[T]:
    """The AUC for each way of giving the positive and the negative scans to the two classifiers."""
    both = _cheap_and_costly(column)
    return [auc(np.where(pool.positive, ours, theirs)) for ours in both for theirs in both]


def _expected(pairings: list[Floats], share: Floats) -> Floats:
    """AUC is a mean over pairs of a positive and a negative scan, so its mean over all random
    draws is exact: each pairing counts by the chance that a pair gets it."""
    neither, negative_only, positive_only, both = pairings
    one = negative_only + positive_only
    return (1 - share) ** 2 * neither + share * (1 - share) * one + share**2 * both
