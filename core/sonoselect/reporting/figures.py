"""The report's figures."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from sonoselect.base.arrays import Floats, Mask
from sonoselect.config.schema import CHANCE_ORACLE, ORACLE, RADIOLOGISTS
from sonoselect.evaluation.benefit import TREAT_ALL, decision_curves
from sonoselect.evaluation.perturbations import AMOUNTS, Degradation
from sonoselect.evaluation.pooling import Column, Pool
from sonoselect.evaluation.summary import SplitSummary
from sonoselect.reporting import legends
from sonoselect.reporting.charts import Chart
from sonoselect.reporting.panels import Key, Line, Panel, Series
from sonoselect.reporting.tables import ranked

# Okabe and Ito's colours, then Tol's, which people with colour blindness can tell apart.
COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#332288", "#999933", "#882255", "#44aa99", "#664422", "#aa44dd"),
)
REFERENCES = {
    ORACLE: Key(ORACLE, "#555555", "dotted", "References"),
    CHANCE_ORACLE: Key(CHANCE_ORACLE, "#aaaaaa", "dotted", "References"),
    RADIOLOGISTS: Key(RADIOLOGISTS, "#000000", group="References"),
}
DIAGONAL = Series(Key(colour="#d8dde2"), [0, 1], [0, 1])
SHOWN_OF_A_KIND, MOST_SHOWN, MOST_DOTS = 3, 7, 3000
UNIT = (0.0, 1.0)


def draw_figures(pool: Pool, split: SplitSummary) -> dict[str, Chart]:
    """Those that this run has the data for, by name."""
    if pool.positive.all() or not pool.positive.any():
        return {}
    drawn = {name: draw(pool, split) for name, draw in FIGURES.items()}
    return {name: chart for name, chart in drawn.items() if chart}


def method_keys(pool: Pool, split: SplitSummary) -> Iterator[tuple[str, Column, Key]]:
    """Classifiers solid and selectors dashed, each with one colour in every figure. Where they are
    many, the best of each kind are shown first."""
    colours = itertools.cycle(COLOURS)
    kinds: list[tuple[str, list[str], Line]] = [
        ("Classifiers", pool.classifiers, "solid"),
        ("Selectors", pool.selectors, "dashed"),
    ]
    for group, names, line in kinds:
        for rank, name in enumerate(each for each in ranked(split) if each in names):
            shown = len(pool.methods) <= MOST_SHOWN or rank < SHOWN_OF_A_KIND
            style: Line = line if rank < len(COLOURS) else "dashdot"
            if (column := pool.columns[name]).known.any():
                yield name, column, Key(_counted(name, column), next(colours), style, group, shown)


def training_curves(name: str, folds: dict[str, dict[str, list[tuple[int, float]]]]) -> Chart:
    """From each fold's curves by quantity."""
    keys = {fold: Key(fold, colour) for fold, colour in zip(folds, itertools.cycle(COLOURS))}
    panels: dict[str, list[Series]] = {}
    for fold, curves in folds.items():
        for quantity, points in curves.items():
            epochs, values = np.transpose(points)
            series = Series(keys[fold], epochs, values, "line" if points[1:] else "dots")
            panels.setdefault(quantity, []).append(series)
    return Chart(
        f"Training curves of {name}",
        [Panel("Epoch", "", series, title=quantity) for quantity, series in panels.items()],
    )


def _counted(name: str, column: Column) -> str:
    return name if column.known.all() else f"{name} ({column.known.sum()} scans)"


def _answers(column: Column, truth: Mask) -> tuple[Floats, Mask]:
    """The scores of all repeats in one row, and whether each scan is positive."""
    scores = column.scores[:, column.known]
    return scores.ravel(), np.tile(truth[column.known], len(scores))


def _roc_points(column: Column, positive: Mask) -> tuple[Floats, Floats]:
    scores, truth = _answers(column, positive)
    _, level = np.unique(-scores, return_inverse=True)
    x, y = (np.r_[0, np.bincount(level, side).cumsum()] for side in (~truth, truth))
    return x / max(x[-1], 1), y / max(y[-1], 1)


def _roc(pool: Pool, split: SplitSummary) -> Chart:
    series = [DIAGONAL]
    for name, column, key in method_keys(pool, split):
        if "auc" in split.methods[name].metrics:
            series.append(Series(key, *_roc_points(column, pool.positive)))
    for name, key in REFERENCES.items():
        if name in split.methods and "auc" in split.methods[name].metrics:
            x, y = _roc_points(pool.columns[name], pool.positive)
            counted = replace(key, name=_counted(name, pool.columns[name]))
            is_graded = name == RADIOLOGISTS
            series.append(
                Series(counted, x[1:-1], y[1:-1], "dots") if is_graded else Series(counted, x, y)
            )
    caption = f"{pool.task.positive} against the other scans, on {len(pool.rows)} scans."
    if RADIOLOGISTS in pool.columns:
        caption += " The radiologists have a dot for each BI-RADS category."
    panel = Panel("1 - specificity", "Sensitivity", series, x_range=UNIT, y_range=UNIT)
    return Chart("ROC curves", [panel], f"For {caption}")


