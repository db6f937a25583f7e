"""EfficientNetV2M, with timm's ImageNet weights mapped onto Keras's layers."""

import re
from collections.abc import Mapping
from typing import Any

from sonoselect import Array
from sonoselect_plugins.networks.backbone import Backbone, grey_input

OUTSIDE_BLOCKS = {
    "stem_conv": "conv_stem",
    "stem_bn": "bn1",
    "top_conv": "conv_head",
    "top_bn": "bn2",
}
PLAIN_BLOCK = {"project_conv": "conv", "project_bn": "bn1"}
FUSED_BLOCK = {
    "expand_conv": "conv_exp",
    "expand_bn": "bn1",
    "project_conv": "conv_pwl",
    "project_bn": "bn2",
}
INVERTED_BLOCK = FUSED_BLOCK | {
    "expand_conv": "conv_pw",
    "dwconv2": "conv_dw",
    "bn": "bn2",
    "se_reduce": "se.conv_reduce",
    "se_expand": "se.conv_expand",
    "project_bn": "bn3",
}
BLOCKS = [PLAIN_BLOCK, *[FUSED_BLOCK] * 2, *[INVERTED_BLOCK] * 4]


def port_weights(model: Any, weights: Mapping[str, Array]) -> None:
    """Fill every layer of `keras.applications.EfficientNetV2M`; a missing one raises."""
    for layer in model.layers:
        if not layer.weights:
            continue
        if layer.name == "predictions":
            layer.set_weights([weights["classifier.weight"].T, weights["classifier.bias"]])
            continue
        name = _timm_name(layer.name)
        if layer.name.endswith("bn"):
            parts = ("weight", "bias", "running_mean", "running_var")
            layer.set_weights([weights[f"{name}.{part}"] for part in parts])
        else:
            axes = (2, 3, 0, 1) if name.endswith("conv_dw") else (2, 3, 1, 0)
            bias = [weights[f"{name}.bias"]] if layer.use_bias else []
            layer.set_weights([weights[f"{name}.weight"].transpose(axes), *bias])


def _timm_name(layer: str) -> str:
    if not (match := re.fullmatch(r"block(\d)([a-z])_(.+)", layer)):
        return OUTSIDE_BLOCKS[layer]
    stage, block = int(match[1]) - 1, ord(match[2]) - ord("a")
    return f"blocks.{stage}.{block}.{BLOCKS[stage][match[3]]}"


def _assemble(weights: Mapping[str, Array], size: int | None) -> Any:
    import keras

    grey, axis = grey_input(size)
    colour = keras.layers.Concatenate(axis)([grey] * 3)
    model = keras.applications.EfficientNetV2M(include_top=False, weights=None, input_tensor=colour)
    port_weights(model, weights)
    return model


EFFICIENTNET = Backbone(
    "EfficientNetV2M",
    "timm/tf_efficientnetv2_m.in21k_ft_in1k",
    "631698f40fee81ab20478c0724337f1b21c06b28",
    {
        "stage4": "block4g_add",
        "stage5": "block5n_add",
        "stage6": "block6r_add",
        "last": "top_activation",
    },
    _assemble,
)
