"""The model as MLflow serves it. MLflow imports this module by name, so nothing is pickled."""

import base64
import binascii
import math
import tempfile
import threading
from pathlib import Path
from typing import Any

from sonoselect.base.errors import SonoselectError
from sonoselect.commands.predict import answer_columns
from sonoselect.pipeline.archive import load
from sonoselect.pipeline.model import Model

MAX_ROWS = 1000


class Served:
    """Takes rows of `image` and `mask` as base64 files. Gives a row for each."""

    def __init__(self, model: Model) -> None:
        self._model, self._lock = model, threading.Lock()

    def predict(self, model_input: Any, params: Any = None) -> Any:
        import pandas as pd
        from mlflow.exceptions import MlflowException

        with tempfile.TemporaryDirectory() as folder, self._lock:
            try:
                return pd.DataFrame(self._answer(model_input.to_dict("records"), Path(folder)))
            except SonoselectError as error:
                message = str(error).replace(f"{folder}/", "")
                raise MlflowException.invalid_parameter_value(message) from None  # A 400.

    def _answer(self, rows: list[dict[str, Any]], folder: Path) -> dict[str, list[Any]]:
        if len(rows) > MAX_ROWS:
            raise SonoselectError(f"{len(rows)} rows; the limit is {MAX_ROWS}. Send fewer at once.")
        rows = [{key: cell for key, cell in row.items() if cell and cell == cell} for row in rows]
        images = [_file(row, n, "image", folder) for n, row in enumerate(rows)]
        masks = [
            _file(row, n, "mask", folder) if "mask" in row else None for n, row in enumerate(rows)
        ]
        sizes = [row.get("pixel_size_mm") for row in rows]
        if not all(size is None or 0 < size < math.inf for size in sizes):
            raise SonoselectError("`pixel_size_mm` must be above 0. Correct it, or leave it out.")
        columns = [{name: row.get(name, "") for name in self._model.columns} for row in rows]
        predictions = self._model.predict(images, masks, pixel_size_mm=sizes, columns=columns)
        answers = answer_columns(predictions, predictions.method)
        answers["refer"] = [int(each or 0) for each in answers["refer"]]
        others = {
            f"p_{predictions.classes[-1]}_{n}": o.probabilities[:, -1].tolist()
            for n, o in predictions.outputs.items()
        }
        return answers | others


def _file(row: dict[str, Any], number: int, column: str, folder: Path) -> Path:
    try:
        content = base64.b64decode("".join(row.get(column, "").split()), validate=True)
    except (binascii.Error, ValueError) as error:
        raise SonoselectError(
            f"row {number}: `{column}` is not base64. Encode the file."
        ) from error
    # The contents tell the format; only a mask's suffix matters, for a JPEG's blurred edge.
    path = folder / f"row {number} {column}.{'jpg' if content[:2] == bytes([255, 216]) else 'png'}"
    path.write_bytes(content)
    return path


def _load_pyfunc(path: str) -> Served:
    return Served(load(path))
