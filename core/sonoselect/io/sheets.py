"""The cells of a workbook (xlsx, xls or ods) as the text that the spreadsheet shows."""

import datetime
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from sonoselect.base.errors import SonoselectError, suggest
from sonoselect.io.sheet_markup import Markup, read_markup
from sonoselect.io.values import UNSAVED

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
EXACT_BELOW = 1e15  # A spreadsheet keeps 15 digits of a number.
Line = tuple[int, list[str]]
"""A row's number in the file, from 1, and its cells."""


class DateText(str):
    """A cell that is stored as a date or a time, whatever was typed into it."""


def read_sheets(path: Path, sheet: str | None, most_rows: int) -> dict[str, list[Line]]:
    """The first rows that are not empty, of the named sheet or else of each visible one."""
    import python_calamine

    try:
        with path.open("rb") as file, python_calamine.load_workbook(file) as book:
            visible = python_calamine.SheetVisibleEnum.Visible
            names = [each.name for each in book.sheets_metadata if each.visible == visible]
            sheets = {}
            for name in names if sheet is None else [_named(sheet, book.sheet_names, path)]:
                markup = read_markup(path, name)
                page = book.get_sheet_by_name(name, load_merged_cells=markup.merged is None)
                sheets[name] = list(islice(_lines(page, markup), most_rows))
            return sheets
    except (SonoselectError, PermissionError):
        raise
    except Exception as error:
        raise SonoselectError(
            f"{path}: it is not a readable workbook ({error}). "
            "Save it again as xlsx with no password, or as CSV."
        ) from None


def _named(sheet: str, names: list[str], path: Path) -> str:
    for name in names:
        if name.strip().casefold() == sheet.strip().casefold():
            return name
    raise SonoselectError(f'{path}: no sheet "{sheet}". {suggest(sheet, names)}')


def _lines(page: Any, markup: Markup) -> Iterator[Line]:
    values = page.to_python(skip_empty_area=False, preserve_errors=True)
    rows: dict[int, dict[int, str]] = {}
    for row, cells in enumerate(values):
        for column, value in enumerate(cells):
            if (text := cell_text(value)).strip():
                if text.isdecimal() and not isinstance(value, str):
                    prefix, digits = markup.padded.get((row, column), ("", 0))
                    text = prefix + text.zfill(digits)
                rows.setdefault(row, {})[column] = text
    for row, column in markup.unsaved:
        rows.setdefault(row, {})[column] = UNSAVED
    # Only downwards: a cell that is merged across columns is a title or a remark.
    merged = page.merged_cell_ranges if markup.merged is None else markup.merged
    for (top, column), (bottom, _) in merged:
        for row in range(top + 1, min(bottom + 1, len(values))):
            if row in rows and column in rows.get(top, ()):
                rows[row][column] = rows[top][column]
    for row, filled in sorted(rows.items()):
        yield row + 1, [filled.get(column, "") for column in range(max(filled) + 1)]


def cell_text(value: Any) -> str:
    """A cell's value as text: 7.0 as 7, and a date as 2021-03-01."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        return DateText(str(value).removesuffix(" 00:00:00"))
    if isinstance(value, float) and value.is_integer():
        return str(int(value)) if abs(value) < EXACT_BELOW else f"{value:.14E}"
    return str(getattr(value, "value", value))  # An error cell's value is its text, as in #REF!.
