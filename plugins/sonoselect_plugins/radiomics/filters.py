"""Filtered images of a box of the scan. They read the tissue around the box, and mirror the scan
at its edge."""

import math

import numpy as np

from sonoselect import Floats, Pixels

Box = tuple[slice, slice]
LOG_REACH = 4  # In standard deviations.


def laplacian_of_gaussian(image: Pixels, box: Box, sigma: float) -> Floats:
    from scipy.ndimage import gaussian_laplace

    pixels, inner = _with_margin(image, box, math.ceil(LOG_REACH * sigma))
    return np.asarray(gaussian_laplace(pixels, sigma, truncate=LOG_REACH)[inner])


def wavelet_bands(image: Pixels, box: Box, wavelet: str) -> dict[str, Floats]:
    """The first level of the undecimated transform. "LH" is low-pass across and high-pass down."""
    import pywt
    from scipy.ndimage import convolve1d

    bank = pywt.Wavelet(wavelet)
    kernels = {"L": bank.dec_lo, "H": bank.dec_hi}
    pixels, inner = _with_margin(image, box, bank.dec_len // 2)
    across = {letter: convolve1d(pixels, kernel, axis=1) for letter, kernel in kernels.items()}
    return {
        first + second: convolve1d(across[first], kernels[second], axis=0)[inner]
        for first in kernels
        for second in kernels
    }


def _with_margin(image: Pixels, box: Box, margin: int) -> tuple[Floats, Box]:
    """The box and its surroundings, and where the box lies in them."""
    rows, columns = box
    top, left = max(rows.start - margin, 0), max(columns.start - margin, 0)
    pixels = image[top : rows.stop + margin, left : columns.stop + margin].astype(float)
    inner = (
        slice(rows.start - top, rows.stop - top),
        slice(columns.start - left, columns.stop - left),
    )
    return pixels, inner
