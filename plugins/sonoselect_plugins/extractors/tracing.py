"""How an outline was drawn, and how well it keeps to the image's edge."""

import math

import numpy as np

from sonoselect import Extractor, Scan
from sonoselect_plugins.signs import curves
from sonoselect_plugins.signs.closeup import POINTS, RADIUS, along, close_in, sample, snapped

OFFSETS = np.arange(-12, 13)
BANDS = {"3_4": (3, 5), "5_8": (5, 9), "9_16": (9, 17), "17_32": (17, 33), "33_64": (33, 65)}


class Tracing(Extractor):
    """Cues to whether the outline can be trusted. They are for selectors, not for diagnosis."""

    name = "tracing"

    def extract(self, scan: Scan) -> dict[str, float]:
        closeup = close_in(scan)
        drawn = curves.resample(curves.smooth(closeup.outline, 1), POINTS)
        calm = curves.smooth(drawn, 0.2 * RADIUS)
        edge, outwards = snapped(closeup), curves.normals(calm)
        gaps = np.abs(drawn[:, None] - edge).min(axis=1)
        slopes, calm_slopes = (
            np.gradient(sample(closeup.grey, curve[:, None] + outwards[:, None] * OFFSETS), axis=1)
            for curve in (drawn, calm)
        )
        clutter, on = np.abs(slopes).mean() + 1e-4, np.abs(OFFSETS) <= 1
        rise = slopes.mean(axis=0) / clutter
        # An outline that follows the image bulges where the picture is dark.
        bulges = ((drawn - calm) * outwards.conj()).real
        shade = sample(closeup.grey, calm[:, None])[:, 0]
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
