"""Harmonisation of features between scanners or sites (Johnson, Li and Rabinovic's ComBat)."""

from typing import Any, Literal

import numpy as np
from pydantic import Field

from sonoselect import (
    Array,
    Context,
    Features,
    Floats,
    Ints,
    Mask,
    Scans,
    SonoselectError,
    Step,
    column_key,
    some,
)
from sonoselect_plugins.steps.selection import standardised, varies

FEWEST_TO_ADAPT = 20
TOLERANCE, MOST_ROUNDS = 1e-6, 100


class Combat(Step):
    """ComBat: gives each feature the same mean and spread on every scanner, within each class."""

    name = "combat"
    citation = "Johnson WE, Li C, Rabinovic A. Biostatistics 2007;8:118-127."

    by: str = "scanner"
    """The column that names each scan's batch: "scanner", "site", "source" or one of your own."""
    unknown: Literal["refuse", "unchanged", "adapt"] = "refuse"
    """For a batch that was not in training, or a blank: stop, or leave its features as they are.
    "adapt" estimates a new batch's mean and spread from 20 or more of its scans, without labels,
    so each answer then depends on the other scans that are predicted with it."""
    min_patients: int = Field(5, ge=2)
    """A training batch with fewer patients is too small to estimate, and is left as it is."""
    skip: list[str] = ["columns"]
    """Extractors whose features are left as they are, such as age. So is any with two values."""

    def needs_columns(self) -> list[str]:
        return [column_key(self.by)]

    def fit(self, scans: Scans, labels: Ints, context: Context) -> Any:
        features, batches = scans.features(), self._batches(scans)
        columns = self._harmonised_columns(features)
        values = features.values[:, columns]
        names = sorted(set(batches.tolist()) - {""})
        patients = np.array([len(set(context.groups[batches == name])) for name in names])
        large = np.flatnonzero(patients >= self.min_patients)
        scales = np.ones((len(names), len(columns)))
        shifts = np.zeros_like(scales)
        if len(large) > 1 and len(columns):
            membership = batches[:, None] == np.array(names)[large]
            rows = membership.any(axis=1)
            scales[large], shifts[large] = estimate(values[rows], membership[rows], labels[rows])
        for name, scale, shift in zip(names, scales, shifts, strict=True):
            values[batches == name] = values[batches == name] * scale + shift
        return {
            "columns": columns,
            "batches": names,
            "scales": scales,
            "shifts": shifts,
            "mean": values.mean(axis=0),
            "spread": values.std(axis=0),
        }

    def transform(self, model: Any, features: Features, scans: Scans) -> Features:
        values, batches = features.values.copy(), self._batches(scans)
        for name in np.unique(batches).tolist():
            cells = np.ix_(batches == name, model["columns"])
            if name in model["batches"]:
                index = model["batches"].index(name)
                values[cells] = values[cells] * model["scales"][index] + model["shifts"][index]
            elif self.unknown == "adapt" and name:
                values[cells] = self._adapted(model, values[cells], name)
            elif self.unknown != "unchanged":
                raise self._refusal(name, len(values[cells]), model["batches"])
        return Features(features.names, values)

    def _batches(self, scans: Scans) -> Array:
        """Names that differ only in case or spaces are one batch."""
        cells = scans.column(self.needs_columns()[0])
        return np.array([" ".join(cell.casefold().split()) for cell in cells], str)

    def _harmonised_columns(self, features: Features) -> Ints:
        values, prefixes = features.values, tuple(f"{name}_" for name in self.skip)
        skipped = np.array([name.startswith(prefixes) for name in features.names])
        between = (values > values.min(axis=0)) & (values < values.max(axis=0))
        return np.flatnonzero(~skipped & varies(values) & between.any(axis=0))

    def _adapted(self, model: Any, values: Floats, name: str) -> Floats:
        if len(values) < FEWEST_TO_ADAPT:
            raise SonoselectError(
                f'combat: adapting to the {self.by} "{name}" takes {FEWEST_TO_ADAPT} of its scans '
                f'at once, and got {len(values)}. Give more, or train with unknown = "unchanged".'
            )
        return np.asarray(standardised(values) * model["spread"] + model["mean"])

    def _refusal(self, name: str, count: int, known: list[str]) -> SonoselectError:
        remedy = 'train with unknown = "unchanged", to leave such scans as they are'
        if not name:
            return SonoselectError(
                f"combat: {count} scans have no {self.by}. Fill in that column, name another with "
                f"`by`, or {remedy}."
            )
        return SonoselectError(
            f'combat: no training scan has the {self.by} "{name}"; they have {some(known)}. Check '
            f'the spelling; or {remedy}; or with unknown = "adapt", to estimate from those scans.'
        )


def estimate(values: Floats, batches: Mask, labels: Ints) -> tuple[Floats, Floats]:
    """The scale and shift, batches x features, that harmonise them. `batches` is scans x batches.

    The class is a covariate, so a scanner that sees more cancers does not lose that difference. A
    new scan's class is unknown, so its batch's share of each class stands in for it. Training scans
    are treated alike, or their labels would be written into their features.
    """
    classes = labels[:, None] == np.unique(labels)[1:]
    design = np.hstack([batches, classes], dtype=float)
    effects, _, rank, _ = np.linalg.lstsq(design, values)
    if rank < design.shape[1]:
        raise SonoselectError(
            "the batch gives the class away, so the two effects cannot be told apart. Add scans "
            "until a batch has more than one class, or remove this step."
        )
    sizes = batches.sum(axis=0)
    batch_effects, class_effects = effects[: len(sizes)], effects[len(sizes) :]
    grand_mean = sizes @ batch_effects / len(values)
    spread = np.sqrt(np.mean((values - design @ effects) ** 2, axis=0))
    # A feature that batch and class explain entirely has no spread to standardise by.
    spread = np.maximum(spread, 1e-6 * values.std(axis=0))
    scores = (values - grand_mean - classes @ class_effects) / spread

    scales, shifts = [], []
    for rows in batches.T:
        location, variance = shrunk(scores[rows])
        expected = grand_mean + classes[rows].mean(axis=0) @ class_effects
        scales.append(1 / np.sqrt(variance))
        shifts.append(expected - (expected + location * spread) * scales[-1])
    return np.array(scales), np.array(shifts)


def shrunk(scores: Floats) -> tuple[Floats, Floats]:
    """One batch's mean and variance of each feature, drawn towards those of the other features by
    empirical Bayes: a normal prior for the means, and an inverse gamma prior for the variances."""
    count, features = scores.shape
    means, variances = scores.mean(axis=0), np.maximum(scores.var(axis=0, ddof=1), 1e-12)
    if features < 2:
        return means, variances
    mean_of_means, variance_of_means = means.mean(), means.var(ddof=1)
    m, s2 = variances.mean(), variances.var(ddof=1)
    location, variance = means, variances
    for _ in range(MOST_ROUNDS):
        weight = count * variance_of_means
        location = (weight * means + variance * mean_of_means) / (weight + variance)
        squares = (count - 1) * variances + count * (means - location) ** 2
        # The posterior mean, with the prior's moments m and s2 written out so that s2 may be 0.
        before = variance
        variance = (squares * s2 / 2 + m * s2 + m**3) / ((count / 2 + 1) * s2 + m**2)
        if np.abs(variance / before - 1).max() < TOLERANCE:
            break
    return location, variance
