"""Feature selection by a test of each feature alone."""

from typing import Literal

import numpy as np
from pydantic import Field

from sonoselect import Floats, Ints, Scans
from sonoselect_plugins.steps import selection


class Univariate(selection.FeatureSelection):
    """Keeps the features that differ most between the classes, each tested by itself."""

    name = "univariate"

    keep: int = Field(20, ge=1)
    """The most features to keep."""
    test: Literal["mann-whitney", "t-test"] = "mann-whitney"
    """With more than two classes, these are the Kruskal-Wallis test and one-way ANOVA."""
    max_p: float = Field(1.0, gt=0, le=1)
    """Also drop features with a higher p-value. The best feature always stays."""

    def choose(self, scans: Scans, labels: Ints) -> Ints:
        statistics, p_values = self.tested(scans.features().values, labels)
        best = np.argsort(-statistics, kind="stable")[: self.keep]
        return best[: max(np.count_nonzero(p_values[best] <= self.max_p), 1)]

    def tested(self, values: Floats, labels: Ints) -> tuple[Floats, Floats]:
        """Each feature's statistic, H or F, and its p-value."""
        from scipy.special import chdtrc, fdtrc

        classes = len(np.unique(labels))
        if self.test == "mann-whitney":
            h = (len(labels) - 1) * selection.explained_by_class(selection.ranked(values), labels)
            return h, chdtrc(classes - 1, h)
        explained = selection.explained_by_class(selection.standardised(values), labels)
        f = selection.f_statistic(explained, labels)
        return f, fdtrc(classes - 1, len(labels) - classes, f)
