"""The layout of BUSI and of the `folders` loader: a folder a class, masks beside the images."""

import re
from collections.abc import Container, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import sonoselect  # Its picture readers are imported on first use.
from sonoselect import LABELS, Label, Note, Problem, Sample
from sonoselect_plugins.loaders.layout import entries, folded, is_folder, note_unused, stem

MASK_NAME = re.compile(r"(.+?)[ _.-](?:mask|seg|segmentation)(?:[ _.-]?\d+)?(?:\.seg)?")
OTHER_MASK_NAME = re.compile(r"(.+?)[ _.-](?:gt|roi|label|lesion|tumou?r|anno|annotation)\d*")
MASK_FOLDERS = ("mask", "masks", "gt", "labels")


def class_folders(root: Path) -> dict[Path, Label]:
    """The folders named normal, benign or malignant."""
    return {
        entry: label
        for entry in entries(root)
        for label in LABELS
        if folded(entry.name) == label and is_folder(entry)
    }


def read_class_folders(
    root: Path, classes: Mapping[Path, Label]
) -> Iterator[Sample | Problem | Note]:
    """The scans in the folders of these `classes`; if there are none, all scans, unlabelled."""
    unused = [entry for entry in entries(root) if classes and entry not in classes]
    items: list[Sample | Problem] = []
    strays: list[Path] = []
    names = {folded(folder.name) for folder in classes}
    for folder in classes or [root]:
        others = {*LABELS, *names} - {folded(folder.name)} if classes else set()
        word = {"label": folder.name} if classes else {}
        for item in _read_folder(folder, classes.get(folder), others, strays, frozenset()):
            items.append(replace(item, table_row=word) if isinstance(item, Sample) else item)
    annotations = sonoselect.AnnotationFiles([*unused, *strays])
    for index, item in enumerate(items):
        if isinstance(item, Sample) and isinstance(item.image, Path) and not item.masks:
            items[index] = replace(item, masks=annotations.of(item.image))
    yield from note_unused(root, annotations.unused(unused), "they are outside the class folders")
    yield from items
    yield from note_unused(root, annotations.unused(strays), "they are neither images nor masks")


def _read_folder(
    folder: Path,
    label: Label | None,
    other_classes: Container[str],
    strays: list[Path],
    above: frozenset[Path],
) -> Iterator[Sample | Problem]:
    if folder.resolve() in above:
        return
    images: dict[str, list[Path]] = {}
    masks: dict[str, list[Path]] = {}
    for entry in entries(folder):
        if entry.is_dir() and folded(entry.name) in MASK_FOLDERS:
            yield Problem(str(entry), "masks go beside their images. Move them, or use a manifest.")
        elif entry.is_dir() and folded(entry.name) in other_classes:
            yield Problem(str(entry), f"it lies inside the folder of {label} scans. Move it out.")
        elif entry.is_dir():
            yield from _read_folder(entry, label, other_classes, strays, above | {folder.resolve()})
        elif owner := _mask_owner(entry):
            masks.setdefault(owner, []).append(entry)
        elif sonoselect.is_picture(entry) and folded(entry.name) != "dicomdir":
            images.setdefault(folded(stem(entry)), []).append(entry)
        else:
            strays.append(entry)
    for base, (image, *twins) in images.items():
        own = tuple(masks.pop(base, ()))
        if twins:
            yield Problem(str(image), f"{twins[0].name} has the same name. Rename or remove one.")
        elif _may_be_mask(base, images):
            yield Problem(str(image), "it may be a mask. Name the mask of x.png x_mask.png.")
        else:
            yield Sample(name=stem(image), image=image, masks=own, label=label, origin=str(image))
    for base, (mask, *_) in masks.items():
        yield Problem(str(mask), f'this mask has no image "{base}" beside it. Add it, or rename.')


def _may_be_mask(base: str, images: Container[str]) -> bool:
    found = OTHER_MASK_NAME.fullmatch(base)
    return "mask" in base or (found is not None and found[1] in images)


def _mask_owner(path: Path) -> str | None:
    """The name of the image that a file is the mask of, if it is a mask."""
    name = folded(path.name)
    suffix = next((suffix for suffix in sonoselect.MASK_SUFFIXES if name.endswith(suffix)), None)
    if suffix is None:
        return None
    if found := MASK_NAME.fullmatch(base := name.removesuffix(suffix)):
        return found[1]
    return None if sonoselect.is_picture(path) else base.removesuffix("-label")
