"""Logistic regression on soft targets, and Platt's calibration."""

from typing import Any

import numpy as np

from sonoselect import Array, Floats, Ints, Mask

SMALLEST_PROBABILITY = 1e-6
MOST_STEPS, LEAST_GAIN = 100, 1e-7  # Of Newton's method. The gain is in mean loss.


def logistic_regression(penalty: float = 1) -> Any:
    """scikit-learn's L2 logistic regression, with the solver that suits few columns."""
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(C=1 / penalty, solver="newton-cholesky")


def fit_logistic(
    values: Floats, targets: Array, penalty: float, start: Floats | None = None
) -> Floats:
    """Weights, then the intercept, by Newton's method, for targets anywhere from 0 to 1.

    scikit-learn needs each row twice for such targets, and a study makes thousands of these fits.
    """
    from scipy.special import expit

    targets = np.clip(targets, 1e-4, 1 - 1e-4)
    design = np.column_stack([values, np.ones(len(values))])
    penalties = np.append(np.full(values.shape[1], penalty), 0)

    def loss(weights: Floats) -> float:
        logits = design @ weights
        return float(
            (np.logaddexp(0, logits) - targets * logits).sum() + penalties @ weights**2 / 2
        )

    weights = np.zeros(design.shape[1]) if start is None else start
    for _ in range(MOST_STEPS):
        fitted = expit(design @ weights)
        slope = (fitted - targets) @ design + penalties * weights
        weighted = design * np.sqrt(fitted * (1 - fitted) + 1e-12)[:, None]
        step = np.linalg.solve(weighted.T @ weighted + np.diag(penalties), slope)
        if step @ slope < LEAST_GAIN * len(targets):
            return np.asarray(weights - step)
        before = loss(weights)
        while loss(weights - step) > before:
            step /= 2
        weights = weights - step
    return weights


def log_odds(weights: Floats, values: Floats) -> Floats:
    return np.asarray(values @ weights[:-1] + weights[-1])


def fit_platt(scores: Floats, positive: Mask) -> tuple[float, float]:
    """Platt's slope and intercept from out-of-sample scores to log-odds, never reversed."""
    hits, misses = np.count_nonzero(positive), np.count_nonzero(~positive)
    targets = np.where(positive, (hits + 1) / (hits + 2), 1 / (misses + 2))
    slope, intercept = fit_logistic(scores[:, None], targets, penalty=0.01)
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
