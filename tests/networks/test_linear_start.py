"""The linear solution from which fine-tuning starts."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from sonoselect_plugins.networks.linear_start import LinearProblem, patterns


@pytest.mark.parametrize("seed", range(4))
def test_the_kernel_on_the_flattened_map_answers_as_scikit_learn_does(seed):
    rng = np.random.default_rng(seed)
    side, labels = rng.integers(1, 8), np.arange(90) % 3
    maps = rng.gamma(2, 1 + 0.1 * labels[:, None, None, None], (90, side, side, 6)).astype("f")
    problem, counts = LinearProblem.of([maps[:50], maps[50:]], seed % 2), rng.uniform(0.5, 1, 90)
    kernel, bias, _ = problem.solve(np.eye(3, dtype=bool)[labels], counts, 2)
    theirs = LogisticRegression(C=0.5, tol=1e-8).fit(problem.features, labels, counts)
    ours = softmax(maps.reshape(90, -1) @ kernel + bias, axis=1)
    assert ours == pytest.approx(theirs.predict_proba(problem.features), abs=0.005)


def test_a_set_of_allowed_classes_is_shared_as_the_exact_labels_are():
    allowed = np.array(
        [[1, 0, 0]] * 300 + [[0, 1, 0]] * 100 + [[1, 1, 0]] * 400 + [[0, 0, 1]] * 200
    )
    problem = LinearProblem.of([np.zeros((1000, 2, 2, 3), np.float32)], centred=False)
    _, bias, _ = problem.solve(allowed > 0, np.ones(1000), 1)
    assert softmax(bias) == pytest.approx([0.6, 0.2, 0.2], abs=0.005)


@pytest.mark.parametrize("side", [1, 2, 3, 7, 16, 32])
def test_the_patterns_are_few_and_the_same_left_and_right(side):
    found = patterns(side, centred=True)
    assert 1 <= found.shape[2] <= 12
    assert found == pytest.approx(found[:, ::-1], abs=1e-6)
