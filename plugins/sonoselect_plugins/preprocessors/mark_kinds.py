"""Tell the marks that were found apart: by what drew them, and so by whether they matter.

Calipers, typed text and Doppler colour are added by someone who is looking at a lesion, so they
can give its label away. A logo, a body marker or a scale is the scanner's furniture, and is on
every frame. Lengths are in pixels.
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from sonoselect import Array, Ints, Mask, Pixels
from sonoselect_plugins.preprocessors.calipers import MAX_ARM, NEXT
from sonoselect_plugins.preprocessors.marks import DARK, MAX_LETTER_HEIGHT, WORD_GAP, Marks

KINDS = CALIPERS, TEXT, COLOUR, FURNITURE = "calipers", "text", "colour", "furniture"

# The step along an arm as (x, y), the steps at which it has ink, and the step to its flanks.
# The middle is not looked at: many coloured calipers leave it open.
ARMS = [
    (step, reach, flank)
    for step in ((1, 0), (1, 1))
    for reach, flank in (((2, 3, 4), 2), ((4, 5, 6), 3), ((6, 7, 8, 9), 4))
]
MIN_CLEAR_FLANKS = 6  # of eight, since a number or a dotted line may fill one corner
SAME_INK = 24  # grey levels in each channel
LABEL_DISTANCE = 24

CELL = 4  # Marks up to about three cells apart are one patch.
LOGO_SIDE = 48
LOGO_MARGIN, TOP_EDGE = 24, 10
TICK_WIDTH, TICK_LENGTH = 2, 24
WORD_ASPECT = 1.5
PANEL_MARGIN = 16
MIN_PANEL_SHARE = 0.1
PANEL_SATURATION = (0.05, 0.5)


class _Patch(NamedTuple):
    rows: Ints
    columns: Ints

    @property
    def height(self) -> int:
        return int(self.rows.max() - self.rows.min()) + 1

    @property
    def width(self) -> int:
        return int(self.columns.max() - self.columns.min()) + 1

    def box(self, margin: int) -> tuple[slice, ...]:
        return tuple(slice(max(a.min() - margin, 0), a.max() + margin + 1) for a in self)


def sort_marks(picture: Pixels, marks: Marks) -> dict[str, Mask]:
    """The pixels of `marks`, divided among `KINDS`, less those that prove to be tissue."""
    kinds = {kind: np.zeros(marks.text.shape, bool) for kind in KINDS}
    calipers = _calipers(picture, marks)
    for patch in _patches((marks.text | marks.colour) & ~calipers):
        if _is_label(patch, marks, calipers):
            kind = CALIPERS
        elif _is_logo(patch, marks) or _is_tick(patch) or _is_on_panel(patch, picture):
            kind = FURNITURE
        elif _is_beside_coloured_letters(patch, marks):
            continue
        else:
            kind = TEXT if _is_writing(patch, picture, marks) else COLOUR
        kinds[kind][patch] = True
    kinds[CALIPERS] |= calipers
    return kinds


def _patches(pixels: Mask) -> Iterator[_Patch]:
    rows, columns = np.divmod(np.flatnonzero(pixels), pixels.shape[1])
    if not len(rows):
        return
    cells = np.zeros([side // CELL + 1 for side in pixels.shape], np.uint8)
    cells[rows // CELL, columns // CELL] = 1
    joined = cv2.connectedComponents(cv2.dilate(cells, np.ones((2, 3), np.uint8)))[1]
    labels = joined[rows // CELL, columns // CELL]
    order = np.argsort(labels, kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
        yield _Patch(rows[members], columns[members])


def _is_label(patch: _Patch, marks: Marks, calipers: Mask) -> bool:
    """Whether it is the letter or the number of a caliper."""
    is_single = patch.width <= patch.height <= MAX_LETTER_HEIGHT and not marks.colour[patch].any()
    return bool(is_single and calipers[patch.box(LABEL_DISTANCE)].any())


def _is_logo(patch: _Patch, marks: Marks) -> bool:
    """The maker's logo stands at the top edge, where it shows which way the probe is held."""
    if patch.rows.min() > LOGO_MARGIN or patch.height > LOGO_SIDE:
        return False
    # Bright skin beside a logo is taken for more of its letters, so only its colour tells its size.
    coloured = patch.columns[marks.colour[patch]]
    width = np.ptp(coloured) if len(coloured) else patch.width
    in_corner = patch.rows.min() <= TOP_EDGE and patch.columns.min() <= 2 * LOGO_SIDE
    return bool(width <= LOGO_SIDE or in_corner)


