"""The decoder and its training, against SciPy and finite differences."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.special import expit, xlogy

from sonoselect_plugins.networks.decoder import CELLS, DILATIONS, WIDTH, Decoder, initial_weights
from sonoselect_plugins.networks.muon import RATE, Muon
from sonoselect_plugins.segmenters.training import soft_dice_and_slope, train_decoder


@pytest.fixture
def weights():
    rng = np.random.default_rng(0)
    return {k: w + rng.normal(0, 0.02, w.shape) for k, w in initial_weights(5, rng).items()}


def convolved(x, kernel, dilation):
    spread = np.zeros((2 * dilation + 1, 2 * dilation + 1, WIDTH, WIDTH))
    spread[::dilation, ::dilation] = kernel.reshape(3, 3, WIDTH, WIDTH)
    outputs = [ndimage.correlate(x, spread[..., k], mode="constant") for k in range(WIDTH)]
    return np.stack(outputs, axis=-1)[:, :, WIDTH // 2]


def test_it_computes_residual_convolutions(weights):
    tokens = np.random.default_rng(1).integers(-3, 4, (1, 4, 3, 5))
    x = tokens[0] @ weights["input"] + weights["input_bias"]
    for index, dilation in enumerate(DILATIONS):
        x = x + convolved(x.clip(0), weights[f"block{index}"], dilation)
        x += weights[f"block{index}_bias"]
        if index == 0:
            x += x.max(axis=(0, 1)) @ weights["context"] + weights["context_bias"]
    patches = x.clip(0) @ weights["output"] + weights["output_bias"]
    expected = np.block([[patch.reshape(CELLS, CELLS) for patch in row] for row in patches])
    np.testing.assert_allclose(Decoder(weights).forward(tokens)[0], expected, atol=1e-8)


def test_gradients_are_those_of_cross_entropy_minus_dice(weights):
    rng = np.random.default_rng(1)
    tokens, targets = rng.normal(size=(2, 4, 3, 5)), rng.random((2, 4 * CELLS, 3 * CELLS))

    def loss(weights):
        p = expit(Decoder(weights).forward(tokens))
        dice = (2 * (p * targets).sum((1, 2)) + 1) / ((p + targets).sum((1, 2)) + 1)
        return -(xlogy(targets, p) + xlogy(1 - targets, 1 - p)).mean() - dice.mean()

    decoder = Decoder(weights)
    gradients = decoder.backward(soft_dice_and_slope(expit(decoder.forward(tokens)), targets)[1])
    for name, weight in weights.items():
        step = 1e-7 * rng.normal(size=weight.shape)
        change = loss(weights | {name: weight + step}) - loss(weights | {name: weight - step})
        assert change / 2 == pytest.approx((gradients[name] * step).sum(), rel=1e-3)


def test_a_step_of_muon_is_equally_long_in_every_direction():
    rng = np.random.default_rng(0)
    gradient, weights = rng.normal(size=(40, 4)) * [1, 3, 10, 30], {"w": np.zeros((40, 4))}
    Muon(weights).step({"w": gradient}, pace=1)
    assert np.linalg.svd(weights["w"])[1] / RATE == pytest.approx(1, abs=0.35)
    assert ((weights["w"] * gradient).sum(axis=0) < 0).all()


def test_training_finds_a_planted_channel_whatever_its_offset():
    rng, scores = np.random.default_rng(0), []

    def examples():
        while True:
            tokens = rng.normal([100, -40, 0], [5, 30, 1], (3, 3, 3)).astype(np.int8)
            yield tokens, np.kron(tokens[..., 0] > 100, np.ones((CELLS, CELLS), np.float32))

    weights = train_decoder(examples(), 80, rng, lambda _, dice: scores.append(dice))
    tokens, targets = map(np.stack, zip(*(next(examples()) for _ in range(20)), strict=True))
    assert np.mean((Decoder(weights).forward(tokens) > 0) == targets) > 0.95
    assert len(scores) == 10
    assert scores[-1] > scores[0] + 0.2
