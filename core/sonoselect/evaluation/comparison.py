"""The methods of one run, or of several, paired scan by scan."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

import numpy as np

from sonoselect.base.arrays import Floats, Ints, Mask
from sonoselect.base.errors import SonoselectError, some
from sonoselect.cohort.patients import Link, chained, connect, sets_by
from sonoselect.config.schema import RADIOLOGISTS
from sonoselect.evaluation.folder import read_record
from sonoselect.evaluation.pooling import Pool, pools
from sonoselect.evaluation.record import Record
from sonoselect.evaluation.resampling import Draws, Resamples, together
from sonoselect.evaluation.summary import Estimate


@dataclass(frozen=True)
class Compared:
    """One method of one run. `auc` and `accuracy` are on all scans that it answers.

    `difference` is its AUC minus that of `reference` in the first run, on the `scans` that both
    answer. The differences of a split have simultaneous confidence intervals.
    """

    split: str
    run: str
    method: str
    auc: Estimate
    accuracy: Estimate
    reference: str = ""
    difference: Estimate | None = None
    scans: int = 0

    @property
    def outcome(self) -> str:
        """What the difference shows, in a word."""
        if self.difference is None:
            return ""
        if self.difference.low > 0:
            return "better"
        return "worse" if self.difference.high < 0 else "not distinguishable"


@dataclass(frozen=True, eq=False)
class _Contender:
    """`scores` and `right` are repeats x scans."""

    run: str
    method: str
    scores: Floats
    right: Mask
    answered: Mask


class _Contest:
    """Methods on the same scans, and the same resamples of their patients."""

    def __init__(self, split: str, pool: Pool, groups: Ints) -> None:
        self._split, self._positive = split, pool.positive
        self._draws = Resamples(groups, pool.record.evaluation.resamples, split)
        self._aucs: dict[tuple[_Contender, bytes], Draws] = {}
        self._rows: dict[_Contender, Compared] = {}

    def auc(self, contender: _Contender, among: Mask) -> Draws:
        if (key := (contender, among.tobytes())) not in self._aucs:
            self._aucs[key] = self._draws.auc(contender.scores, self._positive, among)
        return self._aucs[key]

    def alone(self, each: _Contender) -> Compared:
        if each not in self._rows:
            auc = self.auc(each, each.answered).share()
            accuracy = self._draws.ratio(each.right, each.answered).share()
            scans = int(each.answered.sum())
            self._rows[each] = Compared(
                self._split, each.run, each.method, auc, accuracy, scans=scans
            )
        return self._rows[each]

    def paired(self, pairs: Sequence[tuple[_Contender, _Contender]]) -> list[Compared]:
        """A pair that shares no scans of both classes has no difference."""
        rows, gaps = [], {}
        for index, (first, second) in enumerate(pairs):
            shared = first.answered & second.answered
            rows.append(
                replace(self.alone(first), reference=second.method, scans=int(shared.sum()))
            )
            if len(np.unique(self._positive[shared])) == 2:
                gaps[index] = self.auc(first, shared) - self.auc(second, shared)
        estimates = dict(zip(gaps, together(list(gaps.values())), strict=True))
        return [replace(row, difference=estimates.get(index)) for index, row in enumerate(rows)]


def compare(*folders: Path | str) -> list[Compared]:
    """With one run: every pair of its methods and the radiologists, the higher AUC first.

    With several: each method against its namesake in the first run, or else against the method
    that was best there on training data. Runs on different scans or labels are refused.
    """
    if not folders:
        raise SonoselectError("give one or more run folders to compare.")
    records = [read_record(Path(folder)) for folder in folders]
    if len(records) == 1:
        if not (pairs := every_pair(records[0], str(folders[0]))):
            raise SonoselectError(f"{folders[0]} has only one method. Give a second run folder.")
        return pairs
    runs = [(str(folder), pools(record)) for folder, record in zip(folders, records, strict=True)]
    shared = [split for split in runs[0][1] if all(split in splits for _, splits in runs)]
    return [row for split in shared for row in _across(split, [(n, s[split]) for n, s in runs])]


def every_pair(record: Record, run: str = "", both_ways: bool = False) -> list[Compared]:
    """Each pair once, unless `both_ways`, which leaves the intervals as they are."""
    rows = []
    for split, pool in pools(record).items():
        contest = _Contest(split, pool, pool.groups)
        names = _methods(record) + ([RADIOLOGISTS] if RADIOLOGISTS in pool.columns else [])
        contenders = _contenders(run, pool, names, np.arange(len(pool.rows)))
        contenders.sort(key=lambda each: -np.nan_to_num(contest.alone(each).auc.value))
        pairs = list(combinations(contenders, 2))
        rows += contest.paired(pairs + [(b, a) for a, b in pairs] if both_ways else pairs)
    return rows


def best_on_training_data(record: Record, kinds: Sequence[str] = ("classifier", "selector")) -> str:
    """The method with the highest AUC on inner folds, among those that answer the most scans."""

    def merit(name: str) -> tuple[int, float]:
        answers = [fold.answers[name] for fold in record.folds]
        answered = sum(int(answer.answered.sum()) for answer in answers)
        return answered, float(np.nan_to_num([answer.inner_auc for answer in answers]).mean())

    return max((m.name for m in record.methods if m.kind in kinds and not m.exploratory), key=merit)


def _methods(record: Record) -> list[str]:
    return [method.name for method in record.methods if not method.exploratory]


def _contenders(run: str, pool: Pool, names: Sequence[str], order: Ints) -> list[_Contender]:
    found = []
    for name in names:
        column = pool.columns[name]
        answered = column.known & np.isfinite(column.scores).all(axis=0)
        right = column.predicted == pool.labels
        if answered.any():
            scores = column.scores[:, order]
            found.append(_Contender(run, name, scores, right[:, order], answered[order]))
    return found


def _across(split: str, runs: Sequence[tuple[str, Pool]]) -> list[Compared]:
    first = runs[0][1]
    contenders, links = [], list[Link]()
    for name, pool in runs:
        _require_same_data(runs[0], (name, pool))
        order = np.empty_like(pool.rows)
        order[_by_content(first)] = _by_content(pool)
        contenders.append(_contenders(name, pool, _methods(pool.record), order))
        links += chained(sets_by(pool.groups[order].tolist()))
    # Scans that any run took for one patient are resampled as one.
    groups = np.unique(connect(len(first.rows), links), return_inverse=True)[1]
    contest = _Contest(split, first, groups)
    references = {each.method: each for each in contenders[0]}
    best = references.get(best_on_training_data(first.record), contenders[0][0])
    pairs = [(each, references.get(each.method, best)) for run in contenders[1:] for each in run]
    return [*map(contest.alone, contenders[0]), *contest.paired(pairs)]


def _by_content(pool: Pool) -> list[int]:
    keys = [(sample.content, sample.label) for sample in pool.samples]
    return sorted(range(len(keys)), key=keys.__getitem__)


def _require_same_data(*runs: tuple[str, Pool]) -> None:
    both = f"{runs[0][0]} and {runs[1][0]}"
    ours, theirs = ([pool.samples[i] for i in _by_content(pool)] for _, pool in runs)
    keys = [[(sample.content, sample.label) for sample in side] for side in (ours, theirs)]
    if keys[0] != keys[1]:
        odd = set(keys[0]) ^ set(keys[1])
        names = sorted({s.name for s in (*ours, *theirs) if (s.content, s.label) in odd})
        raise SonoselectError(
            f"{both} ran on different data ({len(ours)} and {len(theirs)} scans; image, mask or "
            f"label differ for {some(names) or 'repeated scans'}), so they cannot be paired. Run "
            "both on the same data."
        )
    if len({pool.classes[-1] for _, pool in runs}) > 1:
        raise SonoselectError(
            f"{both} have different positive classes. Run both with the same `classes`."
        )
