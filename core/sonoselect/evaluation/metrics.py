"""Every number that is reported for one method. docs/statistics.md defines them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from sonoselect.base.arrays import Array, Floats, Ints, Mask
from sonoselect.base.task import BENIGN
from sonoselect.cohort.patients import sets_by
from sonoselect.config.schema import RADIOLOGISTS
from sonoselect.evaluation.escalation import random_choice_auc
from sonoselect.evaluation.pooling import UNANSWERED, Column, Pool, pick
from sonoselect.evaluation.resampling import Draws, Resamples, defined, mean_of

Named = Iterator[tuple[str, Draws]]
# Endings that have a meaning of their own: `auc_low` is the end of an interval.
RESERVED = (
    *("low", "high", "macro", "abnormal", "difference", "per_lesion", "per_patient"),
    *("fold_mean", "fold_sd"),
)


def class_metric(metric: str, label: str) -> str:
    """The name of a metric of one class against the rest."""
    return f"{metric}_class_{label}" if label in RESERVED else f"{metric}_{label}"


def method_metrics(pool: Pool, name: str, draws: Resamples) -> dict[str, Draws]:
    """Those that are defined on the scans that the method answered."""
    column = pool.columns[name]
    metrics = dict(_diagnosis(pool, column, draws))
    if name != RADIOLOGISTS:
        truth = np.eye(len(pool.classes))[pool.labels]
        squared = ((column.probabilities - truth) ** 2).sum(axis=-1) / 2
        metrics["brier"] = draws.ratio(squared, column.known)
        metrics.update(_class_aucs(pool, column, draws))
    if column.kind != "reference":
        metrics.update(_per_lesion(pool, column, draws))
        metrics.update(_attention(pool, name, draws))
    metrics.update(_at_fixed_sensitivity(pool, column, draws))
    metrics.update(_selection(pool, column, draws))
    if column.escalation is not None:
        metrics["asked"] = draws.ratio(column.escalation.asked, column.known)
        metrics["auc_random_choice"] = random_choice_auc(pool, column, draws)
    return defined(metrics)


def patient_metrics(pool: Pool, column: Column, draws: Resamples) -> dict[str, Draws]:
    """Each patient once, if any has several scans.

    A patient's class is the last among her scans, and her answer is that for her most suspicious
    lesion. Her scans that name no lesion count as views of one.
    """
    if len(np.unique(pool.groups)) == len(pool.rows) or not column.known.any():
        return {}
    lesions = sets_by((sample.group, sample.lesion) for sample in pool.samples)
    means, is_first = _mean_of_views(column, lesions)
    answers, known = np.zeros_like(means), np.zeros_like(is_first)
    known[standing := _highest(pool.labels, pool.groups, column.known)] = True
    for own, repeat in zip(answers, means, strict=True):
        own[standing] = repeat[_highest(repeat[:, -1], pool.groups, is_first)]
    whole = replace(column, probabilities=answers, predicted=pool.decide(answers), known=known)
    return defined({f"{key}_per_patient": each for key, each in _diagnosis(pool, whole, draws)})


def _highest(values: Array, groups: Ints, among: Mask) -> Ints:
    """For each patient in turn, the row that has her highest value."""
    rows = np.flatnonzero(among)
    rows = rows[np.argsort(-values[rows], kind="stable")]
    return rows[np.unique(groups[rows], return_index=True)[1]]


def _mean_of_views(column: Column, lesions: Iterable[Sequence[int]]) -> tuple[Floats, Mask]:
    """Each lesion's mean probabilities in the row of its first view, and which rows those are."""
    first_view = np.arange(len(column.known))
    for rows in lesions:
        first_view[rows] = rows[0]
    first_view = first_view[column.known]
    views = np.bincount(first_view, minlength=len(column.known))
    shares = column.probabilities[:, column.known] / views[first_view, None]
    means = np.zeros_like(column.probabilities)
    np.add.at(means.swapaxes(0, 1), first_view, shares.swapaxes(0, 1))
    return means, views > 0


