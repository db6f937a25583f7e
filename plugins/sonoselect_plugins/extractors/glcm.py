"""Statistics of grey-level co-occurrence matrices."""

from collections.abc import Sequence
from functools import cache
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from sonoselect import Extractor, Floats, Mask, Pixels, Scan

DIRECTIONS = {0: (0, 1), 45: (-1, 1), 90: (-1, 0), 135: (-1, -1)}
STATISTICS = (
    *("contrast", "correlation", "energy", "variance"),
    *("max_probability", "autocorrelation", "homogeneity"),
)


class Glcm(Extractor):
    """Seven co-occurrence statistics for each number of levels, distance and angle."""

    name = "glcm"
    screens = "textures"

    levels: list[Annotated[int, Field(ge=2, le=255)]] = Field([4, 16], min_length=1)
    """Numbers of grey levels, spread between the region's darkest and brightest pixel."""
    distances: list[Annotated[int, Field(ge=1, le=1000)]] = Field([1, 5], min_length=1)
    """In pixels, along each axis."""
    region: Literal["mask", "box"] = "mask"
    """Count pairs that lie in the mask, or in its bounding box."""

    def extract(self, scan: Scan) -> dict[str, float]:
        box = scan.box()
        image = scan.image[box]
        mask = scan.lesion[box] if self.region == "mask" else np.ones(image.shape, bool)
        offsets = [(d * y, d * x) for d in self.distances for y, x in DIRECTIONS.values()]
        counted: dict[int, Floats] = {}
        for levels in sorted(self.levels, reverse=True):
            if finer := next((n for n in counted if n % levels == 0), None):
                blocks = counted[finer].reshape(
                    -1, levels, finer // levels, levels, finer // levels
                )
                counted[levels] = blocks.sum(axis=(2, 4))
            else:
                counted[levels] = count_pairs(quantise(image, mask, levels), levels, offsets)
        values = np.concatenate([statistics(counted[levels]).ravel() for levels in self.levels])
        names = _names(tuple(self.levels), tuple(self.distances))
        return dict(zip(names, values.tolist(), strict=True))


def quantise(image: Pixels, mask: Mask, levels: int) -> Pixels:
    """floor((v - lo) L / (hi - lo + 1)) + 1 within the mask, and 0 outside."""
    import cv2

    low, high, _, _ = cv2.minMaxLoc(image, mask.view(np.uint8))
    table = (np.arange(256) - int(low)) * levels // int(high - low + 1) + 1
    return np.asarray(cv2.LUT(image, table.astype(np.uint8)) * mask, np.uint8)


def count_pairs(quantised: Pixels, levels: int, offsets: Sequence[tuple[int, int]]) -> Floats:
    """Offsets x first pixel's level x second pixel's level. Level 0 is not counted."""
    import cv2

    height, width = quantised.shape
    counts = np.zeros((len(offsets), levels, levels))
    for index, (y, x) in enumerate(offsets):
        if abs(y) < height and abs(x) < width:
            first = quantised[max(-y, 0) : height - max(y, 0), max(-x, 0) : width - max(x, 0)]
            second = quantised[max(y, 0) : height - max(-y, 0), max(x, 0) : width - max(-x, 0)]
            bins, bounds = [levels, levels], [1, levels + 1] * 2
            counts[index] = cv2.calcHist([first, second], [0, 1], None, bins, bounds)
    return counts


def statistics(counts: Floats) -> Floats:
    """Matrices x `STATISTICS`. One with no pair counts as flat, whose correlation is 1."""
    p = counts.reshape(len(counts), -1).copy()
    p[~p.any(axis=1), 0] = 1
    p /= p.sum(axis=1, keepdims=True)
    i, j, ii, jj, ij, homogeneity = (p @ _weights(counts.shape[1])).T
    variance = np.maximum(ii - i * i, 0)
    scale = np.sqrt(variance * np.maximum(jj - j * j, 0))
    flat = np.minimum(variance, jj - j * j) < 1e-9
    correlation = np.divide(ij - i * j, scale, out=np.ones(len(p)), where=~flat)
    contrast, energy = np.maximum(ii + jj - 2 * ij, 0), np.einsum("nk,nk->n", p, p)
    return np.array([contrast, correlation, energy, variance, p.max(axis=1), ij, homogeneity]).T


@cache
def _weights(levels: int) -> Floats:
    i, j = np.indices((levels, levels), float).reshape(2, -1) + 1
    return np.stack([i, j, i * i, j * j, i * j, 1 / (1 + abs(i - j))], axis=1)


@cache
def _names(levels: tuple[int, ...], distances: tuple[int, ...]) -> list[str]:
    return [
        f"{statistic}_l{count}_d{distance}_a{angle}"
        for count in levels
        for distance in distances
        for angle in DIRECTIONS
        for statistic in STATISTICS
    ]
