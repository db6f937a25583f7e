"""`--data`, `--test` and `--set`, laid over an experiment file so that nothing is lost unseen."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sonoselect.config.datasets import Dataset
from sonoselect.config.documents import Document, flatten, with_settings
from sonoselect.errors import SonoselectError


def data_tables(document: Document, *keys: str) -> list[Document]:
    """The file's own tables under these keys. Validation speaks of any that are malformed."""
    lists = [each for key in keys if isinstance(each := document.get(key), list)]
    return [table for tables in lists for table in tables if isinstance(table, dict)]


def table_for(path: str | Path, key: str, document: Document, folder: Path) -> Document:
    """A given path, with the options of the file's table for it, or of one that awaits a path."""
    if not (given := Path(path).expanduser().absolute()).exists():
        raise SonoselectError(f"{path}: no such file or folder. Check the path.")
    same = (
        table
        for table in data_tables(document, key, "data", "test")
        if "path" in table and (folder / str(table["path"])).resolve() == given.resolve()
    )
    awaiting = (table for table in data_tables(document, key) if not {"path", "loader"} & {*table})
    return next(iter([*same, *awaiting]), {}) | {"path": str(given)}


def refuse_lost_options(
    given: Sequence[Dataset], key: str, document: Document, file: str, folder: Path
) -> None:
    """Whether a new path is coded like the file's own data cannot be guessed: 0 may be cancer."""
    tables = data_tables(document, "data", "test")
    listed = {(folder / str(table["path"])).resolve() for table in tables if "path" in table}
    for index, dataset in enumerate(given):
        if dataset.loader.model_fields_set or (dataset.path and dataset.path.resolve() in listed):
            continue
        for option in type(dataset.loader).model_fields:
            if any(table.get(option) for table in tables):
                raise SonoselectError(
                    f"{file} reads its own data with `{option}`, and does not say how to read "
                    f"{dataset.path}. Give that a [[{key}]] table in place of --{key}, or pass "
                    f"--set {key}.{index}.{option}=VALUE."
                )


def overridden(document: Document, settings: Mapping[str, Any]) -> Document:
    """The document with these settings. A key that is set is no longer swept."""
    if isinstance(sweep := document.get("sweep"), Mapping) and {*flatten(sweep)} & {*settings}:
        kept = {key: values for key, values in flatten(sweep).items() if key not in settings}
        document = document | {"sweep": kept}
    unquoted = {
        key.replace('"', "") if key.startswith("sweep.") else key: value
        for key, value in settings.items()
    }
    return dict(_plain(with_settings(document, unquoted)))


def _plain(value: Any) -> Any:
    """NumPy's numbers and arrays as Python's, which can be written to files."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    return [_plain(each) for each in value] if isinstance(value, list) else value
