"""Not choosing."""

import numpy as np

from sonoselect import Context, Floats, Ints, Scans, Selection, Selector


class Mean(Selector):
    """The mean of the classifiers' probabilities."""

    name = "mean"

    def fit(self, scans: Scans, probabilities: Floats, labels: Ints, context: Context) -> None:
        return None

    def select(self, model: None, scans: Scans, probabilities: Floats) -> Selection:
        count, classifiers, _ = probabilities.shape
        return Selection(weights=np.full((count, classifiers), 1 / classifiers))
