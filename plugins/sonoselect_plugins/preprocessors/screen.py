"""Find the scan within a screenshot of the scanner's screen.

Cutting a lesion is far worse than keeping some screen, so every doubt is settled by keeping more.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Mask = NDArray[np.bool_]

MIN_SIDE = 32
EDGE_ROWS = 16
EDGE_CONTRAST = 12
NOISE = 4  # grey levels by which a flat background may vary
# Shares of the picture's longer side.
STROKE_LIMIT = 0.012
BAR_LIMIT = 0.08
MIN_MARGIN = 0.025
# Shares of an area, or of one row or column.
MIN_BACKGROUND = 0.05
MIN_PART = 0.15
MIN_FAINT = 0.5
MIN_WRITTEN = 0.08


def scan_area(picture: NDArray[np.uint8]) -> tuple[slice, slice]:
    """The rows and columns of the scan in a grey or RGB picture: all, if it shows no screen."""
    height, width = picture.shape[:2]
    whole = slice(0, height), slice(0, width)
    if min(height, width) < MIN_SIDE:
        return whole
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) if picture.ndim == 3 else picture
    variation = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, _square(3))
    background = _background(grey, variation)
    if background is None:
        return whole
    difference = cv2.absdiff(grey, np.full_like(grey, background))
    box = _tissue_box(difference > NOISE, variation)
    if box is None:
        return whole
    noise_floor = np.median(difference[difference <= NOISE])
    rows, columns = _take_in_faint_echoes(*box, difference > noise_floor)
    margin = MIN_MARGIN * max(height, width)
    # A cropped scan can be dark below or to one side, but it starts with skin across the top.
    # A noisy margin above may still be dark tissue.
    headed = rows.start >= margin and noise_floor == 0
    if not headed and min(columns.start, width - columns.stop) < margin:
        return whole
    return _take_in_shadow(rows, difference[:, columns]), columns


def _square(side: int) -> Array:
    return np.ones((side, side), np.uint8)


def _background(grey: Array, variation: Array) -> int | None:
    """The commonest shade of the flat parts, if they are large enough to be a screen."""
    counts = np.bincount(grey[::2, ::2][variation[::2, ::2] <= NOISE], minlength=256)
    shade = int(counts.argmax())
    near = counts[max(shade - NOISE, 0) : shade + NOISE + 1].sum()
    return shade if near >= MIN_BACKGROUND * grey[::2, ::2].size else None


def _tissue_box(lit: Mask, variation: Array) -> tuple[slice, slice] | None:
    """The box around the large patches that are solid, unlike text, and uneven, unlike bars."""
    side = max(lit.shape)
    stroke = _square(2 * max(round(STROKE_LIMIT * side / 2), 2) + 1)
    flat = cv2.dilate(cv2.erode((variation == 0).astype(np.uint8), _square(3)), _square(5)) > 0
    solid = cv2.morphologyEx((lit & ~flat).astype(np.uint8), cv2.MORPH_OPEN, stroke)
    boxes = cv2.connectedComponentsWithStats(solid, connectivity=4)[2][1:]
    boxes = boxes[boxes[:, 2:4].min(axis=1) > BAR_LIMIT * side]
    if len(boxes) == 0:
        return None
    left, top, width, height, _ = boxes[boxes[:, 4] >= MIN_PART * boxes[:, 4].max()].T
    rows = slice(int(top.min()), int((top + height).max()))
    return rows, slice(int(left.min()), int((left + width).max()))


def _take_in_faint_echoes(rows: slice, columns: slice, faint: Mask) -> tuple[slice, slice]:
    rows = _extend(rows, faint[:, columns].mean(axis=1) > MIN_FAINT)
    return rows, _extend(columns, faint[rows].mean(axis=0) > MIN_FAINT)


def _take_in_shadow(rows: slice, difference: Array) -> slice:
    """Where the scan fades out and has no lower edge, keep all down to the next writing."""
    if np.median(difference[rows][-EDGE_ROWS:]) > EDGE_CONTRAST:
        return rows
    blank = (difference > EDGE_CONTRAST).mean(axis=1) < MIN_WRITTEN
    return slice(rows.start, _extend(rows, blank).stop)


def _extend(span: slice, belongs: Mask) -> slice:
    """`span` grown both ways for as long as `belongs` holds."""
    before = int(np.cumprod(belongs[: span.start][::-1]).sum())
    return slice(span.start - before, span.stop + int(np.cumprod(belongs[span.stop :]).sum()))
