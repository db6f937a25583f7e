"""Fitting each fold again on parts of its training patients."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from sonoselect.base.arrays import Ints
from sonoselect.base.errors import blame
from sonoselect.evaluation.preparation import Setup
from sonoselect.evaluation.record import SmallerFit
from sonoselect.evaluation.splits import Split
from sonoselect.pipeline.batches import Batch

FEWEST_PATIENTS = 5  # Of a stratum: enough to halve them and still fill inner folds.


def smaller_fits(setup: Setup, split: Split) -> list[SmallerFit]:
    """One for each share in `evaluation.learning_curve`, tested on the fold's own test scans."""
    cohort, fits = setup.cohort, []
    is_wanted = split.split == "cv" and split.repeat == 1
    for share in sorted(set(setup.experiment.evaluation.learning_curve)) if is_wanted else ():
        groups, strata = cohort.groups[split.train], cohort.strata[split.train]
        rows = split.train[some_patients(groups, strata, share, split.seed)]
        checkpoints = setup.checkpoints and setup.checkpoints / str(split.seed) / f"share-{share}"
        training = replace(setup, checkpoints=checkpoints).training_set(replace(split, train=rows))
        with blame(f"{split.title}, evaluation.learning_curve at {share:g}"), threadpool_limits(1):
            outputs = setup.pipeline.fit(training).predict(Batch(cohort.store, split.test))
        scores = {name: output.probabilities[:, -1] for name, output in outputs.items()}
        fits.append(SmallerFit(share=share, train=cohort.positions[rows], scores=scores))
    return fits


def some_patients(groups: Ints, strata: Ints, share: float, seed: int) -> Ints:
    """The rows of that share of each stratum's patients. A larger share holds every smaller one.

    A patient of two strata counts in the rarer.
    """
    commonest_first = np.argsort(-np.bincount(strata)[strata], kind="stable")
    stratum_of = dict(zip(groups[commonest_first], strata[commonest_first], strict=True))
    patients = np.random.default_rng(seed).permutation(np.unique(groups))
    own, kept = np.array([stratum_of[patient] for patient in patients]), []
    for stratum in np.unique(own):
        members = patients[own == stratum]
        kept.append(members[: max(round(share * len(members)), FEWEST_PATIENTS)])
    return np.flatnonzero(np.isin(groups, np.concatenate(kept)))
