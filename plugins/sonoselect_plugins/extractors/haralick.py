"""Haralick's texture features, from mahotas."""

import numpy as np
from pydantic import Field

from sonoselect import Extractor, Scan
from sonoselect_plugins.extractors.glcm import DIRECTIONS, count_pairs, quantise

NAMES = (
    *("energy", "contrast", "correlation", "variance", "inverse_difference_moment"),
    *("sum_average", "sum_variance", "sum_entropy", "entropy"),
    *("difference_variance", "difference_entropy", "information_1", "information_2"),
)


class Haralick(Extractor):
    """Haralick's first 13 features within the mask, averaged over four directions."""

    name = "haralick"

    levels: int = Field(32, ge=2, le=255)
    """Grey levels, spread between the lesion's darkest and brightest pixel."""
    distance: int = Field(1, ge=1, le=1000)
    """In pixels, along each axis."""

    def extract(self, scan: Scan) -> dict[str, float]:
        from mahotas.features.texture import haralick_features

        box = scan.box()
        image = quantise(scan.image[box], scan.lesion[box], self.levels)
        offsets = [(self.distance * y, self.distance * x) for y, x in DIRECTIONS.values()]
        # mahotas numbers levels from 0, which stands for the outside here.
        counts = np.pad(count_pairs(image, self.levels, offsets), ((0, 0), (1, 0), (1, 0)))
        if not counts.any():
            counts[0, 1, 1] = 1
        # mahotas refuses a direction with no pair, as a one-row lesion has.
        matrices = [matrix + matrix.T for matrix in counts if matrix.any()]
        values = haralick_features(matrices, return_mean=True, use_x_minus_y_variance=True)
        return dict(zip(NAMES, values.tolist(), strict=True))
