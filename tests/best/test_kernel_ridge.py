"""Kernel ridge regression, against scikit-learn and planted truths."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel

from sonoselect_plugins.regression import kernel_ridge
from sonoselect_plugins.regression.kernel_ridge import (
    Inputs,
    class_logits,
    fit_kernel_ridges,
    left_out,
)
from sonoselect_plugins.regression.ranks import KNOTS, fit_ranks


def planted(count, seed, classes=2):
    rng = np.random.default_rng(seed)
    inputs = Inputs(
        np.zeros((count, 0)), rng.normal(size=(count, 2)), rng.normal(0, 0.5, (count, 4))
    )
    logits = np.column_stack([np.zeros(count), 3 * inputs.activations[:, 0], inputs.descriptors])
    truth = softmax(logits[:, :classes], axis=1)
    return inputs, truth, (rng.random((count, 1)) > truth.cumsum(axis=1)).sum(axis=1)


def fitted(inputs, labels, interactions=False):
    targets, groups = np.eye(labels.max() + 1)[labels], np.arange(len(labels)) // 2
    return fit_kernel_ridges([inputs], targets, labels, groups, interactions)[0]


def test_left_out_residuals_are_those_of_fitting_again():
    rng = np.random.default_rng(0)
    points, targets, groups = rng.normal(size=(12, 5)), rng.normal(size=12), np.arange(12) % 5
    kernel = points @ points.T + np.eye(12)
    inverse = np.linalg.inv(kernel)
    found = left_out(np.linalg.cholesky(inverse), inverse @ targets, groups)
    for out in (groups == group for group in range(5)):
        duals = np.linalg.solve(kernel[~out][:, ~out], targets[~out])
        assert found[out] == pytest.approx(targets[out] - kernel[out][:, ~out] @ duals)


@pytest.mark.parametrize("interactions", [False, True])
def test_it_is_scikit_learn_s_regression_up_to_calibration(interactions, monkeypatch):
    monkeypatch.setattr(kernel_ridge, "CHUNK", 16)
    (inputs, _, labels), (new, _, _) = planted(150, 0), planted(40, 1)

    def kernel(some):
        radial = 2 * rbf_kernel(some.descriptors, inputs.descriptors, gamma=0.1)
        linear = some.activations @ inputs.activations.T
        if not interactions:
            return radial + linear
        return 2 * radial * rbf_kernel(some.activations, inputs.activations, 0.5) + linear / 2

    reference = KernelRidge(1.5, kernel="precomputed").fit(kernel(inputs), labels - labels.mean())
    found = class_logits(fitted(inputs, labels, interactions), new)[:, 1]
    assert np.corrcoef(found, reference.predict(kernel(new)))[0, 1] > 1 - 1e-6


@pytest.mark.parametrize("classes", [2, 3])
def test_a_fit_in_parts_is_as_good_as_the_exact_one(classes, monkeypatch):
    (inputs, _, labels), (new, truth, _) = planted(1000, 0, classes), planted(200, 1, classes)
    exact = softmax(class_logits(fitted(inputs, labels), new), axis=1)
    monkeypatch.setattr(kernel_ridge, "PART_SIZE", 300)
    in_parts = softmax(class_logits(fitted(inputs, labels), new), axis=1)
    assert 0 < np.abs(in_parts - exact).mean() < 0.015
    assert np.abs(in_parts - truth).mean() < 1.1 * np.abs(exact - truth).mean()


def test_noise_earns_no_confidence_in_parts(monkeypatch):
    monkeypatch.setattr(kernel_ridge, "PART_SIZE", 100)
    noise = np.random.default_rng(0).normal(0, 0.1, (400, 500))
    inputs = Inputs(noise[:, :0], noise[:, :0], noise)
    state = fitted(inputs.take(np.arange(300)), np.arange(300) // 2 % 2)
    assert expit(class_logits(state, inputs.take(np.arange(300, 400)))[:, 1]).std() < 0.1


@pytest.mark.parametrize("classes", [2, 3])
def test_calibrating_on_some_scans_is_as_good_as_on_all(classes, monkeypatch):
    (inputs, _, labels), (new, truth, _) = planted(1500, 0, classes), planted(200, 1, classes)
    monkeypatch.setattr(kernel_ridge, "PART_SIZE", 400)
    on_all = softmax(class_logits(fitted(inputs, labels), new), axis=1)
    monkeypatch.setattr(kernel_ridge, "MOST_CALIBRATING", 800)
    on_some = softmax(class_logits(fitted(inputs, labels), new), axis=1)
    assert 0 < np.abs(on_some - on_all).mean() < 0.03
    assert np.abs(on_some - truth).mean() < 1.2 * np.abs(on_all - truth).mean()


def test_experts_fitted_together_are_those_fitted_alone():
    (first, _, labels), (other, _, _), (new, _, _) = (planted(90, seed) for seed in range(3))
    experts = [first, Inputs(other.probabilities, other.descriptors, first.activations)]
    together = fit_kernel_ridges(experts, np.eye(2)[labels], labels, np.arange(90) // 2)
    for inputs, state in zip(experts, together, strict=True):
        assert np.array_equal(class_logits(state, new), class_logits(fitted(inputs, labels), new))


@pytest.mark.parametrize("rows", [1, 2, 7, 300])
def test_the_knots_of_ranks_are_numpy_s_quantiles(rows):
    values = np.random.default_rng(rows).normal(size=(rows, 3)).round(1)
    expected = np.quantile(values, (np.arange(KNOTS) + 0.5) / KNOTS, axis=0).T
    assert fit_ranks(values)[0] == pytest.approx(expected)
