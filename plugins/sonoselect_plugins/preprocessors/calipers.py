"""The calipers of `marks`: crosses and stars, their numbers, and the dotted lines between them.

Lengths are in pixels and contrasts in grey levels.
"""

from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np

from sonoselect import Array, Mask


class Cross(NamedTuple):
    x: int
    y: int
    radius: int
    shade: int  # halfway between its ink and the tissue under it

    def box(self, radius: int) -> tuple[slice, slice]:
        rows = slice(max(self.y - radius, 0), self.y + radius + 1)
        return rows, slice(max(self.x - radius, 0), self.x + radius + 1)


class _Shape(NamedTuple):
    step: tuple[int, int]  # along one arm, as (x, y)
    flank: int  # steps from the middle of an arm to the tissue beside it
    reach: tuple[int, ...]  # the steps along each arm that are compared with that tissue

    @property
    def arms(self) -> Array:
        x, y = self.step
        return np.array([(x, y), (-y, x), (-x, -y), (y, -x)])


SHAPES = (
    _Shape((1, 0), 2, (2, 3, 4)),
    _Shape((1, 0), 3, (3, 4)),
    _Shape((1, 0), 5, (5, 6, 7, 8, 9, 10)),
    _Shape((1, 1), 2, (2, 3, 4)),
    _Shape((1, 1), 3, (3, 4, 5, 6)),
)
NEXT, PREVIOUS = [1, 2, 3, 0], [3, 0, 1, 2]  # among the four arms
MIN_CONTRAST = 10
SURROUNDINGS = (61, 61)
ROUGHNESS_FACTOR = 2.5
STROKE_LIMIT = 9  # wider than any stroke
MAX_ARM = 24
MAX_CROSSES = 24
MAX_CANDIDATES = 20_000

STAR_RADIUS = 5
STAR_WINDOW = (9, 9)
STAR_DETAIL = 4
STAR_ROUGHNESS = 10
STAR_PROMINENCE = 1.5
MIN_SYMMETRY = 0.62
MAX_SHARE_IN_LINE = 0.35
MIN_SHARE_IN_TIPS = 0.15
CLEARANCE = (13, 25)  # from marks already known, since letters mirror too

DOT_CONTRAST = 15
DOT_BAND = 5
DOT_PERIOD = 12  # longer than the gap between two dots
MIN_DOTTED_SHARE = 0.5


def find_crosses(grey: Array, steps: Array) -> list[Cross]:
    """Upright and diagonal crosses, clearest first. `steps` are those of `speckle_steps`."""
    padded = _padded(grey)
    # Coarse speckle forms faint crosses by chance, so a cross must stand out further from it.
    needed = cv2.convertScaleAbs(cv2.blur(steps, SURROUNDINGS), alpha=ROUGHNESS_FACTOR)
    needed = _padded(cv2.max(needed, np.full_like(needed, MIN_CONTRAST)), 255)
    found = [hit for shape in SHAPES for hit in _crosses_of_shape(padded, needed, shape)]
    crosses: list[Cross] = []
    for _, cross in sorted(found, reverse=True):
        if all(max(abs(cross.x - c.x), abs(cross.y - c.y)) > 3 for c in crosses):
            crosses.append(cross)
    return crosses[:MAX_CROSSES]


def speckle_steps(grey: Array) -> Array:
    """The step between pixels two columns apart, which the dither of video does not raise."""
    return cv2.absdiff(grey, np.roll(grey, 2, axis=1))


def _padded(image: Array, shade: int = 0) -> Array:
    margins = (MAX_ARM,) * 4
    return cv2.copyMakeBorder(image, *margins, cv2.BORDER_CONSTANT, value=(shade,))


def _candidates(padded: Array, needed: Array, shape: _Shape) -> Array:
    """The few places worth the full test, as flat indices, from a look at each arm and corner."""
    stride, pixels = (1, padded.shape[1]), padded.ravel()
    first = MAX_ARM * padded.shape[1]

    def shifted(offset: int) -> Array:
        return pixels[first + offset : len(pixels) - first + offset]

    arms = shape.arms @ stride
    ink = np.minimum(shifted(0), shifted(arms[0] * shape.reach[1]))
    for arm in arms[1:]:
        np.minimum(ink, shifted(arm * shape.reach[1]), out=ink)
    a, b, c, d = map(shifted, (arms + arms[PREVIOUS]) * shape.flank)
    tissue = np.maximum(np.minimum(a, c), np.minimum(b, d))
    np.maximum(ink, tissue, out=ink)
    ink -= tissue
    return np.asarray(first + np.flatnonzero(ink > needed.ravel()[first:-first]))


