"""The margin as the image shows it: sharpness, halo, capsule and the run of the tissue."""

import numpy as np

from sonoselect import Array, Extractor, Floats, Scan
from sonoselect_plugins.signs import curves
from sonoselect_plugins.signs.closeup import POINTS, RADIUS, SignOptions, along, grain, sample
from sonoselect_plugins.signs.curves import Curve

REACH = 20
OFFSETS = np.arange(-REACH, REACH + 1)
ZONES = {"inside": (-10, -4), "edge": (-3, 3), "outside": (4, 10), "beyond": (11, 20)}
RINGS = {"inside": (-6, -2), "edge": (-1, 1), "outside": (2, 6)}


class Margin(SignOptions, Extractor):
    """Grey profiles across the outline, summed up for its anterior, lateral and posterior parts."""

    name = "margin"

    def extract(self, scan: Scan) -> dict[str, float]:
        closeup = self.closeup(scan)
        # A snapped outline clings to speckle, which would pass for a sharp edge.
        sigma = (0.2 if self.snap else 0.05) * RADIUS
        outline = curves.resample(curves.smooth(closeup.outline, sigma), POINTS)
        return margin_features(closeup.grey, outline)


def margin_features(grey: Array, outline: Curve) -> dict[str, float]:
    """Distances are in the close-up's pixels: 32 to the lesion's radius."""
    outwards = curves.normals(outline)
    places = outline[:, None] + outwards[:, None] * OFFSETS
    raw = sample(grey, places)
    profiles = along(raw, 1.5)
    slopes = np.gradient(profiles, axis=1)
    clutter = np.abs(slopes).mean() + 1e-4
    steepest = _band(slopes, -5, 4).max(axis=1)
    parallel = (sample(grain(grey), places) * outwards.conj()[:, None] ** 2).real

    def step(outer: tuple[int, int], inner: tuple[int, int]) -> Floats:
        return _mean(profiles, *outer) - _mean(profiles, *inner)

    signs = {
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
        f"{sign}_{sector}": float(values @ weights)
        for sector, weights in curves.sectors(outwards).items()
        for sign, values in signs.items()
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
