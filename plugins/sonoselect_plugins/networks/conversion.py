"""A Keras backbone as an OpenVINO graph, kept in the cache.

Keras's OpenVINO backend builds it in seconds, where tracing in TensorFlow takes most of a minute.
A process has one backend, so this module is also a program.
"""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from filelock import FileLock

from sonoselect import SonoselectError, cache_folder, digest
from sonoselect_plugins.networks.catalogue import BACKBONES, Network
from sonoselect_plugins.networks.runtime import openvino


def converted(network: Network, weights: Path | None) -> Any:
    """The graph, channels first, for pictures of any size, with an output for each stage."""
    ov, backbone = openvino(), BACKBONES[network]
    source = Path(backbone.assemble.__code__.co_filename)
    key = digest(source, Path(__file__), weights, ov.__version__)
    folder = cache_folder() / "networks"
    folder.mkdir(parents=True, exist_ok=True)
    graph, numbers, seal = (folder / f"{key}.{suffix}" for suffix in ("xml", "bin", "digest"))
    with FileLock(folder / f"{key}.lock"):
        present = all(file.exists() for file in (graph, numbers, seal))
        if not present or seal.read_bytes() != digest(graph, numbers).encode():
            file = weights or backbone.download()
            command = [sys.executable, "-P", "-m", __name__, network, str(file), str(graph)]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            if done.returncode:
                reason = done.stderr.strip().rpartition("\n")[2]
                raise SonoselectError(f"{backbone.title} could not be converted: {reason}")
            seal.write_text(digest(graph, numbers))
        return ov.Core().read_model(graph)


def _convert(network: Any, weights: str, graph: str) -> None:
    os.environ["KERAS_BACKEND"] = "openvino"
    sys.modules["tensorflow"] = None  # type: ignore[assignment]  # Keras would import it unasked.
    ov, backbone = openvino(), BACKBONES[network]
    import keras
    from keras_openvino.src.ops.core import OpenVINOKerasTensor

    # In any other layout, transposes around each convolution stay, and take half of the time.
    keras.config.set_image_data_format("channels_first")
    built = backbone.build(Path(weights), None)
    taps = [built.get_layer(layer).output for layer in backbone.stages.values()]
    picture = ov.opset15.parameter([1, 1, -1, -1], ov.Type.f32)
    outputs = keras.Model(built.input, taps)(OpenVINOKerasTensor(picture.output(0)))
    model = ov.Model([each.output for each in outputs], [picture])
    ov.save_model(model, graph, compress_to_fp16=False)


if __name__ == "__main__":
    _convert(*sys.argv[1:])
