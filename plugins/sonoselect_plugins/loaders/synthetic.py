"""Simulated scans, in which there is a right classifier to choose."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pydantic import Field

from sonoselect import Array, Floats, Loaded, Loader, Mask, Note, Pixels, Sample

SIDE = 160
PIXEL_MM = 0.2
OVERSAMPLING = 4  # RF samples to a pixel, along the beam.
CYCLES_PER_SAMPLE = 0.25
DYNAMIC_RANGE_DB = 55
SHADOWED, NOISY = 0.4, 0.4


class Synthetic(Loader):
    """Simulated ultrasound: scatterers, a pulse, RF, its envelope and log compression.

    Malignant lesions are more spiculated and have sparser scatterers. A shadow makes some contours
    guesswork, and noise drowns some textures. Each patient has two views.
    """

    name = "synthetic"
    title = "synthetic"
    needs_path = False

    patients: int = Field(200, ge=2, le=50_000)
    """How many; two in five have cancer."""
    seed: int = Field(0, ge=0)
    """Another seed gives other patients."""

    def load(self, path: Path) -> Iterator[Loaded]:
        yield Note("These scans are synthetic. Their results say nothing of real patients.")
        for number in range(self.patients):
            rng = np.random.default_rng([self.seed, number])
            malignant, patient = number % 5 in (1, 3), f"s{self.seed}p{number:04}"
            grade = int(np.digitize(rng.normal(1.5 * malignant), [-0.5, 0.6, 1.8]))
            for view in "ab":
                image, mask = simulate(malignant, rng)
                yield Sample(
                    name=f"{patient}{view}",
                    image=image,
                    masks=(mask,),
                    label="malignant" if malignant else "benign",
                    patient=patient,
                    lesion=patient,
                    birads="2345"[grade],
                    pixel_size_mm=PIXEL_MM,
                    scanner="AB"[number % 2],
                    fold=str(number // 5 % 5 + 1),
                )


def simulate(malignant: bool, rng: np.random.Generator) -> tuple[Pixels, Mask]:
    """One scan, and the contour as it would be drawn on it."""
    luck = rng.random()
    shadowed, noisy = luck < SHADOWED, luck > 1 - NOISY
    centre, radius = rng.uniform(0.42, 0.55, 2) * SIDE, rng.uniform(24, 32)
    lesion = _contour(centre, radius, malignant, rng)
    drawn = _contour(centre, radius, rng.random() < 0.5, rng) if shadowed else lesion

    # Under noise the tissue must tell nothing, or a classifier would read it through the noise.
    sparse = rng.random() < 0.5 if noisy else malignant
    density = np.where(lesion, rng.uniform(0.02, 0.06) if sparse else rng.uniform(0.3, 1), 1)
    strength = np.where(lesion, rng.uniform(0.12, 0.2), 1) / np.sqrt(density)
    if shadowed:
        behind = np.maximum.accumulate(lesion, axis=0) & ~lesion
        strength = np.where(behind, 0.02, strength)
    shape = SIDE * OVERSAMPLING, SIDE
    present = rng.random(shape, np.float32) < density.repeat(OVERSAMPLING, axis=0)
    scatterers = rng.standard_normal(shape, np.float32) * strength.repeat(OVERSAMPLING, axis=0)
    envelope = _envelope(scatterers * present, 0.3 if noisy else 0.003, rng)[::OVERSAMPLING]
    decibels = 20 * np.log10(envelope / 30 + 1e-9) + rng.uniform(-2, 2)
    return (255 * (1 + decibels / DYNAMIC_RANGE_DB)).clip(0, 255).astype(np.uint8), drawn


def _contour(centre: Floats, radius: float, spiculated: bool, rng: np.random.Generator) -> Mask:
    y, x = np.indices((SIDE, SIDE), np.float32) - centre[:, None, None].astype(np.float32)
    y /= rng.uniform(0.65, 0.9)
    harmonics = np.arange(2, 12)
    roughness = rng.uniform(0.03, 0.06) if spiculated else rng.uniform(0.003, 0.025)
    angles = np.linspace(-np.pi, np.pi, 360)
    waves = np.cos(np.outer(angles, harmonics) + rng.uniform(0, 2 * np.pi, len(harmonics)))
    edge = radius * (1 + roughness * waves.sum(axis=1))
    inside: Mask = np.hypot(y, x) < np.interp(np.arctan2(y, x), angles, edge)
    return inside


def _envelope(scatterers: Array, noise: float, rng: np.random.Generator) -> Array:
    """The echo's magnitude. RF is the real part of the scatterers convolved with the pulse."""
    import cv2

    time, beam = np.arange(-12, 13), np.exp(-0.5 * (np.arange(-4, 5) / 1.2) ** 2)
    pulse = np.exp(-0.5 * (time / 4) ** 2 + 2j * np.pi * CYCLES_PER_SAMPLE * time)
    pulse, beam = pulse / np.linalg.norm(pulse), beam / np.linalg.norm(beam)
    rf, quadrature = (
        cv2.sepFilter2D(scatterers.astype(np.float32), -1, beam, np.ascontiguousarray(part))
        + noise * rng.standard_normal(scatterers.shape, np.float32)
        for part in (pulse.real, pulse.imag)
    )
    return np.asarray(np.hypot(rf, quadrature))
