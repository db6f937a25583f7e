"""A table that lists the user's own scans."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import Field

from sonoselect import (
    TABLE_SUFFIXES,
    Label,
    Loaded,
    Loader,
    Note,
    Problem,
    Row,
    Sample,
    SonoselectError,
    Table,
    is_blank,
    parse_birads,
    parse_label,
    parse_number,
    read_table,
    some,
)
from sonoselect_plugins.loaders import headers
from sonoselect_plugins.loaders.headers import Column
from sonoselect_plugins.loaders.layout import Files, each_row, entries, folded, is_file


class Manifest(Loader):
    """A CSV, TSV or xlsx table with a row for each scan: image, mask, label, patient and more."""

    name = "manifest"
    general = True

    columns: dict[Column, str] = Field(default_factory=dict)
    """Your header for each of our columns, as in `{ patient = "MRN" }`; "" if there is none."""
    labels: dict[str, Label] = Field(default_factory=dict)
    """Our label for each of your words, as in `{ cancer = "malignant" }`."""
    sheet: str | None = None
    """The sheet of a workbook, where several could be the manifest."""

    @classmethod
    def recognises(cls, path: Path) -> bool:
        if is_file(path):
            # The last are taken so that the message can say what to save them as.
            return path.suffix.lower() in (*TABLE_SUFFIXES, ".xlsm", ".txt", ".xls", ".ods")
        return bool(cls().manifests(path))

    def load(self, path: Path) -> Iterator[Loaded]:
        table = self._read(self._only_manifest(path) if path.is_dir() else path)
        keys = headers.assign(table, self.columns)
        yield from headers.review(table, keys, self.columns)
        if not table.rows:
            yield Problem(str(table.path), "it has a header but no rows. Add a row for each scan.")
        spare = [key for key in table.headers if key not in keys.values()]
        kept = [key for key in spare if not headers.is_private(table, key)]
        if withheld := [table.headers[key] for key in spare if key not in kept]:
            yield Note(
                f"{table.path.name}: kept from all methods, since they may state the diagnosis, a "
                f"file or an identity: {', '.join(withheld)}."
            )
        reader = _RowReader(Files(table.path.absolute().parent), keys, kept, self.labels)
        yield from each_row(table.rows, reader.sample)
        yield from reader.patient_notes(table.path.name)

    def _read(self, path: Path) -> Table:
        return read_table(path, expect=headers.Expected(self.columns), sheet=self.sheet)

    def manifests(self, folder: Path) -> list[Path]:
        """The tables in a folder that list images."""
        tables = [path for path in entries(folder) if path.suffix.lower() in TABLE_SUFFIXES]
        return [path for path in tables if self._lists_images(path)]

    def _lists_images(self, path: Path) -> bool:
        try:
            keys = self._read(path).headers
        except SonoselectError:
            return True  # Reading it says what is wrong; passing it over would lose its patients.
        return "image" in self.columns or any(headers.spells(key, "image") for key in keys)

    def _only_manifest(self, folder: Path) -> Path:
        found = self.manifests(folder)
        if len(found) != 1:
            names = some([path.name for path in found]) or "no table with an `image` column"
            raise SonoselectError(f"{folder}: it holds {names}. Give the manifest's own path.")
        return found[0]


@dataclass(frozen=True)
class _RowReader:
    files: Files
    keys: Mapping[Column, str]
    kept: list[str]
    labels: Mapping[str, Label]
    spellings: dict[str, list[str]] = field(default_factory=dict)

    def sample(self, row: Row) -> Sample:
        def cell(column: Column) -> str:
            text = row[self.keys.get(column, "")]
            if re.fullmatch(r"#(REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|SPILL!)|#{3,}", text):
                raise SonoselectError(f"its {column} is a spreadsheet's error, {text}. Correct it.")
            return "" if is_blank(text) else text

        if not cell("image"):
            raise SonoselectError("it names no image. Fill that in, or delete the row.")
        image = self.files.need(cell("image"), "image")
        return Sample(
            name=image.name if image.suffix[1:].isdigit() else image.stem,
            image=image,
            masks=self._masks(cell("mask"), image),
            label=parse_label(row[self.keys.get("label", "")], self.labels),
            patient=self._patient(cell("patient")),
            lesion=_id(cell("lesion")),
            birads=parse_birads(cell("birads")),
            pixel_size_mm=_pixel_size(cell("pixel_size_mm")),
            scanner=cell("scanner") or None,
            site=_id(cell("site")),
            fold=_id(cell("fold")),
            frame=_frame(cell("frame")),
            marks=self.files.need(cell("marks"), "mask of marks") if cell("marks") else None,
            second_masks=self._masks(cell("second_mask"), image),
            columns={key: _further(row[key]) for key in self.kept},
            origin=row.place,
        )

    def patient_notes(self, table: str) -> Iterator[Note]:
        if mixed := [" = ".join(names) for names in self.spellings.values() if len(names) > 1]:
            yield Note(
                f"{table}: ids that differ in case or spaces are one patient: {some(mixed)}."
            )

    def _masks(self, text: str, image: Path) -> tuple[Path, ...]:
        # A file's own name may hold a separator, so the whole cell is tried first.
        if whole := self.files.find(text) if text else None:
            masks: tuple[Path, ...] = (whole,)
        else:
            parts = re.split(r"[;|\n]|(?<=\w)\s*[,&](?=.*\.\w)", text)
            masks = tuple(self.files.need(p.strip(), "mask") for p in parts if p.strip())
        if image in masks:
            raise SonoselectError("its mask is the same file as its image. Name the mask.")
        return masks

    def _patient(self, text: str) -> str | None:
        if (name := _id(text)) is None:
            return None
        if re.fullmatch(r"\d([.,]\d+)?E\+\d+", name, re.IGNORECASE):
            raise SonoselectError(
                f'a spreadsheet has rounded its patient to "{name}". '
                "Format the column as text and enter the ids again."
            )
        known = self.spellings.setdefault("".join(folded(name).split()), [])
        if name not in known:
            known.append(name)
        return known[0]


def _id(text: str) -> str | None:
    """pandas writes 7 as 7.0 in a column that has gaps."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", text) or None


def _further(text: str) -> str:
    """One spelling of a blank and of a number, whatever program saved the table."""
    if is_blank(text) and text.casefold() != "none":  # "None" is a finding, as in calcifications.
        return ""
    if re.fullmatch(r"-?\d+,\d+", text) and not re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
        text = text.replace(",", ".")
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text)


def _pixel_size(text: str) -> float | None:
    size = parse_number(re.sub(r"(?i)(?<=\d)\s*mm$", "", text))
    if size is not None and not 0 < size <= 5:
        raise SonoselectError(
            f'a pixel cannot be "{text}" mm wide. Give millimetres per pixel, such as 0.075.'
        )
    return size


def _frame(text: str) -> int | None:
    number = parse_number(text)
    if number is not None and not (number >= 1 and number.is_integer()):
        raise SonoselectError(f'"{text}" is not a frame. Frames are counted 1, 2, 3 and so on.')
    return None if number is None else int(number)
