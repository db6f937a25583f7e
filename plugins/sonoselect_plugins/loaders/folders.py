"""The user's own scans, in a folder for each class or all in one."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pydantic import field_validator

import sonoselect  # Its image readers are imported on first use.
from sonoselect import LABELS, Loaded, Problem, Sample
from sonoselect_plugins.loaders import manifest
from sonoselect_plugins.loaders.class_folders import MASK_FOLDERS, class_folders, read_class_folders
from sonoselect_plugins.loaders.labelled import ANY_OTHER, LabelledLoader
from sonoselect_plugins.loaders.layout import entries, find_root, folded, is_file, is_folder

DEEPEST = 2


class Folders(LabelledLoader):
    """A folder of images, or one for each class, with x_mask.png and x_mask_1.png beside x.png."""

    name = "folders"
    general = True

    patient_pattern: str | None = None
    """A regular expression that finds the patient in a file's name, as in `'^(P\\d+)_'`.

    The patient is its first group, or the whole match if it has none.
    """

    @field_validator("patient_pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"it is not a regular expression: {error}") from None
        return pattern

    @classmethod
    def recognises(cls, path: Path) -> bool:
        # A manifest knows the patients, which the folders beside it do not.
        return (
            bool(class_folders(path)) or _holds_images(path, DEEPEST)
        ) and not manifest.Manifest().manifests(path)

    def load(self, path: Path) -> Iterator[Loaded]:
        root = path
        if sum(map(is_folder, entries(path))) == 1 and not _holds_images(path, 0):
            root = find_root(path, lambda folder: bool(self._classes_in(folder))) or path
        classes = self._classes_in(root)
        yield from self.misspelt_labels(root.name, [folder.name for folder in classes])
        spellings: dict[str, str] = {}
        for item in read_class_folders(root, classes):
            if not isinstance(item, Sample) or not self.patient_pattern:
                yield item
            elif patient := _patient(self.patient_pattern, Path(item.origin).name):
                yield replace(item, patient=spellings.setdefault(patient.casefold(), patient))
            else:
                yield Problem(
                    item.origin,
                    f"patient_pattern '{self.patient_pattern}' finds no patient in its name. "
                    "Change the pattern, or rename the file.",
                )

    def _classes_in(self, root: Path) -> dict[Path, str]:
        def is_class(name: str) -> bool:
            is_other = ANY_OTHER in self.labels and folded(name) not in MASK_FOLDERS
            return is_other or self.is_named(name) or folded(name) in LABELS

        folders = [entry for entry in entries(root) if is_folder(entry) and is_class(entry.name)]
        return {folder: self.label(folder.name) or folder.name for folder in folders}


def _holds_images(folder: Path, depth: int) -> bool:
    return any(
        sonoselect.is_picture(entry)
        if is_file(entry)
        else depth and _holds_images(entry, depth - 1)
        for entry in entries(folder)
    )


def _patient(pattern: str, file_name: str) -> str | None:
    found = re.search(pattern, file_name) or re.search(pattern, Path(file_name).stem)
    if found is None:
        return None
    return next((group for group in found.groups() or (found[0],) if group), None)
