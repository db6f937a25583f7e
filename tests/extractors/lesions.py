"""Drawn lesions for the extractors' tests."""

import numpy as np
from scipy import ndimage

from sonoselect import Scan


def ellipse(a, b, degrees=0.0):
    """Semi-axes `a` and `b`, the first turned by `degrees` from the skin line."""
    reach = int(max(a, b)) + 3
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return ((x * cos + y * sin) / a) ** 2 + ((y * cos - x * sin) / b) ** 2 <= 1


def blob(seed):
    """A ragged mask, often with several parts, holes, spurs and pixels on the border."""
    rng = np.random.default_rng(seed)
    noise = ndimage.gaussian_filter(rng.random(rng.integers(1, 48, 2)), rng.uniform(0, 3))
    return noise >= np.quantile(noise, rng.uniform(0.3, 0.8))


def speckled(mask, seed=0):
    """A scan of noise over some range of greys."""
    rng = np.random.default_rng(seed)
    low, high = np.sort(rng.integers(0, 256, 2))
    return Scan(rng.integers(low, high, mask.shape, np.uint8, endpoint=True), mask)


def _framed(*boxes):
    mask = np.zeros((12, 12), bool)
    for box in boxes:
        mask[box] = True
    return mask


DEGENERATE = {
    "one pixel": _framed(np.s_[5, 5]),
    "corner pixel": _framed(np.s_[0, 0]),
    "two pixels": _framed(np.s_[5, 5:7]),
    "one row": _framed(np.s_[5, 2:10]),
    "one column": _framed(np.s_[2:10, 5]),
    "diagonal": np.eye(12, dtype=bool),
    "antidiagonal": np.eye(12, dtype=bool)[::-1],
    "far specks": _framed(np.s_[0, 0], np.s_[11, 8]),
    "two parts": _framed(np.s_[1:4, 1:4], np.s_[6:11, 5:11]),
    "on the border": _framed(np.s_[8:, :5]),
    "whole frame": _framed(np.s_[:, :]),
    "one-pixel scan": np.ones((1, 1), bool),
    "one-row scan": np.ones((1, 9), bool),
}
