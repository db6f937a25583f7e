"""What the pretrained networks have in common."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sonoselect import Array
from sonoselect_plugins.networks.pretrained import Pretrained
from sonoselect_plugins.networks.runtime import Precision


@dataclass(frozen=True)
class Backbone(Pretrained):
    """A flat Keras model from grey pictures (0-255, one channel) to its last convolution.

    `stages` names its layers whose outputs can be cached, in order.
    """

    stages: Mapping[str, str]
    assemble: Callable[[Mapping[str, Array], int | None], Any]

    def build(self, local: Path | None, size: int | None, precision: Precision = "float32") -> Any:
        with computing_in(precision):
            return self.load(local, lambda weights: self.assemble(weights, size))


def grey_input(size: int | None) -> tuple[Any, int]:
    """A grey picture in Keras's current layout, and the axis of its channel."""
    import keras

    if keras.config.image_data_format() == "channels_first":
        return keras.Input((1, size, size)), 1
    return keras.Input((size, size, 1)), -1


@contextmanager
def computing_in(precision: Precision) -> Iterator[None]:
    """Layers made inside compute in this precision, and keep their weights in float32."""
    import keras

    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy("mixed_bfloat16" if precision == "bfloat16" else "float32")
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)
