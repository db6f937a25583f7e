"""What the decoders read and learn, as cached extractors: it is the same in every fold."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sonoselect import Array, Extractor, Mask, Pixels, Scan
from sonoselect_plugins.networks import dinov2
from sonoselect_plugins.networks.decoder import CELLS
from sonoselect_plugins.segmenters.boxes import resized

FRAME_SIZE, CROP_SIZE = 224, 140
STEPS_PER_UNIT = 24  # Of the standardised tokens, when they are stored as one byte each.


class Tokens(Extractor):
    """DINOv2's tokens of the image, stretched to a square: rows x columns x channels, in int8."""

    name = "tokens"
    uses_all_cores = True

    size: int
    layers: list[int] = [4, 8]
    weights: Path | None

    def needs_mask(self) -> bool:
        return False

    def extract(self, scan: Scan) -> Array:
        return self.extract_batch([scan])[0]

    def extract_batch(self, scans: Sequence[Scan]) -> list[Array]:
        return self.of([scan.image for scan in scans])

    def of(self, images: Sequence[Pixels]) -> list[Array]:
        pictures = [resized(image, self.size, self.size) for image in images]
        grid, results = self.size // dinov2.PATCH, []
        for layers in dinov2.tokens(pictures, self.layers, self.weights):
            stored = (STEPS_PER_UNIT * layers).round().clip(-127, 127).astype(np.int8)
            results.append(np.hstack(list(stored)).reshape(grid, grid, -1))
        return results

    def targets(self) -> "Targets":
        return Targets(size=self.size // dinov2.PATCH * CELLS)


def pooled(*views: tuple[Array, Mask]) -> Array:
    """Each view's tokens, averaged over its mask, the mask's rim and the rest."""
    import cv2

    averages = []
    for tokens, mask in views:
        cover = cv2.resize(mask.astype(np.float32), tokens.shape[:2], interpolation=cv2.INTER_AREA)
        averages.append(dinov2.region_weights(cover) @ tokens.reshape(-1, tokens.shape[2]))
    return np.asarray(averages, np.float16).ravel()


class Targets(Extractor):
    """The lesion's share of each of a decoder's cells, from 0 to 255."""

    name = "targets"
    uses_all_cores = True  # So that it shares one pass over the files with the tokens.

    size: int

    def extract(self, scan: Scan) -> Array:
        shares = resized(scan.lesion, self.size, self.size)
        return np.asarray(np.ceil(255 * shares - 1e-3), np.uint8)
