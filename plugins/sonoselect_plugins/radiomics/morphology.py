"""IBSI's morphology (`morph`) in two dimensions: area for volume, and perimeter for surface."""

import math

import numpy as np

from sonoselect_plugins.radiomics.region import Region, ratio

# Marching squares: the area and the contour within a square of four pixel centres, by which of them
# lie in the mask (top left 1, top right 2, bottom left 4, bottom right 8). Diagonal pixels join.
CUT = math.sqrt(0.5)
AREAS = np.array([0, 1, 1, 4, 1, 4, 6, 7, 1, 6, 4, 7, 4, 7, 7, 8]) / 8
LENGTHS = np.array([0, CUT, CUT, 1, CUT, 1, 2 * CUT, CUT, CUT, 2 * CUT, 1, CUT, 1, CUT, CUT, 0])
SIDES = np.array([[1, 0], [-1, 0], [0, 1], [0, -1]], np.int32)


def morphology(region: Region) -> dict[str, float]:
    """In pixels. The contour is the mesh that marching squares gives, with any holes and parts."""
    import cv2

    mask = region.mask.view(np.uint8)
    squares = mask[:-1, :-1] + 2 * mask[:-1, 1:] + 4 * mask[1:, :-1] + 8 * mask[1:, 1:]
    counts = np.bincount(squares.ravel(), minlength=16)
    area, perimeter = counts @ AREAS, counts @ LENGTHS
    disproportion = perimeter / (2 * math.sqrt(math.pi * area))

    # The mesh's corners lie half a pixel from the centres; doubled, they are whole numbers.
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    outermost = cv2.convexHull(np.concatenate(contours)).reshape(-1, 1, 2)
    doubled = (2 * outermost + SIDES).reshape(-1, 2)
    hull = (cv2.convexHull(doubled).reshape(-1, 2) / 2).astype(np.float32)
    corners = hull @ np.array([1, 1j])
    sides = np.roll(corners, 1) - corners
    turned = corners * np.conj(sides / np.abs(sides))[:, None]  # The least box rests on one side.
    least_box = np.min(np.ptp(turned.real, axis=1) * np.ptp(turned.imag, axis=1))

    points = np.array(np.divmod(np.flatnonzero(region.mask), mask.shape[1]), float)
    points -= points.mean(axis=1, keepdims=True)
    variances = np.linalg.eigvalsh(points @ points.T / max(len(region.values) - 1, 1))
    # Rounding leaves a trace where a line of pixels has no width.
    minor, major = 4 * np.sqrt(np.where(variances > 1e-9, variances, 0))
    return {
        "area": area,
        "area_approx": len(region.values),
        "perimeter": perimeter,
        "perimeter_to_area": perimeter / area,
        "compactness": disproportion**-2,
        "sph_dispr": disproportion,
        "sphericity": 1 / disproportion,
        "asphericity": disproportion - 1,
        "com": ratio(math.hypot(*points @ region.values), region.values.sum()),
        "diam": np.abs(corners[:, None] - corners).max(),
        "pca_maj_axis": major,
        "pca_min_axis": minor,
        "pca_elongation": ratio(minor, major, 1),
        "area_dens_aabb": area / (np.ptp(corners.real) * np.ptp(corners.imag)),
        "area_dens_ombb": area / least_box,
        "area_dens_aee": ratio(area, math.pi * major * minor / 4, 1),
        "area_dens_conv_hull": area / cv2.contourArea(hull),
        "perimeter_dens_conv_hull": perimeter / np.abs(sides).sum(),
        "integ_int": area * region.values.mean(),
    }
