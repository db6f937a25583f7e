"""A scan's masks, however they were drawn and saved, as the region of one lesion."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from sonoselect.base.arrays import Array, Mask
from sonoselect.base.errors import SonoselectError
from sonoselect.base.reading import NOTHING_STATED, Box, Reading
from sonoselect.io.findings import Finding, findings_in, the_lesion
from sonoselect.io.paint import REMEDY, all_paint, lesion_pixels
from sonoselect.io.rasters import RASTER_SUFFIXES, read_raster, reading, with_channels
from sonoselect.io.shapes import ANNOTATION_SUFFIXES, check_shape, fill, rectangle
from sonoselect.io.stored import Target
from sonoselect.io.volumes import VOLUME_SUFFIXES, read_volume

MASK_SUFFIXES = (*RASTER_SUFFIXES, *VOLUME_SUFFIXES)
"""Those of masks that are pixels. Compare with the end of a name: `.nii.gz` has two parts."""

T = TypeVar("T")
Source = Path | Array | Box


def read_lesion(
    sources: Sequence[Source], target: Target, stated: Reading = NOTHING_STATED
) -> Finding | None:
    """The one contour or box that these masks show, or None if nothing is drawn."""
    if stated.masks_as_drawn:
        drawn = read_drawn(sources, target, stated)
        return Finding(drawn, all(isinstance(s, Box) for s in sources)) if drawn.any() else None
    findings: list[Finding] = []
    for source in sources:
        with reading(source):
            for drawing in _drawings(source, target, stated):
                findings += findings_in(drawing, bool(stated.keep_specks))
    if not findings:
        return None
    with reading(sources[0]):
        return the_lesion(findings, stated.several_findings)


def read_drawn(sources: Sequence[Source], target: Target, stated: Reading) -> Mask:
    """Exactly the pixels that are drawn in any of the sources."""
    union = np.zeros(target.shape, bool)
    for source in sources:
        with reading(source):
            for drawing in _drawings(source, target, stated):
                union |= drawing.pixels
    return union


def read_marks(file: Path, target: Target) -> Mask:
    """A mask of burnt-in marks: all that is drawn, in however many colours."""
    with reading(file):
        marks = all_paint(_values(file, target, NOTHING_STATED), _is_jpeg(file))
        _check_not_inverted(marks)
        return marks


def _drawings(source: Source, target: Target, stated: Reading) -> Iterator[Finding]:
    if isinstance(source, Box):
        yield Finding(fill([rectangle(*source)], target.shape), is_box=True)
    elif isinstance(source, Path) and source.suffix.lower() in ANNOTATION_SUFFIXES:
        from sonoselect.io.annotations import read_annotations

        categories = _listed(stated.lesion_category)
        yield from read_annotations(source, target.file, target.shape, target.frame, categories)
    else:
        values = _values(source, target, stated)
        drawn = lesion_pixels(values, _is_jpeg(source), _listed(stated.lesion_value))
        _check_not_inverted(drawn)
        yield Finding(drawn)


def _listed(value: T | list[T] | None) -> list[T]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _values(source: Path | Array, target: Target, stated: Reading) -> Array:
    if not isinstance(source, Path):
        values = with_channels(source)
    elif source.name.lower().endswith(VOLUME_SUFFIXES):
        values = read_volume(source, target, stated.mask_orientation)
    elif source.suffix.lower() in RASTER_SUFFIXES:
        numbers = any(isinstance(each, int) for each in _listed(stated.lesion_value))
        values = read_raster(source, target.frame, is_mask=True, palette_numbers=numbers).values
    else:
        known = ", ".join((*MASK_SUFFIXES, *ANNOTATION_SUFFIXES))
        raise SonoselectError(f"a mask must be one of {known}. Save it as PNG.")
    check_shape(values.shape[:2], target.shape)
    return values


def _is_jpeg(source: Path | Array) -> bool:
    return isinstance(source, Path) and source.suffix.lower() in (".jpg", ".jpeg")


def _check_not_inverted(lesion: Mask) -> None:
    rim = np.concatenate([lesion[0], lesion[-1], lesion[:, 0], lesion[:, -1]])
    if np.count_nonzero(rim) > 0.75 * rim.size and lesion.mean() > 0.2:
        raise SonoselectError(
            f"the mask covers {lesion.mean():.0%} of the image and most of its rim, "
            f"so it seems to be inverted. {REMEDY}"
        )
