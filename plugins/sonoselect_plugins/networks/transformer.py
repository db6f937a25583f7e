"""DINOv2-small's first layers in NumPy: a few matrix products need no framework."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from sonoselect import Array, Pixels

PATCH, HEAD_WIDTH = 14, 64
MEAN = np.array([0.485, 0.456, 0.406], np.float32)[:, None]
DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)[:, None]


class Transformer:
    """The network for grey pictures of `grid` x `grid` patches, from Hugging Face's weights."""

    def __init__(self, weights: Mapping[str, Array], grid: int, depth: int) -> None:
        import cv2

        self.grid = grid
        self.layers = [
            {
                name.removeprefix(prefix): np.ascontiguousarray(values.T)
                for name, values in weights.items()
                if name.startswith(prefix)
            }
            for prefix in (f"encoder.layer.{layer}." for layer in range(depth))
        ]
        if not all(self.layers):
            raise KeyError(f"layer {depth}")
        kernel = weights["embeddings.patch_embeddings.projection.weight"].reshape(-1, 3, PATCH**2)
        positions = weights["embeddings.position_embeddings"][0]
        side = math.isqrt(len(positions) - 1)
        resized = [
            cv2.resize(channel, (grid, grid), interpolation=cv2.INTER_CUBIC).ravel()
            for channel in positions[1:].T.reshape(-1, side, side).copy()
        ]
        # Grey is the same in all three channels, so their normalisation folds into the kernel.
        self.kernel = (kernel / DEVIATION).sum(axis=1).T / 255
        self.offsets = (
            np.stack(resized, axis=1)
            + weights["embeddings.patch_embeddings.projection.bias"]
            - (kernel * MEAN / DEVIATION).sum(axis=(1, 2))
        )
        self.first = weights["embeddings.cls_token"][0] + positions[:1]

    def tokens(self, picture: Pixels) -> Iterator[Array]:
        """After each layer: patches x channels, row by row, each patch standardised."""
        patches = picture.reshape(self.grid, PATCH, self.grid, PATCH).swapaxes(1, 2)
        x = patches.reshape(-1, PATCH**2).astype(np.float32) @ self.kernel + self.offsets
        x = np.vstack([self.first, x])
        plain = _standardise(x)
        for layer in self.layers:
            x = x + _attend(layer, _rescale(layer, "norm1", plain)) * layer["layer_scale1.lambda1"]
            hidden = _gelu(_linear(layer, "mlp.fc1", _rescale(layer, "norm2", _standardise(x))))
            x = x + _linear(layer, "mlp.fc2", hidden) * layer["layer_scale2.lambda1"]
            plain = _standardise(x)
            yield plain[1:]


def _attend(layer: Mapping[str, Array], x: Array) -> Array:
    query, key, value = (
        _linear(layer, f"attention.attention.{part}", x)
        .reshape(len(x), -1, HEAD_WIDTH)
        .swapaxes(0, 1)
        for part in ("query", "key", "value")
    )
    scores = query / math.sqrt(HEAD_WIDTH) @ key.swapaxes(1, 2)
    scores -= scores.max(axis=2, keepdims=True)
    np.exp(scores, out=scores)
    mixed = scores @ value / scores.sum(axis=2, keepdims=True)
    return _linear(layer, "attention.output.dense", mixed.swapaxes(0, 1).reshape(x.shape))


def _linear(layer: Mapping[str, Array], name: str, x: Array) -> Array:
    result: Array = x @ layer[f"{name}.weight"]
    result += layer[f"{name}.bias"]
    return result


def _rescale(layer: Mapping[str, Array], name: str, x: Array) -> Array:
    return np.asarray(x * layer[f"{name}.weight"] + layer[f"{name}.bias"])


def _standardise(x: Array) -> Array:
    centred = x - x.mean(axis=1, keepdims=True)
    return np.asarray(centred / np.sqrt((centred * centred).mean(axis=1, keepdims=True) + 1e-6))


def _gelu(x: Array) -> Array:
    """The tanh form, within 5e-4 of the exact one and several times quicker."""
    return np.asarray(0.5 * x * (1 + np.tanh(x * (0.7978845608 + 0.0356774081 * x * x))))