def _crosses_of_shape(padded: Array, needed: Array, shape: _Shape) -> list[tuple[int, Cross]]:
    """Each cross with its contrast: unbroken arms of one shade, brighter than their flanks."""
    if not len(places := _candidates(padded, needed, shape)):
        return []

    def sample(offsets: Array) -> Array:
        return padded.take(offsets[..., None] + places).astype(np.int16)

    directions = (shape.arms @ (1, padded.shape[1]))[:, None]
    along, aside = directions * shape.reach, directions[NEXT] * shape.flank
    # Three corners must be clear on both sides, so three tips are. Layers of tissue fail here.
    tips = sample(along[:, -1]) - sample(along[:, -1] + aside[:, 0]) > needed.take(places)
    places = places[tips.sum(axis=0) >= 3]
    if not len(places):
        return []
    arms = sample(along)
    left, right = (arms - sample(along + aside)).min(1), (arms - sample(along - aside)).min(1)
    # The caliper's number, or its dotted line, may fill one of the four corners.
    contrast = np.sort(np.minimum(left, right[NEXT]), axis=0)[1]
    darkest, brightest = arms.min(axis=(0, 1)), arms.max(axis=(0, 1))
    shades = darkest - contrast // 2
    unbroken = sample(directions * np.arange(shape.reach[0])).min(axis=(0, 1)) >= shades
    hits = np.flatnonzero(unbroken & (contrast > needed.take(places) + (brightest - darkest) / 2))
    crosses = []
    for k in hits[np.argsort(-contrast[hits], kind="stable")[: MAX_CROSSES * shape.flank**2]]:
        (y, x), shade = divmod(int(places[k]), padded.shape[1]), int(shades[k])
        rays = padded.take(places[k] + directions * np.arange(MAX_ARM))
        lengths = np.cumprod(rays >= shade, axis=1).sum(axis=1)
        # Arms may run on into a bright layer, but not both up and down, nor three ways:
        # that is a line, such as the side of a Doppler box.
        radius = int(max(lengths[1::2].min(), np.sort(lengths)[1]))
        if radius < MAX_ARM:
            crosses.append((int(contrast[k]), Cross(x - MAX_ARM, y - MAX_ARM, radius + 1, shade)))
    return crosses


def find_stars(grey: Array, steps: Array, known: Mask) -> Mask:
    """Small ornate calipers, light or dark, known by sharp detail that mirrors in both axes."""
    stars = np.zeros(grey.shape, bool)
    side = 2 * STAR_RADIUS + 1
    if min(grey.shape) < side:
        return stars
    # A second difference along both axes is blind to straight edges and to smooth echoes.
    second = np.array([-1, 2, -1], np.float32)
    detail = cv2.sepFilter2D(grey, cv2.CV_16S, second, second)
    energy = cv2.blur(cv2.convertScaleAbs(detail, alpha=1 / 9), STAR_WINDOW)
    sharp = (energy >= STAR_DETAIL) & (cv2.blur(steps, STAR_WINDOW) >= STAR_ROUGHNESS)
    sharp &= cv2.dilate(known.view(np.uint8), np.ones(CLEARANCE, np.uint8)) == 0
    if not sharp.any():
        return stars
    sharp &= energy > cv2.convertScaleAbs(cv2.blur(energy, SURROUNDINGS), alpha=STAR_PROMINENCE)
    inner = sharp[STAR_RADIUS:-STAR_RADIUS, STAR_RADIUS:-STAR_RADIUS]
    tops, lefts = np.divmod(np.flatnonzero(inner)[:MAX_CANDIDATES], inner.shape[1])
    patches = np.lib.stride_tricks.sliding_window_view(detail, (side, side))[tops, lefts]
    found = _is_star(patches.astype(np.float32))
    for top, left in zip(tops[found], lefts[found], strict=True):
        stars[top : top + side, left : left + side] = True
    return stars


def _is_star(patches: Array) -> Mask:
    # Without its middle, a bright point such as a microcalcification has nothing to mirror.
    patches[:, STAR_RADIUS - 1 : STAR_RADIUS + 2, STAR_RADIUS - 1 : STAR_RADIUS + 2] = 0
    mirrored = patches + patches[:, ::-1]
    mirrored = (mirrored + mirrored[:, :, ::-1]) / 4
    total, whole = (np.einsum("nij,nij->n", each, each) for each in (mirrored, patches))
    stars: Mask = total > MIN_SYMMETRY * whole
    energy, total = mirrored[stars] ** 2, total[stars]
    in_line = np.maximum(energy.sum(axis=1).max(axis=1), energy.sum(axis=2).max(axis=1))
    in_tips = total - energy[:, 2:-2, 2:-2].sum(axis=(1, 2))
    stars[stars] = (in_line < MAX_SHARE_IN_LINE * total) & (in_tips > MIN_SHARE_IN_TIPS * total)
    return stars


