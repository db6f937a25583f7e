"""Columns of numbers or dates, for comparison with a limit."""

import re
from collections.abc import Sequence
from datetime import date

from sonoselect.base.errors import SonoselectError
from sonoselect.io.values import parse_number

_TIME = r"(?:[ T]\d\d?:\d\d.*)?"
_YEAR_FIRST = re.compile(rf"(\d{{4}})(?:[-/.](\d\d?)[-/.](\d\d?)|(\d\d)(\d\d)){_TIME}")
_YEAR_LAST = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2(\d{{4}}){_TIME}")
MONTHS, LAST_YEAR = 12, 9999


class Scale:
    """Reads one column's cells, which together tell whether 01/02/2024 starts with the day."""

    def __init__(self, cells: Sequence[str]) -> None:
        found = list(filter(None, map(_YEAR_LAST.fullmatch, cells)))
        self._day_first = any(int(each[1]) > MONTHS or each[2] == "." for each in found)
        self._month_first = any(int(each[3]) > MONTHS for each in found)

    def minus(self, cell: str, limit: float | date) -> float:
        """How far a cell is past a limit. Beside dates, 2021 is a year."""
        if isinstance(limit, date):
            return (self._date(cell) - limit).days
        is_date = _YEAR_LAST.fullmatch(cell) or _YEAR_FIRST.fullmatch(cell)
        if is_date and limit <= LAST_YEAR:
            return self._date(cell).year - limit
        return (parse_number(cell) or 0) - limit

    def _date(self, cell: str) -> date:
        parts = [0, 0, 0]
        if found := _YEAR_FIRST.fullmatch(cell):
            parts = [int(part) for part in found.groups() if part]
        elif found := _YEAR_LAST.fullmatch(cell):
            first, second, year = int(found[1]), int(found[3]), int(found[4])
            if self._day_first == self._month_first and first != second:
                raise SonoselectError(
                    f'"{cell}" may start with the day or the month. Write dates like 2024-02-01.'
                )
            parts = [year, second, first] if self._day_first else [year, first, second]
        try:
            return date(*parts)
        except ValueError:
            raise SonoselectError(f'"{cell}" is not a date. Write it like 2024-02-01.') from None
