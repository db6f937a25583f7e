"""The cells of an xlsx workbook as the text that the spreadsheet shows."""

import datetime
import re
import warnings
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from sonoselect.base.errors import SonoselectError, suggest

Line = tuple[int, list[str]]
"""A row's number in the file, from 1, and its cells."""


def read_sheets(path: Path, sheet: str | None, most_rows: int) -> dict[str, list[Line]]:
    """The first rows that are not empty, of the named sheet or else of each visible one."""
    import openpyxl

    try:
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They are about styles and validation.
            with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
                return {
                    page.title: list(islice(_lines(page), most_rows))
                    for page in _choose(book.worksheets, sheet, path)
                }
    except (SonoselectError, PermissionError):
        raise
    except Exception as error:
        raise SonoselectError(
            f"{path}: it is not a readable xlsx workbook ({error}). "
            "Save it again as xlsx with no password, or as UTF-8 CSV."
        ) from None


def _choose(pages: list[Any], sheet: str | None, path: Path) -> list[Any]:
    if sheet is None:
        return [page for page in pages if page.sheet_state == "visible"]
    if named := [p for p in pages if p.title.strip().casefold() == sheet.strip().casefold()]:
        return named[:1]
    raise SonoselectError(f'{path}: no sheet "{sheet}". {suggest(sheet, [p.title for p in pages])}')


def _lines(page: Any) -> Iterator[Line]:
    page.reset_dimensions()  # Some writers state a wrong size, which would cut rows off.
    for number, row in enumerate(page.iter_rows(), start=1):
        cells = [_shown(cell) for cell in row]
        if any(cell.strip() for cell in cells):
            yield number, cells


def _shown(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, int | float) and float(value).is_integer():
        # Ids are often numbers that a format such as 000 or "P"000 dresses up.
        padded = re.fullmatch(r'((?:"[^"]*"|\\.)*)(0+)(;.*)?', cell.number_format or "")
        if padded:
            return re.sub(r'["\\]', "", padded[1]) + str(int(value)).zfill(len(padded[2]))
        return str(int(value))
    return str(value)
