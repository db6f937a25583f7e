"""The normalised region of interest: the lesion at one size and contrast, whatever the zoom."""

from dataclasses import dataclass, replace

import numpy as np

from sonoselect import Array, Floats, Ints, Options, Scan
from sonoselect_plugins.descriptors import curves
from sonoselect_plugins.descriptors.curves import Curve

RADIUS = 32  # Of every lesion, in the normalised region's pixels.
POINTS = 128
SURROUNDINGS = 20
SNAP_OFFSETS = np.arange(-14, 11)  # Contours are more often too loose than too tight.
SNAP_HARMONICS = 4
SNAP_DISTANCE_PENALTY, SNAP_BEND_PENALTY = 0.006, 0.35


@dataclass(frozen=True, eq=False)
class Region:
    """`grey` is 0 and 1 at the 5th and 95th percentile of the lesion and its surroundings.

    `zoom` is its pixels for each of the scan's, and `corner` is where it starts in the scan.
    """

    grey: Array
    contour: Curve
    zoom: float
    corner: complex

    def in_scan(self, curve: Curve) -> Curve:
        return (curve + 0.5 + 0.5j) / self.zoom - 0.5 - 0.5j + self.corner


class DescriptorOptions(Options):
    """Options of the extractors of BI-RADS descriptors."""

    snap: bool = False
    """Keep only the rough course of the drawn contour, and follow the image's edge near it."""

    def region(self, scan: Scan) -> Region:
        drawn = normalised_region(scan)
        return replace(drawn, contour=snapped(drawn)) if self.snap else drawn


def normalised_region(scan: Scan) -> Region:
    import cv2

    contour = curves.trace(scan)
    radius = max(curves.radius(contour), 2)
    left, top = (
        max(int(edge), 0)
        for edge in (contour.real.min() - 1.2 * radius, contour.imag.min() - radius)
    )
    right, bottom = int(contour.real.max() + 1.2 * radius), int(contour.imag.max() + 1.5 * radius)
    part = scan.image[top : bottom + 1, left : right + 1].astype(np.float32)
    # A strip of a picture must not shrink to nothing.
    zoom, corner = max(RADIUS / radius, 1 / min(part.shape)), complex(left, top)
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
    grey = blur(cv2.resize(part, None, fx=zoom, fy=zoom, interpolation=method), 0.7)
    contour = np.asarray((contour - corner + 0.5 + 0.5j) * zoom - 0.5 - 0.5j, complex)
    low, high = np.percentile(grey[distances(contour, grey.shape) < SURROUNDINGS], [5, 95])
    # The limits keep burnt-in calipers and letters from outweighing tissue.
    grey = ((grey - low) / (high - low + 1)).clip(-0.2, 1.2).astype(np.float32)
    return Region(grey, contour, zoom, corner)


def snapped(region: Region) -> Curve:
    """The smooth path of steepest brightening outwards, near the contour's first harmonics."""
    spectrum = np.fft.fft(curves.resample(curves.smooth(region.contour, 0.1 * RADIUS), POINTS))
    spectrum[SNAP_HARMONICS + 1 : -SNAP_HARMONICS] = 0
    rough = curves.resample(np.fft.ifft(spectrum), POINTS)
    outwards = curves.normals(rough)
    profiles = sample(blur(region.grey, 1.2), rough[:, None] + outwards[:, None] * SNAP_OFFSETS)
    slopes = np.gradient(profiles, axis=1)
    gains = slopes / (np.abs(slopes).mean() + 1e-4) - SNAP_DISTANCE_PENALTY * SNAP_OFFSETS**2
    offsets = along(SNAP_OFFSETS[_best_path(gains)].astype(float), 1)
    return curves.resample(rough + outwards * offsets, 2 * POINTS)


def _best_path(gains: Floats) -> Ints:
    """Viterbi's column for each row. Running on past both ends all but closes the loop."""
    overlap, columns = len(gains) // 8, np.arange(gains.shape[1])
    bends = SNAP_BEND_PENALTY * (columns[:, None] - columns) ** 2
    total, origins = np.zeros(len(columns)), []
    for row in np.concatenate([gains[-overlap:], gains, gains[:overlap]]):
        options = total - bends
        origins.append(origin := options.argmax(axis=1))
        total = options[columns, origin] + row
    path = [total.argmax()]
    for origin in origins[:0:-1]:
        path.append(origin[path[-1]])
    return np.array(path[::-1][overlap:-overlap])


def distances(contour: Curve, shape: tuple[int, ...]) -> Array:
    """From each pixel to the smoothed contour, negative inside. At least one pixel is inside."""
    import cv2

    inside = curves.fill(curves.smooth(contour, 0.1 * RADIUS), shape).view(np.uint8)
    if not inside.any():
        inside[shape[0] // 2, shape[1] // 2] = 1
    outer, inner = (cv2.distanceTransform(side, cv2.DIST_L2, 3) for side in (1 - inside, inside))
    return np.asarray(outer - np.minimum(inner, 4 * RADIUS))


def orientation(grey: Array) -> Array:
    """The tissue's direction: coherence x exp(2i x angle of the gradient). Level layers are -1."""
    import cv2

    across, down = (cv2.Sobel(grey, -1, *order) / 8 for order in ((1, 0), (0, 1)))
    energy = blur(across**2 + down**2, 2) + 1e-6
    return np.asarray((blur(across**2 - down**2, 2) + 2j * blur(across * down, 2)) / energy)


def blur(values: Array, sigma: float) -> Array:
    import cv2

    return cv2.GaussianBlur(values, (0, 0), sigma)


def along(values: Array, sigma: float) -> Array:
    """A Gaussian around the contour, which is the first axis."""
    damping = np.exp(-2 * (np.pi * sigma * np.fft.rfftfreq(len(values))) ** 2)
    return np.fft.irfft(np.fft.rfft(values.T) * damping, len(values)).T


def sample(values: Array, places: Curve) -> Array:
    """Interpolated; beyond the picture, its nearest pixel."""
    import cv2

    if np.iscomplexobj(values):
        return np.asarray(sample(values.real, places) + 1j * sample(values.imag, places))
    x, y = places.real.astype(np.float32), places.imag.astype(np.float32)
    return cv2.remap(values, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
