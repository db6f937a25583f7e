"""The trainable part of a network, traced once and reused from fold to fold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from sonoselect import Array
from sonoselect_plugins.networks.adam import Adam
from sonoselect_plugins.networks.backbone import computing_in
from sonoselect_plugins.networks.catalogue import BACKBONES, Network
from sonoselect_plugins.networks.runtime import Precision, tensorflow

Weights = dict[str, Array]
PREDICTION_BATCH = 16


@dataclass(frozen=True)
class Design:
    """`start` is the cached stage that it takes as input, or None for pictures.

    With `dense` units the first head reads the flattened map through them, and the others read
    it directly. Without, heads are linear on its spatial mean.
    """

    network: Network
    weights: Path | None
    size: int
    precision: Precision
    start: str | None
    heads: tuple[int, ...]
    dense: int | None = None
    dropout: float = 0.0


class Tunable:
    """Its state is whatever was last loaded or trained, so each use starts with `load`."""

    def __init__(self, design: Design) -> None:
        tf, keras = tensorflow()
        self.model = _build(design)
        dense = [layer for layer in self.model.layers if isinstance(layer, keras.layers.Dense)]
        new = [variable for layer in dense for variable in layer.trainable_variables]
        self._adam = Adam(self.model.trainable_variables)
        self._is_new = [any(each is n for n in new) for each in self.model.trainable_variables]
        self._pretrained = self.weights()
        pictures = tf.TensorSpec(self.model.inputs[0].shape, tf.float32)
        allowed = [tf.TensorSpec((None, width), tf.bool) for width in design.heads]
        shares = tf.TensorSpec((None, len(design.heads)), tf.float32)
        pace = tf.TensorSpec((), tf.float32)
        self._step = tf.function(self._train, [pictures, allowed, shares, pace], autograph=False)
        self._forward = tf.function(self._predict, [pictures], autograph=False)
        self._explain = tf.function(self._gradients, [pictures], autograph=False)

    def weights(self) -> Weights:
        return _values(self.model.trainable_variables)

    def load(self, weights: Weights) -> None:
        _assign(self.model.trainable_variables, weights)

    def optimizer_state(self) -> Weights:
        return _values(self._adam.state)

    def load_optimizer_state(self, state: Weights) -> None:
        _assign(self._adam.state, state)

    def reset(self, seed: int, learning_rate: float, pretrained_share: float = 1) -> None:
        """Pretrained convolutions, new heads and no momentum."""
        _, keras = tensorflow()
        self.load(self._pretrained)
        rng = np.random.default_rng(seed)
        for layer in self.model.layers:
            if isinstance(layer, keras.layers.Dense):
                inputs, units = layer.kernel.shape
                # Small output weights start every scan near the prior, not at a confident guess.
                scale = math.sqrt(1 / inputs) * (0.1 if layer.name.startswith("head") else 1)
                layer.kernel.assign(rng.standard_normal((inputs, units), np.float32) * scale)
        self._adam.reset(learning_rate * np.where(self._is_new, 1, pretrained_share))

    def reseed(self, rng: np.random.Generator) -> None:
        """Fix dropout's draws from here on."""
        for layer in self.model.layers:
            if generator := getattr(layer, "seed_generator", None):
                generator.state.assign([rng.integers(2**31), 0])

    def step(
        self, inputs: Array, allowed: Sequence[Array], shares: Array, pace: float = 1
    ) -> float:
        return float(self._step(_floats(inputs), list(allowed), _floats(shares), np.float32(pace)))

    def log_probabilities(self, inputs: Array) -> list[Array]:
        """For each head, scans x classes."""
        batches = [self._forward(_floats(batch)) for batch in _batches(inputs)]
        logits = [
            np.concatenate(head, dtype=float)[: len(inputs)] for head in zip(*batches, strict=True)
        ]
        return [each - np.logaddexp.reduce(each, axis=1, keepdims=True) for each in logits]

    def evidence(self, inputs: Array) -> list[tuple[Array, Array]]:
        """Each scan's last activations, and the gradients of its predicted class's lead."""
        pairs: list[tuple[Array, Array]] = []
        for batch in _batches(inputs):
            activations, gradients = self._explain(_floats(batch))
            pairs += zip(activations.numpy(), gradients.numpy(), strict=True)
        return pairs[: len(inputs)]

    def _train(self, inputs: Any, allowed: list[Any], shares: Any, pace: Any) -> Any:
        tf, _ = tensorflow()
        with tf.GradientTape() as tape:
            _, *heads = self.model(inputs, training=True)
            # Cross-entropy against a set of classes, so that BI-RADS "4" means 4a, 4b or 4c.
            losses = [
                tf.reduce_logsumexp(logits, 1) - tf.reduce_logsumexp(tf.where(ok, logits, -1e9), 1)
                for logits, ok in zip(heads, allowed, strict=True)
            ]
            loss = tf.reduce_mean(tf.reduce_sum(tf.stack(losses, 1) * shares, 1))
        self._adam.apply(tape.gradient(loss, self.model.trainable_variables), pace)
        return loss

    def _predict(self, inputs: Any) -> Any:
        return self.model(inputs, training=False)[1:]

    def _gradients(self, inputs: Any) -> Any:
        tf, _ = tensorflow()
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            activations, logits, *_ = self.model(inputs, training=False)
            lead = tf.reduce_max(logits, 1) - tf.reduce_mean(logits, 1)
        gradients = tape.gradient(lead, activations)
        return tf.cast(activations, tf.float32), tf.cast(gradients, tf.float32)


@lru_cache(maxsize=2)
def tunable(design: Design) -> Tunable:
    return Tunable(design)


def _build(design: Design) -> Any:
    """A flat model with the outputs: last activations, then each head's logits."""
    _, keras = tensorflow()
    layers, backbone = keras.layers, BACKBONES[design.network]
    whole = backbone.build(design.weights, design.size, design.precision)
    for layer in whole.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.trainable = False  # Batches are too small for statistics of their own.
    start = whole.inputs[0]
    if design.start is not None:
        start = whole.get_layer(backbone.stages[design.start]).output
    with computing_in(design.precision):
        last = layers.Identity()(whole.output)
        if design.dense is None:
            read = [layers.GlobalAveragePooling2D()(last)] * len(design.heads)
        else:
            flat = layers.Flatten()(layers.MaxPooling2D()(last))
            flat = layers.Dropout(design.dropout)(flat)
            hidden = layers.Dense(design.dense, activation="relu")(flat)
            read = [layers.Dropout(design.dropout)(hidden), *[flat] * (len(design.heads) - 1)]
    heads = [
        layers.Dense(width, dtype="float32", name=f"head{index}")(x)
        for index, (width, x) in enumerate(zip(design.heads, read, strict=True))
    ]
    return keras.Model(start, [last, *heads])


def _values(variables: Sequence[Any]) -> Weights:
    return {
        str(index): np.asarray(variable.value.numpy()) for index, variable in enumerate(variables)
    }


def _assign(variables: Sequence[Any], values: Weights) -> None:
    for index, variable in enumerate(variables):
        variable.assign(values[str(index)].reshape(variable.shape))


def _floats(values: Array) -> Array:
    return values.astype(np.float32, copy=False)


def _batches(inputs: Array) -> list[Array]:
    """All of one size, since kernels round differently for different sizes."""
    batches = [inputs[at : at + PREDICTION_BATCH] for at in range(0, len(inputs), PREDICTION_BATCH)]
    batches[-1] = np.resize(batches[-1], (PREDICTION_BATCH, *inputs.shape[1:]))
    return batches
