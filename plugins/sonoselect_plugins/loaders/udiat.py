"""UDIAT, also called Dataset B: 163 scans from Sabadell, given out by signed agreement."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from sonoselect import LeftOut, Loaded, Note, Reading, Row, Sample, read_table
from sonoselect_plugins.loaders.labelled import TableLoader
from sonoselect_plugins.loaders.layout import Files, child, filled, find_root, need_root

TABLE = "DatasetB.xlsx"


class Udiat(TableLoader):
    """UDIAT (Dataset B), which has classes and masks but no patient ids."""

    name = "udiat"
    title = "UDIAT"
    reading = Reading(several_findings="largest")
    credit = (
        "Yap et al., IEEE Journal of Biomedical and Health Informatics 22:1218 (2018). "
        "Used under a signed agreement with its makers."
    )

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return find_root(path, _is_root) is not None

    def load(self, path: Path) -> Iterator[Loaded]:
        files = Files(need_root(path, _is_root, f"{TABLE}, original and GT"))
        table = read_table(files.need(TABLE, "table"), expect=("image", "type", "diagnosis"))
        table.require("image", "type")
        yield Note("UDIAT has no patient ids, so scans of one patient cannot be kept together.")
        # A legend stands beside the table, and may run on below it.
        rows = tuple(row for row in table.rows if row["image"] or row["type"])
        yield from self.public_rows(
            replace(table, rows=rows),
            lambda row: _sample(row, files),
            name=lambda row: row.cells["image"].zfill(6),
            label="type",
            private=("image",),
        )
        for image in files.unused("original"):
            yield LeftOut(image.stem, f"it is not listed in {TABLE}")


def _is_root(folder: Path) -> bool:
    return bool(child(folder, TABLE))


def _sample(row: Row, files: Files) -> Sample:
    name = filled(row, "image").zfill(6)
    return Sample(
        name=name,
        image=files.need(f"original/{name}.png", "image"),
        masks=(files.need(f"GT/{name}.png", "mask"),),
        origin=row.place,
    )
