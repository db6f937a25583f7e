"""Closed curves as arrays of x + iy, clockwise on the screen, so that their area is positive."""

import math

import numpy as np
from numpy.typing import NDArray

from sonoselect import Array, Floats, Mask, Scan

Curve = NDArray[np.complex128]
TRACED_POINTS = 512


def trace(scan: Scan) -> Curve:
    """The contour of the mask's largest part, at even steps and without the pixels' staircase."""
    import cv2

    rows, columns = box = scan.box()
    # At twice the size, even a single pixel has a contour that encloses something.
    doubled = scan.lesion[box].repeat(2, axis=0).repeat(2, axis=1).view(np.uint8)
    contours, _ = cv2.findContours(doubled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    curve = from_points(max(contours, key=cv2.contourArea))[::-1] / 2
    curve = resample(curve + complex(columns.start - 0.25, rows.start - 0.25), TRACED_POINTS)
    return resample(smooth(curve, min(0.7, 0.1 * radius(curve))), TRACED_POINTS)


def fill(curve: Curve, shape: tuple[int, ...]) -> Mask:
    """The pixels that the curve encloses or touches."""
    import cv2

    mask = np.zeros(shape, np.uint8)
    cv2.fillPoly(mask, [to_points(curve).round().astype(np.int32)], 1)
    return mask.view(bool)


def to_points(curve: Curve) -> Array:
    return np.stack([curve.real, curve.imag], axis=1).astype(np.float32)


def from_points(points: Array) -> Curve:
    x, y = points.reshape(-1, 2).T.astype(float)
    return np.asarray(x + 1j * y)


def steps(curve: Curve) -> Curve:
    return np.diff(curve, append=curve[:1])


def length(curve: Curve) -> float:
    return float(np.abs(steps(curve)).sum())


def area(curve: Curve) -> float:
    return abs(float((curve.conj() * steps(curve)).imag.sum())) / 2


def radius(curve: Curve) -> float:
    """That of the disc with the same area."""
    return math.sqrt(area(curve) / math.pi) + 1e-9


def resample(curve: Curve, count: int) -> Curve:
    """`count` points at even steps along the curve."""
    walked = np.concatenate([[0], np.cumsum(np.abs(steps(curve)) + 1e-12)])
    stops = np.arange(count) * walked[-1] / count
    return np.asarray(np.interp(stops, walked, np.append(curve, curve[0])), complex)


def smooth(curve: Curve, sigma: float) -> Curve:
    """A Gaussian along an evenly sampled curve; `sigma` is a length."""
    frequencies = np.fft.fftfreq(len(curve), length(curve) / len(curve) + 1e-12)
    return np.fft.ifft(np.fft.fft(curve) * np.exp(-2 * (np.pi * frequencies * sigma) ** 2))


def normals(curve: Curve) -> Curve:
    """Unit vectors that point outwards."""
    forward = steps(curve)
    tangents = forward + np.roll(forward, 1)
    return np.asarray(-1j * tangents / (np.abs(tangents) + 1e-12))


def turns(curve: Curve) -> Floats:
    """The change of direction at each point, in radians; negative where it is concave."""
    forward = steps(curve)
    return np.asarray(np.angle(forward * np.roll(forward, 1).conj()), float)


def hull(curve: Curve) -> Curve:
    import cv2

    return from_points(cv2.convexHull(to_points(curve)))


def moments(curve: Curve) -> tuple[complex, Floats]:
    """The centre of the enclosed region, and its covariance in x and y."""
    start = curve - curve.mean()
    stop = np.roll(start, -1)
    shares = (start.conj() * stop).imag
    shares = shares / (shares.sum() or 1)
    centre = complex(shares @ (start + stop) / 3)
    corners = np.concatenate([start, stop, start + stop])
    xy, middle = np.array([corners.real, corners.imag]), np.array([centre.real, centre.imag])
    covariance = (xy * np.tile(shares, 3)) @ xy.T / 12 - np.outer(middle, middle)
    return centre + complex(curve.mean()), covariance


def sectors(outwards: Curve) -> dict[str, Floats]:
    """Weights that average over the parts that face the probe, the sides and the chest wall."""
    facing = {
        "anterior": np.minimum(outwards.imag, 0) ** 2,
        "lateral": outwards.real**2,
        "posterior": np.maximum(outwards.imag, 0) ** 2,
    }
    return {name: (share + 1e-9) / (share + 1e-9).sum() for name, share in facing.items()}
