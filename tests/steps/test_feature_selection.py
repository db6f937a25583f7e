import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale
from steps.planted import kept

import sonoselect
from sonoselect import SonoselectError
from sonoselect_plugins.steps import drop_correlated
from sonoselect_plugins.steps.drop_constant import DropConstant
from sonoselect_plugins.steps.drop_correlated import DropCorrelated
from sonoselect_plugins.steps.lasso import Lasso
from sonoselect_plugins.steps.mrmr import Mrmr
from sonoselect_plugins.steps.univariate import Univariate

LABELS = np.arange(200) % 2


def planted():
    """Columns 0 and 1 tell the class and nearly repeat each other, 2 tells it less, 3 is flat."""
    values = np.random.default_rng(0).normal(size=(200, 8))
    values[:, 0] += 1.5 * LABELS
    values[:, 1] = values[:, 0] + 0.3 * values[:, 1]
    values[:, 2] += 1.2 * LABELS
    values[:, 3] = 0.1
    return values


@pytest.mark.parametrize(
    "name",
    ["drop-constant", "drop-unstable", "drop-correlated", "combat", "univariate", "mrmr", "lasso"],
)
def test_each_step_passes_the_plugin_checks(name):
    sonoselect.check_plugin(name)


def test_constant_features_are_dropped():
    values = planted()[:, 2:5]
    values[5:, 2] = 7
    assert kept(DropConstant(), values, LABELS) == [0, 2]
    assert kept(DropConstant(share=0.95), values, LABELS) == [0]
    with pytest.raises(SonoselectError, match="all 2 features are constant"):
        kept(DropConstant(), np.ones((200, 2)), LABELS)


@pytest.mark.parametrize("method", ["spearman", "pearson"])
def test_a_feature_is_dropped_only_for_an_earlier_one_that_is_kept(method, monkeypatch):
    monkeypatch.setattr(drop_correlated, "BLOCK", 7)
    rng = np.random.default_rng(0)
    values = np.exp(rng.normal(size=(200, 3)) @ rng.normal(size=(3, 30)))
    matrix = stats.spearmanr(values).statistic if method == "spearman" else np.corrcoef(values.T)
    expected = []
    for column in range(30):
        if (np.abs(matrix[column, expected]) <= 0.8).all():
            expected.append(column)
    assert 1 < len(expected) < 30
    assert kept(DropCorrelated(threshold=0.8, method=method), values, LABELS) == expected


@pytest.mark.parametrize("classes", [2, 3])
def test_the_univariate_tests_agree_with_scipy(classes):
    values, labels = np.delete(planted(), 3, axis=1).round(1), np.arange(200) % classes
    groups = [values[labels == label] for label in range(classes)]
    for test, reference in {"mann-whitney": stats.kruskal, "t-test": stats.f_oneway}.items():
        np.testing.assert_allclose(Univariate(test=test).tested(values, labels), reference(*groups))


def test_mrmr_passes_over_the_repetition_that_a_univariate_test_keeps():
    assert kept(Univariate(keep=2), planted(), LABELS) == [0, 1]
    assert kept(Univariate(max_p=1e-4), planted(), LABELS) == [0, 1, 2]
    assert kept(Mrmr(keep=2), planted(), LABELS) in ([0, 2], [1, 2])
    assert 3 not in kept(Mrmr(keep=50), planted(), LABELS)


def test_lasso_keeps_what_liblinear_keeps():
    values = planted() * 10.0 ** np.arange(8)
    reference = LogisticRegression(C=0.05, l1_ratio=1, solver="liblinear", tol=1e-8, random_state=0)
    expected = np.flatnonzero(reference.fit(scale(values), LABELS).coef_).tolist()
    assert 2 in expected
    assert kept(Lasso(C=0.05), values, LABELS) == expected


@pytest.mark.parametrize("step", [Lasso(C=1e-6), Univariate(max_p=1e-300)], ids=lambda s: s.name)
def test_the_best_feature_stays_when_none_qualifies(step):
    assert kept(step, planted()[:, 2:], LABELS) == [0]
