"""Find scans that are duplicates of one another, from their pixels alone.

Two cheap searches propose pairs: similar layouts of the whole image, and shared keypoints.
Each proposed pair is then aligned, and is a pair of duplicates if its fine texture agrees over most
of the overlap. Anatomy, lettering and borders can be alike in unrelated scans; speckle cannot.
"""

import hashlib
from collections.abc import Iterator
from itertools import combinations, product
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from .keypoints import KEYPOINT, KEYPOINTS, find_keypoints, similar_codes

Array = NDArray[Any]
Candidate = tuple[int, int, Array]  # two scans, and the affine map from the first to the second

SIDE = 128
THUMBNAIL_BYTES = SIDE * SIDE
SIGNATURE_BYTES = THUMBNAIL_BYTES + KEYPOINTS * KEYPOINT.itemsize

SKETCH_SIDE = 24
MIN_SKETCH_CORRELATION = 0.5
SKETCH_NEIGHBOURS = 3
SKETCH_BLOCK = 256

MIN_MATCHES = 3
KEYPOINT_NEIGHBOURS = 6
MATCH_TOLERANCE = 4.0
MAX_TRIED_MATCHES = 16
MIN_SPAN = 8.0
MAX_ZOOM = 2.5

WINDOW = (11, 11)
MIN_OVERLAP = 0.15
MIN_ROUGH_SCORE = 0.2
MIN_SCORE = 0.55  # duplicates of one frame score about 0.95, and neighbouring frames less


def signature(grey: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """All that `find_duplicates` needs of a scan: a thumbnail and keypoints."""
    height, width = grey.shape
    thumbnail = cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    keypoints = find_keypoints(thumbnail, width / height)
    return np.concatenate([thumbnail.ravel(), keypoints.view(np.uint8)], dtype=np.uint8)


def find_duplicates(signatures: NDArray[np.uint8]) -> list[tuple[int, int, float]]:
    """Pairs `(i, j, score)`, i < j, of rows that are duplicates; an exact one scores 1.

    Not every pair among many near duplicates is listed: groups are the transitive closure.
    A blank picture is a duplicate of nothing, not even of another blank picture.
    """
    if len(signatures) < 2:
        return []
    identical = _identical_rows(signatures)
    thumbnails = [signatures[rows[0], :THUMBNAIL_BYTES].reshape(SIDE, SIDE) for rows in identical]
    keypoints = signatures[[rows[0] for rows in identical], THUMBNAIL_BYTES:].copy().view(KEYPOINT)
    scores: dict[tuple[int, int], float] = {}
    for a, b, warp in (*_by_keypoints(keypoints), *_by_sketch(thumbnails)):
        if (a, b) not in scores:
            score = _verify(thumbnails[a], thumbnails[b], warp)
            if score >= MIN_SCORE:
                scores[a, b] = score
    duplicates = [
        (min(pair), max(pair), score)
        for (a, b), score in scores.items()
        for pair in product(identical[a], identical[b])
    ]
    for rows, thumbnail in zip(identical, thumbnails, strict=True):
        if len(rows) > 1 and np.ptp(thumbnail) > 0:
            duplicates += [(i, j, 1.0) for i, j in combinations(rows, 2)]
    return sorted(duplicates)


def _identical_rows(signatures: Array) -> list[list[int]]:
    """Rows grouped by content, and sorted by it so that no later tie depends on row order."""
    identical: dict[bytes, list[int]] = {}
    for index, row in enumerate(signatures):
        identical.setdefault(hashlib.sha256(row.tobytes()).digest(), []).append(index)
    return [identical[key] for key in sorted(identical)]


def _by_sketch(thumbnails: list[Array]) -> Iterator[Candidate]:
    """Pairs alike as whole pictures: this finds stretched duplicates and neighbouring frames."""
    sketches = np.stack([_sketch(thumbnail) for thumbnail in thumbnails])
    pairs: set[tuple[int, int]] = set()
    for start in range(0, len(sketches), SKETCH_BLOCK):
        block = sketches[start : start + SKETCH_BLOCK] @ sketches.T
        for a, correlations in enumerate(block, start):
            correlations[a] = 0
            alike = np.flatnonzero(correlations >= MIN_SKETCH_CORRELATION)
            nearest = alike[np.argsort(-correlations[alike], kind="stable")[:SKETCH_NEIGHBOURS]]
            pairs.update((min(a, b), max(a, b)) for b in nearest.tolist())
    for a, b in sorted(pairs):
        yield a, b, _shift(thumbnails[a], thumbnails[b])


def _sketch(thumbnail: Array) -> Array:
    small = cv2.resize(
        thumbnail.astype(np.float32), (SKETCH_SIDE, SKETCH_SIDE), interpolation=cv2.INTER_AREA
    )
    detail = np.tanh((small - cv2.GaussianBlur(small, (0, 0), 2)) / 8)
    detail -= detail.mean(axis=1, keepdims=True)
    sketch: Array = detail.ravel() / max(float(np.linalg.norm(detail)), 1e-3)
    return sketch


def _shift(first: Array, second: Array) -> Array:
    (x, y), _ = cv2.phaseCorrelate(_texture(first), _texture(second))
    return np.array([[1, 0, x], [0, 1, y]], np.float32)


def _by_keypoints(keypoints: Array) -> Iterator[Candidate]:
    """Pairs with several keypoints in the same arrangement: this finds recropped duplicates."""
    first, second = similar_codes(keypoints["code"].ravel())
    places = (keypoints["place"].reshape(-1, 2) + np.float32(0.5)) * SIDE / 256 - 0.5
    pair_ids = first // KEYPOINTS * len(keypoints) + second // KEYPOINTS
    order = np.argsort(pair_ids, kind="stable")
    ids, starts, counts = np.unique(pair_ids[order], return_index=True, return_counts=True)
    proposed = np.zeros(len(keypoints), int)
    for k in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= MIN_MATCHES)]:
        a, b = divmod(int(ids[k]), len(keypoints))
        if a == b or min(proposed[a], proposed[b]) >= KEYPOINT_NEIGHBOURS:
            continue
        proposed[[a, b]] += 1
        matches = order[starts[k] : starts[k] + counts[k]]
        warp = _fit_warp(places[first[matches]], places[second[matches]])
        if warp is not None:
            yield a, b, warp


