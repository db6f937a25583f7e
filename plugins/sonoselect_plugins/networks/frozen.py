"""A frozen network's activations, from the Keras model run through OpenVINO."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from sonoselect import Array, Extracted, Extractor, Scan, digest
from sonoselect_plugins.networks.catalogue import BACKBONES, Network
from sonoselect_plugins.networks.conversion import converted
from sonoselect_plugins.networks.framing import NetworkOptions
from sonoselect_plugins.networks.runtime import Precision, compiled, infer, openvino


class Activations(NetworkOptions, Extractor):
    """One stage's map, or with `pooled` the spatial means of several stages side by side."""

    name = "activations"
    uses_all_cores = True

    network: Network
    stages: list[str]
    pooled: bool

    @classmethod
    def of(
        cls, options: NetworkOptions, network: Network, *stages: str, pooled: bool
    ) -> "Activations":
        shared = {name: getattr(options, name) for name in NetworkOptions.model_fields}
        return cls(**shared, network=network, stages=list(stages), pooled=pooled)

    def extract(self, scan: Scan) -> Extracted:
        return self.extract_batch([scan])[0]

    def extract_batch(self, scans: Sequence[Scan]) -> list[Array]:
        weights = self.weights and (self.weights, digest(self.weights))
        model = _compiled(self.network, weights, tuple(self.stages), self.size, self.precision)
        outputs = infer(model, [self.picture(scan)[None, None, ..., 0] for scan in scans])
        maps = [[stage[0].transpose(1, 2, 0).copy() for stage in each] for each in outputs]
        if self.pooled:
            return [np.concatenate([stage.mean(axis=(0, 1)) for stage in each]) for each in maps]
        return [each[0].astype(np.float16) for each in maps]


@lru_cache(maxsize=2)
def _compiled(
    network: Network,
    weights: tuple[Path, str] | None,
    stages: tuple[str, ...],
    size: int,
    precision: Precision,
) -> Any:
    ov, backbone = openvino(), BACKBONES[network]
    whole = converted(network, weights[0] if weights else None)
    outputs = [whole.outputs[list(backbone.stages).index(stage)] for stage in stages]
    model = ov.Model([each.get_node().input_value(0) for each in outputs], whole.get_parameters())
    model.reshape([1, 1, size, size])
    return compiled(model, precision)
