"""Text tables and workbooks as people save them. Every cell stays text."""

import csv
import io
import re
import unicodedata
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from sonoselect.base.arrays import Array
from sonoselect.base.errors import SonoselectError, some
from sonoselect.io.sheet_markup import column_letters
from sonoselect.io.sheets import WORKBOOK_SUFFIXES, DateText, Line, read_sheets
from sonoselect.io.values import UNSAVED

TABLE_SUFFIXES = (".csv", ".tsv", *WORKBOOK_SUFFIXES)
MAX_ROWS = 200_000
MAX_BYTES = 100_000_000
_HEADER_WITHIN = 50
_SEPARATORS = ",;\t|"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # What spreadsheets write, the surest first.
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u202a\u202c\u2060\ufeff"))


@dataclass(frozen=True)
class Row:
    """`cells` are keyed by `column_key`. `place` is the file and line, for messages.

    `fault` says why the cells of a ragged row cannot be trusted. Reading one raises it, so a
    loader can report the row and go on. In a workbook, `letters` name the columns, and `dates`
    are the keys of cells stored as dates. `arrays` are the pictures in a DataFrame's cells.
    """

    line: int
    place: str
    cells: Mapping[str, str]
    fault: str | None = None
    letters: Mapping[str, str] = field(default_factory=dict)
    dates: Container[str] = ()
    arrays: Mapping[str, Array] = field(default_factory=dict)

    def __getitem__(self, key: str) -> str:
        """The cell, or "" if the table has no such column."""
        if self.fault:
            raise SonoselectError(self.fault)
        if self.cells.get(key) == UNSAVED:
            unsaved = [self.address(each) for each in self.cells if self.cells[each] == UNSAVED]
            raise SonoselectError(_unsaved(unsaved))
        return self.cells.get(key, "")

    def address(self, key: str) -> str:
        """A cell's name in a workbook, such as D3; "" in a text file."""
        return f"{self.letters[key]}{self.line}" if key in self.letters else ""


def _unsaved(addresses: list[str]) -> str:
    return (
        f"the formulas in {some(addresses, 10)} have no saved values. Open the workbook in a "
        "spreadsheet program and save it, or write values in place of the formulas."
    )


@dataclass(frozen=True)
class Table:
    """`headers` maps each column's key to its header as written.

    `unnamed` numbers, from 1, the columns that have cells but no header, and so are not read.
    """

    path: Path
    headers: Mapping[str, str]
    rows: tuple[Row, ...]
    unnamed: tuple[int, ...] = ()

    def require(self, *keys: str) -> None:
        if missing := [key for key in keys if key not in self.headers]:
            raise SonoselectError(
                f"{self.path}: no column {', '.join(missing)}; its columns are "
                f"{', '.join(self.headers.values())}. Use the table as it was published."
            )


def column_key(header: str) -> str:
    """A header without its letter case, spaces and punctuation.

    >>> column_key(" Pixel size (mm)")
    'pixel_size_mm'
    """
    plain = unicodedata.normalize("NFKC", header).casefold()
    return re.sub(r"[\W_]+", "_", plain).strip("_")


def read_table(path: Path, *, expect: Container[str] = (), sheet: str | None = None) -> Table:
    """Read a table. The keys in `expect` tell its header from titles, and its sheet from others."""
    is_workbook = path.suffix.lower() in WORKBOOK_SUFFIXES
    try:
        if path.stat().st_size > MAX_BYTES:
            raise SonoselectError(
                f"{path}: a table may have {MAX_BYTES // 10**6} MB and {MAX_ROWS:,} rows. Split it."
            )
        if sheet is not None and not is_workbook:
            raise SonoselectError(f"{path}: only a workbook has sheets. Remove `sheet`.")
        lines = _sheet_lines(path, sheet, expect) if is_workbook else _text_lines(path, expect)
    except OSError as error:
        raise SonoselectError(f"{path}: {error.strerror}. Check the path.") from None
    if not lines:
        raise SonoselectError(f"{path}: it is empty. A table needs a header and rows.")
    start = _find_header(lines, expect)[1]
    if len(lines) - start - 1 > MAX_ROWS:
        raise SonoselectError(f"{path}: it has more than the limit of {MAX_ROWS:,} rows. Split it.")
    return _table(path, lines[start], lines[start + 1 :], is_workbook)


def _find_header(lines: list[Line], expect: Container[str]) -> tuple[tuple[int, int], int]:
    """How much the likeliest header looks like one, and its index."""
    keys = [[column_key(cell) for cell in cells] for _, cells in lines[:_HEADER_WITHIN]]
    known = [len({key for key in row if key in expect}) for row in keys]
    filled = [sum(map(bool, row)) for row in keys]
    if any(known):
        index = known.index(max(known))
    else:
        index = next((i for i, count in enumerate(filled) if 2 * count > max(filled)), 0)
    return ((known[index], filled[index]) if lines else (0, 0)), index


