"""The record of one fold: each method's answers, and each segmenter's Dice."""

from collections.abc import Mapping

import numpy as np

from sonoselect.base.arrays import Floats
from sonoselect.base.errors import blame
from sonoselect.base.method import Classifier, FeatureClassifier
from sonoselect.evaluation.dice import segmenter_answer
from sonoselect.evaluation.final_models import coefficients_of
from sonoselect.evaluation.preparation import Setup
from sonoselect.evaluation.record import Answer, FoldRecord
from sonoselect.evaluation.splits import Split
from sonoselect.pipeline.batches import Batch
from sonoselect.pipeline.fitting import FittedMethod
from sonoselect.pipeline.outputs import Output
from sonoselect.pipeline.pipeline import Pipeline


def record_fold(
    setup: Setup, split: Split, pipeline: Pipeline, test: Batch, outputs: Mapping[str, Output]
) -> FoldRecord:
    perturbed = _perturbed(setup, split, pipeline, outputs) if split.repeat == 1 else {}
    answers = {
        name: _answer(pipeline, method, test, outputs[name], perturbed.get(name, {}))
        for name, method in pipeline.methods.items()
    }
    for method, point in pipeline.points.items():
        if point != method:
            answers[method] = answers[point].model_copy(update={"point": point})
    halved = len(split.train) and any(variant.halved for variant in pipeline.plan.variants)
    selector_set = setup.training_set(split).halves()[1] if halved else np.zeros(0, np.intp)
    position, from_box = setup.cohort.positions, setup.experiment.evaluation.dice_from_box
    return FoldRecord(
        split=split.split,
        repeat=split.repeat,
        fold=split.fold,
        train=position[split.train],
        selector=position[split.train[selector_set]],
        test=position[split.test],
        answers=answers,
        segmenters={
            name: segmenter_answer(each, test, setup.cohort.facts["area"][split.test] > 0, from_box)
            for name, each in pipeline.segmenters.items()
        },
    )


def _answer(
    pipeline: Pipeline,
    method: FittedMethod,
    test: Batch,
    output: Output,
    perturbed: dict[str, Floats],
) -> Answer:
    variant, birads, coefficients, unit, features = method.variant, None, None, None, None
    if isinstance(classifier := variant.component, Classifier) and output.answered.any():
        scans = method.transformed(pipeline.scans(variant, test).take(output.answered))
        with blame(variant.title):
            if (categories := classifier.predict_birads(method.model, scans)) is not None:
                predicted = iter(categories)
                birads = [next(predicted) if answered else "" for answered in output.answered]
            if (coefficients := coefficients_of(method, scans)) is not None:
                unit = classifier.coefficient_unit()
            elif variant.steps and isinstance(classifier, FeatureClassifier):
                features = scans.features().names
    return Answer(
        **dict(output),
        threshold=method.threshold,
        inner_auc=method.inner_auc,
        candidates=variant.candidates,
        birads=birads,
        curves=method.curves,
        coefficients=coefficients,
        coefficient_unit=unit,
        features=features,
        perturbed=perturbed,
    )


def _perturbed(
    setup: Setup, split: Split, pipeline: Pipeline, outputs: Mapping[str, Output]
) -> dict[str, dict[str, Floats]]:
    """By method and perturbation, the test rows' probabilities; NaN where it was not tried."""
    results: dict[str, dict[str, Floats]] = {name: {} for name in outputs}
    for perturbation, rows in setup.perturbations():
        tried = np.isin(split.test, rows)
        batch = Batch(setup.cohort.store, split.test[tried], perturbation)
        changed = pipeline.predict(batch) if tried.any() else {}
        for name, output in outputs.items():
            values = output.probabilities * (np.nan if perturbation.fault else 1)
            if changed:
                values[tried] = changed[name].probabilities
            results[name][perturbation.title] = values
    return results
