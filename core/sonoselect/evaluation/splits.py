"""The outer folds."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sonoselect.base.arrays import Ints
from sonoselect.base.errors import SonoselectError, blame, some
from sonoselect.base.partition import partition
from sonoselect.cohort.assembly import Cohort
from sonoselect.cohort.columns import column_cells, identifies
from sonoselect.cohort.patients import sets_by
from sonoselect.config.schema import Protocol

FEW_PATIENTS, FEWEST_PATIENTS = 5, 3
MOST_FOLDS = 1000


@dataclass(frozen=True, eq=False)
class Split:
    """Rows of the cohort. Repeats count from 1; the refit for the external test set is fold "0"."""

    split: Literal["cv", "test"]
    repeat: int
    fold: str
    train: Ints
    test: Ints
    seed: int

    @property
    def title(self) -> str:
        if self.split == "test":
            return "the refit on all data"
        return f"fold {self.fold}" + (f" of repeat {self.repeat}" if self.repeat > 1 else "")


def _seed(*parts: int) -> int:
    return int(np.random.SeedSequence(parts).generate_state(1)[0] >> 1)


def refit(cohort: Cohort, seed: int) -> Split:
    return Split("test", 1, "0", cohort.training, cohort.external, _seed(seed, 0, 0))


def cross_validation(cohort: Cohort, protocol: Protocol, seed: int) -> list[Split]:
    rows, splits = cohort.training, []
    groups = cohort.groups[rows]
    given = None if isinstance(protocol.folds, int) else _given_folds(cohort, protocol.folds)
    for repeat in range(1, protocol.repeats + 1):
        folds = given or _drawn_folds(cohort, int(protocol.folds), _seed(seed, repeat))
        names = sorted(set(folds), key=lambda name: (len(name) if name.isdecimal() else 0, name))
        for number, name in enumerate(names, 1):
            tested = np.array(folds) == name
            # A patient seen on two scanners is tested on each, and trained on in neither.
            trained = ~np.isin(groups, groups[tested])
            if lacking := set(range(len(cohort.task.classes))) - set(cohort.labels[rows[trained]]):
                raise SonoselectError(
                    f'protocol.folds: without the patients of fold "{name}", no '
                    f"{cohort.task.classes[min(lacking)]} scan is left to train on. "
                    "Choose other folds."
                )
            splits.append(
                Split("cv", repeat, name, rows[trained], rows[tested], _seed(seed, repeat, number))
            )
    return splits


def _drawn_folds(cohort: Cohort, count: int, seed: int) -> list[str]:
    rows, count = cohort.training, _possible_folds(cohort, count)
    if (patients := len(set(cohort.groups[rows]))) < count:
        raise SonoselectError(
            f"protocol.folds: {patients} patients cannot fill {count} folds. Use fewer folds."
        )
    return [str(k + 1) for k in partition(cohort.groups[rows], cohort.strata[rows], count, seed)]


def _possible_folds(cohort: Cohort, folds: int) -> int:
    """Where a class has very few patients, there is one fold for each of them."""
    rows, classes = cohort.training, enumerate(cohort.task.classes)
    found, name = min(
        (len(set(cohort.groups[rows[cohort.labels[rows] == n]])), c) for n, c in classes
    )
    if found >= min(folds, FEW_PATIENTS):
        return folds
    too_few = f'the class "{name}" has too few patients for {folds} folds: {found}.'
    if found < FEWEST_PATIENTS:
        raise SonoselectError(
            f"protocol.folds: {too_few} Add patients, or group the class with another."
        )
    note = f"Only {found} folds are used, since {too_few} Results from so few are not reliable."
    if note not in cohort.findings.notes:
        cohort.findings.notes.append(note)
    return found


def _given_folds(cohort: Cohort, kind: str) -> list[str]:
    column, setting = "fold" if kind == "official" else kind, f'protocol.folds = "{kind}"'
    samples = [cohort.samples[row] for row in cohort.training]
    is_ours = column in ("fold", "scanner", "site")
    with blame(setting):
        is_absent = is_ours and not any(s.cell(column) or getattr(s, column) for s in samples)
        folds = [""] * len(samples) if is_absent else column_cells(samples, column)
    if lacking := [sample.name for sample, fold in zip(samples, folds, strict=True) if not fold]:
        raise SonoselectError(
            f"{setting}, but {len(lacking)} scans have no {column} ({some(lacking)}). Fill in the "
            f"column `{column}`, leave them out with [[exclude]], or give a number of folds."
        )
    if kind == "official":
        _keep_patients_whole(cohort, folds)
    if not 2 <= (count := len(set(folds))) <= MOST_FOLDS:
        found = f"it has {count} values, and the limit is {MOST_FOLDS}"
        if count == 1:
            found = f'all scans have the {column} "{folds[0]}"'
        raise SonoselectError(f"{setting}, but {found}. Give a number of folds.")
    if not is_ours and identifies(samples, cohort.groups[cohort.training].tolist(), column):
        # The names of folds go into the results.
        numbers = {name: str(number) for number, name in enumerate(dict.fromkeys(folds), 1)}
        return [numbers[name] for name in folds]
    return folds


def _keep_patients_whole(cohort: Cohort, folds: list[str]) -> None:
    """Refuse folds that split a patient, and bring duplicates of an image into one fold."""
    rows = cohort.training

    def split_up(keys: Ints) -> Iterator[list[int]]:
        return (each for each in sets_by(keys[rows].tolist()) if len({folds[i] for i in each}) > 1)

    divided = [
        f'"{cohort.samples[rows[each[0]]].patient}" (folds '
        f"{' and '.join(sorted({folds[i] for i in each}))})"
        for each in split_up(cohort.patients)
    ]
    if divided:
        raise SonoselectError(
            f"protocol.folds: the data's own folds split {len(divided)} patients: "
            f"{some(sorted(divided))}. Correct the `fold` column, or give a number of folds."
        )
    moved = []
    for each in split_up(cohort.groups):
        home = min(folds[i] for i in each)
        moved += [cohort.samples[rows[i]].name for i in each if folds[i] != home]
        for i in each:
            folds[i] = home
    if moved:
        cohort.findings.notes.append(
            f"{len(moved)} scans were moved from the data's own fold to that of a duplicate of "
            f"their patient's image: {some(sorted(moved))}."
        )
