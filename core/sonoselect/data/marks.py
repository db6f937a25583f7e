"""Find the calipers, text and colour burnt into a scan, and fill them from their surroundings.

Brightness does not tell a mark from tissue: many marks are grey, and much tissue is white. What
does is that a mark is drawn, in thin, sharp strokes of one shade and a known shape.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Mask = NDArray[np.bool_]

# Lengths are in pixels and contrasts in grey levels.
STROKE_LIMIT = 9  # wider than any stroke
EDGE_GROWTH = 2
FILL_RADIUS = 3

PLUS, DIAGONAL = (1, 0), (1, 1)
# The step along an arm; the steps from its middle to the tissue beside it; the steps checked.
CROSS_SHAPES = (
    (PLUS, 2, (2, 3, 4)),
    (PLUS, 3, (3, 4)),
    (PLUS, 5, (5, 6, 7, 8, 9, 10)),
    (DIAGONAL, 2, (2, 3, 4)),
    (DIAGONAL, 3, (3, 4, 5, 6)),
)
CROSS_CONTRAST = 10
ROUGHNESS_WINDOW = (61, 61)
ROUGHNESS_FACTOR = 3.0
MAX_ARM = 24
MAX_CROSSES = 24

DOT_CONTRAST = 15
DOT_PERIOD = 12  # longer than the gap between two dots
MIN_DOTTED_SHARE = 0.5

STEM_HEIGHT = 6
STEM_CONTRAST = 25
STEM_UNEVENNESS = 0.5  # as a share of the contrast
MAX_LETTER_HEIGHT = 48
WORD_GAP = 25

COLOUR_DISTANCE = 16
MAX_TINT_GAIN = 3.0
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
        union = (self.calipers | self.text | self.colour).astype(np.uint8)
        return cv2.dilate(union, _square(2 * EDGE_GROWTH + 1)) > 0


class _Cross(NamedTuple):
    x: int
    y: int
    radius: int
    shade: int  # halfway between the ink and the tissue under it


def find_marks(picture: NDArray[np.uint8]) -> Marks:
    """The marks in a grey (H, W) or RGB (H, W, 3) scan."""
    colour = np.zeros(picture.shape[:2], bool)
    if picture.ndim == 3:
        red, green, blue = cv2.split(picture)
        grey = cv2.max(cv2.max(red, green), blue)
        colour = _colour(red, green, blue)
    else:
        grey = np.ascontiguousarray(picture)
    strokes = cv2.morphologyEx(grey, cv2.MORPH_TOPHAT, _square(STROKE_LIMIT))
    stems = _stems(grey)
    crosses = _crosses(grey)
    for cross in crosses:
        stems[_around(cross, cross.radius)] = 0
    text = _text(grey, strokes, stems)
    letters = [cross for cross in crosses if _is_letter(grey, text, cross)]
    text |= _glyphs(grey, strokes, letters)
    calipers = _calipers(grey, strokes, [cross for cross in crosses if cross not in letters])
    return Marks(calipers=calipers, text=text & ~calipers, colour=colour)


def fill_marks(grey: NDArray[np.uint8], pixels: Mask) -> NDArray[np.uint8]:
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


def _around(cross: _Cross, radius: int) -> tuple[slice, slice]:
    rows = slice(max(cross.y - radius, 0), cross.y + radius + 1)
    return rows, slice(max(cross.x - radius, 0), cross.x + radius + 1)


def _colour(red: Array, green: Array, blue: Array) -> Mask:
    """Pixels whose colour is neither grey nor some strength of the tint of the whole scan."""
    top, bottom = cv2.max(cv2.max(red, green), blue), cv2.min(cv2.min(red, green), blue)
    colour: Mask = top - bottom > COLOUR_DISTANCE
    if not colour.any():
        return colour

    def chroma(where: Any) -> Array:
        channels = np.stack([red[where], green[where], blue[where]]).astype(np.float32)
        return np.asarray(channels - channels.mean(axis=0))

    lit = np.flatnonzero(top > DARK)
    tint = np.median(chroma(np.unravel_index(lit[:: len(lit) // 4096 + 1], top.shape)), axis=1)
    found = chroma(colour)
    gain = np.clip(tint @ found / (tint @ tint + 1e-6), 0, MAX_TINT_GAIN)
    distance = np.ptp(found - np.outer(tint, gain), axis=0)
    colour[colour] = distance > COLOUR_DISTANCE + np.ptp(tint)
    return colour


def _crosses(grey: Array) -> list[_Cross]:
    """Upright and diagonal crosses, clearest first."""
    padded = np.pad(grey, MAX_ARM)
    # Coarse speckle forms faint crosses by chance, so a cross must stand out further from it.
    roughness = cv2.blur(cv2.absdiff(grey, np.roll(grey, 2, axis=1)), ROUGHNESS_WINDOW)
    needed = np.maximum(cv2.convertScaleAbs(roughness, alpha=ROUGHNESS_FACTOR), CROSS_CONTRAST)
    found = [hit for shape in CROSS_SHAPES for hit in _cross_centres(padded, needed, *shape)]
    crosses: list[_Cross] = []
    for _, cross in sorted(found, reverse=True):
        if all(max(abs(cross.x - c.x), abs(cross.y - c.y)) > 3 for c in crosses):
            crosses.append(cross)
            if len(crosses) == MAX_CROSSES:
                break
    return crosses


def _cross_centres(
    padded: Array, needed: Array, step: tuple[int, int], flank: int, reach: tuple[int, ...]
) -> list[tuple[int, _Cross]]:
    """The contrast and place of each cross of one shape."""
    height, width = (side - 2 * MAX_ARM for side in padded.shape)
    turns = np.array([step, (-step[1], step[0]), (-step[0], -step[1]), (step[1], -step[0])])
    corners = turns + np.roll(turns, -1, axis=0)

    def shifted(offset: Array) -> Array:
        x, y = offset + MAX_ARM
        return padded[y : y + height, x : x + width]

    # A cheap look at every pixel leaves few for the full test.
    ink = shifted(turns[0] * 0)
    for turn in turns:
        ink = cv2.min(ink, shifted(turn * reach[1]))
    a, b, c, d = (shifted(corner * flank) for corner in corners)
    tissue = cv2.max(cv2.min(a, c), cv2.min(b, d))
    ys, xs = np.divmod(np.flatnonzero(cv2.subtract(ink, tissue) > needed), width)

    def sample(offsets: Array) -> Array:
        rows, columns = offsets[..., 1, None] + ys, offsets[..., 0, None] + xs
        return np.asarray(padded[rows + MAX_ARM, columns + MAX_ARM], np.int16)

    along = turns[:, None] * np.array(reach)[:, None]
    aside = np.roll(turns, -1, axis=0)[:, None] * flank
    arms = sample(along)
    left, right = (arms - sample(along + aside)).min(1), (arms - sample(along - aside)).min(1)
    # The caliper's number, or its dotted line, may fill one of the four corners.
    contrast = np.sort(np.minimum(left, np.roll(right, -1, axis=0)), axis=0)[1]
    darkest, brightest = arms.min(axis=(0, 1)), arms.max(axis=(0, 1))
    shades = darkest - contrast // 2
    unbroken = sample(turns[:, None] * np.arange(reach[0])[:, None]).min(axis=(0, 1)) >= shades
    hits = np.flatnonzero(unbroken & (contrast > needed[ys, xs] + (brightest - darkest) / 2))
    crosses = []
    for k in hits[np.argsort(-contrast[hits], kind="stable")[: MAX_CROSSES * flank**2]]:
        x, y, shade = int(xs[k]), int(ys[k]), int(shades[k])
        rays = turns[:, None] * np.arange(MAX_ARM)[:, None] + (x, y) + MAX_ARM
        lengths = np.cumprod(padded[rays[..., 1], rays[..., 0]] >= shade, axis=1).sum(axis=1)
        # The upper or lower arm ends unless this is a line, such as the side of a Doppler box.
        if lengths[1::2].min() < MAX_ARM:
            radius = int(lengths[1::2].min()) + 1
            crosses.append((int(contrast[k]), _Cross(x, y, radius, shade)))
    return crosses


def _is_letter(grey: Array, text: Mask, cross: _Cross) -> bool:
    """Whether a cross is part of a word, as a t or an X is."""
    rows, _ = _around(cross, 1)
    _, columns = _around(cross, 6 * cross.radius)
    written = np.flatnonzero(text[rows, columns].any(axis=0))
    if text[cross.y, cross.x] and np.ptp(written) > 5 * cross.radius:
        return True
    rows, columns = _around(cross, 3 * cross.radius)
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(
        (grey[rows, columns] >= cross.shade).astype(np.uint8)
    )
    own = labels[cross.y - rows.start, cross.x - columns.start]
    left, top, width, height, _ = boxes.T
    gap = np.maximum(left - (left + width)[own], left[own] - left - width)
    level = (abs(top - top[own]) <= 1) & (abs(height - height[own]) <= 1)
    return bool(np.count_nonzero((level & (gap < height[own] / 3))[1:]) > 1)


def _glyphs(grey: Array, strokes: Array, crosses: list[_Cross]) -> Mask:
    """The pixels of each cross and of the number beside it."""
    glyphs = np.zeros(grey.shape, bool)
    for cross in crosses:
        box = _around(cross, cross.radius)
        glyphs[box] |= (grey[box] >= cross.shade) & (strokes[box] > 0)
        box = _around(cross, 4 * cross.radius)
        glyphs[box] |= _number(grey[box], strokes[box], cross)
    return glyphs


def _calipers(grey: Array, strokes: Array, crosses: list[_Cross]) -> Mask:
    calipers = _glyphs(grey, strokes, crosses)
    if len(crosses) > 1:
        dots = cv2.morphologyEx(grey, cv2.MORPH_TOPHAT, _square(5)) > DOT_CONTRAST
        for start, end in combinations(crosses, 2):
            calipers[_dotted_line(grey, dots, start, end)] = True
    return calipers


def _number(grey: Array, strokes: Array, cross: _Cross) -> Mask:
    """The digit beside a caliper: an upright stroke in the caliper's own ink."""
    ink = ((grey >= cross.shade) & (strokes > DOT_CONTRAST)).astype(np.uint8)
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(ink)
    widths, heights = boxes[:, cv2.CC_STAT_WIDTH], boxes[:, cv2.CC_STAT_HEIGHT]
    upright = (heights > cross.radius) & (np.maximum(heights, 1.3 * widths) < 4.5 * cross.radius)
    upright &= widths <= 1.3 * heights
    upright[0] = False
    return np.asarray(upright[labels])


