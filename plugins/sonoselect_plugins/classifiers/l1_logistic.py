"""The classifier-selection paper's base classifier."""

from typing import Any

import numpy as np
from pydantic import Field

from sonoselect import Context, FeatureClassifier, Floats, Ints, Scans


class L1Logistic(FeatureClassifier):
    """L1 logistic regression, with median/IQR scaling and inverse-frequency class weights."""

    name = "l1-logistic"

    C: float = Field(1.0, gt=0)
    """Inverse strength of the penalty: the smaller, the fewer features are kept."""

    def estimator(self, context: Context) -> Any:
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
        """Only the numbers are kept: the pipeline's checks take longer than extracting a scan."""
        scaler, regression = super().fit(scans, labels, context)
        each = getattr(regression, "estimators_", [regression])
        return {
            "centre": scaler.center_,
            "scale": scaler.scale_,
            "weights": np.concatenate([one.coef_ for one in each]),
            "bias": np.concatenate([one.intercept_ for one in each]),
        }

    def predict_features(self, model: Any, values: Floats) -> Floats:
        scaled = (values - model["centre"]) / model["scale"]
        logits = np.einsum("nf,cf->nc", scaled, model["weights"]) + model["bias"]
        if logits.shape[1] == 1:
            logits = np.hstack([-logits, logits])
        logs = -np.logaddexp(0, -logits)
        return np.asarray(np.exp(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True)))

    def coefficients(self, model: Any) -> Floats:
        return np.asarray(model["weights"][-1], float)
