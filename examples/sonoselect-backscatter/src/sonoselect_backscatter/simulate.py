"""Write simulated RF with known scatterers, in OASBUD's format, and a phantom for it.

python -m sonoselect_backscatter.simulate FOLDER [--patients N] [--without-rf N] [--seed N]
"""

import argparse
import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import fft, ndimage
from scipy.io import savemat

from sonoselect import Array, Floats, Mask
from sonoselect_backscatter.oasbud import (
    FIELDS,
    FILE,
    LINE_MM,
    LINES,
    SAMPLE_MM,
    SAMPLING_MHZ,
    b_mode,
    square_mask,
)
from sonoselect_backscatter.phantom import Phantom

B_MODE = "b-mode.csv"
DEPTH = 1000
PULSE_MHZ, BANDWIDTH_MHZ = 6.5, 2.2
BEAM_LINES = 1.5
FOCUS_MM = 11
GAIN, NOISE = 1e5, 0.5
LOSS_STEP = 0.25  # dB/MHz between the attenuated copies that each echo is interpolated from.


@dataclass(frozen=True)
class Medium:
    """Randomly placed scatterers with a Gaussian form factor.

    `strength` is the backscatter coefficient at 5 MHz in 1/(cm sr), `attenuation` is in
    dB/(cm MHz), and `density` is the share of RF samples that hold a scatterer.
    """

    strength: float
    radius_um: float
    attenuation: float = 0.8
    density: float = 1

    def backscatter(self, frequency_mhz: Array) -> Floats:
        """f^4 exp(-0.827 (k a)^2), scaled to `strength`."""
        ka_per_mhz = 2 * np.pi * self.radius_um / 1540
        form = np.exp(-0.827 * ka_per_mhz**2 * (frequency_mhz**2 - 25))
        return np.asarray(self.strength * (frequency_mhz / 5) ** 4 * form)


TISSUE = Medium(3e-3, 40)
REFERENCE = Medium(1e-3, 25, attenuation=0.5)


def echoes(mask: Mask, lesion: Medium, tissue: Medium, rng: np.random.Generator) -> Array:
    """One frame of RF: a pulse, a beam, a focus, attenuation along each line, and noise."""
    length = fft.next_fast_len(len(mask) + 64, real=True)  # So that no pulse wraps round.
    frequency = fft.rfftfreq(length, 1 / SAMPLING_MHZ)[:, None]
    pulse = np.exp(-0.5 * ((frequency - PULSE_MHZ) / BANDWIDTH_MHZ) ** 2)
    attenuation = np.where(mask, lesion.attenuation, tissue.attenuation)
    steps = (2 * np.cumsum(attenuation, axis=0) * SAMPLE_MM / 10 / LOSS_STEP).astype(np.float32)
    spectrum = np.zeros((len(frequency), mask.shape[1]), np.complex64)
    for medium, where in ((lesion, mask), (tissue, ~mask)):
        present = where & (rng.random(mask.shape) < medium.density)
        scatterers = rng.standard_normal(mask.shape, np.float32) * present / medium.density**0.5
        response = pulse * np.sqrt(medium.backscatter(frequency))
        for step in range(int(steps.max()) + 2):
            share = scatterers * np.maximum(1 - np.abs(steps - step), 0)
            if share.any():
                damped = response * 10 ** (-step * LOSS_STEP * frequency / 20)
                spectrum += fft.rfft(share, length, axis=0) * damped.astype(np.float32)
    rf = ndimage.gaussian_filter1d(fft.irfft(spectrum, length, axis=0)[: len(mask)], BEAM_LINES)
    depth_mm = np.arange(len(mask))[:, None] * SAMPLE_MM
    focus = 1 + np.exp(-0.5 * ((depth_mm - FOCUS_MM) / 4) ** 2)
    return np.asarray(np.round(GAIN * focus * rf + rng.normal(0, NOISE, rf.shape)), np.float32)


def contour(radius_mm: float, spiculation: float, rng: np.random.Generator) -> Mask:
    """An oval near the middle of the frame, 1.4 times as wide as its radius is deep."""
    y = (np.arange(DEPTH)[:, None] - DEPTH * rng.uniform(0.45, 0.55)) * SAMPLE_MM
    x = (np.arange(LINES) - LINES * rng.uniform(0.35, 0.65)) * LINE_MM / 1.4
    waves = np.cos(rng.integers(5, 10) * np.arctan2(y, x) + rng.uniform(0, 2 * np.pi))
    return np.asarray(np.hypot(y, x) < radius_mm * (1 + spiculation * waves))


def phantom(rng: np.random.Generator, frames: int = 6) -> Phantom:
    empty = np.zeros((DEPTH, LINES), bool)
    rf = np.hstack([echoes(empty, REFERENCE, REFERENCE, rng) for _ in range(frames)])
    frequency = np.linspace(1, 15, 57)
    known = REFERENCE.backscatter(frequency)
    return Phantom(rf, SAMPLING_MHZ, frequency, known, REFERENCE.attenuation)


def write(
    folder: Path, patients: int = 40, seed: int = 0, without_rf: int = 0
) -> dict[str, Medium]:
    """Write OASBUD.mat and phantom.npz, and return each id's true lesion.

    Every other lesion is malignant, with larger and sparser scatterers and a rougher contour.
    `without_rf` more patients keep only their B-mode images, which b-mode.csv lists.
    """
    rng, truth = np.random.default_rng(seed), {}
    rows = np.empty((1, patients + without_rf), [(name, object) for name in FIELDS])
    for number in range(patients + without_rf):
        malignant = number % 2
        lesion = truth[f"simulated{number:03}"] = Medium(
            strength=10 ** rng.uniform(-3.5, -3),
            radius_um=rng.uniform(20, 45) + 20 * malignant,
            density=rng.uniform(0.03, 0.2) if malignant else rng.uniform(0.1, 1),
        )
        spiculation = rng.uniform(0, 0.08) + 0.04 * malignant
        masks = [contour(rng.uniform(4, 6), spiculation, rng) for _ in range(2)]
        frames = [echoes(mask, lesion, TISSUE, rng) for mask in masks]
        birads = str(rng.choice(["3", "4a", "4b", "4c", "5"][malignant : 4 + malignant]))
        rows[0, number] = (f"simulated{number:03}", *frames, *masks, birads, malignant)
    folder.mkdir(parents=True, exist_ok=True)
    savemat(folder / FILE, {"data": rows[:, :patients]})
    if without_rf:
        _write_b_mode(folder, rows[0, patients:])
    phantom(rng).write(folder / "phantom.npz")
    return truth


def _write_b_mode(folder: Path, rows: Array) -> None:
    lines = ["image,mask,label,patient,pixel_size_mm"]
    for row, plane in itertools.product(rows, "12"):
        image, mask = (f"{row['id']}_{plane}{end}.png" for end in ("", "_mask"))
        Image.fromarray(b_mode(row[f"rf{plane}"])).save(folder / image)
        Image.fromarray(square_mask(row[f"roi{plane}"])).save(folder / mask)
        lines.append(f"{image},{mask},{row['class']},{row['id']},{LINE_MM}")
    (folder / B_MODE).write_text("\n".join(lines))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--patients", type=int, default=40)
    parser.add_argument("--without-rf", type=int, default=0)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if taken := [
        name for name in (FILE, B_MODE, "phantom.npz") if (arguments.folder / name).exists()
    ]:
        parser.error(f"{arguments.folder / taken[0]} exists, and may be real. Give another folder.")
    write(arguments.folder, arguments.patients, arguments.seed, arguments.without_rf)


if __name__ == "__main__":
    main()
