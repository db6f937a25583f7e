"""The folds' answers side by side, with the reference rows that need test labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from sonoselect.base.arrays import Array, Floats, Ints, Mask
from sonoselect.base.samples import BIRADS
from sonoselect.base.scores import classifier_errors
from sonoselect.config.schema import CHANCE_ORACLE, ORACLE, RADIOLOGISTS
from sonoselect.evaluation.record import Answer, FoldRecord, Record, SampleRecord
from sonoselect.pipeline.outputs import EscalationRecord
from sonoselect.pipeline.thresholds import decide

SUSPICIOUS = BIRADS.index("4")
# A plain 4 spans 4a to 4c, so it ranks with 4b. 0 means that no assessment was made.
RANKS = {category: rank for rank, category in enumerate(BIRADS)} | {"4": BIRADS.index("4b")}
UNANSWERED = -1


@dataclass(frozen=True, eq=False)
class Column:
    """One method's answers, as repeats x scans (x classes).

    `known` marks the scans that it answered in every repeat. Where it did not answer, its
    probabilities are NaN and `predicted` is UNANSWERED. `flagged` is positive at the threshold
    fixed on training data. `options` holds a selector's candidates' probabilities, as repeats x
    scans x classifiers x classes, and `favourite` the one of them that was best on training data.
    """

    kind: str
    probabilities: Floats
    predicted: Ints
    known: Mask
    flagged: Mask | None = None
    chosen: Array | None = None
    refer: Mask | None = None
    options: Floats | None = None
    choice: Ints | None = None
    favourite: Ints | None = None
    escalation: EscalationRecord | None = None
    perturbed: dict[str, Floats] = field(default_factory=dict)

    @property
    def scores(self) -> Floats:
        """The probability of the positive class."""
        return self.probabilities[..., -1]


class Pool:
    """Some folds of one split. Each repeat must cover the same scans."""

    def __init__(self, record: Record, folds: Sequence[FoldRecord]) -> None:
        self.record, self.folds, self.classes = record, folds, record.classes
        self.task, self.split = record.task, folds[0].split
        self.rows: Ints = np.unique(np.concatenate([fold.test for fold in folds]))
        self.samples: list[SampleRecord] = [record.samples[row] for row in self.rows]
        self.labels: Ints = np.array([self.classes.index(s.label) for s in self.samples], np.intp)
        self.positive: Mask = self.labels == len(self.classes) - 1
        self.groups: Ints = _numbered([sample.group for sample in self.samples])
        self.repeats = sorted({fold.repeat for fold in folds})
        # Each method once, without the single points of a sweep.
        kinds = {each.name: each.kind for each in record.methods if not each.exploratory}
        self.methods = list(kinds)
        self.classifiers = [name for name, kind in kinds.items() if kind == "classifier"]
        self.selectors = [name for name, kind in kinds.items() if kind == "selector"]

    def gather(self, part: Callable[[FoldRecord], object]) -> Array:
        """Repeats x scans, from each fold's value for its test rows, or for all of them."""
        values = [np.asarray(part(fold)) for fold in self.folds]
        shape = len(self.repeats), len(self.rows), *values[0].shape[1:]
        whole = np.empty(shape, np.result_type(*{value.dtype for value in values}))
        for fold, value in zip(self.folds, values, strict=True):
            whole[self.repeats.index(fold.repeat), np.searchsorted(self.rows, fold.test)] = value
        return whole

    def decide(self, probabilities: Floats) -> Ints:
        predicted = decide(probabilities, self.record.evaluation.threshold)
        return np.where(np.isnan(probabilities[..., 0]), UNANSWERED, predicted)

    def shared(self, names: Sequence[str]) -> Mask:
        """The scans that all these methods answered."""
        return np.asarray(np.all([self.columns[name].known for name in names], axis=0))

    def all_wrong(self) -> Mask:
        """Repeats x scans: where every classifier answered, and none was right."""
        wrong = [self.columns[name].predicted != self.labels for name in self.classifiers]
        return np.asarray(np.all(wrong, axis=0) & self.shared(self.classifiers))

    @cached_property
    def columns(self) -> dict[str, Column]:
        columns = {each.name: self._method(each.name, each.kind) for each in self.record.methods}
        if len(self.classifiers) > 1:
            options = np.stack([columns[name].probabilities for name in self.classifiers], axis=2)
            columns[ORACLE] = self._oracle(options)
            columns[CHANCE_ORACLE] = self._oracle(self._shuffled(options))
        if self.task.is_cancer and (radiologists := self._radiologists()).known.any():
            columns[RADIOLOGISTS] = radiologists
        return columns

    def favourite(self, candidates: Callable[[FoldRecord], Sequence[str]]) -> Ints:
        """Fold by fold, the index of the candidate with the highest AUC on training data."""
        return self.gather(
            lambda f: np.nan_to_num([f.answers[name].inner_auc for name in candidates(f)]).argmax()
        )

    def _method(self, name: str, kind: str) -> Column:
        def gather(part: Callable[[Answer], object]) -> Array:
            return self.gather(lambda fold: part(fold.answers[name]))

        def always(part: Callable[[Answer], object]) -> Array | None:
            return None if any(part(f.answers[name]) is None for f in self.folds) else gather(part)

        def options_of(fold: FoldRecord) -> Floats:
            names = fold.answers[name].candidates
            return np.stack([fold.answers[each].probabilities for each in names], axis=1)

        probabilities, first = gather(lambda a: a.probabilities), self.folds[0].answers[name]
        choice = always(lambda a: a.choice)
        methods = np.array([each.partition("[")[0] for each in first.candidates])
        return Column(
            kind,
            probabilities,
            self.decide(probabilities),
            answered(probabilities),
            flagged=probabilities[..., -1] >= gather(lambda a: a.threshold),
            chosen=None if choice is None else methods[choice],
            refer=always(lambda a: a.refer),
            options=self.gather(options_of) if first.candidates else None,
            choice=choice,
            favourite=self.favourite(lambda f: f.answers[name].candidates)
            if len(methods)
            else None,
            escalation=self._escalation(name),
            perturbed={
                fault: gather(lambda a, fault=fault: a.perturbed.get(fault, a.probabilities))[:1]  # type: ignore[misc]
                for fault in first.perturbed
            },
        )

    def _escalation(self, name: str) -> EscalationRecord | None:
        if any(fold.answers[name].escalation is None for fold in self.folds):
            return None

        def gather(key: str) -> Array:
            return self.gather(lambda fold: getattr(fold.answers[name].escalation, key))

        return EscalationRecord(**{key: gather(key) for key in EscalationRecord.model_fields})

    def _oracle(self, options: Floats) -> Column:
        """It answers the scans that every classifier answered."""
        choice = np.array([classifier_errors(each, self.labels).argmin(axis=1) for each in options])
        known = answered(options.sum(axis=2))
        probabilities = np.where(known[:, None], pick(options, choice), np.nan)
        chosen = np.array(self.classifiers)[choice]
        return Column("reference", probabilities, self.decide(probabilities), known, chosen=chosen)

    def _shuffled(self, options: Floats) -> Floats:
        """Every classifier but the best keeps its outputs and loses their scans."""
        rng, shuffled = np.random.default_rng(0), options.copy()
        best, shared = self.favourite(lambda _: self.classifiers), answered(options.sum(axis=2))
        for repeat, index in np.ndindex(len(options), options.shape[2]):
            rows = np.flatnonzero(shared & (best[repeat] != index))
            shuffled[repeat, rows, index] = options[repeat, rng.permutation(rows), index]
        return shuffled

    def _radiologists(self) -> Column:
        """BI-RADS as a score, which passes 0.5 between categories 3 and 4."""
        ranks = np.array([RANKS[sample.birads or "0"] for sample in self.samples])
        known, suspicious, scores = ranks > 0, ranks >= SUSPICIOUS, (ranks + 0.5) / len(BIRADS)
        harmless = np.where(ranks == RANKS["1"], 0, len(self.classes) - 2)
        probabilities = np.eye(len(self.classes))[harmless] * (1 - scores[:, None])
        probabilities[:, -1] = scores
        probabilities[~known] = np.nan
        predicted = np.where(suspicious, len(self.classes) - 1, harmless)
        predicted[~known] = UNANSWERED

        def repeated(values: Array) -> Array:
            return np.repeat(values[None], len(self.repeats), axis=0)

        return Column(
            "reference", repeated(probabilities), repeated(predicted), known, repeated(suspicious)
        )


def pools(record: Record) -> dict[str, Pool]:
    """Cross-validation, then the external test set if there is one."""
    splits = dict.fromkeys(fold.split for fold in record.folds)
    return {each: Pool(record, [f for f in record.folds if f.split == each]) for each in splits}


def answered(probabilities: Floats) -> Mask:
    """From repeats x scans x classes, the scans that have an answer in every repeat."""
    return np.asarray(np.isfinite(probabilities[..., 0]).all(axis=0))


def pick(options: Floats, choice: Ints) -> Floats:
    return np.take_along_axis(options, choice[..., None, None], axis=2)[:, :, 0]


def _numbered(keys: Sequence[str]) -> Ints:
    """By first appearance, so that renaming patients changes no interval."""
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    return np.array([numbers[key] for key in keys], np.intp)
