"""What `fit` may know beside its scans and labels."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sonoselect.base.arrays import Floats, Ints
from sonoselect.base.partition import partition
from sonoselect.base.scans import Scans
from sonoselect.base.task import Task

HOLDOUT_PARTS = 5


@dataclass(frozen=True, kw_only=True, eq=False)
class Context:
    """Facts about the training rows, in the order of the scans given to `fit`.

    Labels index `classes`, whose last is the positive one. `groups` numbers the patients and
    `strata` the pairs of source and class. `birads` may serve as a training target. Every method
    of a fold gets the same `seed`. `checkpoints` is a folder for this fit alone that outlives an
    interruption, or None.

    A selector also gets the names of its `classifiers`, and `out_of_sample`: given augmented copies
    of all its training scans, in order, it returns their probabilities (scans x classifiers x
    classes) from classifiers that never saw those patients.
    """

    classes: tuple[str, ...]
    groups: Ints
    strata: Ints
    birads: tuple[str | None, ...]
    seed: int = 0
    checkpoints: Path | None = None
    classifiers: tuple[str, ...] = ()
    out_of_sample: Callable[[Scans], Floats] | None = None
    on_epoch: Callable[[int, Mapping[str, float]], None] = field(default=lambda *_: None)
    no_lesion: str | None = None

    @property
    def task(self) -> Task:
        return Task(self.classes, self.no_lesion)

    def splits(self, count: int = 5) -> list[tuple[Ints, Ints]]:
        """Training and validation rows for inner tuning: stratified, with patients kept whole.

        scikit-learn takes the list as `cv`.
        """
        count = min(count, len(np.unique(self.groups)))
        part = partition(self.groups, self.strata, count, self.seed)
        return [(np.flatnonzero(part != k), np.flatnonzero(part == k)) for k in range(count)]

    def holdout(self) -> tuple[Ints, Ints]:
        """Four fifths of the patients to train on, and one fifth to stop early on."""
        return self.splits(HOLDOUT_PARTS)[0]

    def report(self, epoch: int, **metrics: float) -> None:
        """Add a point to this fit's training curves."""
        self.on_epoch(epoch, {name: float(value) for name, value in metrics.items()})
