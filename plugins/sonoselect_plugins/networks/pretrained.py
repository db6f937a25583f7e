"""Pretrained weights, from Hugging Face or from a local file."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from sonoselect import Array, SonoselectError

T = TypeVar("T")


@dataclass(frozen=True)
class Pretrained:
    title: str
    repository: str
    revision: str

    def load(self, local: Path | None, assemble: Callable[[Mapping[str, Array]], T]) -> T:
        """What `assemble` makes of the weights. A missing or misshapen one is an error."""
        from safetensors import SafetensorError
        from safetensors.numpy import load_file

        path = local or self.download()
        try:
            return assemble(load_file(path))
        except (SafetensorError, OSError, KeyError, ValueError) as error:
            raise self._lacking(f"are not in {path}") from error

    def download(self) -> Path:
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        from huggingface_hub import hf_hub_download

        try:
            file = hf_hub_download(self.repository, "model.safetensors", revision=self.revision)
        except Exception as error:
            raise self._lacking(f"could not be downloaded ({type(error).__name__})") from error
        return Path(file)

    def _lacking(self, why: str) -> SonoselectError:
        return SonoselectError(
            f"the weights of {self.title} {why}. Get model.safetensors from "
            f"huggingface.co/{self.repository}, and give its path as the option `weights`."
        )
