"""Paired differences in AUC, and what they amount to in words."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from sonoselect.evaluation.pooling import Pool, pick
from sonoselect.evaluation.resampling import Draws, Resamples, together
from sonoselect.evaluation.summary import Difference

BEST_SINGLE = "the best single classifier"


def differences(pool: Pool, aucs: Mapping[str, Draws], draws: Resamples) -> list[Difference]:
    """Each selector against its best classifier on training data; without selectors, each
    classifier against the first; and the pairs that the experiment asks for."""
    pairs: dict[tuple[str, str], Draws] = {}
    selectors = [m.name for m in pool.record.methods if m.kind == "selector" and not m.exploratory]
    for name in selectors:
        column = pool.columns[name]
        assert column.options is not None and column.favourite is not None  # noqa: PT018
        scores = pick(column.options, column.favourite)[..., -1]
        same = [c for c in pool.classifiers if np.array_equal(pool.columns[c].scores, scores)]
        if name in aucs:
            usual = aucs[same[0]] if same else draws.auc(scores, pool.malignant, column.known)
            pairs[name, same[0] if same else BEST_SINGLE] = aucs[name] - usual
    asked = [] if selectors else [(name, pool.classifiers[0]) for name in pool.classifiers[1:]]
    for first, second in [*asked, *pool.record.evaluation.pairs]:
        if first in aucs and second in aucs:
            pairs[first, second] = aucs[first] - aucs[second]
    return [
        Difference(method=method, reference=reference, auc=estimate)
        for (method, reference), estimate in zip(pairs, together(list(pairs.values())), strict=True)
    ]


def verdict(pool: Pool, found: Sequence[Difference]) -> list[str]:
    if pool.malignant.all() or not pool.malignant.any():
        return ["These scans are all malignant, or none is, so there is no AUC to compare."]
    selectors = {name for name, column in pool.columns.items() if column.kind == "selector"}
    sentences: list[str] = []
    for reference in dict.fromkeys(each.reference for each in found):
        against = [each for each in found if each.reference == reference]
        alone = reference in pool.classifiers and any(d.method in selectors for d in against)
        everyone = len(against) > 1 and {d.method for d in against} == selectors
        sentences += _sentences(against, f"{reference} alone" if alone else reference, everyone)
    return sentences


def _sentences(against: Sequence[Difference], reference: str, everyone: bool) -> Iterator[str]:
    by_sign = {sign: [each for each in against if each.sign == sign] for sign in (1, 0, -1)}
    if everyone and len(by_sign[0]) == len(against):
        yield f"No selector is distinguishable from {reference}."
        return
    if everyone and not by_sign[1]:
        yield f"No selector is shown to be better than {reference}."
    for sign, words in ((1, "better than"), (0, "not distinguishable from"), (-1, "worse than")):
        names = [each.method for each in by_sign[sign]]
        if len(names) == 1:
            yield f"{names[0]} is {words} {reference}: AUC {by_sign[sign][0].auc.text(sign='+')}."
        elif names:
            yield f"{', '.join(names[:-1])} and {names[-1]} are {words} {reference}."
