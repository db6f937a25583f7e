"""The report's figures, as SVG."""

import io
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from sonoselect.base.arrays import Floats, Mask
from sonoselect.config.schema import CHANCE_ORACLE, ORACLE, RADIOLOGISTS
from sonoselect.evaluation.perturbations import AMOUNTS, Degradation
from sonoselect.evaluation.pooling import Column, Pool
from sonoselect.evaluation.summary import SplitSummary

STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "sonoselect",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
}
# Okabe and Ito's colours, which people with colour blindness can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
CLASS_COLOURS = {"normal": "#999999", "benign": "#0072b2", "malignant": "#d55e00"}
REFERENCES = {ORACLE: "-", CHANCE_ORACLE: ":"}
MOST_DOTS = 3000


def draw_figures(pool: Pool, split: SplitSummary) -> dict[str, str]:
    """Those that this run has the data for, by name."""
    import matplotlib
    from matplotlib.figure import Figure

    drawn = {}
    with matplotlib.rc_context(STYLE):
        for name, draw in FIGURES.items() if 0 < pool.malignant.sum() < len(pool.rows) else ():
            figure = Figure((5.6, 3.8))
            figure.subplots_adjust(left=0.11, bottom=0.13, right=0.7, top=0.93)
            if draw(figure, pool, split):
                text = io.StringIO()
                figure.savefig(text, format="svg", metadata={"Date": None})
                drawn[name] = text.getvalue()
    return drawn


def _methods(pool: Pool, split: SplitSummary) -> Iterator[tuple[str, Column, dict[str, Any]]]:
    shown = [n for n, m in split.methods.items() if m.kind != "reference" and not m.exploratory]
    styles = itertools.cycle(itertools.product(("-", "--", "-."), COLOURS))
    for name, (line, colour) in zip(shown, styles, strict=False):
        yield name, pool.columns[name], {"color": colour, "ls": line, "lw": 1.2, "label": name}


def _finish(axes: Any, x: str, y: str) -> bool:
    axes.set(xlabel=x, ylabel=y)
    axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1.03))
    return True


def _roc_points(column: Column, malignant: Mask) -> tuple[Floats, Floats]:
    scores = column.scores[:, column.known]
    positive = np.broadcast_to(malignant[column.known], scores.shape).ravel()
    _, level = np.unique(-scores.ravel(), return_inverse=True)
    x, y = (np.r_[0, np.bincount(level, side).cumsum()] for side in (~positive, positive))
    return x / max(x[-1], 1), y / max(y[-1], 1)


def _roc(figure: Any, pool: Pool, split: SplitSummary) -> bool:
    axes = figure.subplots()
    for _, column, style in _methods(pool, split):
        axes.plot(*_roc_points(column, pool.malignant), **style)
    for name, line in REFERENCES.items():
        if name in pool.columns:
            points = _roc_points(pool.columns[name], pool.malignant)
            axes.plot(*points, line, color="#aaaaaa", lw=1, label=name)
    if RADIOLOGISTS in pool.columns:
        x, y = _roc_points(pool.columns[RADIOLOGISTS], pool.malignant)
        axes.plot(x[1:-1], y[1:-1], "kD", ms=4, label=RADIOLOGISTS)
    return _finish(axes, "1 - specificity", "Sensitivity")


def _differences(figure: Any, _: Pool, split: SplitSummary) -> bool:
    if not (found := split.differences[::-1]):
        return False
    figure.set_size_inches(5.6, max(0.9 + 0.24 * len(found), 1.5))
    figure.set_layout_engine("constrained")
    axes = figure.subplots()
    for row, each in enumerate(found):
        colour = ("#666666", "#009e73", "#d55e00")[each.sign]
        axes.plot([each.auc.low, each.auc.high], [row, row], color=colour)
        axes.plot(each.auc.value, row, "o", color=colour, ms=4)
    axes.axvline(0, color="#aaaaaa", lw=1)
    names = [f"{each.method} vs {each.reference.removeprefix('the ')}" for each in found]
    axes.set_yticks(range(len(found)), names)
    axes.set(
        xlabel="Difference in AUC, with simultaneous 95% intervals", ylim=(-0.6, len(found) - 0.4)
    )
    return True


