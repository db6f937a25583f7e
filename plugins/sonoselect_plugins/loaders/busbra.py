"""BUS-BRA: 1,875 scans of 1,064 patients from four scanners in Rio de Janeiro."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from sonoselect import (
    Download,
    LeftOut,
    Loaded,
    Note,
    Reading,
    Row,
    Sample,
    parse_birads,
    read_table,
)
from sonoselect_plugins.loaders.labelled import TableLoader
from sonoselect_plugins.loaders.layout import Files, child, filled, find_root, need_root

TABLE = "bus_data.csv"


class BusBra(TableLoader):
    """BUS-BRA, with its patients, BI-RADS categories, scanners and official folds."""

    name = "busbra"
    title = "BUS-BRA"
    reading = Reading(several_findings="largest")
    credit = (
        "Gómez-Flores, Gregorio-Calas and Pereira, Medical Physics 51:3110 (2024). "
        "Its LICENSE.txt requires this citation."
    )
    downloads = (
        Download(
            "https://zenodo.org/records/8231412/files/BUSBRA.zip?download=1",
            "BUSBRA.zip",
            "ba3e6ed19cc37c682d8d39e25435bbf8a555a12cb7e641b5f2117685c95580ff",
        ),
    )

    official_folds: Literal[5, 10] = 5
    """Which of the set's own splits `folds = "official"` means."""

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return find_root(path, _is_root) is not None

    def load(self, path: Path) -> Iterator[Loaded]:
        files = Files(need_root(path, _is_root, f"{TABLE}, Images and Masks"))
        table = read_table(files.need(TABLE, "table"), expect=("id", "case"))
        table.require("id", "case", "pathology")
        folds = _folds(files.find(fold_file := f"{self.official_folds}-fold-cv.csv"))
        if not folds:
            yield Note(f"BUS-BRA has no official folds here, because {fold_file} is missing.")
        yield from self.public_rows(
            table,
            lambda row: _sample(row, files, folds),
            name=lambda row: row.cells["id"],
            label="pathology",
            private=("id", "case"),
        )
        for image in files.unused("Images"):
            yield LeftOut(image.stem, f"it is not listed in {TABLE}")


def _is_root(folder: Path) -> bool:
    return bool(child(folder, TABLE))


def _folds(path: Path | None) -> dict[str, str]:
    if path is None:
        return {}
    table = read_table(path, expect=("id", "kfold"))
    # Only kFold keeps patients apart; the valid_* columns do not.
    table.require("id", "kfold")
    return {row.cells["id"]: row.cells["kfold"] for row in table.rows if not row.fault}


def _sample(row: Row, files: Files, folds: dict[str, str]) -> Sample:
    name = filled(row, "id")
    return Sample(
        name=name,
        image=files.need(f"Images/{name}.png", "image"),
        masks=(files.need(f"Masks/mask_{name.removeprefix('bus_')}.png", "mask"),),
        patient=filled(row, "case"),
        lesion=row["case"],
        birads=parse_birads(row["birads"]),
        scanner=row["device"] or None,
        fold=folds.get(name) or None,
        origin=row.place,
    )
