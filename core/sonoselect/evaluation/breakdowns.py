"""One method's results, broken down by class, category, feature, training size and perturbation."""

from collections import Counter

import numpy as np

from sonoselect.base.arrays import Ints, Mask
from sonoselect.evaluation.perturbations import A_THIRD
from sonoselect.evaluation.pooling import Column, Pool, answered
from sonoselect.evaluation.resampling import Draws, Resamples
from sonoselect.evaluation.summary import LearningPoint, Robustness


def confusion(pool: Pool, column: Column) -> list[list[float]]:
    count = len(pool.classes)
    cells = (pool.labels * count + column.predicted)[:, column.known]
    counts = np.bincount(cells.ravel(), minlength=count**2).reshape(count, count) / len(cells)
    return [[float(cell) for cell in row] for row in counts]


def birads_table(pool: Pool, name: str) -> dict[str, dict[str, float]]:
    pairs = Counter(
        (given, predicted)
        for fold in pool.folds
        for row, predicted in zip(fold.test, fold.answers[name].birads or (), strict=False)
        if predicted and (given := pool.record.samples[row].birads)
    )
    table: dict[str, dict[str, float]] = {}
    for (given, predicted), count in sorted(pairs.items()):
        table.setdefault(given, {})[predicted] = count / len(pool.repeats)
    return table


def kept_features(pool: Pool, name: str) -> dict[str, list[float]]:
    """Those kept most often first, and among them the heaviest."""
    weights: dict[str, list[float]] = {}
    for fold in pool.folds:
        for feature, weight in (fold.answers[name].coefficients or {}).items():
            weights.setdefault(feature, []).append(weight)
    return dict(sorted(weights.items(), key=lambda item: (-len(item[1]), -abs(sum(item[1])))))


def learning_curve(pool: Pool, name: str, draws: Resamples) -> list[LearningPoint]:
    """On the first repeat, ending with all the training patients."""
    folds = [fold for fold in pool.folds if fold.smaller_fits]
    if not folds:
        return []
    first = Pool(pool.record, folds)
    shares = [each.share for each in folds[0].smaller_fits]
    trained = [[fold.smaller_fits[i].train for fold in folds] for i in range(len(shares))]
    scores = [
        first.gather(lambda fold, i=i: fold.smaller_fits[i].scores[name])  # type: ignore[misc]
        for i in range(len(shares))
    ]
    scores.append(pool.columns[name].scores[:1])
    trained.append([fold.train for fold in folds])
    known = np.isfinite(np.concatenate(scores)).all(axis=0)

    def patients(rows: Ints) -> int:
        return len({pool.record.samples[row].group for row in rows})

    return [
        LearningPoint(
            share=share,
            patients=np.mean(list(map(patients, rows))),
            auc=draws.auc(own, pool.positive, known).share(),
        )
        for share, rows, own in zip([*shares, 1], trained, scores, strict=True)
    ]


def robustness(pool: Pool, name: str, draws: Resamples) -> dict[str, Robustness]:
    def tried(column: Column, fault: str) -> Mask:
        return column.known & answered(column.perturbed[fault])

    def before_and_after(column: Column, fault: str, among: Mask) -> tuple[Draws, Draws]:
        before, after = column.scores[:1], column.perturbed[fault][..., -1]
        return draws.auc(before, pool.positive, among), draws.auc(after, pool.positive, among)

    column, results = pool.columns[name], {}
    for fault in column.perturbed:
        if not (among := tried(column, fault)).any():
            continue
        kept = {}
        for other in pool.classifiers if column.kind == "selector" and fault == A_THIRD else ():
            shared = among & tried(pool.columns[other], fault)
            before, after = before_and_after(pool.columns[other], fault, shared)
            # Where the classifier lost nothing for certain, there is no share to speak of.
            if (lost := before - after).symmetric().low > 0:
                before, after = before_and_after(column, fault, shared)
                with np.errstate(all="ignore"):
                    shares = 1 - (before - after).values / lost.values
                kept[other] = Draws(shares, lost.patients).percentiles()
        clean, perturbed = before_and_after(column, fault, among)
        results[fault] = Robustness(
            scans=among.sum(), clean=clean.share(), perturbed=perturbed.share(), kept=kept
        )
    return results
