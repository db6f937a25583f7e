"""A method's probabilities and threshold refitted to local scans, and what that is worth."""

import math
from dataclasses import dataclass

import numpy as np

from sonoselect.base.arrays import Floats, Ints, Mask
from sonoselect.base.errors import SonoselectError
from sonoselect.base.partition import partition
from sonoselect.evaluation.resampling import Resamples
from sonoselect.evaluation.summary import Estimate
from sonoselect.pipeline.calibration import Calibration
from sonoselect.pipeline.thresholds import threshold_for

FOLDS, FEWEST_OF_A_CLASS = 10, 10


@dataclass(frozen=True)
class Figures:
    """Sensitivity and specificity are those at the high-sensitivity threshold."""

    brier: Estimate
    sensitivity: Estimate
    specificity: Estimate


def require_enough(
    labels: Ints, groups: Ints, classes: tuple[str, ...], sensitivity: float
) -> None:
    """A new positive scan falls below the lowest of n with probability 1 / (n + 1)."""
    if sensitivity >= 1:
        raise SonoselectError("no number of scans shows a sensitivity of 1. Set a lower one.")
    positives = max(math.ceil(round(1 / (1 - sensitivity), 6)) - 1, FEWEST_OF_A_CLASS)
    for index, name in enumerate(classes):
        is_positive = name == classes[-1]
        needed = positives if is_positive else FEWEST_OF_A_CLASS
        if (count := len(set(groups[labels == index]))) < needed:
            purpose = (
                f"a threshold for sensitivity {sensitivity:g}" if is_positive else "calibration"
            )
            raise SonoselectError(
                f"{purpose} needs at least {needed} patients with {name} scans, and there are "
                f"{count}. Add patients{', or lower evaluation.sensitivity' * is_positive}."
            )


def refit(probabilities: Floats, labels: Ints, sensitivity: float) -> tuple[Calibration, float]:
    calibration = Calibration.of(probabilities, labels)
    positive = probabilities[labels == probabilities.shape[1] - 1]
    return calibration, threshold_for(calibration.apply(positive)[:, -1], sensitivity)


def cross_validated(
    probabilities: Floats, labels: Ints, groups: Ints, sensitivity: float, resamples: int
) -> Figures:
    """Each patient is judged by a calibration and a threshold that were fitted on the others."""
    part = partition(groups, labels, FOLDS, 0)
    calibrated, flagged = np.empty_like(probabilities), np.empty(len(labels), bool)
    for held in (part == number for number in range(FOLDS)):
        calibration, threshold = refit(probabilities[~held], labels[~held], sensitivity)
        calibrated[held] = calibration.apply(probabilities[held])
        flagged[held] = calibrated[held, -1] >= threshold
    return figures(calibrated, flagged, labels, groups, resamples)


def figures(
    probabilities: Floats, flagged: Mask, labels: Ints, groups: Ints, resamples: int
) -> Figures:
    draws = Resamples(np.unique(groups, return_inverse=True)[1], resamples, "test")
    classes = probabilities.shape[1]
    squared = ((probabilities - np.eye(classes)[labels]) ** 2).sum(axis=1) / 2
    positive = labels == classes - 1
    return Figures(
        draws.ratio(squared[None], np.ones(len(labels), bool)).share(),
        draws.ratio(flagged[None], positive).share(),
        draws.ratio(~flagged[None], ~positive).share(),
    )
