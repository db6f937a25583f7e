"""The model as MLflow serves it. MLflow imports this module by name, so nothing is pickled."""

import base64
import binascii
import json
import math
import re
import tempfile
import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

from sonoselect.base.errors import SonoselectError, blame
from sonoselect.base.samples import Sample
from sonoselect.commands.predict import answer_columns
from sonoselect.features.store import FailedScans
from sonoselect.io.annotations import open_annotations
from sonoselect.io.arguments import samples_from
from sonoselect.io.files import write_whole
from sonoselect.io.pictures import PICTURE_SUFFIXES
from sonoselect.io.shapes import ANNOTATION_SUFFIXES, NAME_PARTS
from sonoselect.pipeline.archive import load
from sonoselect.pipeline.model import Model

MAX_ROWS = 1000
# A request has no file names, so a mask's first bytes give it the suffix that says its format.
MASK_STARTS = {
    rb"\x89PNG|BM|II|MM": ".png",
    rb"\xff\xd8": ".jpg",
    rb"\x1f\x8b": ".nii.gz",
    rb"NRRD": ".nrrd",
    rb".{344}n\+1|.{4}n\+2": ".nii",
    rb"Iout": ".roi",
    rb"PK": ".zip",
    rb"(\xef\xbb\xbf)?\s*[\[{]": ".json",
    rb"(\xef\xbb\xbf)?\s*<": ".xml",
}


class Served:
    """Takes rows of `image` and `mask` as base64 files. Gives a row for each."""

    def __init__(self, model: Model) -> None:
        self._model, self._lock = model, threading.Lock()

    def predict(self, model_input: Any, params: Any = None) -> Any:
        import pandas as pd
        from mlflow.exceptions import MlflowException

        with tempfile.TemporaryDirectory() as folder, self._lock:
            try:
                answers = self._answer(model_input.to_dict("records"), Path(folder))
            except SonoselectError as error:
                message = str(error).replace(f"{folder}/", "")
                raise MlflowException.invalid_parameter_value(message) from None  # A 400.
        # pandas would turn a missing answer into NaN, which JSON does not have.
        return pd.DataFrame(
            {k: pd.Series(v, dtype=object if None in v else None) for k, v in answers.items()}
        )

    def _answer(self, rows: list[dict[str, Any]], folder: Path) -> dict[str, list[Any]]:
        if len(rows) > MAX_ROWS:
            raise SonoselectError(f"{len(rows)} rows; the limit is {MAX_ROWS}. Send fewer at once.")
        samples = []
        for number, row in enumerate(rows):
            cells = {key: cell for key, cell in row.items() if cell not in (None, "")}
            cells = {key: cell for key, cell in cells.items() if cell == cell}  # Not NaN.
            with blame(f"row {number}"):
                sample = self._sample(cells, folder / f"row {number}")
            samples.append(replace(sample, name=str(number)))
        predictions, failures = self._model.answer(self._model.batch(samples, use_cache=False))
        if failures:
            raise FailedScans.of(failures)
        answers = answer_columns(predictions, predictions.method)
        answers["refer"] = [int(each or 0) for each in answers["refer"]]
        positive = f"p_{predictions.classes[-1]}"
        for method in predictions.outputs:
            answers[f"{positive}_{method}"] = answer_columns(predictions, method)[positive]
        return answers

    def _sample(self, row: dict[str, Any], folder: Path) -> Sample:
        size, frame = row.get("pixel_size_mm"), row.get("frame")
        if size is not None and not 0 < size < math.inf:
            raise SonoselectError("`pixel_size_mm` must be above 0. Correct it, or leave it out.")
        if frame is not None and not (frame >= 1 and float(frame).is_integer()):
            raise SonoselectError("`frame` is counted 1, 2, 3 and so on. Correct it.")
        try:
            reading = json.loads(row.get("reading", "{}"))
        except (ValueError, RecursionError):
            raise SonoselectError('give `reading` as JSON, as in {"lesion_value": 2}.') from None
        mask = _mask_file(_decoded(row, "mask"), folder) if "mask" in row else None
        name = row.get("image_name") or _only_image(mask) or "image"
        image = _written(folder / "image" / _plain_path(name), _decoded(row, "image"))
        columns = {name: row.get(name, "") for name in self._model.columns}
        (sample,) = samples_from([image], [mask], size, [columns], reading=reading)
        return replace(sample, frame=None if frame is None else int(frame))


def _decoded(row: dict[str, Any], column: str) -> bytes:
    try:
        return base64.b64decode("".join(row.get(column, "").split()), validate=True)
    except (binascii.Error, ValueError) as error:
        raise SonoselectError(f"`{column}` is not base64. Encode the file.") from error


def _written(path: Path, content: bytes) -> Path:
    write_whole(path, content)
    return path


def _mask_file(content: bytes, folder: Path) -> Path:
    suffixes = (s for start, s in MASK_STARTS.items() if re.match(start, content, re.DOTALL))
    return _written(folder / f"mask{next(suffixes, '.png')}", content)


def _only_image(mask: Path | None) -> str | None:
    """The name of the image in an annotation file that covers just one."""
    if mask is None or mask.suffix not in ANNOTATION_SUFFIXES:
        return None
    images = open_annotations(mask).images
    return images[0].name if len(images) == 1 else None


def _plain_path(name: str) -> Path:
    """A name from a request, as a path that stays inside its folder.

    It loses an image's suffix, so that the contents decide how the image is read.
    """
    parts = [re.sub(r"[^-\w. ()]", "", part).strip(". ")[:200] for part in re.split(r"[/\\]", name)]
    path = Path(*[part for part in parts if part][-NAME_PARTS:] or ["image"])
    return path.with_suffix("") if path.suffix.lower() in PICTURE_SUFFIXES else path


def _load_pyfunc(path: str) -> Served:
    return Served(load(path))
