"""Find the calipers, text and colour burnt into a scan, and fill them from their surroundings.

Brightness does not tell a mark from tissue: many marks are grey, and much tissue is white. What
does is that a mark is drawn, in thin, sharp strokes of one shade and a known shape.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from sonoselect import Array, Mask, Pixels
from sonoselect_plugins.preprocessors.calipers import (
    STROKE_LIMIT,
    dotted_lines,
    find_crosses,
    find_stars,
    glyph_pixels,
    is_letter,
    speckle_steps,
    stroke_contrast,
)

# Lengths are in pixels and contrasts in grey levels.
EDGE_GROWTH = 2
FILL_RADIUS = 3

STEM_HEIGHT = 6
STEM_CONTRAST = 25
STEM_UNEVENNESS = 0.5  # as a share of the contrast
INK_TOLERANCE = 0.4  # likewise
MAX_LETTER_HEIGHT = 48
WORD_GAP = 25

RAW_SPECKLE_STEP = 10  # the median step along a row, which only a few coarse scanners reach
RAW_SPECKLE_ROUNDNESS = 0.8  # Their grain is wider than high, so steps along a column are larger.
BRIGHT_SPECKLE = 90  # a percentile

COLOUR_DISTANCE = 16
MAX_TINT_GAIN = 3.0
TINT_SAMPLES = 4096
DARK = 24


@dataclass(frozen=True, eq=False)
class Marks:
    """The pixels of each kind of mark, as boolean arrays of the scan's height and width."""

    calipers: Mask
    text: Mask
    colour: Mask

    @property
    def pixels(self) -> Mask:
        """Every mark, grown to cover its blurred or anti-aliased edge."""
        return grown(self.calipers | self.text | self.colour)


def grown(marks: Mask) -> Mask:
    if not marks.any():
        return marks
    return cv2.dilate(marks.view(np.uint8), _square(2 * EDGE_GROWTH + 1)).view(bool)


def find_marks(picture: Pixels, allow_for_speckle: bool = True) -> Marks:
    """The marks in a grey (H, W) or RGB (H, W, 3) scan."""
    colour = np.zeros(picture.shape[:2], bool)
    grey: Array = np.ascontiguousarray(picture)
    if picture.ndim == 3:
        red, green, blue = cv2.split(grey)
        grey = cv2.max(cv2.max(red, green), blue)
        colour = _colour(red, green, blue, grey)
    steps, stems = speckle_steps(grey), _stems(grey)
    ceiling = _raw_speckle_ceiling(grey, steps) if allow_for_speckle else None
    crosses = find_crosses(grey, steps)
    if ceiling is not None:
        crosses = [cross for cross in crosses if grey[cross.y, cross.x] >= ceiling]
        stems &= cv2.erode(grey, np.ones((STEM_HEIGHT, 1), np.uint8)) >= ceiling
    for cross in crosses:
        stems[cross.box(cross.radius)] = 0
    text = _text(grey, stems)
    letters = [cross for cross in crosses if is_letter(grey, text, cross)]
    crosses = [cross for cross in crosses if cross not in letters]
    text |= glyph_pixels(grey, letters)
    calipers = glyph_pixels(grey, crosses) | dotted_lines(grey, crosses)
    if ceiling is None:
        calipers |= find_stars(grey, steps, text | colour | calipers)
    return Marks(calipers=calipers, text=text & ~calipers, colour=colour)


def _raw_speckle_ceiling(grey: Array, steps: Array) -> float | None:
    """The shade that raw speckle does not reach; None where a scanner has smoothed the speckle.

    Raw speckle, as from RF data or a simulation, is as sharp as ink, and so forms strokes and
    stars by chance. Only brightness tells a mark from it.
    """
    some = np.s_[::4, ::4]
    uneven = steps[some][steps[some] > 0]
    if np.count_nonzero(uneven >= RAW_SPECKLE_STEP) <= len(uneven) / 2:
        return None
    if steps.mean() < RAW_SPECKLE_ROUNDNESS * speckle_steps(grey.T).mean():
        return None
    return min(float(np.percentile(grey[some], BRIGHT_SPECKLE) + np.median(uneven)), 255)


