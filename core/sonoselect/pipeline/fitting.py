"""Fitting every method on one training set. Nothing here is given a test row or its label."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from sonoselect.base.arrays import Floats, Ints
from sonoselect.base.context import Context
from sonoselect.base.errors import SonoselectError, blame
from sonoselect.base.method import Classifier, Selector
from sonoselect.config.methods import Plan, Variant
from sonoselect.features.scans import Scans
from sonoselect.io.digests import digest
from sonoselect.pipeline.outputs import classify, select, stack

Curves = dict[str, list[tuple[int, float]]]


@dataclass(frozen=True, eq=False)
class Training:
    """A training set: its scans as each variant sees them, and what is known of them."""

    scans: Callable[[Variant], Scans]
    labels: Ints
    context: Context
    inner_folds: int
    on_epoch: Callable[[str, int], None] | None = None

    def within(self, rows: Ints) -> Context:
        whole = self.context
        return replace(
            whole,
            groups=whole.groups[rows],
            strata=whole.strata[rows],
            birads=tuple(whole.birads[row] for row in rows),
            checkpoints=None,
        )

    def halves(self) -> tuple[Ints, Ints]:
        """The development set and the selector set."""
        return self.context.splits(2)[0]


@dataclass(eq=False)
class Fitted:
    """A method's model, and its `inner` probabilities for training `rows` that it had not seen.

    `judges` are the models that gave them, each with its positions in `rows`.
    """

    variant: Variant
    model: Any
    rows: Ints
    inner: Floats
    curves: Curves
    judges: list[tuple[Any, Ints]] = field(default_factory=list)


def fit_all(plan: Plan, training: Training) -> dict[str, Fitted]:
    """Classifiers first; then selectors, on the classifiers' out-of-sample probabilities."""
    fitted: dict[str, Fitted] = {}
    chosen_from = {name for variant in plan.variants for name in variant.candidates}
    for variant in plan.variants:
        with blame(f'{variant.component.kind} "{variant.name}"'):
            if isinstance(variant.component, Classifier):
                is_candidate = variant.name in chosen_from
                result = _fit_classifier(variant, variant.component, training, is_candidate)
            else:
                assert isinstance(variant.component, Selector)
                candidates = [fitted[name] for name in variant.candidates]
                result = _fit_selector(variant, variant.component, training, candidates)
        fitted[variant.name] = result
    return fitted


def _fit_classifier(
    variant: Variant, classifier: Classifier, training: Training, is_candidate: bool
) -> Fitted:
    scans, curves, classes = training.scans(variant), Curves(), training.context.classes
    everything = np.arange(len(scans))

    def fit(rows: Ints, curves: Curves | None = None) -> Any:
        if lacking := set(range(len(classes))) - set(training.labels[rows].tolist()):
            raise SonoselectError(
                f"a training set of {len(rows)} scans has no {classes[lacking.pop()]} one. Add "
                "such patients, or leave the class out of `classes`."
            )
        context = _recording(training.within(rows), training, variant, rows, curves)
        return classifier.fit(scans.take(rows), training.labels[rows], context)

    if variant.halved:
        development, rows = training.halves()
        model = fit(development, curves)
        judges = [(model, np.arange(len(rows)))]
    elif classifier.is_slow() and not is_candidate:
        model, rows = fit(everything, curves), training.context.holdout()[1]
        judges = [(model, np.arange(len(rows)))]
    else:
        model, rows = fit(everything, curves), everything
        splits = training.context.splits(training.inner_folds)
        judges = [(fit(trained), held) for trained, held in splits]
    inner = _judged(classifier, judges, scans.take(rows), len(classes))
    return Fitted(variant, model, rows, inner, curves, judges)


def _judged(
    classifier: Classifier, judges: list[tuple[Any, Ints]], scans: Scans, classes: int
) -> Floats:
    probabilities = np.empty((len(scans), classes))
    for model, positions in judges:
        probabilities[positions] = classify(classifier, model, scans.take(positions), classes)
    return probabilities


def _fit_selector(
    variant: Variant, selector: Selector, training: Training, candidates: list[Fitted]
) -> Fitted:
    rows, curves = candidates[0].rows, Curves()
    scans, labels = training.scans(variant).take(rows), training.labels[rows]
    everything = np.arange(len(rows))

    def fit(part: Ints, curves: Curves | None = None) -> Any:
        context = replace(
            _recording(training.within(rows[part]), training, variant, rows[part], curves),
            classifiers=variant.candidates,
            out_of_sample=lambda copies: _out_of_sample(candidates, part, copies),
        )
        probabilities = stack([candidate.inner[part] for candidate in candidates])
        return selector.fit(scans.take(part), probabilities, labels[part], context)

    def answer(model: Any, part: Ints) -> Floats:
        inner = [candidate.inner[part] for candidate in candidates]
        return select(selector, model, scans.take(part), inner).probabilities

    model = fit(everything, curves)
    if selector.is_slow():
        held = training.within(rows).holdout()[1]
        return Fitted(variant, model, rows[held], answer(model, held), curves)
    inner = np.empty_like(candidates[0].inner)
    for trained, held in training.within(rows).splits(training.inner_folds):
        inner[held] = answer(fit(trained), held)
    return Fitted(variant, model, rows, inner, curves)


def _out_of_sample(candidates: list[Fitted], part: Ints, copies: Scans) -> Floats:
    if len(copies) != len(part):
        raise SonoselectError(
            f"out_of_sample got {len(copies)} scans. Pass a copy of each of the {len(part)} "
            "training scans, in order."
        )
    results = []
    for candidate in candidates:
        classifier = candidate.variant.component
        assert isinstance(classifier, Classifier)
        judges = [(model, np.flatnonzero(np.isin(part, held))) for model, held in candidate.judges]
        scans = copies.reading(candidate.variant.extractor)
        judges = [judge for judge in judges if len(judge[1])]
        results.append(_judged(classifier, judges, scans, candidate.inner.shape[1]))
    return stack(results)


def _recording(
    context: Context, training: Training, variant: Variant, rows: Ints, curves: Curves | None
) -> Context:
    """The context with a checkpoint folder of its own, and with epochs going to `curves`."""

    def on_epoch(epoch: int, metrics: Mapping[str, float]) -> None:
        if curves is not None:
            for name, value in metrics.items():
                curves.setdefault(name, []).append((epoch, value))
        if training.on_epoch and variant.component.is_slow():
            training.on_epoch(variant.name, epoch)

    root: Path | None = training.context.checkpoints
    folder = root and root / digest(variant.name, rows)
    return replace(context, checkpoints=folder, on_epoch=on_epoch)
