"""Paired differences in AUC, each on the scans that both sides answered."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from sonoselect.base.arrays import Floats, Mask
from sonoselect.evaluation.pooling import Pool, answered, pick
from sonoselect.evaluation.resampling import Draws, Resamples, together
from sonoselect.evaluation.summary import Difference

BEST_SINGLE = "the best single classifier"
RANDOM_CHOICE = "random choice at the same cost"
Metrics = Mapping[str, Mapping[str, Draws]]


@dataclass(frozen=True, eq=False)
class _Pair:
    method: str
    reference: str
    shared: Mask
    method_auc: Draws
    reference_auc: Draws


def differences(pool: Pool, metrics: Metrics, draws: Resamples) -> list[Difference]:
    """Each selector against its best classifier on training data, and under a budget against
    random choice; without selectors, each classifier against the first; and the pairs that the
    experiment asks for."""
    distinct = {(each.method, each.reference): each for each in _pairs(pool, metrics, draws)}
    pairs = [each for each in distinct.values() if np.isfinite(each.method_auc.values[0])]
    gaps = together([each.method_auc - each.reference_auc for each in pairs])
    return [
        Difference(
            method=pair.method,
            reference=pair.reference,
            auc=gap,
            scans=pair.shared.sum(),
            method_auc=pair.method_auc.share(),
            reference_auc=pair.reference_auc.share(),
        )
        for pair, gap in zip(pairs, gaps, strict=True)
    ]


def named_pairs(pool: Pool) -> list[tuple[str, str]]:
    """The pairs of methods that are compared by name."""
    first, *others = pool.classifiers
    by_default = [] if pool.selectors else [(name, first) for name in others]
    return [*by_default, *pool.record.evaluation.pairs]


def _pairs(pool: Pool, metrics: Metrics, draws: Resamples) -> Iterator[_Pair]:
    def auc(name: str, shared: Mask) -> Draws:
        column = pool.columns[name]
        if "auc" in metrics[name] and np.array_equal(shared, column.known):
            return metrics[name]["auc"]
        return draws.auc(column.scores, pool.positive, shared)

    def by_name(method: str, reference: str) -> _Pair:
        shared = pool.shared([method, reference])
        return _Pair(method, reference, shared, auc(method, shared), auc(reference, shared))

    for name in pool.selectors:
        column = pool.columns[name]
        assert column.options is not None and column.favourite is not None  # noqa: PT018
        best = pick(column.options, column.favourite)
        if classifier := _classifier_with(pool, best):
            yield by_name(name, classifier)
        else:
            shared = column.known & answered(best)
            usual = draws.auc(best[..., -1], pool.positive, shared)
            yield _Pair(name, BEST_SINGLE, shared, auc(name, shared), usual)
        if at_random := metrics[name].get("auc_random_choice"):
            yield _Pair(name, RANDOM_CHOICE, column.known, auc(name, column.known), at_random)
    for first, second in named_pairs(pool):
        if first in pool.columns and second in pool.columns:
            yield by_name(first, second)


def _classifier_with(pool: Pool, probabilities: Floats) -> str | None:
    """The classifier that gave all these answers, if one did."""
    for name in pool.classifiers:
        if np.array_equal(pool.columns[name].probabilities, probabilities, equal_nan=True):
            return name
    return None
