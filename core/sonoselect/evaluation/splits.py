"""The outer folds."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sonoselect.base.arrays import Ints
from sonoselect.base.errors import SonoselectError, some
from sonoselect.base.partition import partition
from sonoselect.cohort.assembly import Cohort
from sonoselect.cohort.patients import sets_by, squeezed
from sonoselect.config.schema import Protocol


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
    rows = cohort.training
    if (patients := len(set(cohort.groups[rows]))) < count:
        raise SonoselectError(
            f"protocol.folds: {patients} patients cannot fill {count} folds. Use fewer folds."
        )
    return [str(k + 1) for k in partition(cohort.groups[rows], cohort.strata[rows], count, seed)]


def _given_folds(cohort: Cohort, kind: str) -> list[str]:
    column = "fold" if kind == "official" else kind
    samples = [cohort.samples[row] for row in cohort.training]
    if lacking := [sample.name for sample in samples if getattr(sample, column) is None]:
        raise SonoselectError(
            f'protocol.folds = "{kind}", but {len(lacking)} scans have no {column} '
            f"({some(lacking)}). Add a `{column}` column, or give a number of folds."
        )
    names, spellings = [str(getattr(sample, column)) for sample in samples], dict[str, str]()
    for name in sorted(set(names)):
        spellings.setdefault(squeezed(name), name)
    folds = [spellings[squeezed(name)] for name in names]
    if kind == "official":
        _keep_patients_whole(cohort, folds)
    if len(set(folds)) < 2:
        raise SonoselectError(
            f'protocol.folds = "{kind}", but all scans have the {column} "{folds[0]}". Give a '
            "number of folds."
        )
    return folds


def _keep_patients_whole(cohort: Cohort, folds: list[str]) -> None:
    """Refuse folds that split a patient, and bring copies of a picture into one fold."""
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
            f"{len(moved)} scans were moved from the data's own fold to that of a copy of their "
            f"patient's picture: {some(sorted(moved))}."
        )
