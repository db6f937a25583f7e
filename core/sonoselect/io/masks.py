"""Masks, however they were drawn and saved, as one boolean outline."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sonoselect.base.arrays import Array, Mask, Pixels
from sonoselect.base.errors import SonoselectError
from sonoselect.io.depth import to_8_bits
from sonoselect.io.rasters import RASTER_SUFFIXES, read_raster, reading, with_channels
from sonoselect.io.volumes import VOLUME_SUFFIXES, read_volume

MASK_SUFFIXES = (*RASTER_SUFFIXES, *VOLUME_SUFFIXES)
"""Compare with the end of a file's name, because `.nii.gz` has two parts."""

_REMEDY = "Draw the lesion in white on black."


def read_mask(
    sources: Sequence[Path | Array], shape: tuple[int, int], frame: int | None = None
) -> Mask | None:
    """The union of the masks of a picture of this shape, or None if nothing is drawn.

    `frame` chooses from a mask that has several; a mask with one serves any frame.
    """
    union = read_drawn(sources, shape, frame)
    return _filled_if_contour(union) if union.any() else None


def read_drawn(sources: Sequence[Path | Array], shape: tuple[int, int], frame: int | None) -> Mask:
    """Exactly the pixels that are drawn, as for marks: a box round a lesion stays a box."""
    union = np.zeros(shape, bool)
    for source in sources:
        with reading(source):
            values = _values(source, shape, frame)
            _check_shape(values.shape[:2], shape)
            lesion = _lesion(values, lossy=_is_jpeg(source))
            _check_not_inverted(lesion)
        union |= lesion
    return union


def _filled_if_contour(drawn: Mask) -> Mask:
    """A line that encloses more than it covers is an outline, and means what is inside it."""
    area = np.count_nonzero(drawn)
    if 2 * area > np.count_nonzero(drawn.any(axis=0)) * np.count_nonzero(drawn.any(axis=1)):
        return drawn
    import cv2

    filled = drawn.astype(np.uint8)
    outlines, _ = cv2.findContours(filled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(filled, outlines, -1, 1, cv2.FILLED)
    return filled.view(bool) if np.count_nonzero(filled) > 2 * area else drawn


def _values(source: Path | Array, shape: tuple[int, int], frame: int | None) -> Array:
    if not isinstance(source, Path):
        return with_channels(source)
    if source.name.lower().endswith(VOLUME_SUFFIXES):
        return read_volume(source, shape, frame)
    if source.suffix.lower() not in RASTER_SUFFIXES:
        raise SonoselectError(f"a mask must be one of {', '.join(MASK_SUFFIXES)}. Save it as PNG.")
    return read_raster(source, frame, still_fits_any_frame=True)


def _is_jpeg(source: Path | Array) -> bool:
    return isinstance(source, Path) and source.suffix.lower() in (".jpg", ".jpeg")


def _check_shape(found: tuple[int, ...], shape: tuple[int, int]) -> None:
    if found != tuple(shape):
        turned = " One of the two is turned or transposed." if found[::-1] == tuple(shape) else ""
        raise SonoselectError(
            f"the mask is {found[1]} x {found[0]} pixels (width x height) but its image is "
            f"{shape[1]} x {shape[0]}.{turned} Export the mask at the size of the image."
        )


def _check_not_inverted(lesion: Mask) -> None:
    rim = np.concatenate([lesion[0], lesion[-1], lesion[:, 0], lesion[:, -1]])
    if np.count_nonzero(rim) > 0.75 * rim.size and lesion.mean() > 0.2:
        raise SonoselectError(
            f"the mask covers {lesion.mean():.0%} of the picture and most of its rim, "
            f"so it seems to be inverted. {_REMEDY}"
        )


def _lesion(values: Array, lossy: bool) -> Mask:
    if values.dtype == bool and values.ndim == 2:
        # Pillow's booleans are bytes of 255, on which NumPy's bitwise operators go wrong.
        return values.view(np.uint8).astype(bool)
    ink = _ink(values)
    low, high = int(ink.min()), int(ink.max())
    if low == high:
        return ink > 0
    if lossy and high < 16:
        raise SonoselectError(
            f"its values reach only {high}, which JPEG does not preserve. Save the mask as PNG."
        )
    if not ((ink > low) & (ink < high)).any():
        return ink > low
    return _threshold(ink - np.uint8(low), lossy)


def _ink(values: Array) -> Pixels:
    """How strongly each pixel is drawn, in whatever colour."""
    if values.ndim == 2:
        return _levels(values)
    has_alpha = values.shape[2] in (2, 4)
    channels = [values[..., i] for i in range(values.shape[2] - has_alpha)]
    colour = _levels(np.maximum.reduce(channels))
    if not has_alpha:
        return colour
    alpha = _levels(values[..., -1])
    if alpha.min() == alpha.max():
        # Some writers leave the fourth channel at 0 and mean nothing by it.
        return colour if alpha.any() or np.ptp(colour) else alpha
    if alpha.min() == 0 and np.ptp(colour[alpha > alpha.max() // 2]) == 0:
        return alpha
    return np.where(alpha > 0, colour, np.uint8(0))


def _levels(values: Array) -> Pixels:
    """Like `to_8_bits`, but a small label number survives beside a large one."""
    levels = to_8_bits(values)
    if values.dtype != np.uint8 and values.dtype.kind in "ui":
        return np.maximum(levels, values > 0)
    return levels


def _threshold(ink: Pixels, lossy: bool) -> Mask:
    """Tell several flat labels from one blurred label, and both from a scan."""
    top = int(ink.max())
    flat = _flat(ink)
    present = np.flatnonzero(np.bincount(ink.ravel()))
    paints = np.unique(ink[flat])
    if not lossy and len(present) <= 16 and (top < 16 or np.isin(present, paints).all()):
        _check_not_a_scan(ink > 0, ~flat & (ink < top))
        return ink > 0
    _check_not_a_scan(ink > top // 16, (ink < 0.75 * top) & (~flat | (len(paints) > 48)))
    faintest = min((int(paint) for paint in paints if paint > top // 8), default=top)
    return ink > (top if faintest > 0.9 * top else faintest) // 2


def _flat(ink: Pixels) -> Mask:
    """The pixels that equal all eight neighbours."""
    padded = np.pad(ink, 1, mode="edge")
    height, width = ink.shape
    flat = np.ones(ink.shape, bool)
    for row, column in np.ndindex(3, 3):
        flat &= padded[row : row + height, column : column + width] == ink
    return flat


def _check_not_a_scan(drawn: Mask, shaded: Mask) -> None:
    """Blur shades only the edge of what is drawn; speckle shades nearly all of it."""
    if np.count_nonzero(drawn & shaded) > max(0.65 * np.count_nonzero(drawn), 200):
        raise SonoselectError(
            "it has many shades of grey, like a scan and unlike a mask. "
            f"Check that the image and the mask are not swapped. {_REMEDY}"
        )
