"""Feature selection by minimum redundancy and maximum relevance."""

import numpy as np
from pydantic import Field

from sonoselect import Ints, Scans
from sonoselect_plugins.steps import selection

LEAST_REDUNDANCY = 0.001  # Keeps the quotient finite.


class Mrmr(selection.FeatureSelection):
    """mRMR on ranks: it adds, one by one, the feature with the highest F statistic over its mean
    absolute correlation with those already chosen."""

    name = "mrmr"
    citation = "Ding C, Peng H. J Bioinform Comput Biol 2005;3:185-205."

    keep: int = Field(20, ge=1)
    """The most features to keep."""

    def choose(self, scans: Scans, labels: Ints) -> Ints:
        scores = selection.ranked(scans.features().values)
        relevance = selection.f_statistic(selection.explained_by_class(scores, labels), labels)
        chosen = [int(relevance.argmax())]
        candidates, redundancy = relevance > 0, np.zeros(len(relevance))
        while len(chosen) < self.keep:
            correlation = np.abs(scores[:, chosen[-1]] @ scores) / len(scores)
            candidates &= correlation < 1 - 1e-9  # That feature, and any with the same ranks.
            if not candidates.any():
                break
            redundancy += correlation
            quotient = relevance / np.maximum(redundancy / len(chosen), LEAST_REDUNDANCY)
            chosen.append(int(np.where(candidates, quotient, -1).argmax()))
        return np.array(chosen, np.intp)
