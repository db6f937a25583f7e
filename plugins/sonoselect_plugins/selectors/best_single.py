"""The baseline that every other selector has to beat."""

import numpy as np

from sonoselect import Context, Floats, Ints, Scans, Selection, Selector, best_classifier


class BestSingle(Selector):
    """Always the classifier with the highest AUC on the training scans."""

    name = "best-single"

    def fit(self, scans: Scans, probabilities: Floats, labels: Ints, context: Context) -> int:
        return best_classifier(probabilities, labels)

    def select(self, model: int, scans: Scans, probabilities: Floats) -> Selection:
        return Selection(choice=np.full(len(probabilities), model, np.intp))
