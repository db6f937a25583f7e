"""The margin as the image shows it: sharpness, halo, capsule and the run of the tissue."""

import numpy as np

from sonoselect import Array, Extractor, Floats, Scan
from sonoselect_plugins.descriptors import curves
from sonoselect_plugins.descriptors.curves import Curve
from sonoselect_plugins.descriptors.region import (
    POINTS,
    RADIUS,
    DescriptorOptions,
    along,
    orientation,
    sample,
)

REACH = 20
OFFSETS = np.arange(-REACH, REACH + 1)
ZONES = {"inside": (-10, -4), "edge": (-3, 3), "outside": (4, 10), "beyond": (11, 20)}
RINGS = {"inside": (-6, -2), "edge": (-1, 1), "outside": (2, 6)}
MEANINGS = {
    "step": "rise in echogenicity at the margin",
    "contrast": "contrast between the lesion and the tissue",
    "sharpness": "sharpness of the margin",
    "distinctness": "circumscribed rather than indistinct margin",
    "abruptness": "abrupt rather than gradual interface",
    "halo": "echogenic halo",
    "capsule": "thin echogenic capsule",
    "inner_fade": "echoes that increase towards the margin",
    "surround": "echogenicity of the adjacent tissue",
    "parallel_inside": "echoes parallel to the margin, just inside it",
    "parallel_edge": "echoes parallel to the margin, on it",
    "parallel_outside": "adjacent tissue that wraps the lesion and does not radiate from it",
    "parallel_beyond": "farther tissue that wraps the lesion and does not radiate from it",
    "wander": "unsteady course of the visible edge",
    "ragged_inside": "uneven echoes just inside the margin",
    "ragged_edge": "uneven echoes along the margin",
    "ragged_outside": "uneven echoes just outside the margin",
}


class Margin(DescriptorOptions, Extractor):
    """Grey profiles across the contour, summed up for its anterior, lateral and posterior parts."""

    name = "margin"

    def describe(self, column: str) -> str | None:
        if column in MEANINGS:
            return MEANINGS[column]
        name, _, sector = column.rpartition("_")
        return f"{MEANINGS[name]} ({sector})" if name in MEANINGS else None

    def extract(self, scan: Scan) -> dict[str, float]:
        region = self.region(scan)
        # A snapped contour clings to speckle, which would pass for a sharp edge.
        sigma = (0.2 if self.snap else 0.05) * RADIUS
        contour = curves.resample(curves.smooth(region.contour, sigma), POINTS)
        return margin_features(region.grey, contour)


def margin_features(grey: Array, contour: Curve) -> dict[str, float]:
    """Distances are in the normalised region's pixels: 32 to the lesion's radius."""
    outwards = curves.normals(contour)
    places = contour[:, None] + outwards[:, None] * OFFSETS
    raw = sample(grey, places)
    profiles = along(raw, 1.5)
    slopes = np.gradient(profiles, axis=1)
    clutter = np.abs(slopes).mean() + 1e-4
    steepest = _band(slopes, -5, 4).max(axis=1)
    parallel = (sample(orientation(grey), places) * outwards.conj()[:, None] ** 2).real

    def step(outer: tuple[int, int], inner: tuple[int, int]) -> Floats:
        return _mean(profiles, *outer) - _mean(profiles, *inner)

    descriptors = {
        "step": step((1, 3), (-3, -1)),
        "contrast": step((4, 10), (-10, -4)),
        "sharpness": steepest,
        "distinctness": steepest / clutter,
        "abruptness": steepest / (np.abs(_band(slopes, -10, 10)).sum(axis=1) + 1e-3),
        "halo": step((3, 8), (13, 20)),
        "capsule": step((1, 3), (5, 9)),
        "inner_fade": step((-5, -2), (-16, -9)),
        "surround": _mean(profiles, 3, 10),
        **{f"parallel_{zone}": _mean(parallel, *limits) for zone, limits in ZONES.items()},
    }
    features = {
        f"{name}_{sector}": float(values @ weights)
        for sector, weights in curves.sectors(outwards).items()
        for name, values in descriptors.items()
    }
    edge = _band(slopes, -7, 7).argmax(axis=1)
    features["wander"] = float(np.abs(edge - np.roll(edge, 1)).clip(max=4).mean())
    for ring, limits in RINGS.items():
        level = _mean(raw, *limits)
        features[f"ragged_{ring}"] = float((along(level, 1) - along(level, 5)).std() / clutter)
    return features


def _band(profiles: Array, start: int, stop: int) -> Array:
    return profiles[:, REACH + start : REACH + stop + 1]


def _mean(profiles: Array, start: int, stop: int) -> Floats:
    return np.asarray(_band(profiles, start, stop).mean(axis=1), float)
