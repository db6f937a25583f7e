"""L1 logistic regression with liblinear's objective, by Newton's method.

    minimise  |w|_1 + |b| + C * sum of weight_i * log(1 + exp(-y_i * (w . x_i + b)))

liblinear changes one weight at a time, which takes very long where features are collinear, as
texture features are. Here each step solves for all non-zero weights at once.
"""

import numpy as np

from sonoselect import Floats, Ints, Mask

TOLERANCE = 1e-6  # Of the conditions for an optimum, in units of the penalty.
MOST_STEPS = 200
FEWEST_ENTERING = 32
DAMPING = 1e-10  # Keeps duplicate features solvable. It changes the steps, not the optimum.


def fit_l1(values: Floats, labels: Ints, c: float) -> tuple[Floats, Floats]:
    """Weights and intercepts, with balanced classes: one row for two classes, else one for each
    against the rest."""
    classes = np.unique(labels)
    columns = np.vstack([values.T, np.ones(len(values))])
    positives = classes[-1:] if len(classes) == 2 else classes
    lines = np.array([_fit(columns, labels == positive, c) for positive in positives])
    return lines[:, :-1].copy(), lines[:, -1].copy()


def _fit(columns: Floats, positive: Mask, c: float) -> Floats:
    signs = np.where(positive, 1.0, -1.0)
    costs = c / (2 * np.where(positive, positive.mean(), 1 - positive.mean()))

    def objective(weights: Floats, margins: Floats) -> float:
        return float(np.abs(weights).sum() + costs @ np.logaddexp(0, -margins))

    weights, margins = np.zeros(len(columns)), np.zeros(len(positive))
    for _ in range(MOST_STEPS):
        errors = (1 - np.tanh(margins / 2)) / 2
        gradient = -columns @ (costs * errors * signs)
        violations = np.where(weights, np.abs(gradient + np.sign(weights)), np.abs(gradient) - 1)
        if violations.max() < TOLERANCE:
            break
        used = _working_set(weights, violations)
        weighted = columns[used] * np.sqrt(costs * errors * (1 - errors))
        step = -weights
        step[used] += _newton_target(weighted @ weighted.T, gradient[used], weights[used])

        moved, before = signs * (step[used] @ columns[used]), objective(weights, margins)
        for size in 0.5 ** np.arange(40):
            if objective(weights + size * step, margins + size * moved) < before:
                break
        else:
            break  # Rounding hides any further gain.
        weights, margins = weights + size * step, margins + size * moved
    return weights


def _working_set(weights: Floats, violations: Floats) -> Ints:
    """The non-zero weights, and those that would gain most from leaving zero."""
    nonzero = np.flatnonzero(weights)
    waiting = np.flatnonzero((weights == 0) & (violations > 0))
    entering = waiting[np.argsort(-violations[waiting], kind="stable")]
    return np.concatenate([nonzero, entering[: max(len(nonzero) // 2, FEWEST_ENTERING)]])


def _newton_target(hessian: Floats, gradient: Floats, start: Floats) -> Floats:
    """Where the penalty plus the loss's quadratic model is least, if no weight changes its sign."""
    from scipy.linalg import cholesky, solve_triangular
    from scipy.optimize import nnls

    # With fixed signs the penalty is linear, which leaves non-negative least squares.
    signs = np.where(start, np.sign(start), -np.sign(gradient))
    units = signs / np.sqrt(hessian.diagonal() + DAMPING)  # Features may differ hugely in size.
    root = cholesky(units[:, None] * hessian * units + DAMPING * np.eye(len(start)))
    target = root @ (start / units) - solve_triangular(root, units * (gradient + signs), trans="T")
    magnitudes, _ = nnls(root, target, maxiter=30 * len(start))
    return np.asarray(units * magnitudes)
