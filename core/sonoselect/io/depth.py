"""Pixels of any number type as 8 bits."""

from collections.abc import Sequence

import numpy as np

from sonoselect.base.arrays import Array, Pixels
from sonoselect.base.errors import SonoselectError
from sonoselect.base.reading import how_to_state

DEPTHS = (8, 10, 12, 14, 16)
COMMON_DEPTHS = (8, 12, 16)
HOT_SHARE = 0.001
"""So many of an image's pixels may lie above its depth. They become white."""


def to_8_bits(values: Array, bits: int | None = None) -> Pixels:
    """Scale by the depth of the numbers, never by the image's own contrast.

    Without `bits`, the depth is the least of 8, 12 and 16 that holds these values.

    >>> to_8_bits(np.array([0, 100 * 257, 65535], np.uint16)).tolist()
    [0, 100, 255]
    """
    if values.dtype == np.uint8:
        return values
    if values.dtype.kind == "b":
        return np.where(values, 255, 0).astype(np.uint8)
    _check_range(values)
    if _is_unit_range(values):
        return np.asarray(np.rint(values.astype(np.float64).clip(0, 1) * 255), np.uint8)
    if bits is None and _has_fractions(values) and values.max() >= 255.5:
        raise SonoselectError(
            f"its fractional pixels reach {values.max():g}. Scale them to 0-1 or 0-255, or state "
            f"their {how_to_state('bit_depth', 12)}"
        )
    bits = bits or depth_for(peak(values) or 0, COMMON_DEPTHS)
    if (top := _top(values)) > 1 << bits:
        raise SonoselectError(
            f"its pixels reach {top:g}, which is more than {bits} bits hold. State the right "
            f"{how_to_state('bit_depth', depth_for(top))}"
        )
    whole = np.rint(values.astype(np.float64)).astype(np.uint32)
    return np.asarray(np.minimum(whole >> (bits - 8), 255), np.uint8)


def peak(values: Array) -> float | None:
    """The value that an image's depth must hold; None if its number type settles the depth."""
    if values.dtype == np.uint8 or values.dtype.kind == "b":
        return None
    _check_range(values)
    if _is_unit_range(values) or _has_fractions(values) or not values.any():
        return None
    whole = values.astype(np.uint16)
    # 8-bit values times 256 or 257 have 16 bits, however dark they are.
    is_widened = not (whole % 256).any() or not (whole % 257).any()
    return 65535 if is_widened else _top(whole)


def depth_for(top: float, depths: Sequence[int] = DEPTHS) -> int:
    """The least depth that holds this value. Some exports saturate at 4096 and not at 4095."""
    return next((bits for bits in depths if top <= 1 << bits), depths[-1])


def inverted(values: Array, bits: int | None = None) -> Array:
    """Values in which 0 is white, as values in which 0 is black.

    Every scan has nearly black parts, so the highest values show the depth.
    """
    if values.dtype.kind == "b":
        return ~values
    if _is_unit_range(values):
        return np.asarray(1 - values)
    white = (1 << (bits or depth_for(_top(values)))) - 1
    return (white - values.astype(np.float64)).clip(0).astype(values.dtype)


def _check_range(values: Array) -> None:
    if values.dtype.kind not in "uif":
        raise SonoselectError(f"its pixels are of type {values.dtype}. Give real numbers.")
    low, high = float(values.min()), float(values.max())
    # Resampling leaves floats a hair outside their range.
    if not (low > -1e-3 and high <= 65535):
        raise SonoselectError(
            f"its pixels run from {low:g} to {high:g}. Scale them to 0-255, with no NaN."
        )


def _top(values: Array) -> float:
    """The highest value, apart from hot pixels."""
    return float(np.quantile(values, 1 - HOT_SHARE, method="higher"))


def _has_fractions(values: Array) -> bool:
    return values.dtype.kind == "f" and bool((values % 1).any())


def _is_unit_range(values: Array) -> bool:
    if values.dtype.kind != "f":
        return False
    return bool(values.max() <= 1) or (_has_fractions(values) and _top(values) < 2)
