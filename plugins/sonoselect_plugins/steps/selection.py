"""What the steps that keep some features and drop the others have in common."""

from abc import abstractmethod
from typing import Any

import numpy as np

from sonoselect import Context, Features, Floats, Ints, Mask, Scans, Step


class FeatureSelection(Step):
    """Its model is the positions of the columns that it keeps."""

    @abstractmethod
    def choose(self, scans: Scans, labels: Ints) -> Ints:
        """The positions, in `scans.features()`, of at least one column."""

    def fit(self, scans: Scans, labels: Ints, context: Context) -> Any:
        return {"kept": np.sort(self.choose(scans, labels))}

    def transform(self, model: Any, features: Features, scans: Scans) -> Features:
        kept = model["kept"]
        return Features(tuple(features.names[column] for column in kept), features.values[:, kept])


def varies(values: Floats) -> Mask:
    """Which columns differ between rows by more than rounding."""
    return np.asarray(np.ptp(values, axis=0) > 1e-12 * np.abs(values).max(axis=0))


def standardised(values: Floats) -> Floats:
    """Each column with mean 0 and standard deviation 1; a constant one is all 0."""
    centred, spread = values - values.mean(axis=0), values.std(axis=0)
    return np.asarray(np.divide(centred, spread, out=np.zeros_like(centred), where=varies(values)))


def ranked(values: Floats) -> Floats:
    """Each column's ranks, standardised. Equal values share their mean rank."""
    from scipy.stats import rankdata

    return standardised(rankdata(values, axis=0) * varies(values))


def explained_by_class(scores: Floats, labels: Ints) -> Floats:
    """For each standardised column, the share of its variance that lies between the classes."""
    members = labels == np.unique(labels)[:, None]
    sums = members @ scores
    return np.asarray((sums**2 / members.sum(axis=1)[:, None]).sum(axis=0) / len(labels))


def f_statistic(explained: Floats, labels: Ints) -> Floats:
    """Of a one-way analysis of variance, from `explained_by_class`."""
    classes = len(np.unique(labels))
    unexplained = np.maximum(1 - explained, np.finfo(float).eps)
    return np.asarray(explained / unexplained * (len(labels) - classes) / (classes - 1))
