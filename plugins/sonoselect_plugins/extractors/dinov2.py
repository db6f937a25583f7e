"""Mid-level activations of DINOv2-small, pooled over the lesion, its rim and its surroundings."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from sonoselect import Array, Extractor, Pixels, Scan, digest
from sonoselect_plugins.networks.pretrained import Pretrained
from sonoselect_plugins.signs.transformer import PATCH, Transformer

DINOV2 = Pretrained("DINOv2", "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056")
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
        from joblib import cpu_count
        from threadpoolctl import threadpool_limits

        weights = self.weights and (self.weights, digest(self.weights))
        network = _network(weights, self.size // PATCH, max(self.layers))
        # One scan to a thread: no result then depends on the batch or on the number of cores.
        with threadpool_limits(1), ThreadPoolExecutor(cpu_count()) as threads:
            return list(threads.map(partial(self._pooled, network), scans))

    def _pooled(self, network: Transformer, scan: Scan) -> Array:
        picture, regions = framed(scan, self.size)
        pooled = [regions @ tokens for tokens in network.tokens(picture)]
        return np.concatenate([pooled[layer - 1].ravel() for layer in self.layers])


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
    part, grid, square = scan.image[box], size // PATCH, np.ones((3, 3), np.uint8)
    method = cv2.INTER_AREA if min(part.shape) > size else cv2.INTER_LINEAR
    picture = cv2.resize(part, (size, size), interpolation=method)
    mask = scan.lesion[box].astype(np.float32)
    cover = cv2.resize(mask, (grid, grid), interpolation=cv2.INTER_AREA)
    rim = cv2.morphologyEx(cover, cv2.MORPH_GRADIENT, square)
    regions = np.stack([cover, rim, 1 - cover]).reshape(3, -1) + 1e-4
    return np.asarray(picture, np.uint8), regions / regions.sum(axis=1, keepdims=True)


@lru_cache(maxsize=1)
def _network(local: tuple[Path, str] | None, grid: int, depth: int) -> Transformer:
    return DINOV2.load(local[0] if local else None, lambda found: Transformer(found, grid, depth))
