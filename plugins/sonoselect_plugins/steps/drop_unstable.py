"""Features that depend on just where the contour was drawn."""

from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from sonoselect import Floats, Ints, Perturbation, Scan, Scans, SonoselectError
from sonoselect_plugins.steps.selection import FeatureSelection, varies

FEWEST_READ_TWICE = 10
KNOTS = 7  # Along each side of the lesion's box, between which the displacement is smooth.


class DropUnstable(FeatureSelection):
    """Drops features whose intraclass correlation (ICC) between masks of one lesion is low."""

    name = "drop-unstable"

    between: Literal["perturbations", "readers"] = "perturbations"
    """Compare each mask with perturbed copies of it, or with the manifest's `second_mask`."""
    min_icc: float = Field(0.75, gt=0, le=1)
    """The lowest ICC that is kept: two-way random effects, absolute agreement, single rater."""
    copies: int = Field(2, ge=1, le=20)
    """Perturbed masks for each scan. Their features are computed once, and cached."""
    amount: float = Field(0.05, gt=0, le=0.5)
    """How far a perturbed contour typically moves, as a share of the lesion's radius."""

    def choose(self, scans: Scans, labels: Ints) -> Ints:
        agreement = icc(np.array([each.features().values for each in self._readings(scans)]))
        if agreement.max() < self.min_icc:
            raise SonoselectError(
                f"no feature has an ICC of {self.min_icc}; the highest is {agreement.max():.2f}. "
                "Lower `min_icc`, or add another extractor."
            )
        return np.flatnonzero(agreement >= self.min_icc)

    def _readings(self, scans: Scans) -> list[Scans]:
        if self.between == "perturbations":
            deformations = (Deform(amount=self.amount, seed=n) for n in range(self.copies))
            return [scans, *map(scans.perturbed, deformations)]
        first, second = scans.read_twice()
        if len(first) < FEWEST_READ_TWICE:
            raise SonoselectError(
                f"{len(first)} of {len(scans)} training scans have a `second_mask`, and an ICC "
                f"needs {FEWEST_READ_TWICE} in every fold. Add more to the manifest, or set "
                'between = "perturbations".'
            )
        return [first, second]


def icc(ratings: Floats) -> Floats:
    """Shrout and Fleiss's ICC(2,1) of raters x subjects x features; 0 for a constant feature."""
    raters, subjects, features = ratings.shape
    if subjects < 2:
        return np.zeros(features)
    centred = ratings - ratings.mean(axis=(0, 1))
    by_subject, by_rater = centred.mean(axis=0), centred.mean(axis=1)
    residuals = centred - by_subject - by_rater[:, None]
    between_subjects = raters * (by_subject**2).sum(axis=0) / (subjects - 1)
    between_raters = subjects * (by_rater**2).sum(axis=0) / (raters - 1)
    error = (residuals**2).sum(axis=(0, 1)) / ((subjects - 1) * (raters - 1))
    total = between_subjects + (raters - 1) * error + raters * (between_raters - error) / subjects
    defined = varies(ratings.reshape(-1, features)) & (total > 0)
    return np.asarray(
        np.divide(between_subjects - error, total, out=np.zeros(features), where=defined)
    )


class Deform(Perturbation):
    """The mask grown or shrunk, and bent by a smooth random displacement."""

    amount: float

    def apply(self, scan: Scan, rng: np.random.Generator) -> Scan:
        import cv2

        if scan.mask is None:
            return scan
        radius = np.sqrt(np.count_nonzero(scan.mask) / np.pi)
        box = scan.box(int(5 * self.amount * radius) + 1)
        height, width = scan.mask[box].shape
        rows, columns = np.indices((height, width), np.float32)
        knots = rng.normal(0, self.amount * radius, (2, KNOTS, KNOTS)).astype(np.float32)
        down, across = (
            cv2.resize(k, (width, height), interpolation=cv2.INTER_CUBIC) for k in knots
        )
        shrink = rng.normal(0, self.amount)
        down += rows + shrink * (rows - (height - 1) / 2)
        across += columns + shrink * (columns - (width - 1) / 2)
        mask = np.zeros_like(scan.mask)
        mask[box] = cv2.remap(scan.mask[box] * np.uint8(255), across, down, cv2.INTER_LINEAR) > 127
        return replace(scan, mask=mask) if mask.any() else scan
