"""Spectral and envelope parameters of RF data, by the reference phantom method."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from sonoselect import Array, Extractor, Floats, Mask, Scan, SonoselectError
from sonoselect_backscatter.phantom import Phantom

GUARD_MM = 0.3  # This near the contour, pulse and beam mix the echoes of both sides.
FREQUENCIES = 24
SILENCE = 1e-20


class Backscatter(Extractor):
    """The lesion's backscatter spectrum, and Nakagami parameters inside and around it."""

    name = "backscatter"

    phantom: Path
    """An .npz file of a reference phantom, recorded with the same probe and settings."""
    band_mhz: tuple[float, float] = (4.0, 9.0)
    """The frequencies that are used. Keep within the probe's bandwidth."""
    window: int = Field(default=128, ge=16, multiple_of=4)
    """RF samples in each spectrum."""
    tissue_attenuation: float = Field(default=0.8, ge=0, le=5)
    """Assumed outside the lesion, in dB/(cm MHz)."""
    lesion_attenuation: float = Field(default=0.8, ge=0, le=5)
    """Assumed within the lesion, in dB/(cm MHz)."""
    rim_mm: float = Field(default=2.0, gt=GUARD_MM)
    """How far the region around the lesion reaches."""

    @model_validator(mode="after")
    def _calibrated(self) -> Self:
        try:
            phantom = Phantom.read(self.phantom)
        except SonoselectError as error:
            raise ValueError(str(error).rstrip(".")) from error
        low, high = phantom.frequency_mhz[[0, -1]]
        if not low <= self.band_mhz[0] < self.band_mhz[1] <= high:
            raise ValueError(f"band_mhz must rise, within the phantom's {low:g} to {high:g} MHz")
        return self

    def needs_extras(self) -> list[str]:
        return ["rf"]

    def extract(self, scan: Scan) -> dict[str, float]:
        return self.extract_batch([scan])[0]

    def extract_batch(self, scans: Sequence[Scan]) -> list[dict[str, float]]:
        reference = _Reference(Phantom.read(self.phantom), self)
        return [self._features(scan, reference) for scan in scans]

    def _features(self, scan: Scan, reference: "_Reference") -> dict[str, float]:
        rf = _rf(scan, reference.phantom, self.window)
        lesion, inside, rim = _regions(scan, self.rim_mm)
        attenuation = np.where(lesion, self.lesion_attenuation, self.tissue_attenuation)
        excess = np.cumsum(attenuation - reference.phantom.attenuation, axis=0)
        # What an echo loses beyond the phantom's, there and back, in dB/MHz.
        loss = 2 * excess * scan.extras["sample_mm"] / 10

        coefficient = reference.backscatter_coefficient(rf, inside, loss)
        slope, intercept = np.polyfit(reference.frequency, decibels(coefficient), 1)
        features = {
            "slope": slope,
            "intercept": intercept,
            "midband": intercept + slope * sum(self.band_mhz) / 2,
            "coefficient": float(decibels(coefficient.mean())),
        }
        intensity = reference.relative_intensity(rf, loss)
        for name, region in (("inside", inside), ("rim", rim)):
            features[f"nakagami_m_{name}"] = nakagami_m(intensity[region])
            features[f"nakagami_omega_{name}"] = float(decibels(intensity[region].mean()))
        return features


