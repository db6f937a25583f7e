"""What a sheet's XML says beside its values, and the workbook reader does not pass on."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO
from xml.etree.ElementTree import Element, fromstring, iterparse

from sonoselect.base.errors import SonoselectError

MAX_CELLS = 20_000_000
Cell = tuple[int, int]
"""A row and a column, from 0."""


@dataclass
class Markup:
    """`unsaved` are formulas that were never calculated. `padded` are the prefix and digits of
    formats such as "P"000, which dress numbers up as ids. `merged` are the corners of merged
    cells, or None where the workbook reader knows them."""

    unsaved: list[Cell] = field(default_factory=list)
    padded: dict[Cell, tuple[str, int]] = field(default_factory=dict)
    merged: list[tuple[Cell, Cell]] | None = None


def read_markup(path: Path, sheet: str) -> Markup:
    if path.suffix.lower() == ".xls" or not zipfile.is_zipfile(path):
        return Markup()
    with zipfile.ZipFile(path) as archive:
        is_ods = "content.xml" in archive.namelist()
        return _ods(archive, sheet) if is_ods else _xlsx(archive, sheet, path)


def column_letters(column: int) -> str:
    """A column's name in a spreadsheet: A for 0, and AA for 26."""
    first, last = divmod(column, 26)
    return (column_letters(first - 1) if first else "") + chr(ord("A") + last)


def _xlsx(archive: zipfile.ZipFile, sheet: str, path: Path) -> Markup:
    book = fromstring(archive.read("xl/workbook.xml"))
    links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    link = next(_get(each, "id") for each in book.findall(".//{*}sheet") if _is_named(each, sheet))
    target = next(_get(each, "Target") for each in links if each.get("Id") == link)
    # Programs that cannot calculate ask the spreadsheet to, and some store 0 until then.
    settings = book.findall("{*}calcPr")
    uncalculated = any(each.get("fullCalcOnLoad") in ("1", "true") for each in settings)
    markup, styles, width = Markup(), _padding_styles(archive), 0
    with archive.open(target[1:] if target.startswith("/") else f"xl/{target}") as file:
        for (row, column), cell in _xlsx_cells(file):
            if cell.get("s") in styles:
                markup.padded[row, column] = styles[_get(cell, "s")]
            if cell.find("{*}f") is not None:
                saved = cell.findtext("{*}v")
                is_empty_text = saved == "" and cell.get("t") == "str"
                if not (saved or is_empty_text) or (uncalculated and saved == "0"):
                    markup.unsaved.append((row, column))
            width = max(width, column + 1)
            if (row + 1) * width > MAX_CELLS:
                raise SonoselectError(
                    f'{path}: the sheet "{sheet}" reaches {column_letters(width - 1)}{row + 1}, '
                    f"past the limit of {MAX_CELLS:,} cells. Delete stray cells, or split it."
                )
    return markup


def _xlsx_cells(file: IO[bytes]) -> Iterator[tuple[Cell, Element]]:
    """The cells that hold something. One without an address follows the one before."""
    number = 0
    for _, row in iterparse(file):
        if row.tag.endswith("}row"):
            number, column = int(row.get("r", number + 1)), 0
            for cell in row:
                letters = cell.get("r", "").rstrip("0123456789")
                places = (26**n * (ord(letter) - 64) for n, letter in enumerate(letters[::-1]))
                column = sum(places) or column + 1
                if len(cell):
                    yield (number - 1, column - 1), cell
            row.clear()


def _padding_styles(archive: zipfile.ZipFile) -> dict[str, tuple[str, int]]:
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = fromstring(archive.read("xl/styles.xml"))
    formats = styles.findall("{*}numFmts/{*}numFmt")
    codes = {each.get("numFmtId"): _get(each, "formatCode") for each in formats}
    padding = {}
    for index, style in enumerate(styles.findall("{*}cellXfs/{*}xf")):
        code = codes.get(style.get("numFmtId"), "")
        if found := re.fullmatch(r'((?:"[^"]*"|\\.)*)(0+)(;.*)?', code):
            padding[str(index)] = re.sub(r'["\\]', "", found[1]), len(found[2])
    return padding


def _ods(archive: zipfile.ZipFile, sheet: str) -> Markup:
    tables = fromstring(archive.read("content.xml")).findall(".//{*}table")
    table = next(each for each in tables if _is_named(each, sheet))
    unsaved, merged, row = [], [], 0
    for line in table.findall(".//{*}table-row"):
        column = 0
        for cell in line:
            if _get(cell, "formula") and not (_get(cell, "value-type") or len(cell)):
                unsaved.append((row, column))
            if (height := int(_get(cell, "number-rows-spanned") or 1)) > 1:
                merged.append(((row, column), (row + height - 1, column)))
            column += int(_get(cell, "number-columns-repeated") or 1)
        row += int(_get(line, "number-rows-repeated") or 1)
    return Markup(unsaved, merged=merged)


def _is_named(element: Element, name: str) -> bool:
    return _get(element, "name") == name


def _get(element: Element, attribute: str) -> str:
    """An attribute in any namespace, since strict xlsx has its own."""
    return next((v for k, v in element.items() if k.rpartition("}")[2] == attribute), "")
