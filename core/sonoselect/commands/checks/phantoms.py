"""Small drawn scans whose classes any working classifier can tell apart."""

import numpy as np

from sonoselect.base.extractor import Extractor
from sonoselect.base.samples import Sample, Scan

PATIENTS = 30
FEATURES = "check-features"


def phantoms() -> list[Sample]:
    """Malignant ones are darker, larger, taller and star-shaped. Sizes of pictures differ."""
    rng, samples = np.random.default_rng(0), []
    for number in range(2 * PATIENTS):
        malignant = number // 2 % 2 == 1
        shape = 96 + 8 * (number % 3), 112
        y, x = np.indices(shape) - rng.uniform(44, 52, (2, 1, 1))
        y /= rng.uniform(1, 1.1) if malignant else rng.uniform(0.55, 0.7)
        spikes = 1 + 0.25 * malignant * np.cos(7 * np.arctan2(y, x) + number)
        mask = np.hypot(y, x) < rng.uniform(20, 24) * (1 + 0.1 * malignant) * spikes
        level = np.where(mask, 20 if malignant else 70, 120)
        samples.append(
            Sample(
                name=f"phantom-{number}",
                image=(level * rng.gamma(12, 1 / 12, shape)).clip(0, 255).astype(np.uint8),
                masks=(mask,),
                label="malignant" if malignant else "benign",
                patient=str(number // 2),
                birads="5" if malignant else "2",
                pixel_size_mm=0.1,
                scanner="AB"[number // 4 % 2],
            )
        )
    return samples


class PhantomFeatures(Extractor):
    """Given to a component whose `features` are left to the user."""

    name = FEATURES

    def extract(self, scan: Scan) -> dict[str, float]:
        height, width = scan.lesion[scan.box()].shape
        inside = scan.image[scan.lesion]
        return {"echo": inside.mean(), "spread": inside.std(), "tallness": height / width}
