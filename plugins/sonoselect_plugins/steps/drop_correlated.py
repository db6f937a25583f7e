"""Features that repeat another."""

from typing import Literal

import numpy as np
from pydantic import Field

from sonoselect import Ints, Scans
from sonoselect_plugins.steps.selection import FeatureSelection, ranked, standardised

BLOCK = 512  # Features whose correlations are in memory at once.


class DropCorrelated(FeatureSelection):
    """Goes through the features in order, and drops each that correlates with one already kept."""

    name = "drop-correlated"

    threshold: float = Field(0.9, gt=0, lt=1)
    """The highest absolute correlation between two features that are kept."""
    method: Literal["spearman", "pearson"] = "spearman"
    """Correlate ranks, or values."""

    def choose(self, scans: Scans, labels: Ints) -> Ints:
        values = scans.features().values
        scores = ranked(values) if self.method == "spearman" else standardised(values)
        kept = np.ones(values.shape[1], bool)
        for start in range(0, len(kept), BLOCK):
            correlations = scores[:, start : start + BLOCK].T @ scores / len(scores)
            for column, close in enumerate(np.abs(correlations) > self.threshold, start):
                if kept[column]:
                    kept[column + 1 :] &= ~close[column + 1 :]
        return np.flatnonzero(kept)
