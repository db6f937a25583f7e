"""BUS-UCLM: 683 scans of 38 patients from Ciudad Real, most of them normal."""

from collections.abc import Iterator
from pathlib import Path

from sonoselect import (
    LeftOut,
    Loaded,
    Loader,
    Reading,
    Row,
    Sample,
    SonoselectError,
    parse_label,
    read_table,
)
from sonoselect_plugins.loaders.layout import Files, child, each_row, filled, find_root, need_root

TABLE = "INFO.csv"


class BusUclm(Loader):
    """BUS-UCLM, whose file names start with the patient."""

    name = "bus-uclm"
    title = "BUS-UCLM"
    # Benign lesions are green and malignant ones red.
    reading = Reading(lesion_value=["#00ff00", "#ff0000"], several_findings="largest")
    credit = "Scientific Data, doi 10.1038/s41597-025-04562-3. Its page gives the licence."

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return find_root(path, _is_root) is not None

    def load(self, path: Path) -> Iterator[Loaded]:
        files = Files(need_root(path, _is_root, f"{TABLE}, images and masks"))
        table = read_table(files.need(TABLE, "table"), expect=("image", "label"))
        table.require("image", "label")
        yield from each_row(table.rows, lambda row: _sample(row, files))
        for image in files.unused("images"):
            yield LeftOut(image.stem, f"it is not listed in {TABLE}")


def _is_root(folder: Path) -> bool:
    """Anyone may have an info.csv beside images and masks, so the header has to agree."""
    table = child(folder, TABLE)
    if not (table and child(folder, "images") and child(folder, "masks")):
        return False
    try:
        return {"image", "resolution", "doppler", "combined"} <= set(read_table(table).headers)
    except SonoselectError:
        return False


def _sample(row: Row, files: Files) -> Sample:
    name = filled(row, "image").removesuffix(".png")
    return Sample(
        name=name,
        image=files.need(f"images/{name}.png", "image"),
        masks=(files.need(f"masks/{name}.png", "mask"),),
        label=parse_label(filled(row, "label")),
        patient=name.partition("_")[0],
        columns={key: row[key] for key in ("doppler", "marks", "combined")},
        origin=row.place,
    )
