"""A sample is what a loader knows; a scan is the part of it that a model may see."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from sonoselect.base.arrays import Array, Mask, Pixels
from sonoselect.base.errors import SonoselectError

Label = Literal["normal", "benign", "malignant"]
LABELS: tuple[Label, ...] = get_args(Label)
BIRADS = ("0", "1", "2", "3", "4", "4a", "4b", "4c", "5", "6")


@dataclass(frozen=True, kw_only=True, eq=False)
class Sample:
    """One picture and all that is known of it. Files are read only when their pixels are needed.

    `name` is the image's file stem. `masks` are united into one outline. `patient` is None where
    the data does not say. `fold` is the data's own fold. `frame` counts from 1 in a cine loop.
    `marks` is a corrected mask of burnt-in marks. `columns` are further cells of the table,
    `extras` further arrays and numbers such as RF data; neither may state the diagnosis.
    `origin` is the file and row, for messages. The engine fills in `source`.
    """

    name: str
    image: Path | Array
    masks: tuple[Path | Array, ...] = ()
    label: Label | None = None
    patient: str | None = None
    lesion: str | None = None
    birads: str | None = None
    pixel_size_mm: float | None = None
    scanner: str | None = None
    site: str | None = None
    fold: str | None = None
    frame: int | None = None
    marks: Path | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    extras: Mapping[str, Any] = field(default_factory=dict)
    origin: str = ""
    source: str = ""


@dataclass(frozen=True, eq=False)
class Scan:
    """A picture with no name, path or label.

    `image` is 8-bit grey with the skin at the top, and its pixels are square. `mask` has the same
    shape, or is None. `columns` holds only the cells that the extractor asked for.
    """

    image: Pixels
    mask: Mask | None = None
    pixel_size_mm: float | None = None
    extras: Mapping[str, Any] = field(default_factory=dict)
    columns: Mapping[str, str] = field(default_factory=dict)
    id: str = ""

    @property
    def lesion(self) -> Mask:
        """The mask, for code that cannot do without one."""
        if self.mask is None:
            raise SonoselectError("the scan has no mask. Give it one, or declare `needs_mask`.")
        return self.mask

    def box(self, margin: int = 0) -> tuple[slice, slice]:
        """The rows and columns that hold the lesion and `margin` pixels around it."""
        rows = np.flatnonzero(self.lesion.any(axis=1))
        columns = np.flatnonzero(self.lesion[rows[0] : rows[-1] + 1].any(axis=0))
        height, width = self.image.shape
        return (
            slice(max(int(rows[0]) - margin, 0), min(int(rows[-1]) + 1 + margin, height)),
            slice(max(int(columns[0]) - margin, 0), min(int(columns[-1]) + 1 + margin, width)),
        )


@dataclass(frozen=True)
class Problem:
    """A fault in the data that stops a run. Loaders yield these and go on, to report them all."""

    place: str
    message: str

    def __str__(self) -> str:
        return f"{self.place}: {self.message}"


@dataclass(frozen=True)
class Note:
    """Something about the data that the user should know. It is repeated in the report."""

    message: str


@dataclass(frozen=True)
class LeftOut:
    """A sample that the study does not use, and why."""

    sample: str
    reason: str
    source: str = ""
