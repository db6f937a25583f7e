"""A frozen network's activations as ordinary features."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field, ValidationInfo, field_validator

from sonoselect import Array, Extracted, Extractor, Scan, suggest
from sonoselect_plugins.networks.catalogue import BACKBONES, Network
from sonoselect_plugins.networks.framing import NetworkOptions
from sonoselect_plugins.networks.frozen import Activations

MIDDLE_STAGES = {"efficientnetv2m": ["stage4", "stage5", "stage6"], "vgg16": ["stage4", "last"]}


def _middle_stages(options: dict[str, Any]) -> list[str]:
    return list(MIDDLE_STAGES[options["network"]])


class Embedding(NetworkOptions, Extractor):
    """The mean of each channel in some stages of an ImageNet network, as numbered columns."""

    name = "embedding"
    uses_all_cores = True

    network: Network = "efficientnetv2m"
    """The pretrained network."""
    stages: list[str] = Field(default_factory=_middle_stages, min_length=1)
    """Of efficientnetv2m: stage4, stage5, stage6 (the default three) and last. Of vgg16: stage3,
    stage4 and last (by default the last two)."""

    @field_validator("stages")
    @classmethod
    def _known(cls, stages: list[str], info: ValidationInfo) -> list[str]:
        if backbone := BACKBONES.get(info.data.get("network", "")):
            for stage in stages:
                if stage not in backbone.stages:
                    hint = suggest(stage, backbone.stages).rstrip(".")
                    raise ValueError(f'{backbone.title} has no stage "{stage}". {hint}')
        return list(dict.fromkeys(stages))

    def extract(self, scan: Scan) -> Extracted:
        return self.extract_batch([scan])[0]

    def extract_batch(self, scans: Sequence[Scan]) -> list[Array]:
        return Activations.of(self, self.network, *self.stages, pooled=True).extract_batch(scans)

    def describe(self, column: str) -> str | None:
        if not column.isdecimal():
            return None
        return f"the strength of a learned image pattern with no clinical name (number {column})"