def _fit_warp(source: Array, target: Array) -> Array | None:
    """The zoom and shift along each axis that most matches agree on, if enough do."""
    i, j = np.triu_indices(min(len(source), MAX_TRIED_MATCHES), 1)
    span, target_span = source[j] - source[i], target[j] - target[i]
    # Two keypoints nearly level along an axis say nothing about the zoom along it.
    zooms = np.divide(target_span, span, out=np.ones_like(span), where=abs(span) > MIN_SPAN)
    shifts = target[i] - zooms * source[i]
    errors = abs(source * zooms[:, None] + shifts[:, None] - target).max(axis=2)
    plausible = ((zooms > 1 / MAX_ZOOM) & (zooms < MAX_ZOOM)).all(axis=1, keepdims=True)
    votes = (errors < MATCH_TOLERANCE) & plausible
    agree = votes[votes.sum(axis=1).argmax()]
    if agree.sum() < MIN_MATCHES:
        return None
    centre, target_centre = source[agree].mean(axis=0), target[agree].mean(axis=0)
    spread, target_spread = source[agree] - centre, target[agree] - target_centre
    zoom = ((spread * target_spread).sum(axis=0) + MIN_SPAN) / ((spread**2).sum(axis=0) + MIN_SPAN)
    return np.column_stack([np.diag(zoom), target_centre - zoom * centre]).astype(np.float32)


def _verify(first: Array, second: Array, warp: Array) -> float:
    """The agreement of two thumbnails, once the rough map between them has been refined."""
    if np.linalg.det(warp[:, :2]) > 1:
        # Compare on the grid of the coarser one, which lacks the other's finest detail.
        first, second, warp = second, first, cv2.invertAffineTransform(warp)
    rough = _agreement(first, second, warp)
    if rough < MIN_ROUGH_SCORE:
        return rough
    return max(rough, _agreement(first, second, _refine(first, second, warp)))


def _refine(first: Array, second: Array, warp: Array) -> Array:
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 2e-3)
    try:
        _, refined = cv2.findTransformECC(
            _evened(first), _evened(second), warp.copy(), cv2.MOTION_AFFINE, stop
        )
    except cv2.error:  # how OpenCV reports that two pictures have no alignment
        return warp
    return refined


def _evened(thumbnail: Array) -> Array:
    """Detail at one contrast everywhere, so that lettering does not steer the alignment."""
    picture = thumbnail.astype(np.float32)
    detail = picture - cv2.blur(picture, (7, 7))
    evened: Array = detail / np.sqrt(cv2.blur(detail * detail, WINDOW) + 1)
    return evened


def _agreement(first: Array, second: Array, warp: Array) -> float:
    """The median local correlation of texture, where both pictures show tissue."""
    back = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    moved = cv2.warpAffine(second, warp, (SIDE, SIDE), flags=back)
    shared = _textured(first) & _textured(moved)
    if np.count_nonzero(shared) < MIN_OVERLAP * SIDE * SIDE:
        return 0.0
    a, b = (_capped(_texture(picture), shared) for picture in (first, moved))
    ab, aa, bb = (cv2.blur(term, WINDOW)[shared] for term in (a * b, a * a, b * b))
    return float(np.median(ab / np.sqrt(abs(aa * bb) + 1e-6)))


def _capped(texture: Array, where: Array) -> Array:
    """Texture no stronger than is typical, so that a contour counts only by its small area."""
    cap = np.median(abs(texture[where]))
    capped: Array = np.clip(texture, -cap, cap) * where
    return capped


def _textured(thumbnail: Array) -> Array:
    """Pixels away from any flat patch: not the screen, nor the text and borders drawn on it."""
    varies = cv2.morphologyEx(thumbnail, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    return cv2.erode(varies, np.ones((9, 9), np.uint8)) > 0


def _texture(thumbnail: Array) -> Array:
    """Fine detail across the beam, which leaves out gain, shadows and horizontal layers."""
    smooth = cv2.GaussianBlur(thumbnail.astype(np.float32), (5, 5), 0.8)
    return smooth - cv2.blur(smooth, (7, 1))
