"""What drawn pixels mean: a lesion's region, a box around it, a line, or several findings."""

from dataclasses import dataclass

import numpy as np

from sonoselect.base.arrays import Array, Mask
from sonoselect.base.errors import SonoselectError, some
from sonoselect.base.reading import Rule, how_to_state

SPECK_SHARE, SPECK_PIXELS = 0.03, (16, 200)
"""A speck has at most this share of the largest part's area, within these numbers of pixels."""
MAX_FINDINGS = 50
BOX_FILL = 0.96
"""A region that fills so much of its smallest rectangle is a box. An ellipse fills 0.79."""
BOX_TOLERANCE = 2.2
"""Pixels by which rotation, smoothing or JPEG move the edge of a box."""


@dataclass(frozen=True, eq=False)
class Finding:
    """A region of an image: the inside of a contour, or a filled box."""

    pixels: Mask
    is_box: bool = False


def findings_in(drawing: Finding, keep_specks: bool) -> list[Finding]:
    """The separate parts of what one file or shape draws, filled, and without specks."""
    import cv2

    drawn = drawing.pixels
    if drawing.is_box:
        return [drawing] if drawn.any() else []
    contours = _contours(drawn)
    if not contours:
        return []
    areas = [_area(contour) for contour in contours]
    kept = [c for c, area in zip(contours, areas, strict=True) if not _is_speck(area, max(areas))]
    if any(_is_line(contour) for contour in kept) or _is_dashed(contours):
        raise SonoselectError(
            "it draws an open or dashed line, and not a region. Close the contour, or fill it."
        )
    if len(kept) > MAX_FINDINGS:
        raise SonoselectError(f"it has {len(kept)} separate parts. Draw the lesion alone.")
    are_boxes = all(_is_box(contour) for contour in kept)
    was_filled = 2 * np.count_nonzero(drawn) >= sum(areas)
    if keep_specks and len(kept) == 1 and was_filled and not are_boxes:
        return [drawing]
    findings = []
    for contour in kept:
        region = np.zeros(drawn.shape, np.uint8)
        cv2.drawContours(region, [contour], 0, 1, cv2.FILLED)
        findings.append(Finding(region.view(bool), are_boxes))
    return findings


def the_lesion(findings: list[Finding], rule: Rule | None) -> Finding:
    """Contours that touch are one finding, and a box around a contour says nothing more."""
    if len(findings) > 1:
        findings = _distinct(findings)
    if len(findings) == 1:
        return findings[0]
    areas = [np.count_nonzero(finding.pixels) for finding in findings]
    if rule == "largest":
        return findings[int(np.argmax(areas))]
    if rule == "central":
        return min(findings, key=_distance_from_centre)
    sizes = some([str(area) for area in sorted(areas, reverse=True)])
    raise SonoselectError(
        f"the mask shows {len(findings)} separate findings, of {sizes} pixels. Give each finding a "
        "row and a mask of its own, or state whether the largest or the most central one is the "
        f"lesion: {how_to_state('several_findings', 'largest')}"
    )


def _distinct(findings: list[Finding]) -> list[Finding]:
    union = np.zeros_like(findings[0].pixels)
    for finding in findings:
        if not finding.is_box:
            union |= finding.pixels
    regions = [Finding(part.pixels) for part in findings_in(Finding(union), keep_specks=False)]
    for box in (finding for finding in findings if finding.is_box):
        if not any(_is_same(box, region) for region in regions):
            regions.append(box)
    return regions


def _is_same(box: Finding, other: Finding) -> bool:
    shared = np.count_nonzero(box.pixels & other.pixels)
    return bool(shared > 0.75 * np.count_nonzero(other.pixels))


def _distance_from_centre(finding: Finding) -> float:
    centre = (np.array(finding.pixels.shape) - 1) / 2
    return float(np.linalg.norm(np.argwhere(finding.pixels).mean(axis=0) - centre))


def _contours(drawn: Mask) -> list[Array]:
    import cv2

    pixels = np.ascontiguousarray(drawn).view(np.uint8)
    return list(cv2.findContours(pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0])


def _area(contour: Array) -> float:
    """The pixels on and within a contour, by Pick's theorem."""
    import cv2

    return float(cv2.contourArea(contour)) + len(contour) / 2 + 1


def _is_speck(area: float, largest: float) -> bool:
    fewest, most = SPECK_PIXELS
    return area < largest / 2 and area <= min(max(SPECK_SHARE * largest, fewest), most)


def _solidity(contours: list[Array]) -> float:
    import cv2

    hull = cv2.convexHull(np.concatenate(contours))
    hull_area = cv2.contourArea(hull) + cv2.arcLength(hull, closed=True) / 2 + 1
    return sum(map(_area, contours)) / hull_area


def _filled(contours: list[Array]) -> Array:
    """These parts in their own box, with a pixel to spare."""
    import cv2

    left, top, width, height = cv2.boundingRect(np.concatenate(contours))
    filled = np.zeros((height + 2, width + 2), np.uint8)
    cv2.drawContours(filled, contours, -1, 1, cv2.FILLED, offset=(1 - left, 1 - top))
    return filled


def _half_width(contours: list[Array]) -> float:
    """The radius of the largest disc that fits in any of these parts."""
    import cv2

    return float(cv2.distanceTransform(_filled(contours), cv2.DIST_L2, 3).max())


def _is_line(contour: Array) -> bool:
    """A line is long for its width, and unless it is thin it also bends around empty space.

    Slenderness is 3 for a disc, and four times length over width for a line. The lesions of the
    public sets have a solidity of at least 0.65, and below 0.9 a slenderness of at most 18.
    """
    area, solidity = _area(contour), _solidity([contour])
    if solidity >= 0.7 and area > 3 * len(contour):
        return False
    half_width = _half_width([contour])
    slenderness = area / half_width**2
    is_thin = half_width <= 3 and (slenderness > 35 or solidity < 0.45)
    return is_thin or solidity < 0.3 or (solidity < 0.7 and slenderness > 22)


def _is_dashed(contours: list[Array]) -> bool:
    if len(contours) < 4:
        return False
    slenderness = sum(map(_area, contours)) / _half_width(contours) ** 2
    return slenderness > 30 and _solidity(contours) < 0.5


def _is_box(contour: Array) -> bool:
    """Whether a contour is a rectangle, at any angle."""
    import cv2

    centre, (width, height), degrees = cv2.minAreaRect(contour)
    if min(width, height) < 3:
        return False
    filled_share = cv2.contourArea(contour) / (width * height)
    if filled_share >= BOX_FILL:
        return True
    # The staircase of pixels takes much from a small box, so its edges and corners decide.
    if filled_share < 0.82 or min(width, height) < 8:
        return False
    turn = np.exp(-1j * np.radians(degrees))
    edge = (contour[:, 0] - centre) @ [1, 1j] * turn
    depth = np.minimum(width / 2 - abs(edge.real), height / 2 - abs(edge.imag))
    if depth.max() > BOX_TOLERANCE:
        return False
    inside = np.argwhere(_filled([contour])) @ [1j, 1] * turn
    along, across = ((each - each.mean()) ** 2 for each in (inside.real, inside.imag))
    # In a rectangle, how far a pixel is along says nothing of how far it is across. In an
    # ellipse, their squares have a correlation of -1/3.
    return bool(np.corrcoef(along, across)[0, 1] > -0.12)
