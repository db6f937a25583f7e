"""Stacked generalisation (Wolpert, 1992)."""

from typing import Any

import numpy as np
from pydantic import Field

from sonoselect import Context, Floats, Ints, Scans, Selection, Selector

# Trees and neighbours give probabilities of exactly 0, whose logarithm would swamp the fit.
FLOOR = 1e-4


class Stacking(Selector):
    """A logistic regression on the classifiers' log-odds: one blend for all scans."""

    name = "stacking"

    C: float = Field(1.0, gt=0)
    """Inverse strength of the L2 penalty."""

    def fit(self, scans: Scans, probabilities: Floats, labels: Ints, context: Context) -> Any:
        from sklearn.linear_model import LogisticRegression

        if len(np.unique(labels)) < 2:
            return None
        regression = LogisticRegression(C=self.C, max_iter=1000)
        return as_arrays(regression.fit(log_odds(probabilities), labels))

    def select(self, model: Any, scans: Scans, probabilities: Floats) -> Selection:
        if model is None or not len(probabilities):
            return Selection(probabilities=probabilities.mean(axis=1))
        logits = log_odds(probabilities) @ model["weights"].T + model["bias"]
        if logits.shape[1] == 1:
            logits = np.hstack([np.zeros_like(logits), logits])
        blend = np.zeros_like(probabilities[:, 0])
        blend[:, model["classes"]] = np.exp(logits - np.logaddexp.reduce(logits, 1, keepdims=True))
        return Selection(probabilities=blend)

    def upgrade(self, model: Any) -> Any:
        """Format 1 holds scikit-learn's regression itself."""
        return as_arrays(model) if hasattr(model, "coef_") else model


def as_arrays(regression: Any) -> dict[str, Any]:
    """A saved model of plain arrays loads without scikit-learn, which takes seconds to import."""
    return {
        "weights": regression.coef_,
        "bias": regression.intercept_,
        "classes": regression.classes_,
    }


def log_odds(probabilities: Floats) -> Floats:
    """Each class's log-probability less the mean over classes, for all classifiers side by side."""
    logs = np.log(np.maximum(probabilities, FLOOR))
    return np.asarray(logs - logs.mean(axis=2, keepdims=True)).reshape(len(logs), -1)
