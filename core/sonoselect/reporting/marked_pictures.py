"""Scans as the data sheet shows them: in their own colours, with what was found drawn round."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np

from sonoselect.base.arrays import Array, Floats, Mask
from sonoselect.base.samples import Sample, Scan
from sonoselect.cohort.marks import FURNITURE, OTHER, MarkFinders, with_fixed_furniture
from sonoselect.io.reading import read_scan
from sonoselect.reporting.pictures import data_address

Colour = tuple[int, int, int]
LESION = "mask or box"
LESION_COLOUR, FURNITURE_COLOUR = (80, 255, 80), (150, 160, 255)
MARK_COLOURS = ((255, 140, 0), (0, 220, 255), (255, 60, 255), (255, 70, 70))
CLEARANCE = 7  # The side of the square by which a mark grows, so that its ring does not hide it.
FILLED_SIDE = 320


@dataclass(frozen=True, eq=False)
class Drawing:
    sample: Sample
    with_mask: bool
    with_marks: bool
    fixed_cells: Floats


@dataclass(frozen=True)
class ScanPictures:
    """Data addresses. `filled` is the scan after its marks are removed, if it has any."""

    found: str
    filled: str | None


def legend(kinds: Sequence[str]) -> dict[str, Colour]:
    """Red, green and blue for all that can be drawn."""
    marks = dict(zip((*kinds, OTHER), cycle(MARK_COLOURS)))
    return {LESION: LESION_COLOUR, **marks, FURNITURE: FURNITURE_COLOUR}


def draw_scans(finders: MarkFinders, side: int, drawings: Sequence[Drawing]) -> list[ScanPictures]:
    return [_draw(finders, side, drawing) for drawing in drawings]


def _draw(finders: MarkFinders, side: int, drawing: Drawing) -> ScanPictures:
    scan = read_scan(drawing.sample, with_mask=drawing.with_mask)
    marks = finders.find(scan) if drawing.with_marks else {}
    marks = with_fixed_furniture(marks, drawing.fixed_cells)
    filled = None
    if finders and any(pixels.any() for kind, pixels in marks.items() if kind != FURNITURE):
        all_marks = np.logical_or.reduce(list(marks.values()))
        cleaned = finders[0]().apply(replace(scan, marks=all_marks))
        filled = _jpeg(_scaled(cleaned.image, FILLED_SIDE))
    return ScanPictures(_jpeg(_highlighted(scan, marks, legend(finders.kinds), side)), filled)


def _highlighted(
    scan: Scan, marks: Mapping[str, Mask], colours: Mapping[str, Colour], side: int
) -> Array:
    import cv2

    shown = scan.colour if scan.colour is not None else cv2.cvtColor(scan.image, cv2.COLOR_GRAY2RGB)
    picture = _scaled(shown, side)
    thickness = 1 + (max(picture.shape) > FILLED_SIDE)

    def trace(region: Array, colour: Colour) -> None:
        contours, _ = cv2.findContours(region.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
        cv2.drawContours(picture, contours, -1, colour, thickness)

    lesion = scan.given_box if scan.mask is None else scan.mask
    if lesion is not None:
        trace(_scaled(lesion * np.uint8(255), side) > 127, colours[LESION])
    around = np.ones((CLEARANCE, CLEARANCE), np.uint8)
    for kind in (each for each in colours if each in marks):
        trace(cv2.dilate(_scaled(marks[kind] * np.uint8(255), side), around) > 0, colours[kind])
    return cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)


def _scaled(pixels: Array, side: int) -> Array:
    """A copy whose longer side is at most `side`."""
    import cv2

    height, width = pixels.shape[:2]
    scale = min(side / max(height, width), 1)
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def _jpeg(picture: Array) -> str:
    import cv2

    content = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 75])[1]
    return data_address("image/jpeg", content.tobytes())