def fill_marks(grey: Pixels, pixels: Mask) -> Pixels:
    """A copy of `grey` with `pixels` interpolated from the others, which stay as they are."""
    filled = grey.copy()
    if pixels.any() and not pixels.all():
        # OpenCV misreads the outermost rows and columns, so the picture gets a margin.
        padded, holes = (np.pad(a, FILL_RADIUS, "edge") for a in (grey, pixels.astype(np.uint8)))
        inner = np.s_[FILL_RADIUS:-FILL_RADIUS, FILL_RADIUS:-FILL_RADIUS]
        filled[pixels] = cv2.inpaint(padded, holes, FILL_RADIUS, cv2.INPAINT_NS)[inner][pixels]
    return filled


def _square(side: int) -> Array:
    return np.ones((side, side), np.uint8)


def _colour(red: Array, green: Array, blue: Array, top: Array) -> Mask:
    """Pixels whose colour is neither grey nor some strength of the tint of the whole scan."""
    saturation = top - cv2.min(cv2.min(red, green), blue)
    colour: Mask = saturation > COLOUR_DISTANCE
    if not colour.any():
        return colour

    def chroma(places: Array) -> Array:
        channels = np.array([each.take(places) for each in (red, green, blue)], np.float32)
        return np.asarray(channels - channels.mean(axis=0))

    lit = np.flatnonzero((top > DARK) | colour)
    tint = np.median(chroma(lit[:: len(lit) // TINT_SAMPLES + 1]), axis=1)
    places = np.flatnonzero(colour)
    found = chroma(places)
    gain = np.clip(tint @ found / (tint @ tint + 1e-6), 0, MAX_TINT_GAIN)
    distance = np.ptp(found - np.outer(tint, gain), axis=0)
    colour.put(places, distance > COLOUR_DISTANCE + np.ptp(tint))
    return colour


def _stems(grey: Array) -> Array:
    """Thin upright strokes of one shade. The beam smears echoes sideways, so tissue has none."""
    upright, level = np.ones((STEM_HEIGHT, 1), np.uint8), np.ones((1, STROKE_LIMIT), np.uint8)
    thin = cv2.morphologyEx(grey, cv2.MORPH_TOPHAT, level)
    contrast = cv2.erode(cv2.min(thin, _sideways_step(grey)), upright, borderValue=0)
    unevenness = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, upright)
    even = unevenness < cv2.convertScaleAbs(contrast, alpha=STEM_UNEVENNESS)
    return np.asarray((contrast > STEM_CONTRAST) & even).view(np.uint8)


def _text(grey: Array, stems: Array) -> Mask:
    """Letters in the rows where two or more stems stand side by side."""
    text = np.zeros(grey.shape, bool)
    if not stems.any():
        return text
    words = cv2.dilate(stems, np.ones((3, WORD_GAP), np.uint8))
    for contour in cv2.findContours(words, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(contour)
        word = np.s_[y : y + height, x : x + width]
        found = stems[word] > 0
        stem_count = np.count_nonzero(np.diff(found.any(axis=0), prepend=False, append=False)) // 2
        if stem_count < 2 or height > MAX_LETTER_HEIGHT:
            continue
        ink, contrast = np.median(grey[word][found]), np.median(stroke_contrast(grey, word)[found])
        rise, run = STEM_HEIGHT + height // 4, WORD_GAP + height
        box = np.s_[max(y - rise, 0) : y + height + rise, max(x - run, 0) : x + width + run]
        text[box] |= _letters(grey[box], stroke_contrast(grey, box), float(ink), float(contrast))
    return text


def _letters(grey: Array, strokes: Array, ink: float, contrast: float) -> Mask:
    """The patches of the word's shade that are tall and have sharp sides, unlike bright tissue."""
    inked = (grey > ink - INK_TOLERANCE * contrast) & (strokes > INK_TOLERANCE * STEM_CONTRAST)
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(inked.astype(np.uint8))
    sharp = np.bincount(labels[_sideways_step(grey) > contrast / 2], minlength=count)
    letter = (boxes[:, cv2.CC_STAT_HEIGHT] >= STEM_HEIGHT) & (sharp >= STEM_HEIGHT)
    letter[0] = False
    return np.asarray(letter.take(labels.astype(np.intp)))


def _sideways_step(grey: Array) -> Array:
    """How much brighter each pixel is than the darkest within two columns of it."""
    return cv2.subtract(grey, cv2.erode(grey, np.ones((1, 5), np.uint8)))
