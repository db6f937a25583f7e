"""Haralick's texture features, from mahotas."""

import numpy as np
from pydantic import Field

from sonoselect import Extractor, Scan
from sonoselect_plugins.extractors.glcm import DIRECTIONS, count_pairs, quantise

# In mahotas's order.
DESCRIPTIONS = {
    "energy": "the uniformity of the echotexture",
    "contrast": "the contrast between nearby echoes",
    "correlation": "the likeness of nearby echoes",
    "variance": "the spread of grey levels in the echotexture",
    "inverse_difference_moment": "the smoothness of the echotexture",
    "sum_average": "the mean brightness of nearby echoes",
    "sum_variance": "the spread of local brightness",
    "sum_entropy": "the variety of local brightness",
    "entropy": "the disorder of the echotexture",
    "difference_variance": "the unevenness of local contrast",
    "difference_entropy": "the variety of local contrasts",
    "information_1": "the independence of nearby echoes",
    "information_2": "the predictability of an echo from those nearby",
}


class Haralick(Extractor):
    """Haralick's first 13 features within the mask, averaged over four directions."""

    name = "haralick"
    citation = "Haralick RM et al. IEEE Trans Syst Man Cybern 1973;SMC-3:610-621."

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
        return dict(zip(DESCRIPTIONS, values.tolist(), strict=True))

    def describe(self, column: str) -> str | None:
        return DESCRIPTIONS.get(column)
