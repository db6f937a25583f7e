"""Statistics of grey-level co-occurrence matrices."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, field_validator

from sonoselect import Extractor, Floats, Mask, Pixels, Scan

DIRECTIONS = {0: (0, 1), 45: (-1, 1), 90: (-1, 0), 135: (-1, -1)}
STATISTICS = (
    *("contrast", "correlation", "energy", "variance"),
    *("max_probability", "autocorrelation", "homogeneity"),
)
FLAT = (0, 1, 1, 0, 1, 1, 1)
DESCRIPTIONS = {
    "contrast": "the contrast between nearby echoes",
    "correlation": "the likeness of nearby echoes",
    "energy": "the uniformity of the echotexture",
    "variance": "the spread of grey levels in the echotexture",
    "max_probability": "the dominance of one pattern in the echotexture",
    "autocorrelation": "the tendency of bright echoes to lie together",
    "homogeneity": "the homogeneity of the echotexture",
}
ALONG = {"0": "horizontal", "45": "rising diagonal", "90": "vertical", "135": "falling diagonal"}
COLUMN = re.compile(rf"({'|'.join(STATISTICS)})_l(\d+)_d(\d+)_a({'|'.join(ALONG)})")


class Glcm(Extractor):
    """Seven co-occurrence statistics for each number of levels, distance and angle."""

    name = "glcm"
    citation = "Haralick RM et al. IEEE Trans Syst Man Cybern 1973;SMC-3:610-621."
    screens = "textures"

    levels: list[Annotated[int, Field(ge=2, le=255)]] = Field(default=[4, 16], min_length=1)
    """Numbers of grey levels, spread between the region's darkest and brightest pixel."""
    distances: list[Annotated[int, Field(ge=1, le=1000)]] = Field(default=[1, 5], min_length=1)
    """In pixels, along each axis."""
    region: Literal["mask", "box"] = "mask"
    """Count pairs that lie in the mask, or in its bounding box."""

    @field_validator("levels", "distances")
    @classmethod
    def _distinct(cls, numbers: list[int]) -> list[int]:
        if len(set(numbers)) < len(numbers):
            raise ValueError("a number is listed twice. Remove one")
        return numbers

    def extract(self, scan: Scan) -> dict[str, float]:
        return self.extract_batch([scan])[0]

    def extract_batch(self, scans: Sequence[Scan]) -> list[dict[str, float]]:
        # The matrices are so small that their statistics cost less for many scans at once.
        regions = [self._region(scan) for scan in scans]
        offsets = [(d * y, d * x) for d in self.distances for y, x in DIRECTIONS.values()]
        counted: dict[int, Floats] = {}
        for levels in sorted(self.levels, reverse=True):
            if finer := next((n for n in counted if n % levels == 0), None):
                merge = np.eye(levels).repeat(finer // levels, axis=1)
                counted[levels] = merge @ counted[finer] @ merge.T
            else:
                counted[levels] = np.concatenate(
                    [count_pairs(quantise(*region, levels), levels, offsets) for region in regions]
                )
        values = np.hstack([statistics(counted[n]).reshape(len(scans), -1) for n in self.levels])
        names = _names(tuple(self.levels), tuple(self.distances))
        return [dict(zip(names, row, strict=True)) for row in values.tolist()]

    def describe(self, column: str) -> str | None:
        if not (parts := COLUMN.fullmatch(column)):
            return None
        statistic, levels, distance, angle = parts.groups()
        pixels = "1 pixel" if distance == "1" else f"{distance} pixels"
        return f"{DESCRIPTIONS[statistic]} ({ALONG[angle]}, {pixels} apart, {levels} grey levels)"

    def _region(self, scan: Scan) -> tuple[Pixels, Mask]:
        box = scan.box()
        image = scan.image[box]
        return image, scan.lesion[box] if self.region == "mask" else np.ones(image.shape, bool)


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
    bins, bounds = [levels, levels], [1, levels + 1] * 2
    for index, (y, x) in enumerate(offsets):
        if abs(y) < height and abs(x) < width:
            first = quantised[max(-y, 0) : height - max(y, 0), max(-x, 0) : width - max(x, 0)]
            second = quantised[max(y, 0) : height - max(-y, 0), max(x, 0) : width - max(-x, 0)]
            counts[index] = cv2.calcHist([first, second], [0, 1], None, bins, bounds)
    return counts


def statistics(counts: Floats) -> Floats:
    """Matrices x `STATISTICS`. One with no pair counts as flat, whose correlation is 1."""
    counts, weights = counts.reshape(len(counts), -1), _weights(counts.shape[1])
    # Sums of whole numbers are exact in any order, so no value depends on the rest of the batch.
    sums = (counts @ weights[:5].T).T
    total = counts.sum(axis=1)
    pairs = np.maximum(total, 1)
    i, j, ii, jj, ij = sums / pairs
    variance, other = np.maximum([ii - i * i, jj - j * j], 0)
    flat = np.minimum(variance, other) < 1e-9
    columns = [
        (sums[2] + sums[3] - 2 * sums[4]) / pairs,
        np.divide(ij - i * j, np.sqrt(variance * other), out=np.ones(len(counts)), where=~flat),
        np.einsum("nk,nk->n", counts, counts) / pairs**2,
        variance,
        counts.max(axis=1) / pairs,
        ij,
        (counts * weights[5]).sum(axis=1) / pairs,
    ]
    return np.where(total[:, None] > 0, np.array(columns).T, FLAT)


@cache
def _weights(levels: int) -> Floats:
    i, j = np.indices((levels, levels), float).reshape(2, -1) + 1
    return np.stack([i, j, i * i, j * j, i * j, 1 / (1 + abs(i - j))])


@cache
def _names(levels: tuple[int, ...], distances: tuple[int, ...]) -> list[str]:
    return [
        f"{statistic}_l{count}_d{distance}_a{angle}"
        for count in levels
        for distance in distances
        for angle in DIRECTIONS
        for statistic in STATISTICS
    ]
