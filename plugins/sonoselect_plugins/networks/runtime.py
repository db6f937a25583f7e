"""Starting TensorFlow and OpenVINO, which take seconds to import and are often not needed."""

import os
import platform
import sys
from collections.abc import Sequence
from functools import cache
from typing import Any, Literal

from sonoselect import Array

Precision = Literal["float32", "bfloat16"]


@cache
def fastest_precision() -> Precision:
    """bfloat16 where the CPU computes it natively, about twice as fast."""
    capabilities = openvino().Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    return "bfloat16" if "BF16" in capabilities else "float32"


@cache
def tensorflow() -> tuple[Any, Any]:
    """TensorFlow and Keras, quiet and repeatable."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    if platform.machine() in ("x86_64", "AMD64"):
        # TensorFlow leaves oneDNN off on most AMD processors, where it pays too.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    # Its C++ side prints notices on import that no setting silences.
    stderr = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), 2)
            import keras
            import tensorflow as tf

            tf.config.list_physical_devices("GPU")
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
    tf.get_logger().setLevel("ERROR")
    tf.config.experimental.enable_op_determinism()
    return tf, keras


@cache
def openvino() -> Any:
    """OpenVINO, which falls back on a silent stub when its telemetry cannot be imported."""
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino

    return openvino


def compiled(graph: Any, precision: Precision) -> Any:
    """An OpenVINO graph, ready for `infer` on the CPU."""
    hint = "bf16" if precision == "bfloat16" else "f32"
    settings = {
        "INFERENCE_PRECISION_HINT": hint,
        "PERFORMANCE_HINT": "THROUGHPUT",
        "ENABLE_CPU_PINNING": False,  # Two runs at once would be pinned to the same cores.
    }
    return openvino().Core().compile_model(graph, "CPU", settings)


def infer(model: Any, inputs: Sequence[Array]) -> list[list[Array]]:
    """Each input's outputs. One input a request, so that none depends on the rest of its batch."""
    count = min(model.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS"), len(inputs))
    requests, results = [model.create_infer_request() for _ in range(count)], []
    # No callbacks: one that is still being released as Python exits aborts the process.
    for index in range(len(inputs) + count):
        request = requests[index % count]
        if index >= count:
            request.wait()
            results.append([tensor.data.copy() for tensor in request.output_tensors])
        if index < len(inputs):
            request.start_async(inputs[index].astype("float32"))
    return results
