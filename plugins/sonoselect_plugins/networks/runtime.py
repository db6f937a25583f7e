"""Starting TensorFlow and OpenVINO, which take seconds to import and are often not needed."""

import os
import sys
from functools import cache
from typing import Any, Literal

from numpy._core import _multiarray_umath  # type: ignore[attr-defined]

Precision = Literal["float32", "bfloat16"]


def has_feature(name: str) -> bool:
    return bool(_multiarray_umath.__cpu_features__.get(name))


def fastest_precision() -> Precision:
    """bfloat16 where the CPU computes it natively, about twice as fast."""
    return "bfloat16" if has_feature("AVX512BF16") else "float32"


@cache
def tensorflow() -> tuple[Any, Any]:
    """TensorFlow and Keras, quiet and repeatable."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    if has_feature(
        "AVX2"
    ):  # TensorFlow leaves oneDNN off on most AMD processors, where it pays too.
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
