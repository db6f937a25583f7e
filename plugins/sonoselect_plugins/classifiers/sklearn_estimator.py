"""Any of scikit-learn's classifiers, named in the experiment file."""

import warnings
from collections.abc import Mapping
from functools import cache
from inspect import signature
from typing import Any, Literal

import numpy as np
from pydantic import ConfigDict, Field, ValidationInfo, field_validator

from sonoselect import Context, FeatureClassifier, Floats, suggest

Scaling = Literal["standard", "robust", "rank", "min-max", "none"]
UNITS: dict[Scaling, str] = {
    "standard": "standard deviation in the training scans",
    "robust": "interquartile range in the training scans (or 1, where that range is 0)",
    "rank": "standard deviation of the normal scores in the training scans",
    "min-max": "whole range in the training scans",
    "none": "unit of the feature itself",
}


class Sklearn(FeatureClassifier):
    """A scikit-learn classifier. One that gives no probabilities is calibrated on inner folds."""

    name = "sklearn"
    citation = "Pedregosa F et al. J Mach Learn Res 2011;12:2825-2830."
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    # The field cannot be called `estimator`, which is the base class's method.
    class_name: str = Field(alias="estimator", examples=["RandomForestClassifier"])
    """Its class, as in `estimator = "SVC"` or `"sklearn.svm.SVC"`. Only scikit-learn's own."""
    parameters: dict[str, Any] = Field(default_factory=dict, validate_default=True)
    """Its arguments, as in `{ n_estimators = 300 }`. A classifier within it is a name, or a table
    of `estimator` and `parameters`. `cv` is a number of inner folds, which keep patients whole."""
    scaling: Scaling | None = None
    """By mean and SD, by median and IQR, by rank to a normal distribution, or to 0-1. If unset,
    "standard"; or "min-max" for a classifier that refuses negative numbers."""

    @field_validator("class_name")
    @classmethod
    def _known(cls, name: str) -> str:
        _find(name)
        return name

    @field_validator("parameters")
    @classmethod
    def _accepted(cls, parameters: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        if "class_name" in info.data:
            _build(info.data["class_name"], parameters)
        return parameters

    def estimator(self, context: Context) -> Any:
        from sklearn.calibration import CalibratedClassifierCV
        from sklearn.pipeline import make_pipeline

        model = _build(self.class_name, self.parameters)
        scaling = self.scaling or _usual_scaling(model)
        pipeline = make_pipeline(_scaler(scaling, len(context.groups)), model)
        if not hasattr(model, "predict_proba"):
            return CalibratedClassifierCV(pipeline, cv=context.splits(), ensemble=False)
        if "cv" in model.get_params(deep=False):
            # Its own splits would put a patient's two views on both sides.
            model.set_params(cv=context.splits(self.parameters.get("cv", 5)))
        return pipeline

    def coefficient_unit(self) -> str:
        return UNITS[self.scaling or _usual_scaling(_build(self.class_name, self.parameters))]

    def coefficients(self, model: Any) -> Floats | None:
        """Log odds per unit of `scaling`, measured on the training scans: one standard deviation
        by default, the interquartile range for "robust", one standard deviation of the normal
        scores for "rank", the whole range for "min-max", and the feature's own unit for "none".

        With three classes, it is the weight in the positive class's score.
        """
        return _linear_weights(model)


def _linear_weights(model: Any) -> Floats | None:
    """Found through pipelines and wrappers; None unless the log odds are linear in the features."""
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.pipeline import Pipeline
    from sklearn.svm import SVC, NuSVC

    match model:
        case Pipeline():
            return _linear_weights(model[-1])
        case FixedThresholdClassifier() | TunedThresholdClassifierCV():
            return _linear_weights(model.estimator_)
        case OneVsRestClassifier():
            return _linear_weights(model.estimators_[-1])
        case CalibratedClassifierCV(method="sigmoid", calibrated_classifiers_=[only]):
            weights = _linear_weights(only.estimator)
            # Platt's sigmoid is 1 / (1 + exp(a * score + b)).
            return None if weights is None else -only.calibrators[-1].a_ * weights
        case SVC() | NuSVC() if len(model.classes_) > 2:  # Its weights are for pairs of classes.
            return None
    weights = getattr(model, "coef_", None)
    return None if weights is None else np.atleast_2d(weights)[-1].astype(float)


@cache
def _classifiers() -> dict[str, Any]:
    from sklearn.utils import all_estimators

    return dict(all_estimators("classifier"))


def _find(name: str) -> Any:
    """Names are looked up and never imported, so that no file can run code through them."""
    module, _, short = name.rpartition(".")
    kind = _classifiers().get(short)
    if kind is None or (module and not f"{kind.__module__}.".startswith(f"{module}.")):
        hint = suggest(short, _classifiers()).rstrip(".")
        raise ValueError(f'scikit-learn has no classifier "{name}". {hint}')
    return kind


def _build(name: str, parameters: Mapping[str, Any]) -> Any:
    kind = _find(name)
    known = signature(kind).parameters
    for key in parameters:
        if key not in known:
            raise ValueError(f'{name} has no parameter "{key}". {suggest(key, known).rstrip(".")}')
    for key, parameter in known.items():
        if parameter.default is parameter.empty and key not in parameters:
            raise ValueError(f'{name} needs the parameter "{key}". Add it')
    if not isinstance(parameters.get("cv", 5), int):
        raise ValueError(f"give {name}'s `cv` as a number of folds")
    if "final_estimator" in known:
        # Its default, spelt out: without it, an unfitted stack denies having predict_proba.
        parameters = {"final_estimator": "LogisticRegression", **parameters}
    model = kind(**{key: _argument(key, value) for key, value in parameters.items()})
    try:
        # scikit-learn has no public check of values, but `fit` makes one before it reads data.
        with warnings.catch_warnings(action="ignore"):
            model.fit(None, None)
    except Exception as error:
        if type(error).__name__ == "InvalidParameterError":
            raise ValueError(str(error).rstrip(".")) from error
    return kind(**model.get_params(deep=False))


def _argument(key: str, value: Any) -> Any:
    if key in ("estimator", "final_estimator"):
        return _inner(value)
    if key == "estimators" and isinstance(value, list):
        return [(f"member{number}", _inner(each)) for number, each in enumerate(value)]
    if key == "class_weight" and isinstance(value, dict):
        if not all(str(label).isdecimal() for label in value):
            raise ValueError('class_weight is "balanced", or by number, as in { 0 = 1, 1 = 3 }')
        return {int(label): weight for label, weight in value.items()}  # TOML's keys are text.
    return value


def _inner(value: Any) -> Any:
    match value:
        case str():
            return _build(value, {})
        case {"estimator": str(name)} if len(value) == 1:
            return _build(name, {})
        case {"estimator": str(name), "parameters": dict(parameters)} if len(value) == 2:
            return _build(name, parameters)
    raise ValueError(
        f"{value!r:.60} is not a classifier. Give a name, or a table such as "
        '{ estimator = "SVC", parameters = { C = 10 } }'
    )


def _usual_scaling(model: Any) -> Scaling:
    from sklearn.utils import get_tags

    return "min-max" if get_tags(model).input_tags.positive_only else "standard"


def _scaler(scaling: Scaling, rows: int) -> Any:
    from sklearn import preprocessing

    quantiles = min(max(rows // 2, 2), 1000)  # No more than an inner fold has rows.
    return {
        "standard": preprocessing.StandardScaler(),
        "robust": preprocessing.RobustScaler(),
        "rank": preprocessing.QuantileTransformer(
            n_quantiles=quantiles, output_distribution="normal"
        ),
        "min-max": preprocessing.MinMaxScaler(clip=True),
        "none": "passthrough",
    }[scaling]
