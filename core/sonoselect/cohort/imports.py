"""Joining tables of probabilities or features from elsewhere to the samples."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import PureWindowsPath

from sonoselect.base.errors import SonoselectError, some
from sonoselect.base.importer import Importer
from sonoselect.base.samples import Sample
from sonoselect.io.tables import Row, column_key, read_table

NAME_COLUMNS = ("sample", "image")


@dataclass(frozen=True, eq=False)
class Joined:
    """An importer's table, with its `rows` by the index of their sample."""

    importer: Importer
    rows: dict[int, Row]
    surplus: list[str]

    def missing(self, samples: Sequence[Sample], among: Iterable[int]) -> list[str]:
        return sorted(samples[index].name for index in among if index not in self.rows)


def join(importer: Importer, samples: Sequence[Sample]) -> Joined:
    """A row may give its sample's name, or the name or path of its image."""
    assert importer.file is not None
    table = read_table(importer.file, expect=NAME_COLUMNS)
    if not (key := next((each for each in NAME_COLUMNS if each in table.headers), None)):
        raise SonoselectError(
            f"{table.path}: no column `sample`. Add it, with the names that `sonoselect splits` "
            "writes."
        )
    if lacking := [each for each in importer.imported_columns() if each not in table.headers]:
        raise SonoselectError(f"{table.path}: no column {some(lacking)}. Add it.")
    exact: dict[str, list[int]] = {}
    for index, sample in enumerate(samples):
        exact.setdefault(sample.name, []).append(index)  # The frames of a loop share a name.
    folded = {name.casefold(): name for name in exact}
    rows, surplus = dict[int, Row](), []
    for row in table.rows:
        file = PureWindowsPath(cell := row[key].removeprefix("'"))
        spellings = (cell, *(folded.get(each.casefold()) for each in (cell, file.name, file.stem)))
        if (name := next((each for each in spellings if each in exact), None)) is None:
            surplus.append(cell)
        elif earlier := rows.get(exact[name][0]):
            raise SonoselectError(
                f'{row.place}: "{name}" has a row already, on line {earlier.line}. Keep one row '
                "for each sample."
            )
        else:
            rows |= dict.fromkeys(exact[name], row)
    if not rows:
        raise SonoselectError(
            f"{table.path}: none of its names ({some(surplus, 3)}) is that of a sample "
            f"({some(list(exact), 3)}). Use the names that `sonoselect splits` writes."
        )
    return Joined(importer, rows, surplus)


def with_cells(samples: Sequence[Sample], tables: Iterable[Joined]) -> list[Sample]:
    """The samples, with the columns that each importer reads."""
    cells: list[dict[str, str]] = [{} for _ in samples]
    for table in tables:
        prefix, keys = column_key(table.importer.prefix), table.importer.imported_columns()
        for index, own in enumerate(cells):
            row = table.rows.get(index)
            own |= {f"{prefix}_{key}": row[key] if row else "" for key in keys}
    return [
        replace(sample, columns={**sample.columns, **own}) if own else sample
        for sample, own in zip(samples, cells, strict=True)
    ]
