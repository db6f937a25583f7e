"""One method's results, broken down by group of scans, category, feature and fault."""

from collections import Counter

import numpy as np

from sonoselect.base.arrays import Floats
from sonoselect.evaluation.perturbations import A_THIRD
from sonoselect.evaluation.pooling import Column, Pool
from sonoselect.evaluation.resampling import Draws, Resamples
from sonoselect.evaluation.summary import Robustness, Subgroup

MOST_SUBGROUPS = 50


def confusion(pool: Pool, column: Column) -> list[list[float]]:
    count = len(pool.classes)
    cells = (pool.labels * count + column.predicted)[:, column.known]
    counts = np.bincount(cells.ravel(), minlength=count**2).reshape(count, count) / len(cells)
    return [[float(cell) for cell in row] for row in counts]


def subgroups(pool: Pool, column: Column, draws: Resamples) -> dict[str, dict[str, Subgroup]]:
    families: dict[str, dict[str, Subgroup]] = {}
    for family in ("source", "scanner", "birads"):
        values = np.array([getattr(sample, family) or "unknown" for sample in pool.samples])
        names = np.unique(values).tolist()
        for name in names if 1 < len(names) <= MOST_SUBGROUPS else ():
            among = values == name
            families.setdefault(family, {})[name] = Subgroup(
                scans=among.sum(),
                malignant=pool.malignant[among].sum(),
                auc=draws.auc(column.scores, pool.malignant, among).share(),
                accuracy=draws.ratio(column.predicted == pool.labels, among).share(),
            )
    return families


def birads_table(pool: Pool, name: str) -> dict[str, dict[str, float]]:
    pairs = Counter(
        (given, predicted)
        for fold in pool.folds
        for row, predicted in zip(fold.test, fold.answers[name].birads or (), strict=False)
        if (given := pool.record.samples[row].birads)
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


def robustness(pool: Pool, name: str, draws: Resamples) -> dict[str, Robustness]:
    def before_and_after(column: Column, fault: str) -> tuple[Draws, Draws]:
        after: Floats = column.perturbed[fault][..., -1]
        tried = np.isfinite(after[0])
        return draws.auc(column.scores[:1], pool.malignant, tried), draws.auc(
            after, pool.malignant, tried
        )

    column, results = pool.columns[name], {}
    for fault, probabilities in column.perturbed.items():
        if not (scans := int(np.isfinite(probabilities[0, :, 0]).sum())):
            continue
        clean, spoiled = before_and_after(column, fault)
        kept = {}
        for other in pool.classifiers if column.kind == "selector" and fault == A_THIRD else ():
            before, after = before_and_after(pool.columns[other], fault)
            # Where the classifier lost nothing for certain, there is no share to speak of.
            if (lost := before - after).symmetric().low > 0:
                with np.errstate(all="ignore"):
                    shares = 1 - (clean - spoiled).values / lost.values
                kept[other] = Draws(shares, lost.patients).percentiles()
        results[fault] = Robustness(
            scans=scans, clean=clean.share(), spoiled=spoiled.share(), kept=kept
        )
    return results