def is_letter(grey: Array, text: Mask, cross: Cross) -> bool:
    """Whether a cross is part of a word, as a t or an X is."""
    written = np.flatnonzero(text[cross.box(1)[0], cross.box(6 * cross.radius)[1]].any(axis=0))
    if text[cross.y, cross.x] and np.ptp(written) > 5 * cross.radius:
        return True
    rows, columns = cross.box(3 * cross.radius)
    ink = (grey[rows, columns] >= cross.shade).astype(np.uint8)
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(ink)
    own = labels[cross.y - rows.start, cross.x - columns.start]
    left, top, width, height, _ = boxes.T
    gap = np.maximum(left - (left + width)[own], left[own] - left - width)
    level = (abs(top - top[own]) <= 1) & (abs(height - height[own]) <= 1)
    return bool(np.count_nonzero((level & (gap < height[own] / 3))[1:]) > 1)


def glyph_pixels(grey: Array, crosses: list[Cross]) -> Mask:
    """The pixels of each cross and of the number beside it."""
    glyphs = np.zeros(grey.shape, bool)
    for cross in crosses:
        box = cross.box(cross.radius)
        glyphs[box] |= (grey[box] >= cross.shade) & (stroke_contrast(grey, box) > 0)
        box = cross.box(4 * cross.radius)
        ink = (grey[box] >= cross.shade) & (stroke_contrast(grey, box) > DOT_CONTRAST)
        glyphs[box] |= _number(ink, cross)
    return glyphs


def stroke_contrast(grey: Array, box: tuple[slice, slice]) -> Array:
    """How much brighter than their surroundings the thin strokes are, within a box."""
    rows, columns = box
    top, left = min(rows.start, STROKE_LIMIT), min(columns.start, STROKE_LIMIT)
    around = grey[
        rows.start - top : rows.stop + STROKE_LIMIT,
        columns.start - left : columns.stop + STROKE_LIMIT,
    ]
    contrast = cv2.morphologyEx(around, cv2.MORPH_TOPHAT, np.ones((STROKE_LIMIT,) * 2, np.uint8))
    return contrast[top:, left:][: rows.stop - rows.start, : columns.stop - columns.start]


def _number(ink: Mask, cross: Cross) -> Mask:
    """The parts of `ink` with the proportions of a digit, alone or touching the cross."""
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(ink.astype(np.uint8))
    widths, heights = boxes[:, cv2.CC_STAT_WIDTH], boxes[:, cv2.CC_STAT_HEIGHT]
    digit = (heights > cross.radius) & (heights < 4.5 * cross.radius) & (widths < 1.6 * heights)
    digit[0] = False
    return np.asarray(digit.take(labels.astype(np.intp)))


def dotted_lines(grey: Array, crosses: list[Cross]) -> Mask:
    """The dots that join any two of the crosses."""
    lines = np.zeros(grey.shape, bool)
    if len(crosses) > 1:
        around = np.ones((DOT_BAND, DOT_BAND), np.uint8)
        dots = cv2.morphologyEx(grey, cv2.MORPH_TOPHAT, around) > DOT_CONTRAST
        for start, end in combinations(crosses, 2):
            lines.put(_dots_between(grey, dots, start, end), True)
    return lines


def _dots_between(grey: Array, dots: Mask, start: Cross, end: Cross) -> Array:
    length = max(abs(end.x - start.x), abs(end.y - start.y))
    across = np.arange(3 * DOT_BAND)[:, None] - 3 * DOT_BAND // 2
    steep = abs(end.y - start.y) == length
    rows = np.linspace(start.y, end.y, length).round().astype(int) + across * (not steep)
    columns = np.linspace(start.x, end.x, length).round().astype(int) + across * steep
    places = np.ravel_multi_index((rows, columns), grey.shape, mode="clip")
    inked = dots.take(places) & (grey.take(places) >= min(start.shade, end.shade))
    between = inked[:, start.radius : max(length - end.radius, 0)]
    count = between.shape[1] // DOT_PERIOD
    periods = between[:, : count * DOT_PERIOD].reshape(3, DOT_BAND, count, DOT_PERIOD)
    left, middle, right = periods.any(axis=(1, 3)).sum(axis=1)
    # Speckle has dots too, but as many beside the line as on it.
    inked &= middle - min(left, right) > MIN_DOTTED_SHARE * count
    inked &= abs(across) <= DOT_BAND // 2
    return np.asarray(places[inked])
