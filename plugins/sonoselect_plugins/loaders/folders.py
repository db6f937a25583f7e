"""The user's own scans, sorted into a folder a class."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pydantic import field_validator

from sonoselect import Loaded, Loader, Problem, Sample
from sonoselect_plugins.loaders import manifest
from sonoselect_plugins.loaders.class_folders import class_folders, read_class_folders
from sonoselect_plugins.loaders.layout import need_root


class Folders(Loader):
    """Folders named benign, malignant and normal, with x_mask.png and x_mask_1.png beside x.png."""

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
        return _is_root(path) and not manifest.Manifest().manifests(path)

    def load(self, path: Path) -> Iterator[Loaded]:
        root = need_root(path, _is_root, "folders named benign, malignant or normal")
        spellings: dict[str, str] = {}
        for item in read_class_folders(root):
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


def _is_root(folder: Path) -> bool:
    return bool(class_folders(folder))


def _patient(pattern: str, file_name: str) -> str | None:
    found = re.search(pattern, file_name) or re.search(pattern, Path(file_name).stem)
    if found is None:
        return None
    return next((group for group in found.groups() or (found[0],) if group), None)
