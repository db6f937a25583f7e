"""How good classifiers are on labelled scans, for selectors and evaluation alike."""

import numpy as np

from sonoselect.base.arrays import Array, Floats, Ints, Mask

MANY_RESAMPLES = 200


def classifier_errors(probabilities: Floats, labels: Ints) -> Floats:
    """1 - p(true class), as scans x classifiers."""
    return 1 - probabilities[np.arange(len(labels)), :, labels]


def weighted_auc(scores: Floats, positive: Mask, weights: Array) -> Floats:
    """The area under the ROC curve for each row of `weights` (resamples x scans).

    Ties count half. A row without both classes gives NaN.
    """
    by_scan, negatives = weights.T, np.flatnonzero(~positive)
    negatives = negatives[np.argsort(scores[negatives], kind="stable")]
    below = np.zeros((len(negatives) + 1, len(weights)), weights.dtype)
    if len(weights) < MANY_RESAMPLES:
        np.cumsum(by_scan[negatives], axis=0, out=below[1:])
    else:  # NumPy accumulates one column at a time, which is eight times slower than by rows.
        for place, scan in enumerate(negatives):
            np.add(below[place], by_scan[scan], out=below[place + 1])
    beaten = below[np.searchsorted(scores[negatives], scores[positive], "left")]
    beaten += below[np.searchsorted(scores[negatives], scores[positive], "right")]
    of_positives = by_scan[positive]
    wins = np.einsum("ij,ij->j", of_positives, beaten, dtype=float) / 2
    with np.errstate(invalid="ignore"):
        return np.asarray(wins / (of_positives.sum(axis=0, dtype=float) * below[-1]), float)


def malignancy_auc(probabilities: Floats, labels: Ints) -> float:
    """AUC of the positive class (the last) against the rest, from scans x classes."""
    positive = labels == probabilities.shape[1] - 1
    return float(weighted_auc(probabilities[:, -1], positive, np.ones((1, len(labels))))[0])


def best_classifier(probabilities: Floats, labels: Ints) -> int:
    """The index of the classifier with the highest AUC; the first of equals."""
    aucs = [malignancy_auc(one, labels) for one in probabilities.swapaxes(0, 1)]
    return int(np.nan_to_num(aucs).argmax())
