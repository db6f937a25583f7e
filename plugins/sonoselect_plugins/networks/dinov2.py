"""DINOv2-small's first layers as an OpenVINO graph, built straight from the published weights."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from sonoselect import Array, Pixels, digest
from sonoselect_plugins.networks.pretrained import Pretrained
from sonoselect_plugins.networks.runtime import compiled, infer, openvino

DINOV2 = Pretrained("DINOv2", "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056")
PATCH, HEAD_WIDTH = 14, 64
MEAN = np.array([0.485, 0.456, 0.406], np.float32)[:, None]
DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)[:, None]


def tokens(pictures: Sequence[Pixels], layers: Sequence[int], weights: Path | None) -> list[Array]:
    """For each square grey picture: layers x patches x channels, each patch standardised.

    Patches go row by row. All pictures have one size, a multiple of `PATCH`.
    """
    if not pictures:
        return []
    grid = len(pictures[0]) // PATCH
    model = _network(weights and (weights, digest(weights)), grid, tuple(layers))
    patches = [
        picture.reshape(grid, PATCH, grid, PATCH).swapaxes(1, 2).reshape(1, -1, PATCH**2)
        for picture in pictures
    ]
    return [outputs[0][:, 1:] for outputs in infer(model, patches)]


def region_weights(cover: Array) -> Array:
    """3 x patches: averages over the lesion, its rim and the rest, from its share of each patch."""
    import cv2

    rim = cv2.morphologyEx(cover, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    regions = np.stack([cover, rim, 1 - cover]).reshape(3, -1) + 1e-4
    return np.asarray(regions / regions.sum(axis=1, keepdims=True))


@lru_cache(maxsize=3)
def _network(local: tuple[Path, str] | None, grid: int, layers: tuple[int, ...]) -> Any:
    graph = DINOV2.load(local[0] if local else None, lambda found: _graph(found, grid, layers))
    return compiled(graph, "float32")


def _graph(weights: Mapping[str, Array], grid: int, layers: Sequence[int]) -> Any:
    ov = openvino()
    patches = ov.opset15.parameter([1, grid**2, PATCH**2], ov.Type.f32)
    x, after = _embed(weights, patches, grid), []
    standardised = _standardise(x)
    for index in range(max(layers)):
        prefix = f"encoder.layer.{index}."
        layer = {k.removeprefix(prefix): v for k, v in weights.items() if k.startswith(prefix)}
        x = x + _attention(layer, standardised)
        x = x + _perceptron(layer, _standardise(x))
        standardised = _standardise(x)
        after.append(standardised)
    return ov.Model([ov.opset15.concat([after[layer - 1] for layer in layers], 0)], [patches])


def _embed(weights: Mapping[str, Array], patches: Any, grid: int) -> Any:
    import cv2

    ops = openvino().opset15
    kernel = weights["embeddings.patch_embeddings.projection.weight"].reshape(-1, 3, PATCH**2)
    positions = weights["embeddings.position_embeddings"][0]
    side = math.isqrt(len(positions) - 1)
    resized = [
        cv2.resize(channel, (grid, grid), interpolation=cv2.INTER_CUBIC).ravel()
        for channel in positions[1:].T.reshape(-1, side, side).copy()
    ]
    # Grey is the same in all three channels, so their normalisation folds into the kernel.
    offsets = (
        np.stack(resized, axis=1)
        + weights["embeddings.patch_embeddings.projection.bias"]
        - (kernel * MEAN / DEVIATION).sum(axis=(1, 2))
    )
    embedded = _affine(patches, (kernel / DEVIATION).sum(axis=1) / 255, offsets)
    class_token = weights["embeddings.cls_token"] + positions[:1]
    return ops.concat([ops.constant(class_token), embedded], 1)


def _attention(layer: Mapping[str, Array], x: Any) -> Any:
    ops = openvino().opset15
    width = len(layer["norm1.weight"])

    def heads(part: str) -> Any:
        projected = _normed_linear(layer, "norm1", f"attention.attention.{part}", x)
        split = ops.reshape(projected, [1, -1, width // HEAD_WIDTH, HEAD_WIDTH], False)
        return ops.transpose(split, [0, 2, 1, 3])

    mixed = ops.scaled_dot_product_attention(heads("query"), heads("key"), heads("value"))
    joined = ops.reshape(ops.transpose(mixed, [0, 2, 1, 3]), [1, -1, width], False)
    return _scaled_linear(layer, "attention.output.dense", "layer_scale1", joined)


def _perceptron(layer: Mapping[str, Array], x: Any) -> Any:
    hidden = openvino().opset15.gelu(_normed_linear(layer, "norm2", "mlp.fc1", x), "TANH")
    return _scaled_linear(layer, "mlp.fc2", "layer_scale2", hidden)


def _normed_linear(layer: Mapping[str, Array], norm: str, name: str, x: Any) -> Any:
    """A linear layer, with the gain and bias of the layer norm before it folded in."""
    weight = layer[f"{name}.weight"]
    bias = layer[f"{name}.bias"] + weight @ layer[f"{norm}.bias"]
    return _affine(x, weight * layer[f"{norm}.weight"], bias)


def _scaled_linear(layer: Mapping[str, Array], name: str, scale: str, x: Any) -> Any:
    """A linear layer, with the layer scale after it folded in."""
    gain = layer[f"{scale}.lambda1"]
    return _affine(x, layer[f"{name}.weight"] * gain[:, None], layer[f"{name}.bias"] * gain)


def _affine(x: Any, weight: Array, bias: Array) -> Any:
    ops = openvino().opset15
    product = ops.matmul(x, ops.constant(np.ascontiguousarray(weight)), False, True)
    return product + ops.constant(np.ascontiguousarray(bias).reshape(1, -1, len(weight)))


def _standardise(x: Any) -> Any:
    return openvino().opset15.mvn(x, np.array([2]), True, 1e-6, "inside_sqrt")
