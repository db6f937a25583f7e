"""From the decoders' logits to a mask, a confidence, and the tokens pooled over that mask."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sonoselect import Array, Floats, Ints, Mask, Pixels, Scan, Segmentation
from sonoselect_plugins.networks.decoder import CELLS, Decoder, Weights
from sonoselect_plugins.segmenters.boxes import (
    box_of,
    cut,
    largest_part,
    pasted,
    resized,
    sides,
    with_margin,
)
from sonoselect_plugins.segmenters.tokens import pooled
from sonoselect_plugins.segmenters.training import with_box

TRACER_SHARE = 0.75  # Of the final logits. The rest is the finder's.
PEAK_GRID = 64


@dataclass(frozen=True, eq=False)
class Candidate:
    """Where the lesion is thought to be.

    `logits` are the finder's, in the scan's pixels. `picture` is the scan's part in `crop`.
    `given_box` is the reader's, if there is one.
    """

    frame_tokens: Array
    logits: Array
    crop: Ints
    picture: Pixels
    given_box: Floats | None


def find(finders: Sequence[Weights], scan: Scan, tokens: Array) -> Candidate:
    logits = resized(_mean_logits(finders, tokens), *scan.image.shape)
    if scan.given_box is None:
        given_box, crop = None, with_margin(box_of(_around_peak(logits)))
    else:
        given_box = box_of(largest_part(scan.given_box))
        crop = with_margin(given_box)
    return Candidate(tokens, logits, crop, cut(scan.image, crop), given_box)


def trace(tracers: Sequence[Weights], candidate: Candidate, tokens: Array) -> Segmentation:
    import cv2
    from scipy.special import expit

    crop, box, shape = candidate.crop, candidate.given_box, candidate.logits.shape
    in_cells = None
    if box is not None:
        in_cells = (box - np.tile(crop[:2], 2)) / np.tile(sides(crop), 2) * len(tokens) * CELLS
    logits = _mean_logits(tracers, with_box(tokens, in_cells))
    logits = cv2.resize(logits, candidate.picture.shape[::-1], interpolation=cv2.INTER_CUBIC)
    allowed = np.zeros(shape, bool)
    if box is None:
        logits = TRACER_SHARE * logits + (1 - TRACER_SHARE) * cut(candidate.logits, crop)
        allowed[:] = True
    else:
        top, left, bottom, right = box.astype(int)
        allowed[top:bottom, left:right] = True
    logits[~cut(allowed, crop)] = -np.inf
    in_crop = _filled(largest_part(_likely(logits)))
    mask = pasted(in_crop, crop, shape)

    traced, framed = expit(logits), expit(candidate.logits)
    elsewhere = 0 if box is not None else max(framed.sum() - cut(framed, crop).sum(), 0)
    expected_dice = 2 * traced[in_crop].sum() / (in_crop.sum() + traced.sum() + elsewhere)
    peak = float(candidate.logits[mask].max())
    return Segmentation(
        mask,
        confidence=min(float(expected_dice), 1.0),
        found=box is not None or peak > 0,
        extras={
            "peak": peak,
            "agreement": float(2 * framed[mask].sum() / (mask.sum() + framed.sum())),
            "dinov2_tokens": pooled((candidate.frame_tokens, mask), (tokens, in_crop)),
        },
    )


def _mean_logits(decoders: Sequence[Weights], tokens: Array) -> Array:
    """One scan at a time, so that no result depends on its batch."""
    logits = [Decoder(weights).forward(tokens[None])[0] for weights in decoders]
    return np.asarray(np.mean(logits, axis=0))


def _likely(logits: Array) -> Mask:
    """Never empty: where no pixel is likely, those that are nearly as likely as the likeliest."""
    return np.asarray(logits >= min(0, logits.max() - 1))


def _around_peak(logits: Array) -> Mask:
    """The part that holds the peak. The largest part would often be an acoustic shadow."""
    import cv2

    _, parts = cv2.connectedComponents(_likely(logits).astype(np.uint8))
    smoothed = cv2.GaussianBlur(resized(logits, PEAK_GRID, PEAK_GRID), (0, 0), 0.75)
    strength = np.where(parts > 0, resized(smoothed, *logits.shape), -np.inf)
    return np.asarray(parts == parts.flat[strength.argmax()])


def _filled(mask: Mask) -> Mask:
    import cv2

    filled = mask.astype(np.uint8)
    contours, _ = cv2.findContours(filled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return np.asarray(cv2.drawContours(filled, contours, -1, 1, cv2.FILLED), bool)