class _Reference:
    """What the phantom says of the probe, depth by depth. Ratios to it cancel pulse and focus."""

    def __init__(self, phantom: Phantom, options: Backscatter) -> None:
        from scipy.ndimage import uniform_filter1d

        self.phantom, self.window, self.step = phantom, options.window, options.window // 4
        low, high = options.band_mhz
        self.frequency = low + (high - low) * (np.arange(FREQUENCIES) + 0.5) / FREQUENCIES
        # An FFT's own frequencies would move the band's edges, and with them the fitted line.
        cycles = np.outer(np.arange(self.window) / phantom.sampling_mhz, self.frequency)
        self.transform = np.hanning(self.window)[:, None] * np.exp(-2j * np.pi * cycles)
        self.power = self._spectra(self._gates(phantom.rf)).mean(axis=1) + SILENCE
        known = np.log(phantom.frequency_mhz), np.log(phantom.backscatter)
        self.coefficient = np.exp(np.interp(np.log(self.frequency), *known))
        self.intensity = uniform_filter1d(_intensity(phantom.rf).mean(axis=1), self.window)
        middles = np.arange(len(self.power)) * self.step + self.window // 2
        centroids = self.power @ self.frequency / self.power.sum(axis=1)
        self.centroid = np.interp(np.arange(len(phantom.rf)), middles, centroids)

    def backscatter_coefficient(self, rf: Array, region: Mask, loss: Floats) -> Floats:
        """In 1/(cm sr) at each frequency, from the gates that lie most wholly in the region."""
        cover = self._gates(region).sum(axis=2)
        gate, line = np.nonzero(cover == cover.max())
        ratio = self._spectra(self._gates(rf)[gate, line]) / self.power[gate]
        lost = loss[gate * self.step + self.window // 2, line, None] * self.frequency
        return np.asarray(self.coefficient * (ratio * 10 ** (lost / 10)).mean(axis=0))

    def relative_intensity(self, rf: Array, loss: Floats) -> Floats:
        """The squared envelope over the phantom's. A trend with depth would pass for a lower m."""
        gain = 10 ** (loss * self.centroid[: len(rf), None] / 10)
        return np.asarray(_intensity(rf) * gain / (self.intensity[: len(rf), None] + SILENCE))

    def _gates(self, values: Array) -> Array:
        """Gates x lines x samples."""
        return np.lib.stride_tricks.sliding_window_view(values, self.window, axis=0)[:: self.step]

    def _spectra(self, gates: Array) -> Floats:
        return np.asarray((gates @ self.transform.real) ** 2 + (gates @ self.transform.imag) ** 2)


def nakagami_m(intensity: Floats) -> float:
    """mean(I)^2 / var(I) of the squared envelope: 1 for fully developed speckle, 0 for silence."""
    return float(intensity.mean() ** 2 / (intensity.var() + SILENCE))


def decibels(power: Array) -> Floats:
    return np.asarray(10 * np.log10(power + SILENCE))


def _intensity(rf: Array) -> Floats:
    from scipy.signal import hilbert

    return np.asarray(np.abs(hilbert(rf, axis=0)) ** 2, float)


def _rf(scan: Scan, phantom: Phantom, window: int) -> Array:
    if "rf" not in scan.extras:
        raise SonoselectError(
            "the scan has no RF data. Use a loader that reads it, as oasbud does."
        )
    rf: Array = scan.extras["rf"]
    if scan.extras["sampling_mhz"] != phantom.sampling_mhz or len(rf) > len(phantom.rf):
        raise SonoselectError(
            f"the scan has {len(rf)} samples at {scan.extras['sampling_mhz']:g} MHz, and the "
            f"phantom {len(phantom.rf)} at {phantom.sampling_mhz:g}. Record the phantom at the "
            "same rate, and at least as deep."
        )
    if len(rf) < window:
        raise SonoselectError(f"the scan has only {len(rf)} RF samples a line. Lower `window`.")
    return rf


def _regions(scan: Scan, rim_mm: float) -> tuple[Mask, Mask, Mask]:
    """On the RF's grid: the lesion, its inside and its rim. An empty one becomes the lesion."""
    from scipy.ndimage import distance_transform_edt

    depth, lines = scan.extras["rf"].shape
    frame_mm = np.array([depth * scan.extras["sample_mm"], lines * scan.extras["line_mm"]])
    pixel_mm = scan.pixel_size_mm or scan.extras["line_mm"]
    if np.abs(frame_mm / pixel_mm - scan.image.shape).max() > 1:
        raise SonoselectError(
            "the picture no longer covers the RF data. Turn off `preprocess.square` and "
            "`preprocess.crop_screen`."
        )
    height, width = scan.image.shape
    nearest = np.ix_(
        (2 * np.arange(depth) + 1) * height // (2 * depth),
        (2 * np.arange(lines) + 1) * width // (2 * lines),
    )
    lesion = scan.lesion[nearest]
    within, beyond = (distance_transform_edt(m, pixel_mm) for m in (scan.lesion, ~scan.lesion))
    inside, rim = (within > GUARD_MM)[nearest], ((beyond > GUARD_MM) & (beyond <= rim_mm))[nearest]
    return lesion, inside if inside.any() else lesion, rim if rim.any() else lesion
