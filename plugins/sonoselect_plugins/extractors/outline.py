"""Orientation, lobulation, angular margins and spiculation, at scales relative to the lesion."""

import math

import numpy as np

from sonoselect import Extractor, Floats, Scan
from sonoselect_plugins.descriptors import curves
from sonoselect_plugins.descriptors.curves import Curve
from sonoselect_plugins.descriptors.region import POINTS, DescriptorOptions

SCALES = {"fine": 0.06, "coarse": 0.12}  # Of the radius. Anything finer is the reader's hand.
WAVES = {"triangularity": (3, 4), "squareness": (4, 5), "lobulation": (5, 8)}
WAVES |= {"microlobulation": (8, 13)}
SHALLOWEST_BAY = 0.2  # Radians. The pixel grid alone makes shallower ones.
TINY = 1e-6
MEANINGS = {
    "size": "size, relative to the width of the scan",
    "height": "height, relative to the width of the scan",
    "taller_than_wide": "taller than wide",
    "upright": "orientation that is not parallel to the skin",
    "elongation": "long axis over short axis",
    "tilt": "angle between the long axis and the skin",
    "not_oval": "irregular rather than oval shape",
    "triangularity": "triangular shape",
    "squareness": "four-cornered shape",
    "lobulation": "lobulated margin",
    "microlobulation": "microlobulated margin",
    "bays": "indentations of the margin",
    "detour": "length of the margin over that of its convex hull",
    "spiculation": "spiculated margin",
    "lobes": "number of lobes",
    "sharpest_corner": "angular margin",
    "sharpest_notch": "sharpest notch in the margin",
    "concave_share": "share of the margin that is concave",
    "concavity_anterior": "concavity of the anterior margin",
    "concavity_lateral": "concavity of the lateral margins",
    "concavity_posterior": "concavity of the posterior margin",
}


class Outline(DescriptorOptions, Extractor):
    """The lesion's form, free of pixel size; and its size as a share of the scan's width."""

    name = "outline"

    def describe(self, column: str) -> str | None:
        name, _, scale = column.rpartition("_")
        if scale in SCALES and name in MEANINGS:
            return f"{MEANINGS[name]}, at a {scale} scale"
        return MEANINGS.get(column)

    def extract(self, scan: Scan) -> dict[str, float]:
        if self.snap:
            region = self.region(scan)
            contour = region.in_scan(region.contour)
        else:
            contour = curves.trace(scan)
        radius, width = curves.radius(contour), scan.image.shape[1]
        unit = (contour - contour.mean()) / radius
        features = {
            "size": math.log(radius / width),
            "height": math.log(np.ptp(contour.imag) / width + TINY),
            **form(unit),
        }
        for scale, sigma in SCALES.items():
            features |= {f"{name}_{scale}": x for name, x in irregularity(unit, sigma).items()}
        return features


def form(contour: Curve) -> dict[str, float]:
    """The ellipse with the same moments, and how the contour departs from it."""
    centre, covariance = curves.moments(contour)
    variances, axes = np.linalg.eigh(covariance)
    variances = np.maximum(variances, TINY)
    (across, mixed), (_, down) = covariance
    rounded = curves.from_points(curves.to_points(contour - centre) @ axes / np.sqrt(4 * variances))
    radii = np.abs(curves.resample(rounded, 2 * POINTS))
    waves = np.abs(np.fft.rfft(radii)) / len(radii)
    return {
        "taller_than_wide": math.log((np.ptp(contour.imag) + TINY) / (np.ptp(contour.real) + TINY)),
        "upright": math.log(max(down, TINY) / max(across, TINY)) / 2,
        "elongation": math.log(variances[1] / variances[0]) / 2,
        "tilt": abs(math.degrees(math.atan2(2 * mixed, across - down))) / 2,
        "not_oval": float(radii.std()),
        **{name: float(np.linalg.norm(waves[low:high])) for name, (low, high) in WAVES.items()},
    }


def irregularity(contour: Curve, sigma: float) -> dict[str, float]:
    """What is left of bays and corners after smoothing by `sigma`."""
    curve = curves.resample(curves.smooth(contour, sigma), POINTS)
    hull, turns = curves.hull(curve), curves.turns(curve)
    inward = np.maximum(-turns, 0)
    sectors = curves.sectors(curves.normals(curves.smooth(curve, 0.4)))
    return {
        "bays": 1 - curves.area(curve) / (curves.area(hull) + TINY),
        "detour": curves.length(curve) / (curves.length(hull) + TINY),
        "spiculation": curves.length(curve)
        / (curves.length(curves.smooth(contour, 2 * sigma)) + TINY),
        "lobes": _bays(turns),
        "sharpest_corner": float(turns.max()),
        "sharpest_notch": float(-turns.min()),
        "concave_share": float(np.mean(turns < -0.01)),
        **{f"concavity_{name}": float(inward @ weights) for name, weights in sectors.items()},
    }


def _bays(turns: Floats) -> float:
    """How many concave stretches there are, each of which parts two lobes."""
    turns = np.roll(turns, -int(turns.argmax()))
    depths = np.bincount(np.cumsum(turns > 0), np.maximum(-turns, 0))
    return float(np.count_nonzero(depths > SHALLOWEST_BAY))
