"""Test scans as a worse reader or scanner would have left them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np

from sonoselect.base.arrays import Array, Mask
from sonoselect.base.extractor import Perturbation
from sonoselect.base.samples import Scan

Fault = Literal["smoothed", "grown", "jittered", "noise"]
# Slight and strong: shares of the lesion's radius, and for noise, grey levels.
AMOUNTS: dict[Fault, tuple[float, float]] = {
    "smoothed": (0.1, 0.25),
    "grown": (0.1, 0.25),
    "jittered": (0.03, 0.08),
    "noise": (8, 20),
}
A_THIRD = "a third of masks perturbed"
JITTER_LENGTH = 0.12  # Of the radius: how far along the contour a slip of the hand reaches.


class Degradation(Perturbation):
    """One fault, or with none given, one of the three faults of a mask at random."""

    fault: Fault | None = None
    strong: bool = True

    @property
    def title(self) -> str:
        return f"{self.fault}, {'strong' if self.strong else 'slight'}" if self.fault else A_THIRD

    def apply(self, scan: Scan, rng: np.random.Generator) -> Scan:
        fault = self.fault or list(AMOUNTS)[rng.integers(3)]
        amount = AMOUNTS[fault][self.strong]
        if fault == "noise":
            noisy = scan.image + amount * rng.standard_normal(scan.image.shape, np.float32)
            return replace(scan, image=noisy.round().clip(0, 255).astype(np.uint8))
        if scan.mask is None:
            return scan
        radius = float(np.sqrt(np.count_nonzero(scan.mask) / np.pi))
        box, mask = scan.box(int(radius) + 2), np.zeros_like(scan.mask)
        mask[box] = _MASK_FAULTS[fault](scan.mask[box], amount * radius, radius, rng)
        return replace(scan, mask=mask) if mask.any() else scan


def _blur(values: Array, sigma: float) -> Array:
    import cv2

    return cv2.GaussianBlur(values.astype(np.float32), (0, 0), max(sigma, 0.3))


def _distance(mask: Mask) -> Array:
    """To the contour, negative inside."""
    import cv2

    outside, inside = (
        cv2.distanceTransform(side.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        for side in (~mask, mask)
    )
    return np.asarray(np.where(mask, 0.5 - inside, outside - 0.5))


def _jittered(mask: Mask, pixels: float, radius: float, rng: np.random.Generator) -> Array:
    slips = _blur(rng.standard_normal(mask.shape, np.float32), JITTER_LENGTH * radius)
    return np.asarray(_distance(mask) < slips * pixels / (slips.std() + 1e-12))


_MASK_FAULTS: dict[str, Callable[[Mask, float, float, np.random.Generator], Array]] = {
    "smoothed": lambda mask, pixels, *_: _blur(mask, pixels) > 0.5,
    "grown": lambda mask, pixels, *_: _distance(mask) < pixels,
    "jittered": _jittered,
}
GRADED = tuple(
    Degradation(fault=fault, strong=strong) for fault in AMOUNTS for strong in (False, True)
)
