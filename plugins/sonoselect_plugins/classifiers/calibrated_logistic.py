"""A linear classifier whose probabilities can be compared with another's."""

from typing import Any

import numpy as np
from pydantic import Field, PositiveFloat

from sonoselect import Context, FeatureClassifier, Floats, Ints, Mask, Scans
from sonoselect_plugins.descriptors.redrawing import Redraw
from sonoselect_plugins.regression.logistic import (
    fit_logistic,
    fit_platt,
    log_odds,
    logistic_regression,
)
from sonoselect_plugins.regression.ranks import fit_ranks, normal_scores
from sonoselect_plugins.regression.targets import soft_targets

TUNING_FOLDS = 3


class CalibratedLogistic(FeatureClassifier):
    """L2 logistic regression on ranks, with its penalty and calibration from inner folds."""

    name = "calibrated-logistic"

    penalties: list[PositiveFloat] = Field([200, 60, 20, 5], min_length=1)
    """The strengths to try. The best log loss on held-out training patients decides."""
    birads_weight: float = Field(0.3, ge=0, le=1)
    """How far training labels move towards the cancer rate of their BI-RADS category, if any."""
    redrawn: bool = False
    """Also train on a copy of each scan with another mask, gain and speckle."""

    def estimator(self, context: Context) -> Any:
        """The nearest model in scikit-learn. `fit` adds ranks, soft targets and calibration."""
        return logistic_regression()

    def fit(self, scans: Scans, labels: Ints, context: Context) -> Any:
        views = [scans, scans.perturbed(Redraw(rescan=True))] if self.redrawn else [scans]
        values = [view.features(*self.needs()).values for view in views]
        ranks = fit_ranks(values[0])
        scores = np.stack([normal_scores(ranks, each) for each in values])
        count = len(context.classes)
        against_rest = [1] if count == 2 else range(count)
        targets = soft_targets(labels, context, self.birads_weight)
        lines = [self._line(scores, targets[:, k], labels == k, context) for k in against_rest]
        return {"ranks": ranks, "lines": np.array(lines)}

    def predict_features(self, model: Any, values: Floats) -> Floats:
        from scipy.special import expit

        scores = normal_scores(model["ranks"], values)
        logits = [log_odds(line, scores) for line in model["lines"]]
        shares = expit(np.stack(logits if logits[1:] else [-logits[0], *logits], axis=1))
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    def coefficient_unit(self) -> str:
        return "standard deviation of the normal scores in the training scans"

    def coefficients(self, model: Any) -> Floats:
        """Log odds per standard deviation of the feature's normal scores in the training scans."""
        return np.asarray(model["lines"][-1, :-1])

    def _line(self, scores: Floats, targets: Floats, positive: Mask, context: Context) -> Floats:
        """`scores` is views x scans x features, so a copy stays on its original's side."""
        views = len(scores)

        def fit(rows: Ints, penalty: float, start: Floats | None) -> Floats:
            # The same penalty for each row, or the last fit would be bolder than was calibrated.
            penalty *= views * len(rows) / len(targets)
            values = np.concatenate(scores[:, rows])
            return fit_logistic(values, np.tile(targets[rows], views), penalty, start)

        logits, line = np.zeros((len(self.penalties), views, len(targets))), None
        for trained, held in context.splits(TUNING_FOLDS):
            for index, penalty in enumerate(self.penalties if len(trained) else ()):
                line = fit(trained, penalty, line)
                logits[index][:, held] = log_odds(line, scores[:, held])
        best = int((np.logaddexp(0, logits) - targets * logits).sum(axis=(1, 2)).argmin())
        slope, intercept = fit_platt(logits[best].ravel(), np.tile(positive, views))
        line = slope * fit(np.arange(len(targets)), self.penalties[best], line)
        line[-1] += intercept
        return line
