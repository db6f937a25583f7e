"""Small blobs that survive cropping and rescaling, and a fast search for blobs that look alike.

This is the candidate search behind `duplicates`: it proposes pairs of scans, and judges none.
"""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

LEVEL_SIDES = (128, 102, 81, 64)  # square root of the area of each pyramid level
KEYPOINTS = 96
# `code` is 0 in an unused slot; `place` is (x, y) in 256ths of the scan's width and height.
KEYPOINT = np.dtype([("code", "<u8"), ("place", "u1", 2)])

BLOB_SIGMA = 1.5
BLOB_SPACING = 11
MIN_BLOB_STRENGTH = 0.5
PATCH_RADIUS = 10
MAX_ASPECT = 3.0

HASH_TABLES = 24
HASH_BITS = 16
MAX_DIFFERENT_BITS = 11
# A hash shared by this many times the even share comes from lettering or a border.
CROWDED = 64

_OFFSETS = np.arange(-PATCH_RADIUS, PATCH_RADIUS + 1)
_COSINES = np.cos(
    np.pi * np.outer(np.arange(1, 9), np.arange(_OFFSETS.size) + 0.5) / _OFFSETS.size
).astype(np.float32)


def find_keypoints(grey: Array, aspect: float) -> Array:
    """The strongest blobs of a thumbnail whose scan is `aspect` times as wide as it is high."""
    stretch = float(np.clip(aspect, 1 / MAX_ASPECT, MAX_ASPECT)) ** 0.5
    share = KEYPOINTS / sum(LEVEL_SIDES)
    picture = grey.astype(np.float32)
    found = np.concatenate(
        [
            _blobs(
                cv2.resize(picture, (round(side * stretch), round(side / stretch))),
                int(side * share),
            )
            for side in LEVEL_SIDES
        ]
    )
    keypoints = np.zeros(KEYPOINTS, KEYPOINT)
    keypoints[: len(found)] = found
    return keypoints


def _blobs(level: Array, count: int) -> Array:
    smooth = cv2.GaussianBlur(level, (9, 9), BLOB_SIGMA)
    xx, yy, xy = (cv2.Sobel(smooth, cv2.CV_32F, *order) for order in ((2, 0), (0, 2), (1, 1)))
    # Unlike brightness, this determinant peaks at points and not along the layers of tissue.
    strength = xx * yy - xy * xy
    peaks = strength == cv2.dilate(strength, np.ones((BLOB_SPACING, BLOB_SPACING), np.uint8))
    inner = np.s_[PATCH_RADIUS:-PATCH_RADIUS, PATCH_RADIUS:-PATCH_RADIUS]
    rows, columns = np.nonzero((peaks & (strength > MIN_BLOB_STRENGTH))[inner])
    best = np.argsort(-strength[inner][rows, columns], kind="stable")[:count]
    rows, columns = rows[best], columns[best]
    windows = np.lib.stride_tricks.sliding_window_view(level, (_OFFSETS.size, _OFFSETS.size))
    signs = _COSINES @ windows[rows, columns] @ _COSINES.T > 0
    blobs = np.zeros(len(best), KEYPOINT)
    blobs["code"] = np.packbits(signs.reshape(-1)).view("<u8")
    blobs["place"][:, 0] = (columns + PATCH_RADIUS + 0.5) * 256 / level.shape[1]
    blobs["place"][:, 1] = (rows + PATCH_RADIUS + 0.5) * 256 / level.shape[0]
    return blobs


def similar_codes(codes: Array) -> tuple[Array, Array]:
    """Indices (first < second) of codes that differ in few bits, by hashing subsets of bits."""
    used = np.flatnonzero(codes)
    values = codes[used]
    crowd = CROWDED * (1 + len(used) // 2**HASH_BITS)
    found = [np.empty(0, np.int64)]
    for bits in _hash_bits():
        keys: Array = np.zeros(len(used), np.uint16)
        for bit in bits:
            keys = keys << 1 | (values >> np.uint64(bit)).astype(np.uint16) & 1
        order = np.argsort(keys, kind="stable")
        order = order[np.bincount(keys)[keys[order]] <= crowd]
        ordered = values[order]
        for first, second in _same_key(keys[order]):
            close = np.bitwise_count(ordered[first] ^ ordered[second]) <= MAX_DIFFERENT_BITS
            found.append(used[order[first[close]]] * len(codes) + used[order[second[close]]])
        found = [np.unique(np.concatenate(found))]
    first, second = np.divmod(found[0], max(len(codes), 1))
    return first, second


def _hash_bits() -> Array:
    """Which bits each table hashes. Coarse cosines change sign least, so they are drawn most."""
    frequency = np.hypot(*np.mgrid[1:9, 1:9])[:, ::-1].ravel()
    draws = np.random.default_rng(0).random((HASH_TABLES, frequency.size))
    return np.argsort(draws * frequency, axis=1)[:, :HASH_BITS]


def _same_key(keys: Array) -> Iterator[tuple[Array, Array]]:
    """Every pair of positions that hold equal sorted keys, in batches no longer than `keys`."""
    following = np.searchsorted(keys, keys, side="right") - np.arange(len(keys)) - 1
    first = np.arange(len(keys))
    for gap in range(1, int(following.max(initial=0)) + 1):
        first = first[following[first] >= gap]
        yield first, first + gap
