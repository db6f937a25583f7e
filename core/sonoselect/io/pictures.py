"""A file or an array as 8-bit pixels, the way a viewer shows it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from sonoselect.base.arrays import Array, Pixels
from sonoselect.io import dicom
from sonoselect.io.depth import to_8_bits
from sonoselect.io.rasters import (
    RASTER_SUFFIXES,
    count_pages,
    frame_index,
    read_raster,
    reading,
    with_channels,
)

PICTURE_SUFFIXES = (*RASTER_SUFFIXES, *dicom.DICOM_SUFFIXES)


@dataclass(frozen=True, eq=False)
class Picture:
    """`pixels` is height x width, with RGB last where there is colour, and may be read-only.

    `spacing_mm` is the step from row to row and from column to column. `area` is the part of
    `pixels` that the file declares to be the scan.
    """

    pixels: Pixels
    spacing_mm: tuple[float, float] | None = None
    area: tuple[slice, slice] | None = None


def read_picture(source: Path | Array, frame: int | None = None) -> Picture:
    """Read a picture, or the frame of a loop that `frame` counts from 1."""
    with reading(source):
        if not isinstance(source, Path):
            pixels = _as_shown(with_channels(source))
            frame_index(frame, 1)
            return Picture(pixels)
        if dicom.is_dicom(source):
            pixels, spacing_mm, area = dicom.read_dicom(source, frame)
            return Picture(_as_shown(pixels), spacing_mm, area)
        return Picture(_as_shown(read_raster(source, frame)))


def frame_count(path: Path) -> int:
    """How many frames a file holds, from its header."""
    with reading(path):
        return dicom.count_frames(path) if dicom.is_dicom(path) else count_pages(path)


def is_picture(path: Path) -> bool:
    """Whether a file is a picture by its suffix, or a DICOM file under any name."""
    try:
        return path.suffix.lower() in PICTURE_SUFFIXES or dicom.is_dicom(path)
    except OSError:
        return False


def to_grey(pixels: Pixels) -> Pixels:
    """Luma by ITU-R 601, which leaves the grey parts of a colour picture as they are."""
    return pixels if pixels.ndim == 2 else np.asarray(Image.fromarray(pixels).convert("L"))


def _as_shown(values: Array) -> Pixels:
    if values.ndim == 2:
        return np.ascontiguousarray(to_8_bits(values))
    has_alpha = values.shape[2] in (2, 4)
    pixels = to_8_bits(values[..., :-1] if has_alpha else values)
    if all(np.array_equal(pixels[..., 0], pixels[..., i]) for i in range(1, pixels.shape[2])):
        pixels = pixels[..., 0]
    if has_alpha and (alpha := to_8_bits(values[..., -1])).min() < 255:
        weight = (alpha if pixels.ndim == 2 else alpha[..., None]).astype(np.uint16)
        # Colour that was hidden is gone now, so look again.
        return _as_shown(((pixels * weight + 127) // 255).astype(np.uint8))
    return np.ascontiguousarray(pixels)