def _dotted_line(grey: Array, dots: Mask, start: _Cross, end: _Cross) -> tuple[Array, Array]:
    """The rows and columns of the dots between two crosses; none unless dots run all the way."""
    length = max(abs(end.x - start.x), abs(end.y - start.y))
    across = np.arange(-7, 8)[:, None]
    steep = abs(end.y - start.y) == length
    rows = np.linspace(start.y, end.y, length).round().astype(int) + across * (not steep)
    columns = np.linspace(start.x, end.x, length).round().astype(int) + across * steep
    rows, columns = rows.clip(0, grey.shape[0] - 1), columns.clip(0, grey.shape[1] - 1)
    inked = dots[rows, columns] & (grey[rows, columns] >= min(start.shade, end.shade))
    between = inked[:, start.radius : length - end.radius]
    count = between.shape[1] // DOT_PERIOD
    periods = between[:, : count * DOT_PERIOD].reshape(3, len(across) // 3, count, DOT_PERIOD)
    left, middle, right = periods.any(axis=(1, 3)).sum(axis=1)
    # Speckle has dots too, but as many beside the line as on it.
    inked &= middle - min(left, right) > MIN_DOTTED_SHARE * count
    inked &= abs(across) <= 2
    return rows[inked], columns[inked]


def _stems(grey: Array) -> Array:
    """Thin upright strokes of one shade. The beam smears echoes sideways, so tissue has none."""
    upright, level = np.ones((STEM_HEIGHT, 1), np.uint8), np.ones((1, STROKE_LIMIT), np.uint8)
    thin = cv2.morphologyEx(grey, cv2.MORPH_TOPHAT, level)
    sharp = cv2.subtract(grey, cv2.erode(grey, level[:, :5]))
    contrast = cv2.erode(cv2.min(thin, sharp), upright, borderValue=0)
    unevenness = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, upright)
    even = unevenness < cv2.convertScaleAbs(contrast, alpha=STEM_UNEVENNESS)
    return np.asarray((contrast > STEM_CONTRAST) & even, np.uint8)


