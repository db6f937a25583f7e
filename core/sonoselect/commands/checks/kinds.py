"""The checks of each kind of component. A fault outside a check ends the series."""

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from sonoselect.base.arrays import Array, Floats, Ints
from sonoselect.base.context import Context
from sonoselect.base.extractor import Extractor
from sonoselect.base.loader import Loader
from sonoselect.base.method import Classifier, Method, Selector
from sonoselect.base.samples import Sample
from sonoselect.base.scores import malignancy_auc
from sonoselect.cohort.loading import Findings, load_samples
from sonoselect.commands.checks.contracts import Check, Subject, consistency, require, require_close
from sonoselect.config.datasets import Dataset
from sonoselect.features.extraction import View
from sonoselect.features.scans import Scans
from sonoselect.features.store import FeatureStore
from sonoselect.io.digests import sample_digest
from sonoselect.io.reading import Preprocess, Reader
from sonoselect.pipeline.outputs import classify, select, stack
from sonoselect.pipeline.states import pack, unpack

VIEW = View(Reader(Preprocess()))
VALID = "its results have the right shape, hold no NaN and leave the inputs unchanged"
MOST_SCANS = 12


def loader_checks(loader: Loader, path: Path | None) -> Iterator[Check]:
    def loaded() -> list[Sample]:
        samples, _ = load_samples([Dataset(loader, path, loader.name)], findings := Findings())
        findings.stop_on_problems()
        return samples

    def modest() -> None:
        with tempfile.TemporaryDirectory() as folder:
            for place in (Path(folder), Path(folder, "missing")):
                fault = "`recognises` claims an empty folder. Look for a file of your layout."
                require(not loader.recognises(place), fault)

    def readable() -> None:
        for sample in loaded()[:MOST_SCANS]:
            VIEW.scan(sample, "")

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


def extractor_checks(extractor: Extractor, samples: Sequence[Sample]) -> Iterator[Check]:
    def answer(rows: Ints) -> Array:
        store = FeatureStore([samples[row] for row in rows], jobs=1, use_cache=False)
        return Scans(store, VIEW, np.arange(len(rows)), lambda _: extractor).tensor(extractor)

    subject = Subject(lambda: answer, np.arange(min(len(samples), MOST_SCANS)))
    first = answer(subject.rows)
    yield VALID, lambda: None
    yield from consistency(subject, answer, first)


@dataclass(frozen=True)
class Trial:
    """A method, trained on two thirds of the patients and asked about the others."""

    method: Method
    samples: Sequence[Sample]
    named: Mapping[str, Extractor]

    @cached_property
    def scans(self) -> Scans:
        store = FeatureStore(self.samples, jobs=1, use_cache=False)
        return Scans(store, VIEW, np.arange(len(self.samples)), self.extractor)

    def extractor(self, name: str) -> Extractor:
        require(name in self.named, f'it reads the extractor "{name}". Return that from needs().')
        return self.named[name]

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
            return self.method.fit(scans, stack(self._candidates(rows)), labels, context)
        assert isinstance(self.method, Classifier)
        return self.method.fit(scans, labels, context)

    def answer(self, model: Any, rows: Ints) -> Floats:
        scans = self.scans.take(rows)
        if isinstance(self.method, Selector):
            return select(self.method, model, scans, self._candidates(rows)).probabilities
        assert isinstance(self.method, Classifier)
        return classify(self.method, model, scans, 2)

    def start(self) -> Callable[[Ints], Array]:
        return partial(self.answer, self.fit())

    def _candidates(self, rows: Ints) -> list[Floats]:
        return list(self.candidates[rows].swapaxes(0, 1))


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

    yield f"{VALID}; probabilities sum to 1", lambda: None
    yield "the classes are in the right order", ordered
    yield from consistency(Subject(trial.start, asked), partial(trial.answer, model), first)
    yield "its model can be saved and loaded", storable
