"""Ids of patients and lesions, and the ways in which spreadsheets change them."""

import re
from collections.abc import Iterator

from sonoselect import Note, Row, SonoselectError, Table, some
from sonoselect_plugins.loaders.layout import folded

RETYPE = "Format the column as text and enter the ids again."
_MONTH = "(Jan|Feb|Mar|Mär|Mrz|Apr|May|Mai|Jun|Jul|Aug|Sept?|Oct|Okt|Nov|Dec|Dez)"
_MONTH_AND_NUMBER = re.compile(rf"\d\d?[-. ]+{_MONTH}([-. ]+\d{{2,4}})?|{_MONTH}-\d\d")
_FULL_DATE = re.compile(r"(\d{4}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{4})( \d\d?:\d\d(:\d\d)?)?")
_LIKE_A_DATE = re.compile(r"\d\d?[-/.]\d{1,4}")


def plain_id(text: str) -> str | None:
    """pandas writes 7 as 7.0 in a column that has gaps."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", text) or None


class Identifiers:
    """Reads one column of ids. Spellings that differ in case or spaces become the first of them."""

    def __init__(self, table: Table, key: str, what: str) -> None:
        self._key, self._what, self._table = key, what, table.path.name
        self._spellings: dict[str, list[str]] = {}
        # An id may look like a full date, but hardly in a column whose other ids are like 3-1.
        cells = (row.cells.get(key, "") for row in table.rows)
        self._has_short_ids = any(map(_LIKE_A_DATE.fullmatch, cells))

    def read(self, row: Row, text: str) -> str | None:
        if (name := plain_id(text)) is None:
            return None
        cell = f" in cell {address}" if (address := row.address(self._key)) else ""
        if re.fullmatch(r"\d([.,]\d+)?E\+\d+", name, re.IGNORECASE):
            raise SonoselectError(
                f'a spreadsheet has rounded its {self._what}{cell} to "{name}". {RETYPE}'
            )
        is_full_date = self._has_short_ids and _FULL_DATE.fullmatch(name)
        if self._key in row.dates or is_full_date or _MONTH_AND_NUMBER.fullmatch(name):
            raise SonoselectError(
                f'a spreadsheet has turned its {self._what}{cell} into the date "{name}". {RETYPE}'
            )
        known = self._spellings.setdefault("".join(folded(name).split()), [])
        if name not in known:
            known.append(name)
        return known[0]

    def notes(self) -> Iterator[Note]:
        if mixed := [" = ".join(names) for names in self._spellings.values() if len(names) > 1]:
            yield Note(
                f"{self._table}: ids that differ in case or spaces are one {self._what}: "
                f"{some(mixed)}."
            )
