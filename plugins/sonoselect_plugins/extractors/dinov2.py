"""Mid-level activations of DINOv2-small, pooled over the lesion, its rim and its surroundings."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from sonoselect import Array, Extractor, Pixels, Scan
from sonoselect_plugins.networks.dinov2 import PATCH, region_weights, tokens

MARGIN, MARGIN_BELOW = 0.6, 0.9  # Of the lesion's radius. The shadow is below.


class Dinov2(Extractor):
    """A frozen self-supervised transformer's view of the lesion, its rim and its surroundings."""

    name = "dinov2"
    citation = "Oquab M et al. arXiv:2304.07193, 2023."
    uses_all_cores = True

    layers: list[Annotated[int, Field(ge=1, le=12)]] = Field([6, 8], min_length=1)
    """The layers that are pooled. Those after the last are not computed."""
    size: int = Field(168, ge=3 * PATCH, le=518, multiple_of=PATCH)
    """The side of the network's input, in pixels."""
    weights: Path | None = None
    """A local copy of the pretrained model.safetensors, in place of the download."""

    def extract(self, scan: Scan) -> Array:
        return self.extract_batch([scan])[0]

    def extract_batch(self, scans: Sequence[Scan]) -> list[Array]:
        pictures, regions = zip(*(framed(scan, self.size) for scan in scans), strict=True)
        found = tokens(pictures, self.layers, self.weights)
        return [(weights @ each).ravel() for weights, each in zip(regions, found, strict=True)]


def framed(scan: Scan, size: int) -> tuple[Pixels, Array]:
    """The lesion stretched to a square; and weights of its patches for lesion, rim and outside."""
    import cv2

    rows, columns = box = scan.box()
    radius = math.sqrt(np.count_nonzero(scan.lesion[box]) / math.pi)
    margin, below = (round(share * radius) + 2 for share in (MARGIN, MARGIN_BELOW))
    box = (
        slice(max(rows.start - margin, 0), rows.stop + below),
        slice(max(columns.start - margin, 0), columns.stop + margin),
    )
    part, grid = scan.image[box], size // PATCH
    method = cv2.INTER_AREA if min(part.shape) > size else cv2.INTER_LINEAR
    picture = cv2.resize(part, (size, size), interpolation=method)
    mask = scan.lesion[box].astype(np.float32)
    cover = cv2.resize(mask, (grid, grid), interpolation=cv2.INTER_AREA)
    return np.asarray(picture, np.uint8), region_weights(cover)
