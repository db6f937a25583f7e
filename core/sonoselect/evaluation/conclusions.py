"""What a split's figures amount to, in words."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from sonoselect.config.schema import CHANCE_ORACLE, ORACLE
from sonoselect.evaluation.differences import RANDOM_CHOICE, Metrics, named_pairs
from sonoselect.evaluation.pooling import Pool
from sonoselect.evaluation.record import FoldRecord
from sonoselect.evaluation.summary import Difference, MethodSummary

WORDS = {1: "better than", 0: "not distinguishable from", -1: "worse than"}
FEWEST_SCANS = 8  # Fewer can all get the same choice by chance.
CONSTANT_RANGE = 0.05
Methods = Mapping[str, MethodSummary]


def verdict(pool: Pool, found: Sequence[Difference], methods: Methods) -> list[str]:
    if pool.positive.all() or not pool.positive.any():
        return [f"These scans are all {pool.task.positive}, or none is, so there is no AUC."]
    sentences: list[str] = []
    for reference in dict.fromkeys(d.reference for d in found if d.reference != RANDOM_CHOICE):
        sentences += _against(pool, [each for each in found if each.reference == reference])
    for each in (d for d in found if d.reference == RANDOM_CHOICE):
        asked = methods[each.method].metrics["asked"].value
        sentences.append(
            f"{each.method} asks for the costly answer on {asked:.0%} of scans, and is "
            f"{WORDS[each.sign]} {RANDOM_CHOICE}: AUC {each.auc.text(sign='+')}."
        )
    compared = {(each.method, each.reference) for each in found}
    for first, second in (pair for pair in named_pairs(pool) if pair not in compared):
        sentences.append(
            f"{first} cannot be compared with {second}: the scans that both answered do not "
            "include two classes."
        )
    return sentences


def remarks(
    pool: Pool, found: Sequence[Difference], methods: Methods, metrics: Metrics
) -> list[str]:
    return [
        *_unanswered(pool, methods),
        *_not_selecting(pool, methods),
        *_room_for_selection(pool, found, metrics),
    ]


def is_constant(fold: FoldRecord, name: str) -> bool:
    """Whether a selector gave one choice, or nearly the same weights, wherever it had a choice."""
    answer = fold.answers[name]
    if not answer.candidates:
        return False
    free = np.all([fold.answers[each].answered for each in answer.candidates], axis=0)
    if free.sum() < FEWEST_SCANS:
        return False
    if answer.weights is not None and np.ptp(answer.weights[free], axis=0).max() < CONSTANT_RANGE:
        return True
    return answer.choice is not None and not np.ptp(answer.choice[free])


def listed(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if names[1:] else names[0]


def _against(pool: Pool, found: Sequence[Difference]) -> Iterator[str]:
    """For differences that share their reference."""
    reference, compared = found[0].reference, {each.method for each in found}
    if reference in pool.classifiers and compared & set(pool.selectors):
        reference += " alone"
    by_sign = {sign: [each for each in found if each.sign == sign] for sign in WORDS}
    all_selectors = len(found) > 1 and compared == set(pool.selectors)
    if all_selectors and len(by_sign[0]) == len(found):
        yield f"No selector is distinguishable from {reference}."
        return
    if all_selectors and not by_sign[1]:
        yield f"No selector is shown to be better than {reference}."
    for sign, alike in by_sign.items():
        names = listed([each.method for each in alike]) if alike else ""
        if len(alike) > 1:
            yield f"{names} are {WORDS[sign]} {reference}."
        elif alike:
            scans, gap = alike[0].scans, alike[0].auc.text(sign="+")
            shared = f", on the {scans} scans that both answered" if scans < len(pool.rows) else ""
            yield f"{names} is {WORDS[sign]} {reference}: AUC {gap}{shared}."


def _unanswered(pool: Pool, methods: Methods) -> Iterator[str]:
    total = len(pool.rows)
    counts = [f"{n} answered {methods[n].scans}" for n in pool.methods if methods[n].scans < total]
    if counts:
        yield (
            f"Of {total} scans, {listed(counts)}. A method's figures rest on the scans that it "
            "answered, and each comparison on those that both sides answered."
        )


def _not_selecting(pool: Pool, methods: Methods) -> Iterator[str]:
    folds = len(pool.folds)
    for count in sorted({methods[name].constant_folds for name in pool.selectors}, reverse=True):
        if count <= folds / 2:
            break
        names = [name for name in pool.selectors if methods[name].constant_folds == count]
        where = "" if folds == 1 else f"in {count} of {folds} folds, "
        yield (
            f"{listed(names)} {'do' if names[1:] else 'does'} not select scan by scan: {where}all "
            "scans got the same classifier or nearly the same weights."
        )


def _room_for_selection(pool: Pool, found: Sequence[Difference], metrics: Metrics) -> Iterator[str]:
    if "auc" not in metrics.get(ORACLE, {}):
        return
    oracle, chance = metrics[ORACLE]["auc"], metrics[CHANCE_ORACLE]["auc"]
    gap = (oracle - chance).symmetric()
    gained = any(
        each.method in pool.selectors and each.reference != RANDOM_CHOICE and each.sign > 0
        for each in found
    )
    if gap.low > 0:
        position, meaning = "above", "so these classifiers may leave room for selection"
    elif gap.value > 0:
        position, meaning = "not clearly above", "so room for selection is not shown"
    else:
        position, meaning = "not above", "so these classifiers show no room for selection"
    if gained and not gap.low > 0:
        meaning = "so the only evidence for a selector is its paired difference"
    yield (
        f"The oracle (AUC {oracle.values[0]:.3f}) is {position} the chance-oracle "
        f"({chance.values[0]:.3f}), {meaning}."
    )
