"""A sample is what a loader knows; a scan is the part of it that a model may see."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from sonoselect.base.arrays import Array, Mask, Pixels
from sonoselect.base.errors import SonoselectError
from sonoselect.base.reading import NOTHING_STATED, Box, Reading

Label = str
LABELS: tuple[Label, ...] = ("normal", "benign", "malignant")
BIRADS = ("0", "1", "2", "3", "4", "4a", "4b", "4c", "5", "6")
LAYERS = ("image", "mask", "given_box", "colour", "marks")
Window = tuple[float, float, float, float]
WHOLE: Window = (0, 0, 1, 1)
UNCLEAR_DEPTH = 0


@dataclass(frozen=True, kw_only=True, eq=False)
class Sample:
    """One picture and all that is known of it. Files are read only when their pixels are needed.

    `name` is the image's file stem. `masks` are united into one mask. `patient` is None where
    the data does not say. `fold` is the data's own fold. `frame` counts from 1 in a cine loop.
    `marks` is a corrected mask of burnt-in marks. `label` is one of `LABELS` or of the study's own
    classes. `columns` are the cells that a component may ask for, by `column_key`, and `extras`
    further arrays and numbers such as RF data. `table_row` is the whole row, with the label in
    `label_column`; it defines the cohort, and no component sees it.
    `origin` is the file and row, for messages. `reading` is what is stated about its files.
    The engine fills in `source`, and `depth_in_set`: the bit depth that the data set shows.
    """

    name: str
    image: Path | Array
    masks: tuple[Path | Array | Box, ...] = ()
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
    second_masks: tuple[Path | Array, ...] = ()  # Another reader's, to measure agreement.
    columns: Mapping[str, str] = field(default_factory=dict)
    extras: Mapping[str, Any] = field(default_factory=dict)
    table_row: Mapping[str, str] = field(default_factory=dict)
    label_column: str = "label"
    origin: str = ""
    source: str = ""
    reading: Reading = NOTHING_STATED
    depth_in_set: int | None = None

    @property
    def title(self) -> str:
        return f"{self.name} frame {self.frame}" if self.frame else self.name

    def cell(self, column: str) -> str | None:
        """What a component gets when it names a column; None if the sample has no such column."""
        if column in ("scanner", "site", "birads"):
            return getattr(self, column) or self.columns.get(column, "")
        return self.columns.get(column, self.source if column == "source" else None)

    def files(self) -> list[Path]:
        sources = self.image, *self.masks, *self.second_masks, self.marks
        return [each for each in sources if isinstance(each, Path)]


@dataclass(frozen=True, eq=False)
class Segmentation:
    """A segmenter's answer for one scan.

    `mask` is its best guess, even where `found` is False because it sees no lesion. `confidence`
    runs from 0 to 1. `extras` are further numbers or arrays, for extractors to read.
    """

    mask: Mask
    confidence: float
    found: bool = True
    extras: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Scan:
    """A picture with no name, path or label.

    `image` is 8-bit grey with the skin at the top, and its pixels are square. `mask` has the same
    shape, or is None. `columns` holds only the cells that the extractor asked for.

    `given_box` is a filled box that a reader drew in place of a contour. `segmentation` is the
    segmenter's answer, where `mask` came from one. Preprocessors also get the picture in `colour`,
    if it has any, and a corrected mask of burnt-in `marks`. `window` is the part of the file that
    `image` shows: top, left, bottom and right, as shares of the file's height and width.
    """

    image: Pixels
    mask: Mask | None = None
    pixel_size_mm: float | None = None
    extras: Mapping[str, Any] = field(default_factory=dict)
    columns: Mapping[str, str] = field(default_factory=dict)
    id: str = ""
    given_box: Mask | None = None
    segmentation: Segmentation | None = None
    colour: Pixels | None = None
    marks: Mask | None = None
    window: Window = WHOLE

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

    def with_image(self, image: Pixels) -> "Scan":
        """This scan with other grey values, in an image of the same shape."""
        return replace(self, image=image, colour=None)

    def cropped(self, rows: slice, columns: slice) -> "Scan":
        """A part of this scan and of its masks. Where it reaches past the edge, it is black."""
        height, width = self.image.shape
        top, bottom = rows.start or 0, height if rows.stop is None else rows.stop
        left, right = columns.start or 0, width if columns.stop is None else columns.stop
        inside = slice(max(top, 0), bottom), slice(max(left, 0), right)
        padding = (max(-top, 0), max(bottom - height, 0)), (max(-left, 0), max(right - width, 0))
        for drawn in (self.mask, self.given_box):
            if drawn is not None and np.count_nonzero(drawn[inside]) < np.count_nonzero(drawn) / 2:
                raise SonoselectError(
                    "most of the mask lies outside the part that is kept. Check the mask, or crop "
                    "the image yourself and turn this step off."
                )
        y0, x0, y1, x1 = self.window
        down, across = (y1 - y0) / height, (x1 - x0) / width
        window = y0 + top * down, x0 + left * across, y0 + bottom * down, x0 + right * across
        part = self.mapped(lambda a: np.pad(a[inside], (*padding, (0, 0))[: a.ndim]))
        return replace(part, window=window)

    def resized(self, height: int, width: int) -> "Scan":
        """This scan and its masks, resampled. The pixel size follows the width."""
        if (height, width) == self.image.shape:
            return self
        size = self.pixel_size_mm and self.pixel_size_mm * self.image.shape[1] / width
        return replace(self.mapped(lambda a: _resize(a, height, width)), pixel_size_mm=size)

    def moved(self, mask: Mask, shape: tuple[int, ...], window: Window = WHOLE) -> Mask:
        """A mask of this scan in an image of that shape and window: by default the file's own."""
        import cv2

        corner, far, new_corner, new_far = np.reshape([*self.window, *window], (4, 2))
        per_share = np.array(shape) / (new_far - new_corner)
        down, across = scale = (far - corner) / mask.shape * per_share
        top, left = (corner - new_corner) * per_share + (scale - 1) / 2
        warp = np.array([[across, 0, left], [0, down, top]])
        return np.asarray(cv2.warpAffine(mask * np.uint8(255), warp, (shape[1], shape[0])) > 127)

    def mapped(self, change: Callable[[Array], Array]) -> "Scan":
        layers = {name: getattr(self, name) for name in LAYERS}
        changed: dict[str, Any] = {k: change(a) for k, a in layers.items() if a is not None}
        return replace(self, **changed)


def _resize(pixels: Array, height: int, width: int) -> Array:
    import cv2

    if pixels.dtype == bool:
        cover = _resize(pixels * np.uint8(255), height, width)
        return np.asarray(cover > cover.max() // 2)  # A lesion smaller than a pixel keeps one.
    method = cv2.INTER_AREA if height < len(pixels) else cv2.INTER_LINEAR
    return cv2.resize(pixels, (width, height), interpolation=method)


@dataclass(frozen=True)
class Problem:
    """A fault in the data that stops a run. Loaders yield these and go on, to report them all.

    The experiment can exclude a faulty row if the problem names its `sample`, and gives its
    `table_row` or says that its image or mask is `missing`. The engine fills in `source`.
    """

    place: str
    message: str
    sample: str = ""
    missing: Literal["image", "mask"] | None = None
    table_row: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    source: str = ""

    def __str__(self) -> str:
        return f"{self.place}: {self.message}" if self.place else self.message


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
