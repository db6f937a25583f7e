"""Paired differences in AUC, each on the scans that both sides answered."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from sonoselect.base.arrays import Floats, Mask
from sonoselect.evaluation.delong import AucTest, compare_aucs
from sonoselect.evaluation.pooling import Pool, answered, pick
from sonoselect.evaluation.resampling import Draws, Resamples, adjusted_p_values, together
from sonoselect.evaluation.summary import Difference

BEST_SINGLE = "each fold's best classifier on training data"
RANDOM_CHOICE = "random choice at the same cost"
Metrics = Mapping[str, Mapping[str, Draws]]


@dataclass(frozen=True, eq=False)
class _Pair:
    """`reference_scores` are repeats x scans. Random choice has none."""

    method: str
    reference: str
    shared: Mask
    method_auc: Draws
    reference_auc: Draws
    reference_scores: Floats | None = None

    def test(self, pool: Pool) -> AucTest:
        if self.reference_scores is None:
            return AucTest(math.nan, math.nan, "")
        own, other = pool.columns[self.method].scores, self.reference_scores
        rows = self.shared
        return compare_aucs(own[:, rows], other[:, rows], pool.positive[rows], pool.groups[rows])


def differences(pool: Pool, metrics: Metrics, draws: Resamples) -> list[Difference]:
    """Each selector against its best classifier on training data, and under a budget against
    random choice; without selectors, each classifier against the first; and the pairs that the
    experiment asks for."""
    distinct = {(each.method, each.reference): each for each in _pairs(pool, metrics, draws)}
    return _as_one_family(pool, distinct.values())


def between(pool: Pool, names: Iterable[tuple[str, str]]) -> list[Difference]:
    """These pairs of a method and its reference, adjusted for their own number."""
    draws = Resamples(pool.groups, pool.record.evaluation.resamples, pool.split)
    return _as_one_family(pool, (_by_name(pool, {}, draws, *pair) for pair in names))


def named_pairs(pool: Pool) -> list[tuple[str, str]]:
    """The pairs of methods that are compared by name."""
    first, *others = pool.classifiers
    by_default = [] if pool.selectors else [(name, first) for name in others]
    return [*by_default, *pool.record.evaluation.pairs]


def _as_one_family(pool: Pool, candidates: Iterable[_Pair]) -> list[Difference]:
    pairs = [each for each in candidates if np.isfinite(each.method_auc.values[0])]
    tests = [each.test(pool) for each in pairs]
    # With the larger of the two errors, no adjusted p-value is below its unadjusted one.
    gaps = [
        (pair.method_auc - pair.reference_auc).at_least(test.error)
        for pair, test in zip(pairs, tests, strict=True)
    ]
    results = zip(pairs, tests, together(gaps), adjusted_p_values(gaps), strict=True)
    return [
        Difference(
            method=pair.method,
            reference=pair.reference,
            auc=gap,
            scans=pair.shared.sum(),
            method_auc=pair.method_auc.share(),
            reference_auc=pair.reference_auc.share(),
            test=test.name,
            p_value=test.p_value,
            p_adjusted=adjusted,
        )
        for pair, test, gap, adjusted in results
    ]


def _auc(pool: Pool, metrics: Metrics, draws: Resamples, name: str, shared: Mask) -> Draws:
    column = pool.columns[name]
    if "auc" in metrics.get(name, {}) and np.array_equal(shared, column.known):
        return metrics[name]["auc"]
    return draws.auc(column.scores, pool.positive, shared)


def _by_name(pool: Pool, metrics: Metrics, draws: Resamples, method: str, reference: str) -> _Pair:
    shared = pool.shared([method, reference])
    own, other = (_auc(pool, metrics, draws, name, shared) for name in (method, reference))
    return _Pair(method, reference, shared, own, other, pool.columns[reference].scores)


def _pairs(pool: Pool, metrics: Metrics, draws: Resamples) -> Iterator[_Pair]:
    auc, by_name = partial(_auc, pool, metrics, draws), partial(_by_name, pool, metrics, draws)
    for name in pool.selectors:
        column = pool.columns[name]
        assert column.options is not None and column.favourite is not None  # noqa: PT018
        best = pick(column.options, column.favourite)
        if classifier := _classifier_with(pool, best):
            yield by_name(name, classifier)
        else:
            shared = column.known & answered(best)
            usual = draws.auc(best[..., -1], pool.positive, shared)
            yield _Pair(name, BEST_SINGLE, shared, auc(name, shared), usual, best[..., -1])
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
