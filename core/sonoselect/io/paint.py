"""Which pixels of a mask's file are drawn: in any colour, blurred, or as one label of several."""

import numpy as np

from sonoselect.base.arrays import Array, Mask, Pixels
from sonoselect.base.errors import SonoselectError, some
from sonoselect.base.reading import how_to_state
from sonoselect.io.depth import depth_for, to_8_bits

REMEDY = "Draw the lesion in white on black."
MAX_LABELS = 48
"""More values than this are shades of a blurred edge."""
LABEL_GAP = 32
"""In a blurred mask, greys that are further apart than this are different labels."""
_WHITES = (255, 65535, "#ffffff")


def lesion_pixels(values: Array, lossy: bool, wanted: list[int | str]) -> Mask:
    """The pixels that have a `wanted` number or colour; with none wanted, all that are drawn."""
    drawn = all_paint(values, lossy)
    if values.dtype == bool or not drawn.any():
        return drawn
    if _is_one_wanted_paint(values, drawn, wanted):
        return drawn
    codes, is_colour = _codes(values)
    present = np.unique(codes if wanted else codes[drawn])
    if lossy or len(present) > MAX_LABELS:
        _check_one_blurred_label(values, drawn)
        return drawn
    names = {code: _name(code, is_colour) for code in present.tolist()}
    if wanted:
        chosen = [code for code, name in names.items() if _is_among(name, wanted)]
        # A plain mask may stand among label maps.
        is_plain = not chosen and names[codes[drawn].max()] in _WHITES
        if not is_plain or len(_labels(codes, drawn)) > 1:
            return np.isin(codes, chosen)
    elif len(labels := _labels(codes, drawn)) > 1:
        areas = {names[code]: np.count_nonzero(codes == code) for code in labels.tolist()}
        listed = some([f"{name} ({area:,} pixels)" for name, area in areas.items()], 8)
        example = min(areas, key=areas.__getitem__)
        raise SonoselectError(
            f"it is a label map with the values {listed}. State which is the lesion: "
            + how_to_state("lesion_value", f"'{example}'" if is_colour else example)
        )
    return drawn


def _is_one_wanted_paint(values: Array, drawn: Mask, wanted: list[int | str]) -> bool:
    """The common case, which needs no look at the rest of the image."""
    paint = values.reshape(drawn.size, -1).take(np.flatnonzero(drawn), axis=0)
    if not np.array_equal(paint[1:], paint[:-1]):
        return False
    code, is_colour = _codes(paint[None, :1])
    return not wanted or _is_among(_name(code.item(), is_colour), wanted)


def _name(code: int, is_colour: bool) -> int | str:
    return f"#{code:06x}" if is_colour else code


def _codes(values: Array) -> tuple[Array, bool]:
    """One number for each pixel's paint, and whether those are colours."""
    if values.ndim == 2:
        return values, False
    if values.shape[2] in (2, 4):
        alpha, values = values[..., -1:], values[..., :-1]
        values = values * (alpha > 0) if alpha.any() else values
    if (values == values[..., :1]).all():
        return values[..., 0], False
    red, green, blue = np.moveaxis(_levels(values).astype(np.int32), -1, 0)
    return red << 16 | green << 8 | blue, True


def _is_among(name: float | str, wanted: list[int | str]) -> bool:
    """A grey may be named by its number or as a colour."""

    def as_colour(value: float | str) -> str:
        return value.lower() if isinstance(value, str) else "#" + f"{round(value):02x}" * 3

    return as_colour(name) in map(as_colour, wanted)


def _labels(codes: Array, drawn: Mask) -> Array:
    """Small whole numbers are all labels. Other values must fill an area, unlike a soft edge."""
    present = np.unique(codes[drawn])
    if present[-1] < 16 and not (present % 1).any():
        return present
    return np.unique(codes[drawn & _flat(codes)])


