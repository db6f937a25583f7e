"""VGG16's 13 convolutions, behind a learned layer from grey to colour."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sonoselect import Array
from sonoselect_plugins.networks.backbone import Backbone, grey_input

# Each block's convolutions, by their index in torchvision's `features`.
BLOCKS = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))
IMAGENET_MEAN, IMAGENET_SD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def _assemble(weights: Mapping[str, Array], size: int | None) -> Any:
    import keras

    def convolve(x: Any, kernel: Array, bias: Array, name: str, activation: str | None) -> Any:
        layer = keras.layers.Conv2D(len(bias), 3, padding="same", activation=activation, name=name)
        x = layer(x)
        layer.set_weights([kernel, bias])
        return x

    grey, _ = grey_input(size)
    # It starts as what the weights expect: grey in all channels, normalised as ImageNet was.
    kernel = np.zeros((3, 3, 1, 3))
    kernel[1, 1, 0] = 1 / IMAGENET_SD
    x = keras.layers.Rescaling(1 / 255)(grey)
    x = convolve(x, kernel, -IMAGENET_MEAN / IMAGENET_SD, "grey_to_colour", None)
    for block, indices in enumerate(BLOCKS, 1):
        if block > 1:
            x = keras.layers.MaxPooling2D(name=f"block{block - 1}_pool")(x)
        for number, index in enumerate(indices, 1):
            kernel = weights[f"features.{index}.weight"].transpose(2, 3, 1, 0)
            bias = weights[f"features.{index}.bias"]
            x = convolve(x, kernel, bias, f"block{block}_conv{number}", "relu")
    return keras.Model(grey, x)


VGG16 = Backbone(
    "VGG16",
    "timm/vgg16.tv_in1k",
    "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
    {"stage3": "block3_pool", "stage4": "block4_pool", "last": "block5_conv3"},
    _assemble,
)


def bypass_last_block(model: Any, imagenet_share: float) -> None:
    """Move the last three convolutions towards passing their input on unchanged.

    They respond to ImageNet's objects, and lose much of what the block before sees of a lesion.
    """
    for number in range(1, len(BLOCKS[-1]) + 1):
        layer = model.get_layer(f"block{len(BLOCKS)}_conv{number}")
        kernel, bias = (imagenet_share * each for each in layer.get_weights())
        kernel[1, 1] += (1 - imagenet_share) * np.eye(len(bias), dtype=kernel.dtype)
        layer.set_weights([kernel, bias])