def _agreement(figure: Any, pool: Pool, _: SplitSummary) -> bool:
    if len(names := pool.classifiers[:2]) < 2:
        return False
    axes = figure.subplots()
    x, y = (pool.columns[name].scores[0] for name in names)
    shown = np.arange(len(x)) % -(-len(x) // MOST_DOTS) == 0
    for index, label in enumerate(pool.classes):
        rows = shown & (pool.labels == index)
        axes.plot(
            x[rows], y[rows], ".", ms=4, mew=0, alpha=0.6, color=CLASS_COLOURS[label], label=label
        )
    cut = pool.record.evaluation.threshold
    axes.fill(
        [0, cut, cut, 1, 1, cut, cut, 0],
        [cut, cut, 0, 0, cut, cut, 1, 1],
        "#00000010",
        label="they disagree",
    )
    if x.std() and y.std():
        axes.set_title(f"Correlation {np.corrcoef(x, y)[0, 1]:.2f}", fontsize=9)
    return _finish(axes, *(f"P(malignant) by {name}" for name in names))


def _calibration(figure: Any, pool: Pool, split: SplitSummary) -> bool:
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="#cccccc", lw=1)
    for _, column, style in _methods(pool, split):
        scores, truth = column.scores.ravel(), np.tile(pool.malignant, len(column.scores))
        bins = np.array_split(np.argsort(scores), np.clip(len(pool.rows) // 25, 2, 10))
        axes.plot(
            [scores[b].mean() for b in bins], [truth[b].mean() for b in bins], marker=".", **style
        )
    return _finish(axes, "Predicted probability of malignancy", "Share that is malignant")


def _risk_coverage(figure: Any, pool: Pool, split: SplitSummary) -> bool:
    axes = figure.subplots()
    for _, column, style in _methods(pool, split):
        doubt = -column.probabilities.max(axis=-1) + (0 if column.refer is None else column.refer)
        wrong = (column.predicted != pool.labels).ravel()[np.argsort(doubt.ravel(), kind="stable")]
        answered = np.arange(1, len(wrong) + 1)
        coverage, risk = answered / len(wrong), wrong.cumsum() / answered
        axes.plot(coverage[len(wrong) // 10 :], risk[len(wrong) // 10 :], **style)
        if column.refer is not None and (kept := np.count_nonzero(~column.refer)):
            axes.plot(coverage[kept - 1], risk[kept - 1], "o", color=style["color"])
    return _finish(
        axes, "Share of scans answered (a dot: the method's own referrals)", "Error rate"
    )


def _robustness(figure: Any, pool: Pool, split: SplitSummary) -> bool:
    if not any(len(method.robustness) > 1 for method in split.methods.values()):
        return False
    figure.set_size_inches(11.2, 3)
    figure.subplots_adjust(left=0.06, right=0.85, bottom=0.15, top=0.9)
    for axes, fault in zip(figure.subplots(1, len(AMOUNTS), sharey=True), AMOUNTS, strict=True):
        for name, _, style in _methods(pool, split):
            found = split.methods[name].robustness
            slight, strong = (
                found[Degradation(fault=fault, strong=s).title] for s in (False, True)
            )
            aucs = slight.clean.value, slight.spoiled.value, strong.spoiled.value
            axes.plot(["none", "slight", "strong"], aucs, marker=".", **style)
        axes.set_title("Noise added" if fault == "noise" else f"Outlines {fault}", fontsize=9)
    figure.axes[0].set_ylabel("AUC")
    return _finish(figure.axes[-1], "", "")


FIGURES: dict[str, Callable[[Any, Pool, SplitSummary], bool]] = {
    "roc": _roc,
    "differences": _differences,
    "agreement": _agreement,
    "calibration": _calibration,
    "risk-coverage": _risk_coverage,
    "robustness": _robustness,
}
