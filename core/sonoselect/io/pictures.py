"""A file or an array as 8-bit pixels, the way a viewer shows it."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from sonoselect.base.arrays import Array, Pixels
from sonoselect.base.errors import SonoselectError
from sonoselect.base.reading import how_to_state
from sonoselect.base.samples import UNCLEAR_DEPTH, Sample
from sonoselect.io import dicom
from sonoselect.io.depth import peak, to_8_bits
from sonoselect.io.rasters import (
    RASTER_SUFFIXES,
    count_pages,
    frame_index,
    read_raster,
    reading,
    with_channels,
)
from sonoselect.io.stored import Geometry, StoredImage

PICTURE_SUFFIXES = (*RASTER_SUFFIXES, *dicom.DICOM_SUFFIXES)


@dataclass(frozen=True, eq=False)
class Picture:
    """`pixels` is height x width, with RGB last where there is colour, and may be read-only."""

    pixels: Pixels
    geometry: Geometry = field(default_factory=Geometry)


def picture_of(sample: Sample) -> Picture:
    """A sample's image, at the bit depth of its data set."""
    bit_depth = sample.reading.bit_depth or sample.depth_in_set
    return read_picture(sample.image, sample.frame, bit_depth)


def read_picture(
    source: Path | Array, frame: int | None = None, bit_depth: int | None = None
) -> Picture:
    """Read an image, or the frame of a loop that `frame` counts from 1.

    `bit_depth` holds where the file states none.
    """
    with reading(source):
        stored = _stored(source, frame)
        bits = stored.bits or bit_depth
        if bits == UNCLEAR_DEPTH:
            raise SonoselectError(
                "it has more than 8 bits, and the images of its data set do not show how many: "
                "they are too few, too dark, or of several depths. Give images of each depth a "
                f"manifest of their own, and state the {how_to_state('bit_depth', 12)}"
            )
        return Picture(_as_shown(stored.values, bits), stored.geometry)


def is_plainly_8_bit(source: Path | Array) -> bool:
    """Whether the number type, the format or a PNG's first bytes rule out deeper pixels."""
    if not isinstance(source, Path):
        return source.itemsize == 1
    if source.suffix.lower() != ".png":
        return source.suffix.lower() in (".jpg", ".jpeg", ".bmp")
    with source.open("rb", buffering=0) as file:
        start = file.read(25)
    return start.startswith(b"\x89PNG") and start[-1] <= 8


def unstated_peak(source: Path | Array, frame: int | None) -> float | None:
    """The value that an image's depth must hold; None where the file settles its depth."""
    with reading(source):
        stored = _stored(source, frame or 1)
        return None if stored.bits else peak(_without_alpha(stored.values))


def _stored(source: Path | Array, frame: int | None) -> StoredImage:
    if not isinstance(source, Path):
        frame_index(frame, 1)
        return StoredImage(with_channels(source))
    return dicom.read_dicom(source, frame) if dicom.is_dicom(source) else read_raster(source, frame)


def frame_count(path: Path) -> int:
    """How many frames a file holds, from its header."""
    with reading(path):
        return dicom.count_frames(path) if dicom.is_dicom(path) else count_pages(path)


def is_picture(path: Path) -> bool:
    """Whether a file is an image by its suffix, or a DICOM file under any name."""
    try:
        return path.suffix.lower() in PICTURE_SUFFIXES or dicom.is_dicom(path)
    except OSError:
        return False


def to_grey(pixels: Pixels) -> Pixels:
    """Luma by ITU-R 601, which leaves the grey parts of a colour image as they are."""
    return pixels if pixels.ndim == 2 else np.asarray(Image.fromarray(pixels).convert("L"))


def _has_alpha(values: Array) -> bool:
    return values.ndim == 3 and values.shape[2] in (2, 4)


def _without_alpha(values: Array) -> Array:
    return values[..., :-1] if _has_alpha(values) else values


def _as_shown(values: Array, bits: int | None = None) -> Pixels:
    pixels = to_8_bits(_without_alpha(values), bits)
    if values.ndim == 2:
        return np.ascontiguousarray(pixels)
    if all(np.array_equal(pixels[..., 0], pixels[..., i]) for i in range(1, pixels.shape[2])):
        pixels = pixels[..., 0]
    if _has_alpha(values) and (alpha := to_8_bits(values[..., -1])).min() < 255:
        weight = (alpha if pixels.ndim == 2 else alpha[..., None]).astype(np.uint16)
        # Colour that was hidden is gone now, so look again.
        return _as_shown(((pixels * weight + 127) // 255).astype(np.uint8))
    return np.ascontiguousarray(pixels)
