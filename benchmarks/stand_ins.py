"""Plugins for `scaling.py` that give results of the real size, without the hours of measuring.

Their values mean nothing. All that holds or fits these values is the real code.
"""

from collections.abc import Sequence

import numpy as np

from sonoselect import Array, Extractor, Pixels, Scan, Scans
from sonoselect_plugins.networks.dinov2 import PATCH
from sonoselect_plugins.segmenters import dinov2, tokens
from sonoselect_plugins.segmenters.boxes import resized

TOKEN_CHANNELS = 768
DEFAULT_DRAW = 2800


class Noise(Extractor):
    """Random columns that follow the mask's size a little."""

    name = "noise"

    columns: int

    def extract(self, scan: Scan) -> Array:
        area = np.count_nonzero(scan.lesion)
        rng = np.random.default_rng([area, *scan.image[0, :8], self.columns])
        return rng.standard_normal(self.columns, np.float32) + np.float32(np.log(area))


class _Brightness(tokens.Tokens):
    def of(self, images: Sequence[Pixels]) -> list[Array]:
        grid = self.size // PATCH
        patches = (resized(each, grid, grid).astype(np.uint8)[..., None] // 2 for each in images)
        return [each.astype(np.int8).repeat(TOKEN_CHANNELS, axis=2) for each in patches]


class WithoutNetwork(dinov2.Dinov2Segmenter):
    """Each token is its patch's brightness. Few steps draw on as many scans as the default does."""

    name = "without-network"

    steps: int = 30

    def _at_most(self, count: int, scans: Scans) -> Scans:
        return super()._at_most(DEFAULT_DRAW, scans)

    def _frame_tokens(self) -> tokens.Tokens:
        return _Brightness(size=self.size, weights=None)

    def _crop_tokens(self) -> tokens.Tokens:
        return _Brightness(size=self.crop_size, weights=None)
