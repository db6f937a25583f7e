import numpy as np
import pytest
from scipy.special import expit

from sonoselect_plugins.classifiers.l1_solver import fit_l1


def awkward(seed):
    """Collinear, duplicate, constant and outlying columns; sometimes more of them than rows."""
    rng = np.random.default_rng(seed)
    rows, columns = rng.integers(6, 120), rng.integers(4, 90)
    causes = rng.normal(size=(rows, 3))
    values = causes @ rng.normal(size=(3, columns))
    values += rng.normal(0, 10 ** rng.uniform(-6, 0), values.shape)
    values[:, 1], values[:, 2] = -values[:, 0], seed % 2
    values[0, 3] *= 10 ** rng.uniform(0, 6)
    scores = causes[:, 0] + rng.normal(0, rng.choice([0, 1]), rows)
    return values, (scores > np.quantile(scores, 0.7)).astype(int), 10 ** rng.uniform(-2, 3)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(40))
def test_it_meets_the_conditions_for_an_optimum(seed):
    values, labels, c = awkward(seed)
    weights, bias = fit_l1(values, labels, c)
    line, design = np.r_[weights[0], bias], np.c_[values, np.ones(len(values))]
    costs = c * len(labels) / (2 * np.bincount(labels)[labels])
    gradient = design.T @ (costs * (expit(design @ line) - labels))
    assert np.abs(gradient).max() < 1.001
    assert gradient[line != 0] == pytest.approx(-np.sign(line[line != 0]), abs=1e-3)
