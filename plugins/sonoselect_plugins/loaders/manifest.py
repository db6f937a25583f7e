"""A table that lists the user's own scans."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath

from pydantic import Field

from sonoselect import (
    TABLE_SUFFIXES,
    Array,
    Loaded,
    Problem,
    Row,
    Sample,
    SonoselectError,
    Table,
    is_blank,
    parse_birads,
    parse_number,
    read_table,
    some,
)
from sonoselect_plugins.loaders import headers
from sonoselect_plugins.loaders.boxes import BoxColumns, BoxPart
from sonoselect_plugins.loaders.headers import Column
from sonoselect_plugins.loaders.identifiers import Identifiers, plain_id
from sonoselect_plugins.loaders.labelled import TableLoader
from sonoselect_plugins.loaders.layout import Files, MissingFile, entries, is_file, stem

SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]|#{3,}")


class Manifest(TableLoader):
    """A CSV file or a workbook with a row for each scan: image, mask, label, patient and more."""

    name = "manifest"
    general = True

    columns: dict[str, str] = Field(default_factory=dict)
    """Your header for each of our columns, as in `{ patient = "MRN" }`; "" if there is none."""
    sheet: str | None = None
    """The sheet of a workbook, where several could be the manifest."""
    box: dict[BoxPart, str] | None = None
    """Your header for each part of a box around the lesion, as in `{ xywh = "BBOX" }`."""

    @classmethod
    def column_names(cls) -> Collection[str]:
        return headers.SPELLINGS

    @classmethod
    def recognises(cls, path: Path) -> bool:
        if is_file(path):
            return path.suffix.lower() in (*TABLE_SUFFIXES, ".txt")
        return bool(cls().manifests(path))

    def load(self, path: Path) -> Iterator[Loaded]:
        return self.load_table(self._read(self._only_manifest(path) if path.is_dir() else path))

    def load_table(self, table: Table) -> Iterator[Loaded]:
        loader = self.as_trained(table)
        keys = headers.assign(table, loader.columns, (*self.study_classes, *loader.labels))
        yield from headers.review(table, keys, loader.columns)
        if not table.rows:
            yield Problem(str(table.path), "it has a header but no rows. Add a row for each scan.")
        reader = _RowReader(
            Files(table.path.absolute().parent),
            keys,
            Identifiers(table, keys.get("patient", ""), "patient"),
            Identifiers(table, keys.get("lesion", ""), "lesion"),
            BoxColumns.of(table, self.box, [each.get("box") for each in self._trained]),
        )
        private = {key for ours, key in keys.items() if ours in headers.PRIVATE}
        private |= {key for row in table.rows for key in row.arrays}
        label = keys.get("label", "")
        for item in loader.samples(
            table, reader.sample, name=reader.name, label=label, private=private
        ):
            if isinstance(item, Problem) and (cells := item.table_row):
                # A criterion may call a column by our name for it.
                item = replace(item, table_row={**{o: cells[k] for o, k in keys.items()}, **cells})
            yield item
        yield from reader.patients.notes()

    def _read(self, path: Path) -> Table:
        mappings = [self.columns, *(each.get("columns", {}) for each in self._trained)]
        expected = headers.Expected([header for each in mappings for header in each.values()])
        return read_table(path, expect=expected, sheet=self.sheet)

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
    patients: Identifiers
    lesions: Identifiers
    boxes: BoxColumns

    def name(self, row: Row) -> str:
        """The name of a row whose image may not exist."""
        return stem(PureWindowsPath(row.cells[self.keys["image"]]))

    def sample(self, row: Row) -> Sample:
        def cell(column: Column) -> str:
            text = row[self.keys.get(column, "")]
            if SPREADSHEET_ERROR.fullmatch(text):
                raise SonoselectError(f"its {column} is a spreadsheet's error, {text}. Correct it.")
            return "" if is_blank(text) else text

        def array(column: Column) -> Array | None:
            return row.arrays.get(self.keys.get(column, ""))

        if not cell("image"):
            raise MissingFile("it names no image. Fill that in, or delete the row.")
        cell("label")
        image, mask, second = array("image"), array("mask"), array("second_mask")
        source = self.files.need(cell("image"), "image") if image is None else image
        birads = parse_birads(cell("birads"))
        masks = self._masks(cell("mask"), source) if mask is None else (mask,)
        return Sample(
            name=stem(source) if isinstance(source, Path) else cell("image"),
            image=source,
            masks=masks or self.boxes.read(row),
            patient=self.patients.read(row, cell("patient")),
            lesion=self.lesions.read(row, cell("lesion")),
            birads=birads,
            pixel_size_mm=_pixel_size(cell("pixel_size_mm")),
            scanner=cell("scanner") or None,
            site=plain_id(cell("site")),
            fold=plain_id(cell("fold")),
            frame=_frame(cell("frame")),
            marks=self.files.need(cell("marks"), "mask of marks") if cell("marks") else None,
            second_masks=self._masks(cell("second_mask"), source) if second is None else (second,),
            columns={self.keys["birads"]: birads or ""} if "birads" in self.keys else {},
            origin=row.place,
        )

    def _masks(self, text: str, image: Path | Array) -> tuple[Path, ...]:
        # A file's own name may hold a separator, so the whole cell is tried first.
        if whole := self.files.find(text) if text else None:
            masks: tuple[Path, ...] = (whole,)
        else:
            parts = re.split(r"[;|\n]|(?<=\w)\s*[,&](?=.*\.\w)", text)
            masks = tuple(self.files.need(p.strip(), "mask") for p in parts if p.strip())
        if isinstance(image, Path) and image in masks:
            raise SonoselectError("its mask is the same file as its image. Name the mask.")
        return masks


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
