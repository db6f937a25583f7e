"""BUSI: 780 scans from Baheya Hospital in Cairo, sorted into class folders."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from sonoselect import Loaded, Note, Problem, Reading, Sample
from sonoselect_plugins.loaders.class_folders import class_folders, read_class_folders
from sonoselect_plugins.loaders.labelled import LabelledLoader
from sonoselect_plugins.loaders.layout import entries, find_root, need_root


class Busi(LabelledLoader):
    """BUSI, which has classes and masks but no patient ids."""

    name = "busi"
    title = "BUSI"
    reading = Reading(several_findings="largest")
    credit = "Al-Dhabyani et al., Data in Brief 28:104863 (2020). Ask its makers for the licence."

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return find_root(path, _is_root) is not None

    def load(self, path: Path) -> Iterator[Loaded]:
        root = need_root(path, _is_root, "benign/benign (1).png and the like")
        yield Note(
            "BUSI has no patient ids, so different scans of one patient may fall on both sides "
            "of a split."
        )
        for item in read_class_folders(root, class_folders(root)):
            if isinstance(item, Sample) and item.label != "normal" and not item.masks:
                yield Problem(item.origin, f"{item.name}_mask.png is missing. Copy the set again.")
            elif isinstance(item, Sample):
                yield replace(item, label=self.label(item.label or ""))
            else:
                yield item


def _is_root(folder: Path) -> bool:
    """Windows numbers anyone's files as `benign (1)`, so a stranger among them rules BUSI out."""
    pictures = [
        (label, path.name)
        for inside, label in class_folders(folder).items()
        for path in entries(inside)
        if path.suffix.lower() == ".png"
    ]
    return any("_mask" in name for _, name in pictures) and all(
        re.fullmatch(rf"{label} \(\d+\)(_mask(_\d+)?)?\.png", name) for label, name in pictures
    )