def _text(grey: Array, strokes: Array, stems: Array) -> Mask:
    """Letters in the rows where two or more stems stand side by side."""
    text = np.zeros(grey.shape, bool)
    words = cv2.dilate(stems, np.ones((3, WORD_GAP), np.uint8))
    for outline in cv2.findContours(words, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(outline)
        word = np.s_[y : y + height, x : x + width]
        found = stems[word] > 0
        stem_count = np.count_nonzero(np.diff(found.any(axis=0), prepend=False, append=False)) // 2
        if stem_count < 2 or height > MAX_LETTER_HEIGHT:
            continue
        ink, contrast = np.median(grey[word][found]), np.median(strokes[word][found])
        rise, run = STEM_HEIGHT + height // 4, WORD_GAP + height
        box = np.s_[max(y - rise, 0) : y + height + rise, max(x - run, 0) : x + width + run]
        text[box] |= _letters((grey[box] > ink - 0.4 * contrast) & (strokes[box] > DOT_CONTRAST))
    return text


def _letters(ink: Mask) -> Mask:
    """The parts of `ink` tall enough to be letters; the rest is bright tissue."""
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(ink.astype(np.uint8))
    tall = boxes[:, cv2.CC_STAT_HEIGHT] >= STEM_HEIGHT
    tall[0] = False
    return np.asarray(tall[labels])
