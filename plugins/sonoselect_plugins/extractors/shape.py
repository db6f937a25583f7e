"""Fifteen measures of the lesion's shape."""

import math

import numpy as np

from sonoselect import Extractor, Floats, Mask, Scan

PIXEL_VARIANCE = 1 / 12  # Of a unit square, so that a one-row lesion still has two axes.
MOST_THINNED = 512**2
DESCRIPTIONS = {
    "depth_to_width": "the ratio of height to width (taller than wide)",
    "area": "the lesion's area",
    "circularity": "the likeness of the shape to a smooth circle",
    "roundness": "the roundness of the shape",
    "residual_value": "the depth of the indentations in the margin",
    "overlap_ratio": "the solidity of the shape (freedom from indentations)",
    "convexity": "the smoothness of the margin",
    "orientation": "the tilt of the long axis from the skin line",
    "axis_ratio": "the elongation of the shape",
    "elliptic_skeleton": "the branching of the shape (lobes and spicules)",
    "elliptic_circumference": "the length of the margin compared with an oval's",
    "nrl_mean": "the evenness of the margin's distance from the centre",
    "nrl_std": "the variation in the margin's distance from the centre",
    "area_ratio": "the extent to which parts of the lesion protrude",
    "roughness": "the fine roughness of the margin",
}


class Shape(Extractor):
    """The classifier-selection paper's 15 features, of the mask's largest part, holes filled."""

    name = "shape"
    screens = "masks"

    def extract(self, scan: Scan) -> dict[str, float]:
        return shape_features(scan.lesion[scan.box()])

    def describe(self, column: str) -> str | None:
        return DESCRIPTIONS.get(column)


def shape_features(mask: Mask) -> dict[str, float]:
    """The features, in pixels. Their formulas are in docs/methods.md."""
    import cv2

    lesion, contour = largest_part(mask)
    moments = cv2.moments(lesion.view(np.uint8), binaryImage=True)
    area, length = moments["m00"], perimeter(lesion)
    hull = convex_hull(contour, lesion.shape)
    hull_area = np.count_nonzero(hull)

    across = moments["mu20"] / area + PIXEL_VARIANCE
    down = moments["mu02"] / area + PIXEL_VARIANCE
    mixed = moments["mu11"] / area
    spread = math.hypot(across - down, 2 * mixed)
    a, b = (math.sqrt(2 * (across + down + sign * spread)) for sign in (1, -1))
    ellipse_length = math.pi * (3 * (a + b) - math.sqrt((3 * a + b) * (a + 3 * b)))  # Ramanujan

    radii = np.hypot(*(contour - (moments["m10"] / area, moments["m01"] / area)).T)
    radii = radii / radii.max() if radii.any() else np.ones(1)
    mean = radii.mean()
    return {
        "depth_to_width": (lesion.shape[0] - 2) / (lesion.shape[1] - 2),
        "area": area,
        "circularity": 4 * math.pi * area / length**2,
        "roundness": area / (math.pi * a**2),
        "residual_value": (hull_area - area) / length,
        "overlap_ratio": area / hull_area,
        "convexity": perimeter(hull) / length,
        "orientation": abs(math.degrees(math.atan2(2 * mixed, across - down))) / 2,
        "axis_ratio": a / b,
        "elliptic_skeleton": skeleton_length(lesion[1:-1, 1:-1]) / ellipse_length,
        "elliptic_circumference": length / ellipse_length,
        "nrl_mean": mean,
        "nrl_std": radii.std(),
        "area_ratio": np.maximum(radii - mean, 0).mean() / mean,
        "roughness": np.abs(radii - np.roll(radii, 1)).mean(),
    }


def largest_part(mask: Mask) -> tuple[Mask, Floats]:
    """That part, filled, in its box with one pixel to spare; and its ordered contour as (x, y)."""
    import cv2

    pixels = np.ascontiguousarray(mask).view(np.uint8)
    contours, _ = cv2.findContours(pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    # Pick's theorem counts the pixels within a contour, also where it encloses no area.
    contour = max(contours, key=lambda points: cv2.contourArea(points) + len(points) / 2)
    left, top, width, height = cv2.boundingRect(contour)
    contour = contour - np.array([left - 1, top - 1], np.int32)
    filled = np.zeros((height + 2, width + 2), np.uint8)
    cv2.drawContours(filled, [contour], 0, 1, cv2.FILLED)
    return filled.view(bool), contour[:, 0].astype(float)


def convex_hull(contour: Floats, shape: tuple[int, ...]) -> Mask:
    """The pixels whose centres lie in the hull, so that a convex lesion is its own."""
    import cv2

    x, y = cv2.convexHull(contour.astype(np.int32))[:, 0].T
    rows, columns = np.arange(shape[0]), np.arange(shape[1])
    limits = []
    for side in (1, -1):
        # The corners from the top row's outermost to the bottom row's, along this side.
        start, stop = np.lexsort((side * x, y))[0], np.lexsort((side * x, -y))[0]
        chain = (start - side * np.arange((side * (start - stop)) % len(x) + 1)) % len(x)
        limits.append(np.interp(rows, y[chain], x[chain], np.nan, np.nan)[:, None])
    inside: Mask = (columns >= limits[0] - 1e-9) & (columns <= limits[1] + 1e-9)
    return inside


def skeleton_length(lesion: Mask) -> float:
    """Pixels in the skeleton. Thinning takes cubic time, so a huge lesion is shrunk for it."""
    import cv2
    from skimage.morphology import skeletonize

    scale = max(math.sqrt(lesion.size / MOST_THINNED), 1)
    if scale > 1:
        height, width = (math.ceil(side / scale) for side in lesion.shape)
        cover = cv2.resize(lesion * np.uint8(255), (width, height), interpolation=cv2.INTER_AREA)
        lesion = np.asarray(cover > 0)
    return scale * int(np.count_nonzero(skeletonize(lesion)))


def perimeter(lesion: Mask) -> float:
    """Crofton's estimate, from how often lines in four directions cross the contour."""
    straight = np.count_nonzero(lesion[1:] != lesion[:-1])
    straight += np.count_nonzero(lesion[:, 1:] != lesion[:, :-1])
    diagonal = np.count_nonzero(lesion[1:, 1:] != lesion[:-1, :-1])
    diagonal += np.count_nonzero(lesion[1:, :-1] != lesion[:-1, 1:])
    return float(math.pi / 8 * (straight + diagonal / math.sqrt(2)))
