"""Rank normalisation: each feature as its normal score among the training rows."""

import numpy as np

from sonoselect import Floats

KNOTS = 41


def fit_ranks(values: Floats) -> Floats:
    """Each column's quantiles and their normal scores: 2 x columns x knots. Ties share a score."""
    from scipy.special import ndtri

    shares = (np.arange(KNOTS) + 0.5) / KNOTS
    # As np.quantile, which is slower for so many shares.
    ordered, places = np.sort(values.T), shares * (len(values) - 1)
    below, above = (ordered[:, side(places).astype(int)] for side in (np.floor, np.ceil))
    knots = below + (above - below) * (places % 1)
    tied = knots[:, :, None] == knots[:, None, :]
    return np.stack([knots, tied @ ndtri(shares) / tied.sum(axis=2)])


def normal_scores(ranks: Floats, values: Floats) -> Floats:
    """Normal scores among the training rows. A value beyond them all counts as their extreme."""
    result = np.empty(values.shape)
    for column, (knots, scores) in enumerate(zip(*ranks, strict=True)):
        result[:, column] = np.interp(values[:, column], knots, scores)
    return result