def _differences(_: Pool, split: SplitSummary) -> Chart | None:
    if not (found := split.differences):
        return None
    series = [Series(Key(), [0, 0], [-0.5, len(found) - 0.5])]
    for row, each in enumerate(found):
        key = Key(colour=("#666666", "#009e73", "#d55e00")[each.sign])
        series.append(Series(key, [each.auc.low, each.auc.high], [row, row]))
        series.append(Series(key, [each.auc.value], [row], "dots"))
    names = [f"{each.method} minus {each.reference.removeprefix('the ')}" for each in found]
    return Chart(
        "Paired differences",
        [Panel("Difference in AUC", "", series, y_names=names)],
        "Green is better, orange is worse, and grey is not distinguishable.",
    )


def _agreement(pool: Pool, _: SplitSummary) -> Chart | None:
    if len(names := pool.classifiers[:2]) < 2 or not (shared := pool.shared(names)).any():
        return None
    x, y = (pool.columns[name].scores[0, shared] for name in names)
    shown = np.arange(len(x)) % -(-len(x) // MOST_DOTS) == 0
    caption = f"{len(x)} scans" + ("." if shown.all() else f", of which {shown.sum()} are drawn.")
    if x.std() and y.std():
        caption += f" The correlation is {np.corrcoef(x, y)[0, 1]:.2f}."
    series = []
    if len(pool.classes) == 2:
        cut = pool.record.evaluation.threshold
        series += [Series(Key(), [cut, cut], UNIT), Series(Key(), UNIT, [cut, cut])]
        caption += " They disagree at the top left and the bottom right."
    others = itertools.cycle(COLOURS[:1] + COLOURS[2:])
    for index, label in enumerate(pool.classes):
        key = Key(label, COLOURS[1] if label == pool.task.positive else next(others))
        rows = shown & (pool.labels[shared] == index)
        series.append(Series(key, x[rows], y[rows], "cloud"))
    panel = Panel("First classifier", "Second classifier", series, x_range=UNIT, y_range=UNIT)
    if max(map(len, names)) <= 40:
        panel = replace(panel, x_label=names[0], y_label=names[1])
    title = f"Probability of {pool.task.positive}, by {names[0]} and by {names[1]}"
    return Chart(title, [panel], caption)


def _calibration(pool: Pool, split: SplitSummary) -> Chart:
    series = [DIAGONAL]
    for _, column, key in method_keys(pool, split):
        scores, truth = _answers(column, pool.positive)
        count = min(np.clip(column.known.sum() // 25, 2, 10), len(scores))
        bins = np.array_split(np.argsort(scores), count)
        series += _with_dots(key, [scores[b].mean() for b in bins], [truth[b].mean() for b in bins])
    panel = Panel("Predicted probability", "Observed share", series, x_range=UNIT, y_range=UNIT)
    caption = f"For {pool.task.positive}, on {len(pool.rows)} scans in bins of equal size."
    return Chart("Calibration", [panel], f"{caption} The diagonal is perfect.")


def _decision_curves(pool: Pool, split: SplitSummary) -> Chart:
    thresholds = np.arange(1, 81) / 100
    curves = decision_curves(pool, thresholds)
    keys = {name: key for name, _, key in method_keys(pool, split)}
    if RADIOLOGISTS in curves:
        name = _counted(RADIOLOGISTS, pool.columns[RADIOLOGISTS])
        keys[RADIOLOGISTS] = replace(REFERENCES[RADIOLOGISTS], name=name)
    keys[TREAT_ALL] = Key(TREAT_ALL, "#555555", "dotted", "References")
    top = max(0.01, *(float(curve.max()) for curve in curves.values()))
    bottom = -0.15 * top
    series = [Series(key, thresholds, _cut_off(curves[n], bottom)) for n, key in keys.items()]
    series.append(Series(Key("treat none", group="References"), thresholds[[0, -1]], [0, 0]))
    caption = (
        f"The net benefit of acting on the scans whose probability of {pool.task.positive} reaches "
        "the threshold; higher is better. It holds for the share "
        f"of {pool.task.positive} among these scans, which is {pool.positive.mean():.0%}."
    )
    if RADIOLOGISTS in curves:
        caption += " The radiologists act from BI-RADS 4."
    panel = Panel("Threshold probability", "Net benefit", series, y_range=(bottom, top))
    return Chart("Decision curves", [panel], caption)


def _cut_off(values: Floats, bottom: float) -> Floats:
    """The curve down to the bottom of the panel, and not along it."""
    near_visible = np.convolve(values >= bottom, np.ones(3), "same") > 0
    return np.where(near_visible, np.maximum(values, bottom), np.nan)


def _learning_curve(pool: Pool, split: SplitSummary) -> Chart | None:
    series = []
    for name, _, key in method_keys(pool, split):
        if points := split.methods[name].learning_curve:
            series += _with_dots(key, [p.patients for p in points], [p.auc.value for p in points])
    aucs = [auc for each in series for auc in each.y if np.isfinite(auc)]
    if not aucs:
        return None
    span = max(min(aucs) - 0.05, 0), min(max(aucs) + 0.05, 1)  # Or noise would look like a trend.
    panel = Panel("Training patients", "AUC", series, y_range=span)
    return Chart("Learning curve", [panel], legends.LEARNING)


def _risk_coverage(pool: Pool, split: SplitSummary) -> Chart:
    series = []
    for _, column, key in method_keys(pool, split):
        refer = np.zeros(column.scores.shape, bool) if column.refer is None else column.refer
        doubt = (refer - column.probabilities.max(axis=-1))[:, column.known].ravel()
        wrong = (column.predicted != pool.labels)[:, column.known].ravel()
        kept = np.arange(1, len(wrong) + 1)
        coverage, risk = kept / len(wrong), wrong[np.argsort(doubt, kind="stable")].cumsum() / kept
        series.append(Series(key, coverage[len(wrong) // 10 :], risk[len(wrong) // 10 :]))
        if column.refer is not None and (own := np.count_nonzero(~refer[:, column.known])):
            series.append(Series(key, [coverage[own - 1]], [risk[own - 1]], "dots"))
    caption = f"On {len(pool.rows)} scans."
    if any(each.mark == "dots" for each in series):
        caption += " A dot marks a method's own referrals."
    panel = Panel("Share of scans kept", "Error rate on those kept", series)
    return Chart("Risk against coverage", [panel], caption)


def _cost(pool: Pool, split: SplitSummary) -> Chart | None:
    series = []
    for name, _, key in method_keys(pool, split):
        method = split.methods[name]
        if not method.cost_curve or "auc" not in method.metrics:
            continue
        by_priority = Key(key.name, key.colour)
        at_random = Key(f"random choice, for {name}", key.colour, "dotted")
        asked = [point.asked for point in method.cost_curve]
        own = [method.metrics["asked"].value], [method.metrics["auc"].value]
        series += [
            Series(by_priority, asked, [point.auc for point in method.cost_curve]),
            Series(by_priority, *own, "dots"),
            Series(at_random, asked, [point.random for point in method.cost_curve]),
        ]
    panel = Panel("Share of scans that get the costly classifier", "AUC", series, x_range=UNIT)
    caption = f"On {len(pool.rows)} scans. The dot is the selector at its own budget."
    return Chart("AUC against cost", [panel], caption) if series else None


def _robustness(pool: Pool, split: SplitSummary) -> Chart | None:
    by_fault: dict[str, list[Series]] = {}
    scans, aucs = 0, list[float]()
    for fault, (name, _, key) in itertools.product(AMOUNTS, method_keys(pool, split)):
        found = split.methods[name].robustness
        slight, strong = (
            found.get(Degradation(fault=fault, strong=s).title) for s in (False, True)
        )
        if slight and strong and np.isfinite(slight.clean.value):
            values = [slight.clean.value, slight.perturbed.value, strong.perturbed.value]
            title = "Noise added" if fault == "noise" else f"Masks {fault}"
            key = replace(key, name=f"{name} ({slight.scans} scans)")
            by_fault.setdefault(title, []).extend(_with_dots(key, [0, 1, 2], values))
            scans, aucs = max(scans, slight.scans), aucs + values
    if not by_fault:
        return None
    span, strengths = (np.nanmin(aucs), np.nanmax(aucs)), ("none", "slight", "strong")
    panels = [
        Panel("Perturbation", "AUC", series, title, y_range=span, x_names=strengths)
        for title, series in by_fault.items()
    ]
    caption = f"The same {scans} scans, drawn at random, get each perturbation."
    return Chart("Robustness", panels, caption)


def _with_dots(key: Key, x: Sequence[float], y: Sequence[float]) -> list[Series]:
    return [Series(key, x, y), Series(key, x, y, "cloud")]


FIGURES: dict[str, Callable[[Pool, SplitSummary], Chart | None]] = {
    "roc": _roc,
    "differences": _differences,
    "agreement": _agreement,
    "calibration": _calibration,
    "decision-curves": _decision_curves,
    "learning-curve": _learning_curve,
    "risk-coverage": _risk_coverage,
    "cost": _cost,
    "robustness": _robustness,
}