def _diagnosis(pool: Pool, column: Column, draws: Resamples) -> Named:
    known, positive, right = column.known, pool.positive, column.predicted == pool.labels
    called_positive = column.predicted == len(pool.classes) - 1
    yield "auc", draws.auc(column.scores, positive, known)
    yield "accuracy", draws.ratio(right, known)
    yield "sensitivity", draws.ratio(called_positive, known & positive)
    yield "specificity", draws.ratio(~called_positive, known & ~positive)
    recalls = {
        class_metric("sensitivity", label): draws.ratio(right, known & (pool.labels == index))
        for index, label in enumerate(pool.classes)
    }
    yield "balanced_accuracy", mean_of(list(recalls.values()))
    if len(pool.classes) == 2:
        return
    yield from recalls.items()
    if pool.task.no_lesion is not None:
        normal = pool.classes.index(pool.task.no_lesion)
        has_lesion = known & (pool.labels != normal)
        yield "sensitivity_abnormal", draws.ratio(column.predicted != normal, has_lesion)


def _class_aucs(pool: Pool, column: Column, draws: Resamples) -> Named:
    if len(pool.classes) == 2:
        return
    aucs = {
        class_metric("auc", label): draws.auc(
            column.probabilities[..., index], pool.labels == index, column.known
        )
        for index, label in enumerate(pool.classes)
    }
    yield "auc_macro", mean_of(list(aucs.values()))
    yield from aucs.items()


def _at_fixed_sensitivity(pool: Pool, column: Column, draws: Resamples) -> Named:
    if (flagged := column.flagged) is None:
        return
    known, positive = column.known, pool.positive
    yield "fixed_sensitivity", draws.ratio(flagged, known & positive)
    yield "fixed_specificity", draws.ratio(~flagged, known & ~positive)
    yield "fixed_ppv", draws.ratio(positive, known & flagged)
    yield "fixed_npv", draws.ratio(~positive, known & ~flagged)
    if pool.task.is_cancer:
        benign = np.array(pool.classes)[pool.labels] == BENIGN
        yield "biopsies_avoided", draws.ratio(benign & ~flagged, known & (benign | positive))


def _per_lesion(pool: Pool, column: Column, draws: Resamples) -> Named:
    lesions = sets_by(sample.lesion and (sample.lesion, sample.label) for sample in pool.samples)
    if not (viewed_twice := [rows for rows in lesions if rows[1:]]):
        return
    means, is_first = _mean_of_views(column, viewed_twice)
    averaged = replace(column, probabilities=means, predicted=pool.decide(means), known=is_first)
    yield from ((f"{key}_per_lesion", value) for key, value in _diagnosis(pool, averaged, draws))


def _selection(pool: Pool, column: Column, draws: Resamples) -> Named:
    known, right = column.known, column.predicted == pool.labels
    if column.refer is not None:
        yield "referred", draws.ratio(column.refer, known)
        yield "accuracy_unreferred", draws.ratio(right, known & ~column.refer)
    if column.chosen is not None:
        for name in pool.classifiers:
            yield f"chose_{name}", draws.ratio(column.chosen == name, known)
    if column.options is None or column.favourite is None:
        return
    votes = pool.decide(column.options)
    dissents = (votes != votes.max(axis=-1, keepdims=True)) & (votes != UNANSWERED)
    disputed = known & dissents.any(axis=-1)
    yield "disputed", draws.ratio(disputed, known)
    yield "right_when_disputed", draws.ratio(right, disputed)
    usual = pool.decide(pick(column.options, column.favourite))
    shared, flipped = known & (usual != UNANSWERED), column.predicted != usual
    yield "flipped", draws.ratio(flipped, shared)
    yield "flipped_rightly", draws.ratio(right, shared & flipped)
    truth = np.eye(len(pool.classes))[pool.labels]
    best: Floats = np.fmax.reduce(np.einsum("rnkc,nc->rnk", column.options, truth), axis=-1)
    regret = best - np.einsum("rnc,nc->rn", column.probabilities, truth)
    yield "regret", draws.ratio(np.maximum(regret, 0), known)


def _attention(pool: Pool, name: str, draws: Resamples) -> Named:
    if pool.columns[name].kind != "classifier":
        return  # A selector keeps maps of its disputes only, which are no fair sample.
    maps = {row: heat for f in pool.folds for row, heat in f.answers[name].heatmaps.items()}
    for key in ("peak_in_lesion", "centre_in_lesion") if maps else ():
        hits = np.array([getattr(maps.get(row), key, None) for row in pool.rows.tolist()], float)
        yield key, draws.ratio(hits, np.isfinite(hits))
