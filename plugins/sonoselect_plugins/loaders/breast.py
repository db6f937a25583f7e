"""BrEaST: 256 scans of as many patients from Poland, with BI-RADS descriptors."""

from collections.abc import Iterator
from pathlib import Path

from sonoselect import (
    Download,
    LeftOut,
    Loaded,
    Note,
    Reading,
    Row,
    Sample,
    is_blank,
    parse_birads,
    parse_number,
    read_table,
)
from sonoselect_plugins.loaders.labelled import TableLoader
from sonoselect_plugins.loaders.layout import (
    Files,
    entries,
    filled,
    find_root,
    folded,
    need_root,
)

UPLOADS = "https://www.cancerimagingarchive.net/wp-content/uploads"
ARCHIVE = "BrEaST-Lesions_USG-images_and_masks-Dec-15-2023.zip"
TABLE = "BrEaST-Lesions-USG-clinical-data-Dec-15-2023.xlsx"
PRIVATE = ("caseid", "image_filename", "mask_tumor_filename", "mask_other_filename")


class Breast(TableLoader):
    """BrEaST, with its pixel sizes, BI-RADS categories and descriptors."""

    name = "breast"
    title = "BrEaST"
    reading = Reading(several_findings="largest")
    credit = "Pawłowska et al., Scientific Data 11:148 (2024). CC BY 4.0."
    downloads = (
        Download(
            f"{UPLOADS}/{ARCHIVE}",
            ARCHIVE,
            "c32e49cdfa54042e065582d0cb35978b5fc5e5b5e461b33bf773fb50cfdad355",
        ),
        Download(
            f"{UPLOADS}/{TABLE}",
            TABLE,
            "89a8874496a6f1f93960390b963f7369b90f7e72ee08a738f2d17e37f5eff8bf",
        ),
    )

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return find_root(path, _is_root) is not None

    def load(self, path: Path) -> Iterator[Loaded]:
        root = need_root(path, _is_root, f"{TABLE} and the folder of images")
        table = read_table(_tables(root)[0], expect=("caseid", "image_filename", "classification"))
        table.require("caseid", "image_filename", "mask_tumor_filename", "classification")
        files = Files(_image_folder(root))
        yield from self.public_rows(
            table,
            lambda row: _sample(row, files),
            name=lambda row: Path(row.cells["image_filename"]).stem,
            label="classification",
            private=PRIVATE,
        )
        if further := sum(bool(row.cells.get("mask_other_filename")) for row in table.rows):
            yield Note(
                f"BrEaST has masks of further findings on {further} scans. "
                "They have no label, so only the tumour's mask is used."
            )
        for image in files.unused("."):
            if image.suffix == ".png" and "_" not in image.stem:
                yield LeftOut(image.stem, f"it is not listed in {table.path.name}")


def _named(folder: Path, word: str) -> list[Path]:
    found = [(folded(path.name), path) for path in entries(folder)]
    return [path for name, path in found if name.startswith("breast-lesions") and word in name]


def _tables(folder: Path) -> list[Path]:
    return [path for path in _named(folder, "clinical") if path.suffix.lower() == ".xlsx"]


def _is_root(folder: Path) -> bool:
    return bool(_tables(folder))


def _image_folder(folder: Path) -> Path:
    """Unpacking by hand may put the archive's folder inside another of nearly the same name."""
    inside = [path for path in _named(folder, "images") if path.is_dir()]
    return _image_folder(inside[0]) if inside else folder


def _sample(row: Row, files: Files) -> Sample:
    image = files.need(filled(row, "image_filename"), "image")
    mask = row["mask_tumor_filename"]
    centimetres = parse_number(row["pixel_size"])
    return Sample(
        name=image.stem,
        image=image,
        masks=() if is_blank(mask) else (files.need(mask, "mask"),),
        patient=filled(row, "caseid"),
        lesion=row["caseid"],
        birads=parse_birads(row["birads"]),
        pixel_size_mm=10 * centimetres if centimetres else None,
        origin=row.place,
    )
