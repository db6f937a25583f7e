"""A table for a manuscript: rounded for the page and for LaTeX, and in full as CSV."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from sonoselect.evaluation.summary import Estimate
from sonoselect.io.files import csv_text
from sonoselect.reporting.exports import latex_text, tabular
from sonoselect.reporting.tables import Grid, p_text

LETTERS_ON_A_LINE, ROWS_ON_A_PAGE = 80, 40


class PValue(float):
    """A number that is shown as a p-value."""


Cell = str | int | float | Estimate | None


@dataclass(frozen=True)
class Table:
    """The first `text_columns` hold words. The page shows `shown` rows at most; files have all."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    text_columns: int = 1
    shown: int | None = None

    @property
    def grid(self) -> Grid:
        rows = [list(map(_text, row)) for row in self.rows]
        return Grid(list(self.header), rows, text_columns=self.text_columns, sortable=False)

    def csv(self) -> str:
        """An estimate takes three columns, with the ends of its interval."""
        columns: list[list[object]] = []
        for title, *cells in zip(self.header, *self.rows, strict=True):
            if not any(isinstance(cell, Estimate) for cell in cells):
                columns.append([title, *cells])
                continue
            for part, end in (("value", ""), ("low", ", low"), ("high", ", high")):
                columns.append([f"{title}{end}", *(getattr(cell, part, None) for cell in cells)])
        header, *rows = zip(*columns, strict=True)
        return csv_text(list(map(str, header)), rows)

    def latex(self) -> str:
        """For a document that loads booktabs, graphicx and longtable."""
        grid, words = self.grid, "l"
        widths = [max(map(len, cells)) for cells in zip(grid.header, *grid.rows, strict=True)]
        is_wide = sum(widths) + 2 * len(widths) > LETTERS_ON_A_LINE
        caption = rf"\caption{{{latex_text(self.title)}}}"
        note = rf"\par\smallskip{{\footnotesize {latex_text(self.note)}}}"
        if len(grid.rows) > ROWS_ON_A_PAGE:
            if is_wide:
                share = 0.8 if self.text_columns == len(widths) else 0.3
                words = rf"p{{{share / self.text_columns:.2f}\linewidth}}"
            opening, _, rest = tabular(grid, words, "longtable").partition("\n")
            return "\n".join([r"{\scriptsize", opening, caption + r" \\", rest + "}", note, ""])
        body = tabular(grid)
        if is_wide:
            body = "\\resizebox{\\linewidth}{!}{%\n" + body + "}\n"
        lines = [r"\begin{table}", r"\centering\small", caption, body + note, r"\end{table}"]
        return "\n".join([*lines, ""])


def _text(cell: Cell) -> str:
    match cell:
        case None:
            return ""
        case Estimate():
            return cell.text()
        case PValue():
            return p_text(cell)
        case float():
            return "" if math.isnan(cell) else f"{cell:.3f}"
    return str(cell)
