"""A predicted mask as data: small enough to keep for every scan, and known by its content."""

import zlib
from dataclasses import dataclass, replace

import numpy as np

from sonoselect.base.samples import Segmentation
from sonoselect.io.digests import digest


@dataclass(frozen=True, eq=False)
class PredictedMask:
    """`summary` is the segmentation without its pixels."""

    summary: Segmentation
    shape: tuple[int, ...]
    bits: bytes
    key: str

    @classmethod
    def of(cls, found: Segmentation) -> "PredictedMask":
        bits = zlib.compress(np.packbits(found.mask).tobytes(), 1)
        key = digest(bits, found.confidence, found.found, found.extras)
        return cls(replace(found, mask=np.zeros(0, bool)), found.mask.shape, bits, key)

    def unpacked(self) -> Segmentation:
        bits = np.frombuffer(zlib.decompress(self.bits), np.uint8)
        mask = np.unpackbits(bits, count=self.shape[0] * self.shape[1]).view(bool)
        return replace(self.summary, mask=mask.reshape(self.shape))
