"""BUS-UCLM: 683 scans of 38 patients from Ciudad Real, most of them normal."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sonoselect import (
    LeftOut,
    Loaded,
    Reading,
    Row,
    Sample,
    SonoselectError,
    read_table,
)
from sonoselect_plugins.loaders.labelled import TableLoader
from sonoselect_plugins.loaders.layout import Files, child, entries, filled, find_root, need_root

TABLE = "INFO.csv"


class BusUclm(TableLoader):
    """BUS-UCLM, whose file names start with the patient."""

    name = "bus-uclm"
    title = "BUS-UCLM"
    # Benign lesions are green and malignant ones red.
    reading = Reading(lesion_value=["#00ff00", "#ff0000"], several_findings="largest")
    credit = "Scientific Data, doi 10.1038/s41597-025-04562-3. Its page gives the licence."

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return find_root(_unzipped(path), _is_root) is not None

    def load(self, path: Path) -> Iterator[Loaded]:
        files = Files(need_root(_unzipped(path), _is_root, f"{TABLE}, images and masks"))
        table = read_table(files.need(TABLE, "table"), expect=("image", "label"))
        table.require("image", "label")
        for item in self.public_rows(
            table,
            lambda row: _sample(row, files),
            name=lambda row: row.cells["image"].removesuffix(".png"),
            label="label",
            private=("image",),
        ):
            if isinstance(item, Sample) and _was_cropped(item):
                yield LeftOut(item.name, "as published, its image is cropped and its mask is not")
            else:
                yield item
        for image in files.unused("images"):
            yield LeftOut(image.stem, f"it is not listed in {TABLE}")


def _unzipped(path: Path) -> Path:
    """The zip holds `BUS-UCLM Breast ultrasound lesion segmentation dataset/BUS-UCLM`."""
    inside = [
        entry for entry in entries(path) if entry.name.startswith("BUS-UCLM") and entry.is_dir()
    ]
    return _unzipped(inside[0]) if len(inside) == 1 and not _is_root(path) else path


def _was_cropped(sample: Sample) -> bool:
    """From the files' headers alone. A file that cannot be read is reported with the others."""
    from PIL import Image

    with suppress(OSError, Image.DecompressionBombError):
        image, mask = sample.files()
        with Image.open(image) as scan, Image.open(mask) as drawn:
            return scan.size != drawn.size
    return False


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
        patient=name.partition("_")[0],
        origin=row.place,
    )
