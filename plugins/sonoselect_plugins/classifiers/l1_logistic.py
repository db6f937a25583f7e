"""The classifier-selection paper's base classifier."""

from typing import Any

import numpy as np
from pydantic import Field

from sonoselect import Context, FeatureClassifier, Floats, Ints, Scans
from sonoselect_plugins.classifiers.l1_solver import fit_l1


class L1Logistic(FeatureClassifier):
    """L1 logistic regression, with median/IQR scaling and inverse-frequency class weights."""

    name = "l1-logistic"
    citation = "Tibshirani R. J R Stat Soc B 1996;58:267-288."

    C: float = Field(1.0, gt=0)
    """Inverse strength of the penalty: the smaller, the fewer features are kept."""

    def estimator(self, context: Context) -> Any:
        """The same model in scikit-learn, whose optimum `fit` reaches by a quicker way."""
        from sklearn.linear_model import LogisticRegression
        from sklearn.multiclass import OneVsRestClassifier
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import RobustScaler

        regression = LogisticRegression(
            C=self.C, l1_ratio=1, solver="liblinear", class_weight="balanced", max_iter=1000
        )
        two_classes = len(context.classes) == 2  # liblinear refuses more.
        return make_pipeline(
            RobustScaler(), regression if two_classes else OneVsRestClassifier(regression)
        )

    def fit(self, scans: Scans, labels: Ints, context: Context) -> Any:
        values = scans.features(*self.needs()).values
        low, centre, high = np.quantile(values, [0.25, 0.5, 0.75], axis=0)
        scale = np.where(high - low < 10 * np.finfo(float).eps, 1, high - low)
        weights, bias = fit_l1((values - centre) / scale, labels, self.C)
        return {"centre": centre, "scale": scale, "weights": weights, "bias": bias}

    def predict_features(self, model: Any, values: Floats) -> Floats:
        scaled = (values - model["centre"]) / model["scale"]
        logits = np.einsum("nf,cf->nc", scaled, model["weights"]) + model["bias"]
        if logits.shape[1] == 1:
            logits = np.hstack([-logits, logits])
        logs = -np.logaddexp(0, -logits)
        return np.asarray(np.exp(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True)))

    def coefficient_unit(self) -> str:
        return "interquartile range in the training scans (or 1, where that range is 0)"

    def coefficients(self, model: Any) -> Floats:
        """Log odds per interquartile range of the feature in the training scans; per unit where
        that range is 0. With three classes, of the positive class against the rest."""
        return np.asarray(model["weights"][-1], float)
