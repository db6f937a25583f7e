"""Multiple classifier behaviour (Giacinto and Roli, 2001)."""

import numpy as np
from pydantic import Field

from sonoselect import Array, Floats, Scans, Selection
from sonoselect_plugins.selectors.dynamic import Chooser, Model, Region, accuracy_where


class Mcb(Chooser):
    """The classifier that is most accurate on those neighbours that drew similar votes."""

    name = "mcb"

    similarity: float = Field(0.7, ge=0, lt=1)
    """A neighbour counts if more than this share of the classifiers vote on it as on the scan.
    If none does, all count."""
    margin: float = Field(0.0, ge=0, le=1)
    """The lead in accuracy that a classifier needs; without it, all are averaged. Above 0 the
    selector is therefore a blend, and reports no choice."""

    def competence(self, region: Region) -> Array:
        alike = (region.neighbour_votes == region.votes[:, None]).mean(axis=2) > self.similarity
        alike[~alike.any(axis=1)] = True
        return accuracy_where(region.hits, alike[:, :, None])

    def select(self, model: Model, scans: Scans, probabilities: Floats) -> Selection:
        if not self.margin:
            return super().select(model, scans, probabilities)
        competence, _ = self.judge(model, scans, probabilities)
        # Rounded, since 0.3 - 0.2 falls short of 0.1 in floating point.
        behind = (competence.max(axis=1, keepdims=True) - competence).round(12)
        heard = behind < self.margin
        heard[heard.sum(axis=1) > 1] = True
        return Selection(weights=np.divide(heard, heard.sum(axis=1, keepdims=True)))
