"""Fitting one classifier or selector. Nothing here is given a test scan or its label."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from sonoselect.base.arrays import Floats, Ints, Mask
from sonoselect.base.context import Context
from sonoselect.base.errors import SonoselectError, blame, some
from sonoselect.base.method import Classifier, Selector
from sonoselect.base.scans import Need, Scans, samples_of
from sonoselect.base.step import Step
from sonoselect.config.plan import Variant
from sonoselect.pipeline.batches import Curves, TrainingSet
from sonoselect.pipeline.calibration import Calibration
from sonoselect.pipeline.outputs import Output, as_offered, classify, select


@dataclass(frozen=True, eq=False)
class FittedMethod:
    """A method's model and those of its feature steps.

    `threshold`, for high sensitivity, and `inner_auc` come from training scans alone. `columns`
    are the names that each of its extractors gave in training. A `calibration` to another site
    changes its answers, but not what selectors get from it.
    """

    variant: Variant
    model: Any
    steps: tuple[Any, ...] = ()
    threshold: float = math.nan
    inner_auc: float = math.nan
    columns: tuple[tuple[str, ...] | None, ...] = ()
    curves: Curves = field(default_factory=dict)
    has_budget: bool = False
    calibration: Calibration | None = None

    def calibrated(self, output: Output) -> Output:
        if self.calibration is None:
            return output
        probabilities = self.calibration.apply(output.probabilities)
        return output.model_copy(update={"probabilities": probabilities})

    def transformed(self, scans: Scans) -> Scans:
        """The scans, with features that have been through the fitted steps."""
        fitted = zip(steps_of(self.variant), self.steps, strict=False)
        steps = [(scope, partial(step.transform, model)) for (scope, step), model in fitted]
        return replace(scans, _steps=steps)

    def classify(self, scans: Scans, readable: Mask, classes: int) -> Floats:
        classifier = self.variant.component
        assert isinstance(classifier, Classifier)
        probabilities = np.full((len(scans), classes), np.nan)
        if readable.any():
            seen = self.transformed(scans.take(readable))
            probabilities[readable] = classify(classifier, self.model, seen, classes)
        return probabilities


@dataclass(frozen=True, eq=False)
class CrossFit:
    """A fitted method, and its `probabilities` for training `rows` that it had not seen.

    They came from the `inner` models, each given with its positions in `rows`.
    """

    method: FittedMethod
    rows: Ints
    probabilities: Floats
    scans: Scans
    inner: Sequence[tuple[FittedMethod, Ints]] = ()


def steps_of(variant: Variant) -> list[tuple[Need | None, Step]]:
    """Each extractor's encoder, then the steps that get all features."""
    encoders = [
        (need, (variant.extractor(need) if isinstance(need, str) else need).encoder())
        for need in variant.component.needs()
    ]
    return [*((n, step) for n, step in encoders if step), *((None, s) for s in variant.steps)]


def fit_classifier(
    variant: Variant, scans: Scans, readable: Mask, training: TrainingSet, folds: int | None
) -> CrossFit:
    """With `folds` None, a network's own validation scans stand in for inner folds."""
    classes, everything = training.context.classes, np.arange(len(scans))
    classifier = variant.component
    assert isinstance(classifier, Classifier)

    def fit(rows: Ints) -> tuple[FittedMethod, FittedMethod]:
        """Before and after `refit`."""
        rows, curves = rows[readable[rows]], Curves()
        labels = training.labels[rows]
        if lacking := set(range(len(classes))) - set(labels.tolist()):
            remedy = "Add such patients, or leave the class out of `classes`."
            if not readable.all():
                names = some([each.name for each in samples_of(scans.take(~readable))])
                remedy = f"It cannot answer for {(~readable).sum()} scans ({names}). Give it more."
            raise SonoselectError(
                f"a training set of {len(rows)} scans has no {classes[lacking.pop()]} one. {remedy}"
            )
        context = training.for_fit(training.within(rows), variant, rows, curves)
        method = _with_fitted_steps(variant, scans.take(rows), labels, context)
        seen = method.transformed(scans.take(rows))
        method = replace(method, model=classifier.fit(seen, labels, context), curves=curves)
        return method, replace(method, model=classifier.refit(method.model, seen, labels, context))

    if variant.halved:
        development, rows = training.halves()
        _, method = fit(development)
        inner = [(method, np.arange(len(rows)))]
    elif folds is None:
        (validated, method), usable = fit(everything), everything[readable]
        rows = usable[training.within(usable).holdout()[1]]
        inner = [(validated, np.arange(len(rows)))]
    else:
        (_, method), rows = fit(everything), everything
        inner = [(fit(trained)[1], held) for trained, held in training.context.splits(folds)]
    probabilities = np.empty((len(rows), len(classes)))
    for model, held in inner:
        part = rows[held]
        probabilities[held] = model.classify(scans.take(part), readable[part], len(classes))
    return CrossFit(method, rows, probabilities, scans.take(rows), inner)


