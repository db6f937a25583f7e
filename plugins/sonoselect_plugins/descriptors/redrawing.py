"""Training scans as another reader might have drawn them, on another scanner.

These imitate drawing tools. The perturbations that robustness is tested with are made otherwise,
by filtering the mask, and nothing here may copy them.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np

from sonoselect import Perturbation, Pixels, Scan
from sonoselect_plugins.descriptors import curves
from sonoselect_plugins.descriptors.curves import Curve

Tool = Literal["polygon", "spline", "lasso", "ellipse", "freehand"]


class Redraw(Perturbation):
    """The contour made again with some tool, a little off in size and place."""

    tool: Tool | None = None
    """By default one at random for each scan."""
    rescan: bool = False
    """Also change the gain, the grey map and the speckle."""

    def apply(self, scan: Scan, rng: np.random.Generator) -> Scan:
        if scan.mask is not None:
            contour = curves.trace(scan)
            centre, radius = contour.mean(), curves.radius(contour)
            tool = self.tool or list(TOOLS)[rng.integers(len(TOOLS))]
            drawn = (TOOLS[tool](contour, rng) - centre) * rng.uniform(0.9, 1.25)
            slip = 0.04 * radius * complex(*rng.standard_normal(2))
            if (mask := curves.fill(drawn + centre + slip, scan.image.shape)).any():
                scan = replace(scan, mask=mask)
        return replace(scan, image=_rescanned(scan.image, rng)) if self.rescan else scan


class Restyle(Perturbation):
    """The contour traced again with care but in another style: a polygon or a spline."""

    def apply(self, scan: Scan, rng: np.random.Generator) -> Scan:
        if scan.mask is None:
            return scan
        contour = curves.trace(scan)
        clicks, centre = _clicks(contour, int(rng.integers(10, 33)), rng), contour.mean()
        drawn = _spline_through(clicks) if rng.random() < 0.5 else clicks
        mask = curves.fill((drawn - centre) * rng.uniform(0.96, 1.06) + centre, scan.image.shape)
        return replace(scan, mask=mask) if mask.any() else scan


def _clicks(contour: Curve, count: int, rng: np.random.Generator) -> Curve:
    return curves.resample(np.roll(contour, rng.integers(len(contour))), count)


def _polygon(contour: Curve, rng: np.random.Generator) -> Curve:
    return _clicks(contour, int(rng.integers(7, 17)), rng)


def _spline(contour: Curve, rng: np.random.Generator) -> Curve:
    return _spline_through(_clicks(contour, int(rng.integers(6, 15)), rng))


def _spline_through(clicks: Curve) -> Curve:
    from scipy.interpolate import CubicSpline

    count = len(clicks)
    spline = CubicSpline(np.arange(count + 1), np.append(clicks, clicks[0]), bc_type="periodic")
    return np.asarray(spline(np.linspace(0, count, 128, endpoint=False)))


def _ellipse(contour: Curve, rng: np.random.Generator) -> Curve:
    centre, covariance = curves.moments(contour)
    variances, axes = np.linalg.eigh(covariance)
    angles = np.linspace(0, 2 * np.pi, 128, endpoint=False)
    circle = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    return centre + curves.from_points(2 * circle * np.sqrt(np.abs(variances)) @ axes.T)


def _freehand(contour: Curve, rng: np.random.Generator) -> Curve:
    """Many hasty clicks, each with an error of its own."""
    clicks = _clicks(contour, int(rng.integers(16, 65)), rng)
    errors = curves.from_points(rng.uniform(-1, 1, (len(clicks), 2)))
    return clicks + errors * rng.uniform(0.04, 0.16) * curves.radius(contour)


def _rescanned(image: Pixels, rng: np.random.Generator) -> Pixels:
    import cv2

    height, width = image.shape
    table = 255 * rng.uniform(0.8, 1.1) * np.linspace(0, 1, 256) ** np.exp(rng.uniform(-0.4, 0.4))
    grains = rng.uniform(-1, 1, (height // 2 + 1, width // 3 + 1)).astype(np.float32)
    speckle = 1 + rng.uniform(0, 0.35) * cv2.resize(grains, (width, height))
    return np.asarray((table[image] * speckle).clip(0, 255).round(), np.uint8)


TOOLS: dict[Tool, Callable[[Curve, np.random.Generator], Curve]] = {
    "polygon": _polygon,
    "spline": _spline,
    "lasso": lambda contour, _: curves.hull(contour),
    "ellipse": _ellipse,
    "freehand": _freehand,
}
