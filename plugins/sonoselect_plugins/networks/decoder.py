"""A small convolutional decoder from a grid of tokens to a mask's logits.

It is a handful of matrix products, so NumPy trains it in seconds and no framework is loaded.
Arrays are batch x rows x columns x channels, in single precision.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sonoselect import Array

WIDTH = 48
DILATIONS = (1, 2, 1)
CELLS = 4  # Logits along each side of a patch.

Weights = Mapping[str, Array]


def initial_weights(channels: int, rng: np.random.Generator) -> dict[str, Array]:
    shapes = {
        "input": (channels, WIDTH),
        **{f"block{index}": (9 * WIDTH, WIDTH) for index in range(len(DILATIONS))},
        "context": (WIDTH, WIDTH),
        "output": (WIDTH, CELLS**2),
    }
    weights = {}
    for name, (inputs, outputs) in shapes.items():
        deviation = (0.3 if name in ("context", "output") else 1) / inputs**0.5
        weights[name] = deviation * rng.standard_normal((inputs, outputs), np.float32)
        weights[f"{name}_bias"] = np.zeros(outputs, np.float32)
    return weights


@dataclass(eq=False)
class Decoder:
    """Residual 3 x 3 convolutions. After the first, every patch also gets the whole grid's maxima.

    `forward` remembers what `backward` needs.
    """

    weights: Weights
    _inputs: dict[str, Array] = field(default_factory=dict)
    _masks: dict[str, Array] = field(default_factory=dict)

    def forward(self, tokens: Array) -> Array:
        """Batch x rows x columns of logits, `CELLS` times finer than the tokens."""
        x = self._linear("input", tokens.astype(np.float32))
        for index, dilation in enumerate(DILATIONS):
            name = f"block{index}"
            self._masks[name] = x > 0
            x = x + self._linear(name, _neighbourhoods(np.maximum(x, 0), dilation))
            if index == 0:
                maxima = x.max(axis=(1, 2), keepdims=True)
                self._masks["context"] = x == maxima
                x += self._linear("context", maxima)
        return to_cells(self._linear("output", np.maximum(x, 0)))

    def backward(self, slope: Array) -> dict[str, Array]:
        """The gradient of each weight, from the gradient of the logits."""
        gradients: dict[str, Array] = {}

        def record(name: str, slope: Array) -> None:
            rows = _rows(slope)
            gradients[name] = _rows(self._inputs[name]).T @ rows
            gradients[f"{name}_bias"] = rows.sum(axis=0)

        record("output", slope := to_patches(slope))
        slope = _product(slope, self.weights["output"].T) * (self._inputs["output"] > 0)
        for index, dilation in reversed(list(enumerate(DILATIONS))):
            if index == 0:
                record("context", total := slope.sum(axis=(1, 2), keepdims=True))
                slope = slope + self._masks["context"] * _product(total, self.weights["context"].T)
            record(name := f"block{index}", slope)
            # A convolution's gradient is a convolution with the kernel turned by 180 degrees.
            turned = self.weights[name].reshape(9, WIDTH, WIDTH)[::-1].swapaxes(1, 2)
            through = _product(_neighbourhoods(slope, dilation), _rows(turned))
            slope = slope + through * self._masks[name]
        record("input", slope)
        return gradients

    def _linear(self, name: str, x: Array) -> Array:
        self._inputs[name] = x
        result = _product(x, self.weights[name])
        result += self.weights[f"{name}_bias"]
        return result


def to_cells(patches: Array) -> Array:
    """Each patch's channels, laid out as its `CELLS` x `CELLS` part of a picture."""
    count, rows, columns, _ = patches.shape
    cells = patches.reshape(count, rows, columns, CELLS, CELLS).swapaxes(2, 3)
    return cells.reshape(count, rows * CELLS, columns * CELLS)


def to_patches(cells: Array) -> Array:
    """The inverse of `to_cells`."""
    count, rows, columns = len(cells), cells.shape[1] // CELLS, cells.shape[2] // CELLS
    patches = cells.reshape(count, rows, CELLS, columns, CELLS).swapaxes(2, 3)
    return patches.reshape(count, rows, columns, CELLS**2)


def _neighbourhoods(x: Array, dilation: int) -> Array:
    """The channels of each patch's 3 x 3 neighbours, side by side; zero beyond the edge."""
    count, rows, columns, channels = x.shape
    padded = np.zeros((count, rows + 2 * dilation, columns + 2 * dilation, channels), x.dtype)
    padded[:, dilation:-dilation, dilation:-dilation] = x
    side = 2 * dilation + 1
    windows = sliding_window_view(padded, (side, side), axis=(1, 2))
    neighbours = windows[..., ::dilation, ::dilation].transpose(0, 1, 2, 4, 5, 3)
    return np.asarray(neighbours.reshape(count, rows, columns, -1))


def _product(x: Array, matrix: Array) -> Array:
    return np.asarray(_rows(x) @ matrix).reshape(*x.shape[:-1], -1)


def _rows(x: Array) -> Array:
    return x.reshape(-1, x.shape[-1])
