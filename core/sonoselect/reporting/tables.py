"""Results as rows of text, for the terminal, the report, CSV and LaTeX."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from sonoselect.config.schema import CHANCE_ORACLE, RADIOLOGISTS
from sonoselect.evaluation.pooling import pools
from sonoselect.evaluation.record import Record
from sonoselect.evaluation.summary import SplitSummary, Summary
from sonoselect.io.files import csv_text

SPLITS = {"cv": "Cross-validation", "test": "Outside test data"}
HEADLINE = {
    "auc": "AUC",
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
}


@dataclass(frozen=True)
class Grid:
    """A table whose first column names its rows. `muted` rows are not results to choose from."""

    header: list[str]
    rows: list[list[str]]
    muted: frozenset[str] = frozenset()


def metric_grid(split: SplitSummary, titles: Mapping[str, str], intervals: bool = True) -> Grid:
    """The methods that have any of these metrics, and the metrics that any of them has."""
    keys = [key for key in titles if any(key in each.metrics for each in split.methods.values())]
    rows, muted = [], set()
    for name, method in split.methods.items():
        found = [method.metrics.get(key) for key in keys]
        title = f"{name} (exploratory)" if method.exploratory else name
        cells = [
            "" if each is None else each.text() if intervals else f"{each.value:.3f}"
            for each in found
        ]
        if any(cells):
            rows.append([title, *cells])
        if method.exploratory or method.kind == "reference":
            muted.add(title)
    return Grid(["Method", *(titles[key] for key in keys)], rows, frozenset(muted))


def leaderboard(split: SplitSummary, intervals: bool = True) -> Grid:
    """Best first, then the rows that are for reference. AUC always has its interval."""
    grid = metric_grid(split, HEADLINE, intervals)
    header, ranked = grid.header, []
    for row, method in zip(grid.rows, split.methods.values(), strict=True):
        if auc := method.metrics.get("auc"):
            row[1] = auc.text()
        if mean := method.metrics.get("auc_fold_mean"):
            row.insert(2, f"{mean.value:.3f} ± {method.metrics['auc_fold_sd'].value:.3f}")
            header = [*grid.header[:2], "Folds ± SD", *grid.header[2:]]
        ranked.append(((method.exploratory, row[0] in grid.muted, -auc.value if auc else 0), row))
    rows = [
        row if len(row) == len(header) else [*row[:2], "", *row[2:]] for _, row in sorted(ranked)
    ]
    return Grid(header, rows, grid.muted)


def cohort_grid(summary: Summary) -> Grid:
    rows = [
        [row.source, SPLITS[row.split].lower(), str(row.patients), *map(str, row.scans.values())]
        for row in summary.cohort
    ]
    return Grid(["Source", "Used for", "Patients", *(c.title() for c in summary.classes)], rows)


def metrics_csv(summary: Summary) -> str:
    """A row for each split and method, with each metric and the ends of its interval."""
    methods = [(s, n, m) for s, split in summary.splits.items() for n, m in split.methods.items()]
    keys = list(dict.fromkeys(key for *_, method in methods for key in method.metrics))

    def cells(key: str, metrics: Mapping[str, object]) -> Iterator[object]:
        values = (getattr(metrics.get(key), end, math.nan) for end in ("value", "low", "high"))
        return ("" if math.isnan(value) else value for value in values)

    return csv_text(
        ["split", "method", "kind", "exploratory"]
        + [key + end for key in keys for end in ("", "_low", "_high")],
        (
            [split, name, each.kind, each.exploratory]
            + [cell for key in keys for cell in cells(key, each.metrics)]
            for split, name, each in methods
        ),
    )


def latex(summary: Summary) -> str:
    """The leaderboards, for a document that loads booktabs."""
    special = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    special |= {"±": r"$\pm$", "<": r"\textless{}", ">": r"\textgreater{}"}

    def line(cells: list[str]) -> str:
        text = (
            re.sub(r"[\\~^±<>&%$#_{}]", lambda m: special.get(m[0], f"\\{m[0]}"), c) for c in cells
        )
        return " & ".join(text) + r" \\"

    lines = []
    for name, split in summary.splits.items():
        grid = leaderboard(split, intervals=False)
        lines += [f"% {SPLITS[name]}", r"\begin{tabular}{l" + "c" * (len(grid.header) - 1) + "}"]
        lines += [r"\toprule", line(grid.header), r"\midrule", *map(line, grid.rows)]
        lines += [r"\bottomrule", r"\end{tabular}", ""]
    return "\n".join(lines)


def predictions_csv(record: Record) -> str:
    def rows() -> Iterator[list[object]]:
        for split, pool in pools(record).items():
            folds = pool.gather(lambda fold: fold.fold).tolist()
            order = sorted(enumerate(pool.samples), key=lambda item: (item[1].source, item[1].name))
            for name, column in pool.columns.items():
                if name in (CHANCE_ORACLE, RADIOLOGISTS):
                    continue
                for index, repeat in enumerate(pool.repeats):
                    probabilities = column.probabilities[index].tolist()
                    for at, sample in order:
                        chosen = "" if column.chosen is None else str(column.chosen[index, at])
                        yield [
                            *(split, repeat, folds[index][at], sample.source, sample.name),
                            *(sample.group, sample.label, name, chosen, *probabilities[at]),
                            "" if column.refer is None else int(column.refer[index, at]),
                        ]

    header = ["split", "repeat", "fold", "source", "sample", "group", "label", "method", "chosen"]
    return csv_text([*header, *(f"p_{label}" for label in record.classes), "refer"], rows())
