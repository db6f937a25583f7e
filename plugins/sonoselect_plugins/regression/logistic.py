"""Logistic regression on soft targets, and Platt's calibration."""

from typing import Any

import numpy as np

from sonoselect import Array, Floats, Ints, Mask

SMALLEST_PROBABILITY = 1e-6


def logistic_regression(penalty: float = 1) -> Any:
    """scikit-learn's L2 logistic regression, with the solver that suits few columns."""
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(C=1 / penalty, solver="newton-cholesky", warm_start=True)


def fit_logistic(regression: Any, values: Floats, targets: Array, weight: float = 1) -> Floats:
    """Weights, then the intercept, for targets anywhere from 0 to 1. Each row counts `weight`."""
    targets = np.clip(targets, 1e-4, 1 - 1e-4)
    regression.fit(
        np.vstack([values, values]),
        np.repeat([1, 0], len(values)),
        sample_weight=weight * np.concatenate([targets, 1 - targets]),
    )
    return np.append(regression.coef_[0], regression.intercept_)


def log_odds(weights: Floats, values: Floats) -> Floats:
    return np.asarray(values @ weights[:-1] + weights[-1])


def fit_platt(scores: Floats, positive: Mask) -> tuple[float, float]:
    """Platt's slope and intercept from out-of-sample scores to log-odds, never reversed."""
    hits, misses = np.count_nonzero(positive), np.count_nonzero(~positive)
    targets = np.where(positive, (hits + 1) / (hits + 2), 1 / (misses + 2))
    slope, intercept = fit_logistic(logistic_regression(0.01), scores[:, None], targets)
    if slope <= 0:
        return 0.0, float(bounded_logit(targets.mean()))
    return float(slope), float(intercept)


def fit_multinomial(scores: Floats, labels: Ints) -> tuple[Floats, Floats]:
    """Platt's calibration for scans x classes of scores: a matrix and intercepts to logits."""
    count = scores.shape[1]
    seen = np.bincount(labels, minlength=count)[labels, None]
    targets = (seen * np.eye(count)[labels] + 1) / (seen + count)
    regression = logistic_regression(0.1).fit(
        np.tile(scores, (count, 1)),
        np.repeat(np.arange(count), len(scores)),
        sample_weight=targets.T.ravel(),
    )
    return regression.coef_.T, regression.intercept_


def bounded_logit(probabilities: Any) -> Floats:
    """Log-odds that stay finite at 0 and 1."""
    from scipy.special import logit

    return np.asarray(logit(np.clip(probabilities, SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)))
