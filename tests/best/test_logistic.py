"""Newton's method for soft targets."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from sonoselect_plugins.regression.logistic import fit_logistic


@pytest.mark.parametrize("seed", range(12))
def test_it_reaches_scikit_learn_s_optimum_from_any_start(seed):
    rng = np.random.default_rng(seed)
    rows, columns, penalty = rng.integers(4, 200), rng.integers(1, 30), 10 ** rng.uniform(-2, 2)
    values = rng.normal(size=(rows, columns)) * 10 ** rng.uniform(-1, 1)
    targets = np.where(values[:, 0] > 0, 1, rng.random(rows) * (seed % 2)).clip(1e-4, 1 - 1e-4)
    theirs = LogisticRegression(C=1 / penalty, solver="newton-cholesky", tol=1e-10)
    theirs.fit(np.tile(values, (2, 1)), np.repeat([1, 0], rows), np.append(targets, 1 - targets))
    for start in (None, rng.normal(0, 5, columns + 1)):
        found = fit_logistic(values, targets, penalty, start)
        assert found == pytest.approx([*theirs.coef_[0], *theirs.intercept_], abs=1e-3)
