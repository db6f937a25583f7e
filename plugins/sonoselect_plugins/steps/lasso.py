"""Feature selection by an L1 penalty."""

import numpy as np
from pydantic import Field

from sonoselect import Ints, Scans
from sonoselect_plugins.classifiers.l1_solver import fit_l1
from sonoselect_plugins.steps import selection


class Lasso(selection.FeatureSelection):
    """Keeps the features to which an L1 logistic regression on standardised values gives weight."""

    name = "lasso"
    citation = "Tibshirani R. J R Stat Soc B 1996;58:267-288."

    C: float = Field(0.1, gt=0)
    """Inverse strength of the penalty: the smaller, the fewer are kept. One always stays."""

    def choose(self, scans: Scans, labels: Ints) -> Ints:
        scores = selection.standardised(scans.features().values)
        weights, _ = fit_l1(scores, labels, self.C)
        if weights.any():
            return np.flatnonzero(weights.any(axis=0))
        return np.array([selection.explained_by_class(scores, labels).argmax()])
