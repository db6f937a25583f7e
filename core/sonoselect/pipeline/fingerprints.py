"""Knowing a scan again that a model has learnt from, without keeping its image or its name."""

from collections.abc import Sequence

import numpy as np

from sonoselect.base.arrays import Array, Mask
from sonoselect.base.samples import Scan
from sonoselect.features.extraction import Inspector
from sonoselect.features.reader import Reader
from sonoselect.pipeline.batches import Batch

SIDE, FREQUENCIES = 64, 16
MOST_DIFFERENT_BITS = 40  # Scans of different patients differ in about 90 or more.


class _PerceptualHash(Inspector):
    """The signs of 256 low frequencies, which survive rescaling, compression and another gain."""

    def extract(self, scan: Scan) -> Array:
        import cv2

        small = cv2.resize(
            scan.image.astype(np.float32), (SIDE, SIDE), interpolation=cv2.INTER_AREA
        )
        return np.packbits(cv2.dct(small)[:FREQUENCIES, :FREQUENCIES] > 0)


def fingerprints(batch: Batch) -> list[str]:
    hashes = batch.store.view(Reader(masks="unread")).values(_PerceptualHash(), batch.rows)
    return [each.tobytes().hex() for each in hashes]


def recognised(batch: Batch, known: Sequence[str]) -> Mask:
    """Which scans of the batch have one of these fingerprints, or nearly."""

    def words(texts: Sequence[str]) -> Array:
        return np.frombuffer(bytes.fromhex("".join(texts)), np.uint64).reshape(-1, 4)

    theirs = words(known)
    distances = (np.bitwise_count(theirs ^ each).sum(axis=1) for each in words(fingerprints(batch)))
    return np.array([(each <= MOST_DIFFERENT_BITS).any() for each in distances], bool)
