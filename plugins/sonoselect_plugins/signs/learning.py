"""Small steps of fitting whose results are plain arrays."""

from typing import Any

import numpy as np

from sonoselect import Array, Context, Floats, Mask

KNOTS = 41
SURE = 1e-6


def fit_ranks(values: Floats) -> Floats:
    """Each column's quantiles and their normal scores: 2 x columns x knots. Ties share a score."""
    from scipy.special import ndtri

    shares = (np.arange(KNOTS) + 0.5) / KNOTS
    knots = np.quantile(values, shares, axis=0).T if values.size else np.zeros((0, KNOTS))
    tied = knots[:, :, None] == knots[:, None, :]
    return np.stack([knots, tied @ ndtri(shares) / tied.sum(axis=2)])


def ranked(ranks: Floats, values: Floats) -> Floats:
    """Normal scores among the training rows. A value beyond them all counts as their extreme."""
    result = np.empty(values.shape)
    for column, (knots, scores) in enumerate(zip(*ranks, strict=True)):
        result[:, column] = np.interp(values[:, column], knots, scores)
    return result


def softened(positive: Mask, context: Context, weight: float) -> Floats:
    """Labels moved by `weight` towards the share of positives in each scan's BI-RADS category."""
    categories = np.array([category or "" for category in context.birads])
    _, category = np.unique(categories, return_inverse=True)
    shares = np.bincount(category, positive) / np.bincount(category)
    return np.where(categories == "", positive, (1 - weight) * positive + weight * shares[category])


def logistic(penalty: float = 1) -> Any:
    """scikit-learn's L2 logistic regression, with the solver that suits few columns."""
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(C=1 / penalty, solver="newton-cholesky", warm_start=True)


def fit_line(regression: Any, values: Floats, targets: Array, weight: float = 1) -> Floats:
    """Weights, then the intercept, for targets anywhere from 0 to 1. Each row counts `weight`."""
    targets = np.clip(targets, 1e-4, 1 - 1e-4)
    regression.fit(
        np.vstack([values, values]),
        np.repeat([1, 0], len(values)),
        sample_weight=weight * np.concatenate([targets, 1 - targets]),
    )
    return np.append(regression.coef_[0], regression.intercept_)


def on_line(line: Floats, values: Floats) -> Floats:
    return np.asarray(values @ line[:-1] + line[-1])


def calibration(scores: Floats, positive: Mask) -> tuple[float, float]:
    """Platt's slope and intercept from out-of-sample scores to log-odds, never reversed."""
    hits, misses = np.count_nonzero(positive), np.count_nonzero(~positive)
    targets = np.where(positive, (hits + 1) / (hits + 2), 1 / (misses + 2))
    slope, intercept = fit_line(logistic(0.01), scores[:, None], targets)
    return (float(slope), float(intercept)) if slope > 0 else (0.0, float(logit(targets.mean())))


def logit(probabilities: Any) -> Floats:
    bounded = np.clip(probabilities, SURE, 1 - SURE)
    return np.asarray(np.log(bounded / (1 - bounded)))


def sigmoid(logits: Floats) -> Floats:
    return np.asarray(np.exp(-np.logaddexp(0, -logits)))
