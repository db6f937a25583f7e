"""Results as CSV and LaTeX, and as rows for a DataFrame."""

import math
import re
from collections.abc import Sequence

from sonoselect.config.schema import CHANCE_ORACLE
from sonoselect.evaluation.pooling import pools
from sonoselect.evaluation.record import Record
from sonoselect.evaluation.summary import Estimate, Summary
from sonoselect.io.files import csv_text
from sonoselect.reporting.tables import SPLITS, leaderboard

Rows = tuple[list[str], list[list[object]]]
"""A header, and rows in which None is a blank."""


def metric_rows(summary: Summary) -> Rows:
    """A row for each split and method or segmenter, with each metric and its interval's ends."""
    found: list[tuple[list[object], dict[str, Estimate]]] = []
    for split_name, split in summary.splits.items():
        for name, each in split.methods.items():
            found.append(
                ([split_name, name, each.kind, each.exploratory, each.scans], each.metrics)
            )
        for name, own in split.segmenters.items():
            found.append(([split_name, name, "segmenter", own.exploratory, own.scans], own.metrics))
    keys = list(dict.fromkeys(key for _, metrics in found for key in metrics))

    def cells(estimate: Estimate | None) -> list[float | None]:
        return _blanked(
            [estimate.value, estimate.low, estimate.high] if estimate else [math.nan] * 3
        )

    header = ["split", "method", "kind", "exploratory", "scans"]
    return (
        header + [key + end for key in keys for end in ("", "_low", "_high")],
        [[*row, *(cell for key in keys for cell in cells(each.get(key)))] for row, each in found],
    )


def metrics_csv(summary: Summary) -> str:
    return csv_text(*metric_rows(summary))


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


def prediction_rows(record: Record) -> Rows:
    """A row for each scan, method and repeat. It is blank where the method has no answer."""
    rows: list[list[object]] = []
    for split, pool in pools(record).items():
        folds = pool.gather(lambda fold: fold.fold).tolist()
        order = sorted(enumerate(pool.samples), key=lambda item: (item[1].source, item[1].name))
        for name, column in pool.columns.items():
            for index, repeat in enumerate(pool.repeats) if name != CHANCE_ORACLE else ():
                probabilities = column.probabilities[index].tolist()
                for at, sample in order:
                    answer: list[object] = [None] * (len(record.classes) + 2)
                    if not math.isnan(probabilities[at][0]):
                        chosen = None if column.chosen is None else str(column.chosen[index, at])
                        refer = None if column.refer is None else int(column.refer[index, at])
                        answer = [chosen, *probabilities[at], refer]
                    scan = sample.source, sample.name, sample.group, sample.label
                    rows.append([split, repeat, folds[index][at], *scan, name, *answer])
    header = ["split", "repeat", "fold", "source", "sample", "group", "label", "method", "chosen"]
    return [*header, *(f"p_{label}" for label in record.classes), "refer"], rows


def predictions_csv(record: Record) -> str:
    return csv_text(*prediction_rows(record))


def _blanked(values: Sequence[float]) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values]
