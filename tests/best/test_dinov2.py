"""The transformer with small made-up weights, against its equations written out plainly."""

import numpy as np
import pytest
from safetensors.numpy import save_file
from scipy.special import erf, softmax

from sonoselect import Scan, SonoselectError
from sonoselect_plugins.extractors.dinov2 import Dinov2, framed
from sonoselect_plugins.networks.dinov2 import tokens

WIDTH, GRID, DEPTH = 128, 4, 2
PROJECTION = "embeddings.patch_embeddings.projection"


@pytest.fixture(scope="module")
def weights():
    shapes = {
        "embeddings.cls_token": (1, 1, WIDTH),
        "embeddings.position_embeddings": (1, 1 + GRID**2, WIDTH),
        f"{PROJECTION}.weight": (WIDTH, 3, 14, 14),
        f"{PROJECTION}.bias": (WIDTH,),
    }
    matrices = {f"attention.attention.{part}": (WIDTH, WIDTH) for part in ("query", "key", "value")}
    matrices |= {"attention.output.dense": (WIDTH, WIDTH), "norm1": (WIDTH,), "norm2": (WIDTH,)}
    matrices |= {"mlp.fc1": (2 * WIDTH, WIDTH), "mlp.fc2": (WIDTH, 2 * WIDTH)}
    for prefix in (f"encoder.layer.{layer}" for layer in range(DEPTH)):
        shapes |= {f"{prefix}.layer_scale{number}.lambda1": (WIDTH,) for number in (1, 2)}
        for name, shape in matrices.items():
            shapes |= {f"{prefix}.{name}.weight": shape, f"{prefix}.{name}.bias": shape[:1]}
    rng = np.random.default_rng(0)
    return {
        name: rng.normal(0, 1 if len(shape) == 1 else 0.1, shape).astype(np.float32)
        for name, shape in shapes.items()
    }


def standard(x):
    return (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)


def block(x, weights, prefix):
    def apply(name, values):
        weight, bias = (weights[f"{prefix}.{name}.{part}"] for part in ("weight", "bias"))
        return (values @ weight.T if weight.ndim == 2 else standard(values) * weight) + bias

    q, k, v = (
        np.hsplit(apply(f"attention.attention.{part}", apply("norm1", x)), WIDTH // 64)
        for part in ("query", "key", "value")
    )
    heads = np.hstack([softmax(a @ b.T / 8, axis=1) @ c for a, b, c in zip(q, k, v, strict=True)])
    x = x + weights[f"{prefix}.layer_scale1.lambda1"] * apply("attention.output.dense", heads)
    hidden = apply("mlp.fc1", apply("norm2", x))
    hidden = hidden * (1 + erf(hidden / np.sqrt(2))) / 2
    return x + weights[f"{prefix}.layer_scale2.lambda1"] * apply("mlp.fc2", hidden)


def test_it_computes_a_vision_transformer(weights, tmp_path):
    picture = np.random.default_rng(1).integers(256, size=(14 * GRID,) * 2).astype(np.uint8)
    colour = (picture[..., None] / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    patches = colour.reshape(GRID, 14, GRID, 14, 3)
    x = np.einsum("aybxc,wcyx->abw", patches, weights[f"{PROJECTION}.weight"]).reshape(-1, WIDTH)
    x = np.vstack([weights["embeddings.cls_token"][0], x + weights[f"{PROJECTION}.bias"]])
    x += weights["embeddings.position_embeddings"][0]
    save_file(weights, tmp_path / "model.safetensors")
    (found,) = tokens([picture], [1, 2], tmp_path / "model.safetensors")
    for layer in range(DEPTH):
        x = block(x, weights, f"encoder.layer.{layer}")
        np.testing.assert_allclose(found[layer], standard(x)[1:], atol=5e-3)


def disc(seed):
    mask = np.hypot(*np.mgrid[-80:80, -80:80]) < 30 + seed
    noise = np.random.default_rng(seed).integers(20, size=mask.shape)
    return Scan((np.where(mask, 20, 200) + noise).astype(np.uint8), mask)


def test_regions_pool_the_lesion_its_rim_and_the_outside():
    picture, regions = framed(disc(0), 168)
    patches = picture.reshape(12, 14, 12, 14).mean(axis=(1, 3)).ravel()
    lesion, rim, outside = regions @ patches
    assert lesion < 60 < rim < 180 < outside


def test_a_result_does_not_depend_on_its_batch(weights, tmp_path):
    save_file(weights, tmp_path / "model.safetensors")
    extractor = Dinov2(weights=tmp_path / "model.safetensors", layers=[1, 2], size=42)
    together = extractor.extract_batch([disc(seed) for seed in range(4)])
    assert together[2].shape == (2 * 3 * WIDTH,)
    np.testing.assert_array_equal(together[2], extractor.extract(disc(2)))


def test_other_weights_are_refused(weights, tmp_path):
    save_file(weights, tmp_path / "shallow.safetensors")
    (tmp_path / "text.safetensors").write_text("not weights")
    for file in tmp_path.glob("*.safetensors"):
        with pytest.raises(SonoselectError, match="weights of DINOv2 are not in"):
            Dinov2(weights=file).extract(disc(0))
