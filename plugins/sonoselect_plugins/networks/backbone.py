"""What the pretrained networks have in common."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sonoselect import Array, SonoselectError
from sonoselect_plugins.networks.runtime import Precision


@dataclass(frozen=True)
class Backbone:
    """A flat Keras model from grey pictures (0-255, one channel) to its last convolution.

    `stages` names its layers whose outputs can be cached, in order.
    """

    title: str
    repository: str
    revision: str
    stages: Mapping[str, str]
    assemble: Callable[[Mapping[str, Array], int | None], Any]

    def weights(self, local: Path | None) -> dict[str, Array]:
        from safetensors import SafetensorError
        from safetensors.numpy import load_file

        path = local or self.download()
        try:
            return load_file(path)
        except (SafetensorError, OSError) as error:
            raise SonoselectError(f"{path} is not a safetensors file. {self._remedy()}") from error

    def build(self, local: Path | None, size: int | None, precision: Precision = "float32") -> Any:
        weights = self.weights(local)
        try:
            with computing_in(precision):
                return self.assemble(weights, size)
        except (KeyError, ValueError) as error:
            raise SonoselectError(
                f"{local} does not hold the weights of {self.title}. {self._remedy()}"
            ) from error

    def download(self) -> Path:
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        from huggingface_hub import hf_hub_download

        try:
            return Path(
                hf_hub_download(self.repository, "model.safetensors", revision=self.revision)
            )
        except Exception as error:
            raise SonoselectError(
                f"the weights of {self.title} could not be downloaded ({type(error).__name__}). "
                + self._remedy()
            ) from error

    def _remedy(self) -> str:
        return (
            f"Get model.safetensors from huggingface.co/{self.repository}, and give its path as "
            "the option `weights`."
        )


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
