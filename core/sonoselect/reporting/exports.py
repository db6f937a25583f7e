"""Results as CSV and LaTeX, and as rows for a DataFrame."""

import math
from collections.abc import Sequence

from sonoselect.config.schema import CHANCE_ORACLE
from sonoselect.evaluation.pooling import pools
from sonoselect.evaluation.record import Record
from sonoselect.evaluation.summary import Estimate, SplitSummary, Summary
from sonoselect.io.files import csv_text
from sonoselect.reporting.tables import SPLITS, Grid, leaderboard

Rows = tuple[list[str], list[list[object]]]
"""A header, and rows in which None is a blank."""
LATEX = {letter: f"\\{letter}" for letter in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "±": r"$\pm$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
}


def metric_rows(summary: Summary) -> Rows:
    """A row for each split and method or segmenter, with each metric and its interval's ends,
    and last its paired differences."""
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
    header += [key + end for key in keys for end in ("", "_low", "_high")]
    rows = [[*row, *(cell for key in keys for cell in cells(each.get(key)))] for row, each in found]
    compared = [_compared(summary.splits[str(row[0])], str(row[1])) for row in rows]
    more = list(dict.fromkeys(key for each in compared for key in each))
    return header + more, [
        [*row, *map(each.get, more)] for row, each in zip(rows, compared, strict=True)
    ]


def _compared(split: SplitSummary, method: str) -> dict[str, object]:
    """A method's first difference, and any further ones under the name of their reference."""
    cells: dict[str, object] = {}
    for each in (found for found in split.differences if found.method == method):
        key = f"auc_difference_from_{each.reference}" if cells else "auc_difference"
        cells.setdefault("reference", each.reference)
        values = [each.auc.value, each.auc.low, each.auc.high, each.p_value, each.p_adjusted]
        names = [key + end for end in ("", "_low", "_high", "_p", "_p_adjusted")]
        cells.update(zip(names, _blanked(values), strict=True))
    return cells


def metrics_csv(summary: Summary) -> str:
    return csv_text(*metric_rows(summary))


def latex(summary: Summary) -> str:
    """The leaderboards, for a document that loads booktabs."""
    grids = {name: leaderboard(split, intervals=False) for name, split in summary.splits.items()}
    return "\n".join(f"% {SPLITS[name]}\n{tabular(grid)}" for name, grid in grids.items())


def tabular(grid: Grid, words: str = "l", environment: str = "tabular") -> str:
    """`words` is the type of the columns that hold text."""

    def line(cells: list[str]) -> str:
        return " & ".join(map(latex_text, cells)) + r" \\"

    columns = words * grid.text_columns + "c" * (len(grid.header) - grid.text_columns)
    lines = [rf"\begin{{{environment}}}{{{columns}}}", r"\toprule", line(grid.header)]
    lines += [r"\midrule", *map(line, grid.rows), r"\bottomrule", rf"\end{{{environment}}}"]
    return "\n".join([*lines, ""])


def latex_text(text: str) -> str:
    escaped = "".join(LATEX.get(letter, letter) for letter in " ".join(text.split()))
    # After the line break of the row above, either would be read as its argument.
    return "{}" + escaped if escaped.startswith(("[", "*")) else escaped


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