def _check_one_blurred_label(values: Array, drawn: Mask) -> None:
    import cv2

    channels = np.moveaxis(np.atleast_3d(_levels(values)), -1, 0)
    window = np.ones((5, 5), np.uint8)
    inside = cv2.erode(drawn.astype(np.uint8), window).astype(bool)
    for channel in map(np.ascontiguousarray, channels):
        is_even = cv2.morphologyEx(channel, cv2.MORPH_GRADIENT, window) < LABEL_GAP // 2
        levels = np.unique(channel[inside & is_even]).astype(int)
        if (np.diff(levels) > LABEL_GAP).any():
            raise SonoselectError(
                "it is a label map whose values are blurred, as by JPEG or by resizing. Save it "
                "as PNG with exact values, or draw the lesion alone."
            )


def all_paint(values: Array, lossy: bool) -> Mask:
    """The pixels that are drawn, in whatever value."""
    if values.dtype == bool and values.ndim == 2:
        # Pillow's booleans are bytes of 255, on which NumPy's bitwise operators go wrong.
        return values.view(np.uint8).astype(bool)
    ink = _ink(values)
    low, high = int(ink.min()), int(ink.max())
    if low == high:
        return ink > 0
    if lossy and high < 16:
        raise SonoselectError(
            f"its values reach only {high}, which JPEG does not preserve. Save the mask as PNG."
        )
    if not ((ink > low) & (ink < high)).any():
        return ink > low
    return _threshold(ink - np.uint8(low), lossy)


def _ink(values: Array) -> Pixels:
    """How strongly each pixel is drawn, in whatever colour."""
    if values.ndim == 2:
        return _levels(values)
    has_alpha = values.shape[2] in (2, 4)
    channels = [values[..., i] for i in range(values.shape[2] - has_alpha)]
    colour = _levels(np.maximum.reduce(channels))
    if not has_alpha:
        return colour
    alpha = _levels(values[..., -1])
    if alpha.min() == alpha.max():
        # Some writers leave the fourth channel at 0 and mean nothing by it.
        return colour if alpha.any() or np.ptp(colour) else alpha
    if alpha.min() == 0 and np.ptp(colour[alpha > alpha.max() // 2]) == 0:
        return alpha
    return np.where(alpha > 0, colour, np.uint8(0))


def _levels(values: Array) -> Pixels:
    """Like `to_8_bits`, but a small label number survives beside a large one."""
    if values.itemsize == 1 or values.dtype.kind not in "uif":
        return to_8_bits(values)
    levels = to_8_bits(values, depth_for(values.max()))
    return np.maximum(levels, values >= 1)


def _threshold(ink: Pixels, lossy: bool) -> Mask:
    """Tell several flat labels from one blurred label, and both from a scan."""
    top = int(ink.max())
    flat = _flat(ink)
    present = np.flatnonzero(np.bincount(ink.ravel()))
    paints = np.unique(ink[flat])
    if not lossy and len(present) <= 16 and (top < 16 or np.isin(present, paints).all()):
        _check_not_a_scan(ink > 0, ~flat & (ink < top))
        return ink > 0
    _check_not_a_scan(ink > top // 16, (ink < 0.75 * top) & (~flat | (len(paints) > 48)))
    faintest = min((int(paint) for paint in paints if paint > top // 8), default=top)
    return ink > (top if faintest > 0.9 * top else faintest) // 2


def _flat(ink: Array) -> Mask:
    """The pixels that equal all eight neighbours."""
    padded = np.pad(ink, 1, mode="edge")
    height, width = ink.shape
    flat = np.ones(ink.shape, bool)
    for row, column in np.ndindex(3, 3):
        flat &= padded[row : row + height, column : column + width] == ink
    return flat


def _check_not_a_scan(drawn: Mask, shaded: Mask) -> None:
    """Blur shades only the edge of what is drawn; speckle shades nearly all of it."""
    if np.count_nonzero(drawn & shaded) > max(0.65 * np.count_nonzero(drawn), 200):
        raise SonoselectError(
            "it has many shades of grey, like a scan and unlike a mask. "
            f"Check that the image and the mask are not swapped. {REMEDY}"
        )
