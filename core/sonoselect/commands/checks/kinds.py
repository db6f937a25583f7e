"""The checks of each kind of component. A fault outside a check ends the series."""

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from sonoselect.base.arrays import Array, Floats, Ints
from sonoselect.base.context import Context
from sonoselect.base.extractor import Extractor
from sonoselect.base.loader import Loader
from sonoselect.base.method import Classifier, Fittable, Selector
from sonoselect.base.preprocessor import Preprocessor
from sonoselect.base.samples import LABELS, Sample
from sonoselect.base.scans import Scans
from sonoselect.base.scores import malignancy_auc
from sonoselect.base.segmenter import Segmenter
from sonoselect.base.step import Step
from sonoselect.cohort.loading import Findings, load_samples
from sonoselect.commands.checks.contracts import Check, Subject, consistency, require, require_close
from sonoselect.config.datasets import Dataset
from sonoselect.evaluation.dice import dice
from sonoselect.io.digests import sample_digest
from sonoselect.io.values import parse_label
from sonoselect.pipeline.measuring import make_scans
from sonoselect.pipeline.outputs import as_offered, classify, select
from sonoselect.pipeline.segmentation import segment
from sonoselect.pipeline.states import pack, unpack

VALID = "its results have the right shape, hold no NaN and leave the inputs unchanged"
MOST_SCANS = 12


def loader_checks(loader: Loader, path: Path | None) -> Iterator[Check]:
    def loaded() -> list[Sample]:
        samples, _ = load_samples([Dataset(loader, path, loader.name)], findings := Findings())
        findings.stop_on_problems()
        for label in {sample.label for sample in samples if sample.label} - set(LABELS):
            meant = parse_label(label, {"*": label})
            fault = f'it gives the label "{label}" for "{meant}". Use sonoselect.parse_label.'
            require(meant == label, fault)
        return samples

    def modest() -> None:
        with tempfile.TemporaryDirectory() as folder:
            for place in (Path(folder), Path(folder, "missing")):
                fault = "`recognises` claims an empty folder. Look for a file of your layout."
                require(not loader.recognises(place), fault)

    def readable() -> None:
        list(make_scans(loaded()[:MOST_SCANS]))

    def repeatable() -> None:
        first, second = (
            [(s.name, s.label, s.patient, sample_digest(s)) for s in loaded()] for _ in "12"
        )
        require(first == second, "two tries gave different samples. Sort files, and seed any draw.")

    yield "it claims no data of other layouts", modest
    if path is None and loader.needs_path:
        yield "loading: pass --data PATH, or define `example`", None
        return
    yield "its samples are valid and can be read", readable
    yield "it gives the same samples each time", repeatable


def preprocessor_checks(step: Preprocessor, samples: Sequence[Sample]) -> Iterator[Check]:
    def answer(rows: Ints) -> Array:
        scans = make_scans([samples[row] for row in rows], preprocessors=[step])
        return np.array([scan.resized(32, 32).image for scan in scans])

    def declared() -> None:
        bare = make_scans([replace(samples[0], masks=())], preprocessors=[step])[0]
        fault = "its image depends on the mask. Return True from `needs_mask`."
        require(np.array_equal(bare.image, changed.image), fault)

    def aligned() -> None:
        fault = "the mask has moved unseen. Change a scan's size with scan.cropped or scan.resized."
        mask = make_scans(samples[:1])[0].lesion
        require(dice(changed.moved(changed.lesion, mask.shape), mask) > 0.8, fault)

    subject = Subject(lambda: answer, np.arange(min(len(samples), MOST_SCANS)))
    first, changed = answer(subject.rows), make_scans(samples[:1], preprocessors=[step])[0]
    yield "it gives a valid scan and leaves its input unchanged", lambda: None
    yield "it reads the mask only if it says so", None if step.needs_mask() else declared
    yield "the mask stays on the lesion", aligned
    yield from consistency(subject, answer, first)


def extractor_checks(extractor: Extractor, samples: Sequence[Sample]) -> Iterator[Check]:
    def answer(rows: Ints) -> Array:
        return make_scans(samples[row] for row in rows).tensor(extractor)

    subject = Subject(lambda: answer, np.arange(min(len(samples), MOST_SCANS)))
    first = answer(subject.rows)
    yield VALID, lambda: None
    yield from consistency(subject, answer, first)


