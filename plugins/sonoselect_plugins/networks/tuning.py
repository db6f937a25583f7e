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
HIDDEN = "hidden"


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
        self._dense = {
            each.name: each for each in self.model.layers if isinstance(each, keras.layers.Dense)
        }
        self._adam = Adam(self.model.trainable_variables)
        self._pretrained = self.weights()
        pictures = tf.TensorSpec(self.model.inputs[0].shape, tf.float32)
        allowed = [tf.TensorSpec((None, width), tf.bool) for width in design.heads]
        shares = tf.TensorSpec((None, len(design.heads)), tf.float32)
        pace = tf.TensorSpec((), tf.float32)
        self._step = tf.function(self._train, [pictures, allowed, shares, pace], autograph=False)
        contrasts = tf.TensorSpec((None, design.heads[0]), tf.float32)
        self._forward = tf.function(self._predict, [pictures], autograph=False)
        self._explain = tf.function(self._gradients, [pictures, contrasts], autograph=False)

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
        self.load(self._pretrained)
        rng, shares = np.random.default_rng(seed), dict[int, float]()
        for name, layer in self._dense.items():
            inputs, units = layer.kernel.shape
            # Small output weights start every scan near the prior, not at a confident guess.
            scale = math.sqrt(1 / inputs) * (0.1 if name.startswith("head") else 1)
            layer.kernel.assign(rng.standard_normal((inputs, units), np.float32) * scale)
            # Adam moves every weight about equally, so the places of a flattened map share a rate.
            places = max(inputs // self.model.outputs[0].shape[-1], 1)
            shares |= {id(layer.kernel): 1 / places, id(layer.bias): 1}
        rates = [shares.get(id(each), pretrained_share) for each in self.model.trainable_variables]
        self._adam.reset(learning_rate * np.array(rates))

    def set_head(self, index: int, kernel: Array, bias: Array) -> None:
        """Make a head compute this linear function of the flattened map.

        A hidden layer carries each class's score in pairs of units, as its positive and its
        negative part.
        """
        head = self._dense[f"head{index}"]
        if index == 0 and (hidden := self._dense.get(HIDDEN)):
            signs = np.vstack([np.eye(len(bias)), -np.eye(len(bias))])
            units = np.resize(signs, (hidden.units, len(bias)))
            hidden.set_weights([kernel @ units.T, bias @ units.T])
            repeats = np.bincount(part := np.arange(hidden.units) % len(signs))[part]
            kernel, bias = units / repeats[:, None], np.zeros(len(bias))
        head.set_weights([kernel, bias])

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
        logits = [each.astype(float) for each in self._outputs(inputs)[1:]]
        return [each - np.logaddexp.reduce(each, axis=1, keepdims=True) for each in logits]

    def maps(self, inputs: Array) -> Array:
        """The last activations after max pooling, which is what a flattening head reads."""
        return self._outputs(inputs)[0]

    def evidence(self, inputs: Array, contrasts: Array) -> list[Array]:
        """The last activations, and the gradients of each scan's weighted sum of class scores."""
        batches = zip(_batches(inputs), _batches(contrasts), strict=True)
        return joined([self._explain(*batch) for batch in batches], len(inputs))

    def _outputs(self, inputs: Array) -> list[Array]:
        return joined([self._forward(batch) for batch in _batches(inputs)], len(inputs))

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
        tf, _ = tensorflow()
        activations, *logits = self.model(inputs, training=False)
        return tf.nn.max_pool2d(tf.cast(activations, tf.float32), 2, 2, "SAME"), *logits

    def _gradients(self, inputs: Any, contrasts: Any) -> Any:
        tf, _ = tensorflow()
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            activations, logits, *_ = self.model(inputs, training=False)
            lead = logits * contrasts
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
            hidden = layers.Dense(design.dense, activation="relu", name=HIDDEN)(flat)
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
    return list(map(_floats, batches))


def joined(batches: Sequence[Sequence[Any]], count: int) -> list[Array]:
    return [np.concatenate(output)[:count] for output in zip(*batches, strict=True)]
