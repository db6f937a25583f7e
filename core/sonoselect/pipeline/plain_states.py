"""Fitted states of plain values as JSON and arrays, which load without importing scikit-learn."""

import io
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

PLAIN_STATE = "state.json"


class NotPlain(Exception):
    """The state holds more than dicts, lists, tuples, numbers, text and arrays."""


def pack_plain(state: Any) -> dict[str, bytes]:
    files: dict[str, bytes] = {}

    def encoded(value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if type(value) is list:
            return list(map(encoded, value))
        if type(value) is tuple:
            return {"tuple": list(map(encoded, value))}
        if type(value) is dict:
            return {"dict": [list(map(encoded, item)) for item in value.items()]}
        is_scalar = isinstance(value, np.generic)
        if (is_scalar or type(value) is np.ndarray) and value.dtype.kind in "biufcSU":
            np.save(buffer := io.BytesIO(), value)
            files[name := f"{len(files)}.npy"] = buffer.getvalue()
            return {"scalar" if is_scalar else "array": name}
        raise NotPlain

    files[PLAIN_STATE] = json.dumps(encoded(state)).encode()
    return files


def unpack_plain(files: Mapping[str, bytes]) -> Any:
    def decoded(tagged: dict[str, Any]) -> Any:
        ((kind, content),) = tagged.items()
        if kind in ("array", "scalar"):
            array = np.load(io.BytesIO(files[content]), allow_pickle=False)
            return array[()] if kind == "scalar" else array
        return tuple(content) if kind == "tuple" else dict(content)

    return json.loads(files[PLAIN_STATE], object_hook=decoded)