@dataclass(frozen=True)
class Trial:
    """A component, trained on two thirds of the patients and asked about the others."""

    method: Fittable
    samples: Sequence[Sample]
    named: Mapping[str, Extractor]

    @cached_property
    def scans(self) -> Scans:
        return make_scans(self.samples, self.named)

    @cached_property
    def labels(self) -> Ints:
        return np.array([sample.label == "malignant" for sample in self.samples], np.intp)

    @cached_property
    def candidates(self) -> Floats:
        """Two classifiers that are mostly right, as scans x classifiers x classes."""
        rng = np.random.default_rng(0)
        scores = 1 / (1 + np.exp(rng.normal(2 - 4 * self.labels, 1, (2, len(self.labels))))).T
        return np.stack([1 - scores, scores], axis=-1)

    def context(self, rows: Ints) -> Context:
        patients = [self.samples[row].patient or self.samples[row].name for row in rows]
        return Context(
            classes=("benign", "malignant"),
            groups=np.unique(patients, return_inverse=True)[1],
            strata=self.labels[rows],
            birads=tuple(self.samples[row].birads for row in rows),
            classifiers=("first", "second"),
            out_of_sample=lambda _: self.candidates[rows],
        )

    @cached_property
    def rows(self) -> tuple[Ints, Ints]:
        return self.context(np.arange(len(self.samples))).splits(3)[0]

    def fit(self) -> Any:
        rows = self.rows[0]
        scans, labels, context = self.scans.take(rows), self.labels[rows], self.context(rows)
        labels.flags.writeable = False
        if isinstance(self.method, Selector):
            return self.method.fit(
                scans, as_offered(self.method, self.candidates[rows]), labels, context
            )
        if isinstance(self.method, Segmenter):
            return self.method.fit(scans, context)
        if isinstance(self.method, Step):
            return self.method.fit(scans, labels, context)
        assert isinstance(self.method, Classifier)
        return self.method.refit(self.method.fit(scans, labels, context), scans, labels, context)

    def answer(self, model: Any, rows: Ints) -> Floats:
        scans = self.scans.take(rows)
        if isinstance(self.method, Selector):
            return select(self.method, model, scans, self.candidates[rows]).probabilities
        if isinstance(self.method, Step):
            return self.method.transform(model, scans.features(), scans).values
        if isinstance(self.method, Segmenter):
            bare = make_scans([replace(self.samples[row], masks=()) for row in rows], self.named)
            pairs = zip(segment(self.method, model, bare), scans, strict=True)
            return np.array(
                [[dice(each.mask, scan.lesion), each.confidence] for each, scan in pairs]
            )
        assert isinstance(self.method, Classifier)
        return classify(self.method, model, scans, 2)

    def start(self) -> Callable[[Ints], Array]:
        return partial(self.answer, self.fit())


def method_checks(trial: Trial) -> Iterator[Check]:
    (trained, asked), model = trial.rows, trial.fit()
    first = trial.answer(model, asked)

    def ordered() -> None:
        auc = malignancy_auc(trial.answer(model, trained), trial.labels[trained])
        fault = f"its AUC on its own training scans is {auc:.2f}. Give the columns in the order "
        require(auc > 0.3, fault + "of `context.classes`: malignant comes last.")

    def storable() -> None:
        fault = (
            "the saved model answers differently. Keep all that is learnt in what `fit` returns."
        )
        require_close(first, trial.answer(unpack(pack(model)), asked), fault)

    def overlapping() -> None:
        fault = "its masks miss the lesions. Give True inside the lesion, in the image's own shape."
        require(trial.answer(model, trained)[:, 0].mean() > 0.3, fault)

    if isinstance(trial.method, Classifier | Selector):
        yield f"{VALID}; probabilities sum to 1", lambda: None
        yield "the classes are in the right order", ordered
    else:
        yield VALID, lambda: require(np.isfinite(first).all(), "it gave NaN or infinity.")
    if isinstance(trial.method, Segmenter):
        yield "its masks lie on its own training lesions", overlapping
    yield from consistency(Subject(trial.start, asked), partial(trial.answer, model), first)
    yield "its model can be saved and loaded", storable
