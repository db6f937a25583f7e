"""Refitting a method's probabilities to the scans of another site."""

import numpy as np

from sonoselect.base.arrays import Floats, Ints
from sonoselect.pipeline.outputs import Stored, StoredFloats

SMALLEST = 1e-12
SLOPES = (1e-3, 20)  # It stays positive, so that the order of the scans is never reversed.


class Calibration(Stored):
    """One slope on the log-probabilities, and an intercept for each class but the first.

    With two classes this is Platt's logistic recalibration.
    """

    slope: float
    intercepts: StoredFloats

    @classmethod
    def of(cls, probabilities: Floats, labels: Ints) -> "Calibration":
        from scipy.optimize import minimize
        from scipy.special import log_softmax

        classes, logs = probabilities.shape[1], np.log(probabilities.clip(SMALLEST))
        # Platt's soft targets keep the fit finite where the classes are fully separated.
        doubt = (1 / (np.bincount(labels, minlength=classes) + 2))[labels, None]
        targets = np.where(np.eye(classes, dtype=bool)[labels], 1 - doubt, doubt / (classes - 1))

        def loss(point: Floats) -> float:
            logits = point[0] * logs + np.append(0, point[1:])
            return float(-(targets * log_softmax(logits, axis=1)).sum())

        bounds = [SLOPES, *[(None, None)] * (classes - 1)]
        best = minimize(loss, np.eye(classes)[0], bounds=bounds).x
        return cls(slope=best[0], intercepts=np.append(0, best[1:]))

    def apply(self, probabilities: Floats) -> Floats:
        from scipy.special import softmax

        logits = self.slope * np.log(probabilities.clip(SMALLEST)) + self.intercepts
        return np.asarray(softmax(logits, axis=1))