def fit_selector(
    variant: Variant,
    scans: Scans,
    candidates: list[CrossFit],
    training: TrainingSet,
    folds: int,
    twin: CrossFit | None = None,
) -> CrossFit:
    """It learns from probabilities for patients that its classifiers had not seen.

    A `twin` has made the same fits already.
    """
    selector = variant.component
    assert isinstance(selector, Selector)
    rows = candidates[0].rows
    scans, labels = scans.take(rows), training.labels[rows]
    probabilities = np.stack([candidate.probabilities for candidate in candidates], axis=1)
    answered = np.asarray(np.isfinite(probabilities[..., 0]).any(axis=1))

    def fit(part: Ints) -> FittedMethod:
        part, curves = part[answered[part]], Curves()
        context = replace(
            training.for_fit(training.within(rows[part]), variant, rows[part], curves),
            classifiers=variant.candidates,
            out_of_sample=lambda copies: as_offered(
                selector, _out_of_sample(candidates, part, copies)
            ),
        )
        method = _with_fitted_steps(variant, scans.take(part), labels[part], context)
        offered = as_offered(selector, probabilities[part])
        model = selector.fit(method.transformed(scans.take(part)), offered, labels[part], context)
        return replace(method, model=model, curves=curves)

    def answer(method: FittedMethod, part: Ints) -> Output:
        seen = method.transformed(scans.take(part))
        return select(selector, method.model, seen, probabilities[part])

    method = replace(twin.method, variant=variant) if twin else fit(np.arange(len(rows)))
    if selector.is_slow():
        held = np.flatnonzero(answered)[training.within(rows[answered]).holdout()[1]]
        return CrossFit(method, rows[held], answer(method, held).probabilities, scans.take(held))
    if twin:
        inner = twin.inner
    else:
        inner = [(fit(trained), held) for trained, held in training.within(rows).splits(folds)]
    unseen = np.empty_like(candidates[0].probabilities)
    for model, held in inner:
        output = answer(model, held)
        unseen[held] = output.probabilities
        method = replace(method, has_budget=output.escalation is not None)
    return CrossFit(method, rows, unseen, scans, inner if selector.answer_options else ())


def _with_fitted_steps(
    variant: Variant, scans: Scans, labels: Ints, context: Context
) -> FittedMethod:
    method = FittedMethod(variant, None)
    for scope, step in steps_of(variant):
        seen = method.transformed(scans)
        with blame(f'step "{step.name}"'):
            model = step.fit(
                seen if scope is None else replace(seen, _needs=[scope]), labels, context
            )
        method = replace(method, steps=(*method.steps, model))
    return method


def _out_of_sample(candidates: list[CrossFit], part: Ints, copies: Scans) -> Floats:
    if len(copies) != len(part):
        raise SonoselectError(
            f"out_of_sample got {len(copies)} scans. Pass a copy of each of the {len(part)} "
            "training scans, in order."
        )
    results = np.stack([candidate.probabilities[part] for candidate in candidates], axis=1)
    for index, candidate in enumerate(candidates):
        # Each classifier has its own extractors and masks, and takes only the perturbations.
        scans = candidate.scans.take(part).perturbed_like(copies)
        readable = np.isfinite(results[:, index, 0])
        for model, held in candidate.inner:
            at = np.flatnonzero(np.isin(part, held))
            results[at, index] = model.classify(scans.take(at), readable[at], results.shape[2])
    return results
