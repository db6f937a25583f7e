from types import SimpleNamespace

import numpy as np
import pytest

from sonoselect import Context, Features
from sonoselect_plugins.classifiers.l1_logistic import L1Logistic


def fitted(values, labels, **options):
    classifier = L1Logistic(features=["shape"], **options)
    scans = SimpleNamespace(features=lambda *_: Features((), values))
    classes = ("normal", "benign", "malignant")[-1 - labels.max() :]
    context = Context(classes=classes, groups=np.arange(len(labels)), strata=labels, birads=())
    model = classifier.fit(scans, labels, context)
    return classifier.coefficients(model), classifier.predict_proba(model, scans)


@pytest.mark.parametrize("classes", [2, 3])
def test_it_drops_noise_and_ignores_units(classes):
    labels = np.arange(300) % classes
    values = np.c_[np.random.default_rng(0).normal(0, 0.4, (300, 3)), np.ones(300)]
    values[:, 0] += labels
    weights, probabilities = fitted(values, labels, C=0.05)
    assert weights[0] > 0
    assert not weights[1:].any()
    assert probabilities.shape == (300, classes)
    assert fitted(values * [1e4, 1e-4, 1, 1] + 7, labels, C=0.05)[1] == pytest.approx(probabilities)


def test_a_rare_class_weighs_as_much_as_a_common_one():
    _, probabilities = fitted(np.ones((100, 1)), (np.arange(100) < 10).astype(int))
    assert probabilities == pytest.approx(0.5, abs=1e-3)


@pytest.mark.parametrize("classes", [2, 3])
def test_it_is_the_model_that_liblinear_converges_to(classes):
    rng = np.random.default_rng(1)
    labels = np.minimum(rng.integers(0, classes + 2, 150), classes - 1)
    values = rng.gamma(2, 1, (150, 8)) @ rng.random((8, 8)) + labels[:, None] * rng.random(8)
    values[:, 0] = rng.random(150) < 0.05 + 0.1 * labels  # Its interquartile range is 0.
    context = SimpleNamespace(classes=range(classes))
    reference = L1Logistic(features=["shape"]).estimator(context)
    regression = getattr(reference[-1], "estimator", reference[-1])
    regression.set_params(tol=1e-8, random_state=0)
    expected = reference.fit(values, labels).predict_proba(values)
    assert fitted(values, labels)[1] == pytest.approx(expected, abs=1e-5)
