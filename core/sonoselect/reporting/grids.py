"""The tables of the report's sections."""

from collections.abc import Iterator, Sequence

import numpy as np

from sonoselect.evaluation.perturbations import A_THIRD
from sonoselect.evaluation.pooling import Pool
from sonoselect.evaluation.summary import Estimate, MethodSummary, SplitSummary, Subgroup
from sonoselect.reporting.galleries import error_titles
from sonoselect.reporting.tables import Grid, family_title, method_grid, p_text, ranked

MOST_FEATURES = 10


def count(value: float) -> str:
    """A number of scans, which is a mean over repeats."""
    return f"{round(value, 1):g}" if value < 1e5 else f"{value:.0f}"


def errors(pool: Pool, split: SplitSummary) -> Grid:
    rows = {}
    for name in (each for each in ranked(split) if each in pool.methods):
        table = np.array(split.methods[name].confusion)
        rows[name] = [
            f"{count(table[-1, :-1].sum())} of {count(table[-1].sum())}",
            f"{count(table[:-1, -1].sum())} of {count(table[:-1].sum())}",
            f"{count(table.sum() - table.trace())} of {count(table.sum())}",
        ]
    return method_grid(split, [*error_titles(pool), "All errors"], rows, counted=True)


def confusion(method: MethodSummary, classes: Sequence[str]) -> Grid:
    rows = [[label, *map(count, row)] for label, row in zip(classes, method.confusion, strict=True)]
    return Grid(["True class", *(f"Called {label}" for label in classes)], rows)


def differences(split: SplitSummary) -> Grid:
    header = ["Method", "Reference", "Scans", "Method's AUC", "Reference's AUC", "Difference"]
    rows = [
        [
            *(each.method, each.reference, str(each.scans), each.method_auc.text()),
            *(each.reference_auc.text(), each.auc.text(sign="+")),
            *(p_text(each.p_value), p_text(each.p_adjusted)),
        ]
        for each in split.differences
    ]
    return Grid([*header, "p", "Adjusted p"], rows, text_columns=2)


def thresholds(pool: Pool, split: SplitSummary) -> Grid:
    rows = {}
    for name in (each for each in ranked(split) if each in pool.methods):
        found = sorted(fold.answers[name].threshold for fold in pool.folds)
        median, low, high = float(np.median(found)), found[0], found[-1]
        rows[name] = [
            Estimate(value=median, low=low, high=high).text() if found[1:] else f"{low:.3f}"
        ]
    title = "Threshold: median (range) over folds" if pool.folds[1:] else "Threshold"
    return method_grid(split, [title], rows, counted=True)


def subgroups(method: MethodSummary) -> Iterator[Grid]:
    def row(group: Subgroup) -> list[str]:
        def share(estimate: Estimate, total: int) -> list[str]:
            right = f"{count(estimate.value * total)} of {total}" if total else ""
            return [right, estimate.text(2)]

        return [
            *(str(group.scans), group.auc.text(2), group.accuracy.text(2)),
            *share(group.sensitivity, group.positives),
            *share(group.specificity, group.scans - group.positives),
        ]

    header = ["Scans", "AUC", "Accuracy", "True positives", "Sensitivity"]
    header += ["True negatives", "Specificity"]
    for family, groups in method.subgroups.items():
        rows = [[value, *row(group)] for value, group in groups.items()]
        yield Grid([family_title(family), *header], rows)


def auc_by_subgroup(pool: Pool, split: SplitSummary, family: str) -> Grid:
    """Every method side by side."""
    found = {n: split.methods[n].subgroups[family] for n in ranked(split) if n in pool.methods}
    values = list(found[pool.methods[0]])
    scans = {value: max(each[value].scans for each in found.values()) for value in values}
    rows = {
        name: [
            group.auc.text(2) + (f" on {group.scans}" if 0 < group.scans < scans[value] else "")
            if np.isfinite(group.auc.value)
            else ""
            for value, group in groups.items()
        ]
        for name, groups in found.items()
    }
    header = [f"{value} ({scans[value]} scans)" for value in values]
    return method_grid(split, header, rows, counted=True).titled(f"AUC by {family_title(family)}")


def birads(name: str, method: MethodSummary) -> Grid:
    categories = sorted({each for row in method.birads.values() for each in row} | {*method.birads})
    rows = [
        [given, *(count(row.get(each, 0)) for each in categories)]
        for given, row in method.birads.items()
    ]
    return Grid(["Given", *(f"Predicted {each}" for each in categories)], rows, caption=name)


def features(name: str, method: MethodSummary, folds: int) -> Grid:
    rows = [
        [feature, f"{len(weights)} of {folds}", f"{sum(weights) / folds:+.2f}"]
        for feature, weights in list(method.kept.items())[:MOST_FEATURES]
    ]
    caption = f"{name}: {len(rows)} of the {len(method.kept)} features ever kept"
    return Grid(["Feature", "Folds", "Mean weight"], rows, caption=caption)


def sweep_points(split: SplitSummary) -> Grid:
    chosen = {point: n for method in split.methods.values() for point, n in method.points.items()}
    rows = {
        name: [
            method.metrics["auc"].text() if "auc" in method.metrics else "",
            str(chosen.get(name, 0)),
        ]
        for name, method in split.methods.items()
        if method.exploratory
    }
    return method_grid(split, ["AUC", "Folds that chose it"], rows)


def robustness(split: SplitSummary) -> list[Grid]:
    methods = split.methods
    found = {
        n: methods[n].robustness[A_THIRD] for n in ranked(split) if A_THIRD in methods[n].robustness
    }
    losers = list(dict.fromkeys(name for each in found.values() for name in each.kept))
    aucs = {n: [str(e.scans), e.clean.text(), e.perturbed.text()] for n, e in found.items()}
    avoided = {
        name: [each.kept[loser].text(2) if loser in each.kept else "" for loser in losers]
        for name, each in found.items()
        if each.kept
    }
    header = ["Scans", "AUC, clean", "AUC, perturbed"]
    return [
        method_grid(split, header, aucs, counted=True).titled(A_THIRD.capitalize()),
        method_grid(split, losers, avoided, counted=True).titled(
            "Share of each classifier's loss of AUC that a selector avoids"
        ),
    ]
