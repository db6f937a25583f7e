"""The classifier-selection paper's base classifier."""

from typing import Any

import numpy as np
from pydantic import Field

from sonoselect import Context, FeatureClassifier, Floats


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

    def coefficients(self, model: Any) -> Floats:
        malignant = getattr(model[-1], "estimators_", [model[-1]])[-1]
        return np.asarray(malignant.coef_[0], float)
