"""Every number that is reported for one method. docs/results.md defines them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sonoselect.base.arrays import Floats, Mask
from sonoselect.cohort.patients import sets_by
from sonoselect.config.schema import RADIOLOGISTS
from sonoselect.evaluation.pooling import Column, Pool, pick
from sonoselect.evaluation.resampling import Draws, Resamples

Named = Iterator[tuple[str, Draws]]


def method_metrics(pool: Pool, name: str, draws: Resamples) -> dict[str, Draws]:
    """Those that these scans define."""
    column = pool.columns[name]
    metrics = dict(_diagnosis(pool, column, draws))
    if name != RADIOLOGISTS:
        truth = np.eye(len(pool.classes))[pool.labels]
        squared = ((column.probabilities - truth) ** 2).sum(axis=-1) / 2
        metrics["brier"] = draws.ratio(squared, column.known)
    if column.kind != "reference":
        metrics.update(_per_lesion(pool, column, draws))
        metrics.update(_attention(pool, name, draws))
    metrics.update(_at_fixed_sensitivity(pool, column, draws))
    metrics.update(_selection(pool, column, draws))
    return {key: value for key, value in metrics.items() if np.isfinite(value.values[0])}


def _diagnosis(pool: Pool, column: Column, draws: Resamples) -> Named:
    known, malignant, right = column.known, pool.malignant, column.predicted == pool.labels
    alarmed = column.predicted == len(pool.classes) - 1
    yield "auc", draws.auc(column.scores, malignant, known)
    yield "accuracy", draws.ratio(right, known)
    yield "sensitivity", draws.ratio(alarmed, known & malignant)
    yield "specificity", draws.ratio(~alarmed, known & ~malignant)
    recalls = {
        label: draws.ratio(right, known & (pool.labels == index))
        for index, label in enumerate(pool.classes)
    }
    present = [recall for recall in recalls.values() if recall.patients]
    balanced = np.mean([recall.values for recall in present], axis=0)
    yield "balanced_accuracy", Draws(balanced, min(recall.patients for recall in present))
    if len(pool.classes) > 2:
        yield from ((f"sensitivity_{label}", recall) for label, recall in recalls.items())
        yield "sensitivity_abnormal", draws.ratio(column.predicted > 0, known & (pool.labels > 0))


def _at_fixed_sensitivity(pool: Pool, column: Column, draws: Resamples) -> Named:
    if (flagged := column.flagged) is None:
        return
    known, malignant = column.known, pool.malignant
    benign = np.array(pool.classes)[pool.labels] == "benign"
    yield "fixed_sensitivity", draws.ratio(flagged, known & malignant)
    yield "fixed_specificity", draws.ratio(~flagged, known & ~malignant)
    yield "fixed_ppv", draws.ratio(malignant, known & flagged)
    yield "fixed_npv", draws.ratio(~malignant, known & ~flagged)
    yield "biopsies_avoided", draws.ratio(benign & ~flagged, known & (benign | malignant))


def _per_lesion(pool: Pool, column: Column, draws: Resamples) -> Named:
    lesions = sets_by(sample.lesion and (sample.lesion, sample.label) for sample in pool.samples)
    if not (viewed_twice := [rows for rows in lesions if rows[1:]]):
        return
    leader = np.arange(len(pool.rows))
    for rows in viewed_twice:
        leader[rows] = rows[0]
    views = np.bincount(leader, minlength=len(leader))
    means = np.zeros_like(column.probabilities)
    np.add.at(
        means.swapaxes(0, 1), leader, (column.probabilities / views[leader, None]).swapaxes(0, 1)
    )
    averaged = replace(column, probabilities=means, predicted=pool.decide(means), known=views > 0)
    yield from ((f"{key}_per_lesion", value) for key, value in _diagnosis(pool, averaged, draws))


def _selection(pool: Pool, column: Column, draws: Resamples) -> Named:
    known = column.known
    if column.refer is not None:
        yield "referred", draws.ratio(column.refer, known)
        yield "accuracy_unreferred", draws.ratio(column.predicted == pool.labels, ~column.refer)
    if column.chosen is not None:
        for name in pool.classifiers:
            yield f"chose_{name}", draws.ratio(column.chosen == name, known)
    if column.options is None or column.favourite is None:
        return
    votes = pool.decide(column.options)
    disputed: Mask = (votes != votes[..., :1]).any(axis=-1)
    yield "disputed", draws.ratio(disputed, known)
    yield "right_when_disputed", draws.ratio(column.predicted == pool.labels, disputed)
    usual = pool.decide(pick(column.options, column.favourite))
    yield "flipped", draws.ratio(column.predicted != usual, known)
    yield "flipped_rightly", draws.ratio(column.predicted == pool.labels, column.predicted != usual)
    truth = np.eye(len(pool.classes))[pool.labels]
    best: Floats = np.einsum("rnkc,nc->rnk", column.options, truth).max(axis=-1)
    regret = best - np.einsum("rnc,nc->rn", column.probabilities, truth)
    yield "regret", draws.ratio(np.maximum(regret, 0), known)


def _attention(pool: Pool, name: str, draws: Resamples) -> Named:
    if pool.columns[name].kind != "classifier":
        return  # A selector keeps maps of its disputes only, which are no fair sample.
    maps = {row: heat for f in pool.folds for row, heat in f.answers[name].heatmaps.items()}
    for key in ("peak_in_lesion", "centre_in_lesion") if maps else ():
        hits = np.array([getattr(maps.get(row), key, None) for row in pool.rows.tolist()], float)
        yield key, draws.ratio(hits, np.isfinite(hits))
