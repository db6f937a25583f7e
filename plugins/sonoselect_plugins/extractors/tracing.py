"""How a contour was drawn, and how well it keeps to the image's edge."""

import math

import numpy as np

from sonoselect import Extractor, Scan
from sonoselect_plugins.descriptors import curves
from sonoselect_plugins.descriptors.region import (
    POINTS,
    RADIUS,
    along,
    normalised_region,
    sample,
    snapped,
)

OFFSETS = np.arange(-12, 13)
BANDS = {"3_4": (3, 5), "5_8": (5, 9), "9_16": (9, 17), "17_32": (17, 33), "33_64": (33, 65)}
MEANINGS = {
    "gap": "distance from the contour to the visible edge",
    "looseness": "contour wider than the visible lesion",
    "edge_offset": "how far outside the contour the strongest edge lies",
    "edge_on": "strength of the edge on the contour",
    "edge_just_inside": "strength of the edge just inside the contour",
    "edge_inside": "strength of the edge well inside the contour",
    "edge_outside": "strength of the edge outside the contour",
    "edge_gain": "how much better the contour fits the edge than a smoothed one",
    "follows_image": "contour that bulges where the image is dark",
    "straight_share": "share of the contour that is straight",
    "concave_share": "share of the contour that is concave",
    "corners": "corners in the contour, as from a polygon tool",
}


class Tracing(Extractor):
    """Cues to whether the contour can be trusted. They are for selectors, not for diagnosis."""

    name = "tracing"

    def describe(self, column: str) -> str | None:
        if band := BANDS.get(column.removeprefix("wiggle_")):
            return f"waviness of the contour, {band[0]} to {band[1] - 1} waves around the lesion"
        return MEANINGS.get(column)

    def extract(self, scan: Scan) -> dict[str, float]:
        region = normalised_region(scan)
        drawn = curves.resample(curves.smooth(region.contour, 1), POINTS)
        calm = curves.smooth(drawn, 0.2 * RADIUS)
        edge, outwards = snapped(region), curves.normals(calm)
        gaps = np.abs(drawn[:, None] - edge).min(axis=1)
        slopes, calm_slopes = (
            np.gradient(sample(region.grey, curve[:, None] + outwards[:, None] * OFFSETS), axis=1)
            for curve in (drawn, calm)
        )
        clutter, on = np.abs(slopes).mean() + 1e-4, np.abs(OFFSETS) <= 1
        rise = slopes.mean(axis=0) / clutter
        # A contour that follows the image bulges where the picture is dark.
        bulges = ((drawn - calm) * outwards.conj()).real
        shade = sample(region.grey, calm[:, None])[:, 0]
        shade, bulges = shade - along(shade, 6), bulges - along(bulges, 6)
        turns = curves.turns(drawn)
        waves = np.abs(np.fft.rfft(turns)) / POINTS
        return {
            "gap": float(gaps.mean()) / RADIUS,
            "looseness": math.log(curves.radius(drawn) / curves.radius(edge)),
            "edge_offset": float(OFFSETS[rise.argmax()]) / RADIUS,
            "edge_on": float(rise[on].mean()),
            "edge_just_inside": float(rise[(OFFSETS < -1) & (OFFSETS > -5)].mean()),
            "edge_inside": float(rise[OFFSETS <= -5].mean()),
            "edge_outside": float(rise[(OFFSETS > 1) & (OFFSETS < 7)].mean()),
            "edge_gain": float(rise[on].mean() - calm_slopes[:, on].mean() / clutter),
            "follows_image": float(-(bulges @ shade))
            / float(np.linalg.norm(bulges) * np.linalg.norm(shade) + 1e-6),
            "straight_share": float(np.mean(np.abs(turns) < 0.015)),
            "concave_share": float(np.mean(turns < -0.02)),
            "corners": float(np.mean((turns - turns.mean()) ** 3) / (turns.std() + 1e-6) ** 3),
            **{
                f"wiggle_{band}": math.log(np.linalg.norm(waves[low:high]) + 1e-6)
                for band, (low, high) in BANDS.items()
            },
        }
