"""A frozen network's activations, from the Keras model run through OpenVINO."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np

from sonoselect import Array, Extracted, Extractor, Pixels, Scan, cache_folder, digest
from sonoselect_plugins.networks.backbone import Backbone
from sonoselect_plugins.networks.efficientnet import EFFICIENTNET
from sonoselect_plugins.networks.framing import NetworkOptions
from sonoselect_plugins.networks.runtime import Precision, openvino, tensorflow
from sonoselect_plugins.networks.vgg import VGG16

Network = Literal["efficientnetv2m", "vgg16"]
BACKBONES: dict[Network, Backbone] = {"efficientnetv2m": EFFICIENTNET, "vgg16": VGG16}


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
        maps = _infer(model, [self.picture(scan) for scan in scans])
        if self.pooled:
            return [np.concatenate([stage.mean(axis=(0, 1)) for stage in each]) for each in maps]
        return [each[0].astype(np.float16) for each in maps]


def _infer(model: Any, pictures: Sequence[Pixels]) -> list[list[Array]]:
    """One picture a request, so that no result depends on the rest of its batch."""
    results: list[list[Array]] = [[] for _ in pictures]

    def collect(request: Any, index: int) -> None:
        results[index] = [tensor.data[0].copy() for tensor in request.output_tensors]

    queue = openvino().AsyncInferQueue(model)
    queue.set_callback(collect)
    for index, picture in enumerate(pictures):
        queue.start_async(picture[None].astype(np.float32), index)
    queue.wait_all()
    return results


@lru_cache(maxsize=2)
def _compiled(
    network: Network,
    weights: tuple[Path, str] | None,
    stages: tuple[str, ...],
    size: int,
    precision: Precision,
) -> Any:
    ov, backbone = openvino(), BACKBONES[network]
    whole = _converted(backbone, weights[0] if weights else None)
    outputs = [whole.outputs[list(backbone.stages).index(stage)] for stage in stages]
    model = ov.Model([each.get_node().input_value(0) for each in outputs], whole.get_parameters())
    model.reshape([1, size, size, 1])
    hint = "bf16" if precision == "bfloat16" else "f32"
    settings = {"INFERENCE_PRECISION_HINT": hint, "PERFORMANCE_HINT": "THROUGHPUT"}
    return ov.Core().compile_model(model, "CPU", settings)


def _converted(backbone: Backbone, weights: Path | None) -> Any:
    """The converted graph, kept in the cache so that later runs need no TensorFlow."""
    from filelock import FileLock

    ov = openvino()
    source = Path(backbone.assemble.__code__.co_filename)
    key = digest(source, weights, ov.__version__)
    folder = cache_folder() / "networks"
    folder.mkdir(parents=True, exist_ok=True)
    graph, numbers, seal = (folder / f"{key}.{suffix}" for suffix in ("xml", "bin", "digest"))
    with FileLock(folder / f"{key}.lock"):
        present = all(file.exists() for file in (graph, numbers, seal))
        if not present or seal.read_bytes() != digest(graph, numbers).encode():
            tf, keras = tensorflow()
            built = backbone.build(weights, None)
            taps = [built.get_layer(layer).output for layer in backbone.stages.values()]
            tapped = keras.Model(built.input, taps)
            function = tf.function(lambda x: tapped(x, training=False), autograph=False)
            traced = function.get_concrete_function(tf.TensorSpec((1, None, None, 1)))
            ov.save_model(ov.convert_model(traced.graph), graph, compress_to_fp16=False)
            seal.write_text(digest(graph, numbers))
        return ov.Core().read_model(graph)