def _sheet_lines(path: Path, sheet: str | None, expect: Container[str]) -> list[Line]:
    sheets = read_sheets(path, sheet, MAX_ROWS + _HEADER_WITHIN + 1)
    known = {name: _find_header(lines, expect)[0][0] for name, lines in sheets.items() if lines}
    likely = [name for name in known if known[name] >= min(2, max(known.values()))]
    if len(likely) > 1:
        raise SonoselectError(
            f"{path}: the table could be in any of the sheets {', '.join(likely)}. "
            f'Choose one under [[data]], as in sheet = "{likely[0]}".'
        )
    return sheets[likely[0]] if likely else []


def _text_lines(path: Path, expect: Container[str]) -> list[Line]:
    from charset_normalizer import from_bytes

    # No reading is ruled out for looking odd, since a table is not prose.
    readings = from_bytes(
        path.read_bytes(), cp_isolation=_ENCODINGS, threshold=99, preemptive_behaviour=False
    )
    text = str(min(readings, key=lambda each: _ENCODINGS.index(each.encoding), default="\0"))
    if "\0" in text:
        raise SonoselectError(
            f"{path}: it is not UTF-8, UTF-16 or Windows-1252 text. Save it as UTF-8 CSV or xlsx."
        )

    def fit(separator: str) -> tuple[int, int]:
        head = _split(path, text[:100_000], separator)
        return _find_header(list(islice(head, _HEADER_WITHIN)), expect)[0]

    separator = max(_SEPARATORS, key=fit)
    lines = list(islice(_split(path, text, separator), MAX_ROWS + _HEADER_WITHIN + 1))
    _check_quotes(path, lines, separator)
    return lines


def _check_quotes(path: Path, lines: list[Line], separator: str) -> None:
    """A stray quotation mark makes one cell of the rows below it, which would vanish."""
    separators = max((len(cells) - 1 for _, cells in lines), default=0)
    for number, cells in lines:
        rest = (line for cell in cells for line in cell.split("\n")[1:])
        if separators and any(line.count(separator) >= separators for line in rest):
            raise SonoselectError(
                f"{path}, line {number}: a quotation mark is not closed, so its cell takes in "
                "the next row. Close it or remove it."
            )


def _split(path: Path, text: str, separator: str) -> Iterator[Line]:
    reader = csv.reader(io.StringIO(text, None), delimiter=separator, skipinitialspace=True)
    number = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise SonoselectError(
            f"{path}, line {number}: {error}. Look for a quotation mark that is not closed."
        ) from None


def _table(path: Path, header: Line, body: list[Line], is_workbook: bool) -> Table:
    unit = "row" if is_workbook else "line"
    names = [_tidy(cell) for cell in header[1]]
    keys = [column_key(name) for name in names]
    if unsaved := [f"{column_letters(i)}{header[0]}" for i, n in enumerate(names) if n == UNSAVED]:
        raise SonoselectError(f"{path}: {_unsaved(unsaved)}")
    check_distinct(f"{path}, {unit} {header[0]}", names, keys)
    named = {index: key for index, key in enumerate(keys) if key}
    letters = {key: column_letters(index) for index, key in named.items() if is_workbook}
    # A separator may end the header alone, or every row but the header.
    widths = {len(cells) for _, cells in body}
    even = len(widths) == 1 and min(widths) > max(named, default=0)
    rows, unnamed = [], set()
    for number, raw in body:
        cells = [_tidy(cell) for cell in raw]
        if all(i < len(cells) and column_key(cells[i]) == key for i, key in named.items()):
            continue
        fault = None
        if not is_workbook and (any(cells[len(keys) :]) or not (even or len(cells) == len(keys))):
            fault = (
                f"the header has {len(keys)} cells but this row has {len(cells)}. Give every row "
                "one cell a column, and put quotes around a cell that holds the separator."
            )
        else:
            unnamed |= {i + 1 for i, cell in enumerate(cells) if cell and i not in named}
        by_key = {key: cells[i] if i < len(cells) else "" for i, key in named.items()}
        if fault or any(by_key.values()):
            dates = [named.get(i, "") for i, cell in enumerate(raw) if isinstance(cell, DateText)]
            rows.append(Row(number, f"{path}, {unit} {number}", by_key, fault, letters, dates))
    headers = {key: names[index] for index, key in named.items()}
    return Table(path, headers, tuple(rows), tuple(sorted(unnamed)))


def check_distinct(place: str, names: list[str], keys: list[str]) -> None:
    first: dict[str, int] = {}
    for index, key in enumerate(keys):
        if key and first.setdefault(key, index) != index:
            raise SonoselectError(
                f"{place}: columns {first[key] + 1} and {index + 1} are both called "
                f'"{names[index]}". Rename or remove one.'
            )


def _tidy(cell: str) -> str:
    """Without surrounding spaces, invisible characters, or the ="007" that guards zeros."""
    text = (cell if cell.isascii() else cell.translate(_INVISIBLE)).strip()
    return text[2:-1] if text.startswith('="') and text.endswith('"') else text