def _is_beside_coloured_letters(patch: _Patch, marks: Marks) -> bool:
    """In grey, bright tissue has the shade of coloured ink, and passes for more of the word."""
    around = patch.box(2 * WORD_GAP)
    return not marks.colour[patch].any() and bool((marks.text[around] & marks.colour[around]).any())


def _is_tick(patch: _Patch) -> bool:
    thickness, length = sorted((patch.height, patch.width))
    return thickness <= TICK_WIDTH and length <= TICK_LENGTH


def _is_on_panel(patch: _Patch, picture: Pixels) -> bool:
    """Whether it lies on one pale, even colour, as a body marker does. Doppler is saturated."""
    if picture.ndim == 2:
        return False
    around = picture[patch.box(PANEL_MARGIN)]
    stride = max(max(around.shape) // 24, 3)
    around = around[::stride, ::stride]
    inner = around[1:, 1:]
    flat = inner[((inner == around[1:, :-1]) & (inner == around[:-1, 1:])).all(axis=2)]
    brightness, chroma = flat.max(axis=1), np.ptp(flat, axis=1)
    least, most = (share * brightness for share in PANEL_SATURATION)
    pale = (brightness > 2 * DARK) & (chroma > least) & (chroma < most)
    return bool(np.count_nonzero(pale) > MIN_PANEL_SHARE * inner[..., 0].size)


def _is_writing(patch: _Patch, picture: Pixels, marks: Marks) -> bool:
    """Doppler flow and the side of its box have sharp strokes too, but are no line of one ink."""
    coloured, written = marks.colour[patch], marks.text[patch]
    if not coloured.any():
        return True
    if written.mean() < 1 / 3 or patch.height > max(patch.width, MAX_LETTER_HEIGHT):
        return False
    inks = picture[patch][written].astype(np.int16)
    return bool(_same_ink(inks, np.median(inks, axis=0)).mean() > 1 / 2)


def _same_ink(colours: Array, ink: Array) -> Mask:
    return np.asarray(np.abs(colours - ink).max(axis=1) <= SAME_INK)


def _calipers(picture: Pixels, marks: Marks) -> Mask:
    """Grey calipers, coloured ones, and the labels, dots and further symbols in their ink."""
    calipers = np.zeros(marks.colour.shape, bool)
    crosses = list(_coloured_crosses(marks.colour))
    symbols = marks.colour.copy()
    if crosses:
        for patch in _patches(marks.colour):
            is_word = patch.width > WORD_ASPECT * patch.height and marks.text[patch].mean() > 1 / 2
            symbols[patch] = not is_word
    inks = {tuple(picture[tip]) for tip in crosses if symbols[tip]}
    if not inks:
        # Noise in the dark forms crosses, and so does a Doppler box where it meets a bright layer.
        for patch in _patches(marks.calipers):
            is_lit = picture[patch].max() > 2 * DARK
            calipers[patch] = is_lit and marks.colour[patch].mean() < 1 / 4
        return calipers
    for patch in _patches(symbols):
        colours = picture[patch].astype(np.int16)
        inked = np.any([_same_ink(colours, np.array(ink)) for ink in inks], axis=0)
        has_cross = any((patch.rows == y)[patch.columns == x].any() for y, x in crosses)
        # Blur gives the edge of a cross other shades.
        calipers[patch] = has_cross or (inked.mean() > 1 / 2 and not _is_logo(patch, marks))
    return calipers | marks.calipers


def _coloured_crosses(colour: Mask) -> Iterator[tuple[int, int]]:
    """For each cross of four thin arms, the row and column of a pixel on one of them."""
    if not colour.any():
        return
    padded = np.pad(colour, MAX_ARM)
    width, inked = padded.shape[1], np.flatnonzero(padded)
    for (x, y), reach, flank in ARMS:
        arms = np.array([(x, y), (-y, x), (-x, -y), (y, -x)]) @ (1, width)
        centres = inked - arms[0] * reach[-1]
        for step in reach:
            centres = centres[padded.take(centres + step * arms[:, None]).all(axis=0)]
        if not len(centres):
            continue
        aside = arms[NEXT] * flank
        lines = np.array([[*(arms * step + aside), *(arms * step - aside)] for step in reach])
        clear = ~padded.take(centres + lines[..., None]).any(axis=0)
        for centre in centres[clear.sum(axis=0) >= MIN_CLEAR_FLANKS].tolist():
            row, column = (n - MAX_ARM for n in divmod(centre, width))
            yield row + y * reach[-1], column + x * reach[-1]
