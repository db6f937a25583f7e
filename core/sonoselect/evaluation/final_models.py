"""The coefficients of the linear classifiers, fitted on all training data."""

import numpy as np
from threadpoolctl import threadpool_limits

from sonoselect.base.arrays import Ints
from sonoselect.base.errors import blame
from sonoselect.base.method import Classifier
from sonoselect.base.scans import Scans
from sonoselect.base.scores import malignancy_auc
from sonoselect.config.plan import Variant
from sonoselect.evaluation.preparation import Setup
from sonoselect.evaluation.record import FinalModel, Record
from sonoselect.evaluation.splits import refit
from sonoselect.pipeline.fitting import CrossFit, FittedMethod, fit_classifier


def coefficients_of(method: FittedMethod, scans: Scans) -> dict[str, float] | None:
    """Those that are not 0, by feature. `scans` have been through the method's steps."""
    classifier = method.variant.component
    if not isinstance(classifier, Classifier):
        return None
    if (weights := classifier.coefficients(method.model)) is None:
        return None
    slope = method.calibration.slope if method.calibration else 1
    return {n: slope * float(w) for n, w in zip(scans.features().names, weights, strict=True) if w}


def with_final_models(record: Record, setup: Setup) -> Record:
    """The record with one more fit of each linear classifier: the fit that `train` would save.

    A run with an external test set has these fits already. A classifier that would need a network
    or a segmenter to be trained once more is left out.
    """
    if any(fold.split == "test" for fold in record.folds):
        return record
    found = {}
    for name, variants in setup.pipeline.plan.methods().items():
        is_linear = any(fold.answers[name].coefficients is not None for fold in record.folds)
        is_costly = any(each.segmenter or each.component.is_slow() for each in variants)
        if is_linear and not is_costly and (model := _fitted(setup, variants)):
            found[name] = model
    return record.model_copy(update={"final_models": found})


def final_models(record: Record) -> dict[str, FinalModel]:
    """By classifier, whether it was fitted for its own sake or for an external test set."""
    found = dict(record.final_models)
    for fold in (each for each in record.folds if each.split == "test"):
        for name in (each.name for each in record.methods if not each.exploratory):
            if (answer := fold.answers[name]).coefficients is not None:
                found[name] = FinalModel(
                    coefficients=answer.coefficients,
                    unit=answer.coefficient_unit,
                    point=answer.point,
                )
    return found


def _fitted(setup: Setup, variants: list[Variant]) -> FinalModel | None:
    import sklearn  # noqa: F401  The limit below holds only for libraries loaded before it.

    pipeline, split = setup.pipeline, refit(setup.cohort, setup.experiment.seed)
    training = setup.training_set(split)
    folds = pipeline.inner_folds if variants[1:] else None  # Only a sweep needs inner folds here.

    def fit(variant: Variant) -> CrossFit:
        scans = pipeline.scans(variant, training.batch)
        readable = pipeline.readable(variant, training.batch)
        return fit_classifier(variant, scans, readable, training, folds)

    def answered(each: CrossFit) -> Ints:
        return np.flatnonzero(np.isfinite(each.probabilities[:, 0]))

    def inner_auc(each: CrossFit) -> float:
        rows = answered(each)
        auc = malignancy_auc(each.probabilities[rows], training.labels[each.rows[rows]])
        return float(np.nan_to_num(auc))

    with blame(f'{split.title}: classifier "{variants[0].method}"'), threadpool_limits(1):
        best = max(map(fit, variants), key=inner_auc)
        variant = best.method.variant
        weights = coefficients_of(
            best.method, best.method.transformed(best.scans.take(answered(best)))
        )
    if weights is None or not isinstance(variant.component, Classifier):
        return None
    point = variant.name if variants[1:] else None
    return FinalModel(coefficients=weights, unit=variant.component.coefficient_unit(), point=point)
