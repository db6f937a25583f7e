"""Pixels of any number type as 8 bits."""

import numpy as np

from sonoselect.base.arrays import Array, Pixels
from sonoselect.base.errors import SonoselectError


def to_8_bits(values: Array, bits: int | None = None) -> Pixels:
    """Scale by the depth of the numbers, never by the picture's own contrast.

    `bits` is the depth where the file states it.

    >>> to_8_bits(np.array([0, 100 * 257, 65535], np.uint16)).tolist()
    [0, 100, 255]
    """
    if values.dtype == np.uint8:
        return values
    if values.dtype.kind == "b":
        return np.where(values, 255, 0).astype(np.uint8)
    if values.dtype.kind not in "uif":
        raise SonoselectError(f"its pixels are of type {values.dtype}. Give real numbers.")
    low, high = float(values.min()), float(values.max())
    # Resampling leaves floats a hair outside their range.
    if not (low > -1e-3 and high <= 65535):
        raise SonoselectError(
            f"its pixels run from {low:g} to {high:g}. Scale them to 0-255, with no NaN."
        )
    if values.dtype.kind == "f":
        if high >= 255.5 and (values % 1).any():
            raise SonoselectError(f"its fractional pixels reach {high:g}. Scale to 0-1 or 0-255.")
        values = np.rint(values.astype(np.float64) * (255 if high < 1.001 else 1))
    whole = values.astype(np.uint16)
    top = int(whole.max())
    # A file that says 16 bits often says only how wide its words are.
    if bits is None or not 8 <= bits < 16 or top >> bits:
        bits = 8 if top <= 255 else 16 if top > 4095 or _widened(whole) else 12
    return (whole >> (bits - 8)).astype(np.uint8)


def _widened(values: Array) -> bool:
    """Whether these are 8-bit values times 256 or 257, which a dark picture hides."""
    return not (values % 256).any() or not (values % 257).any()
