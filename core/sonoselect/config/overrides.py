"""`--data`, `--test` and `--set`, laid over an experiment file so that nothing is lost unseen."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sonoselect.base.errors import SonoselectError
from sonoselect.config.datasets import Dataset
from sonoselect.io.documents import Document, flatten, with_settings


def data_tables(document: Document, *keys: str) -> list[Document]:
    """The file's own tables under these keys. Validation speaks of any that are malformed."""
    lists = [each for key in keys if isinstance(each := document.get(key), list)]
    return [table for tables in lists for table in tables if isinstance(table, dict)]


def tables_for(path: str | Path, key: str, document: Document, folder: Path) -> list[Document]:
    """A given path, with the options of the file's tables for it, or of those that await a path."""
    if not (given := Path(path).expanduser().absolute()).exists():
        raise SonoselectError(f"{path}: no such file or folder. Check the path.")

    def same(*keys: str) -> list[Document]:
        return [t for t in data_tables(document, *keys) if _path(t, folder) == given.resolve()]

    tables = same(key) or same("data", "test") or awaiting_tables(key, document)
    return [table | {"path": str(given)} for table in tables]


def awaiting_tables(key: str, document: Document) -> list[Document]:
    """The file's tables that hold options for data to be given later; or else an empty one."""
    tables = data_tables(document, key)
    return [table for table in tables if not {"path", "loader"} & {*table}] or [{}]


def refuse_lost_options(
    given: Sequence[Dataset], key: str, own: Document, final: Document, file: str, folder: Path
) -> None:
    """Whether a new path is coded like the study's other data cannot be guessed: 0 may be cancer.

    `own` is the file as written, and `final` the file with all overrides.
    """
    listed = {_path(table, folder) for table in data_tables(own, "data", "test")}
    tables = [*data_tables(own, "data", "test"), *data_tables(final, "data", "test")]
    for index, dataset in enumerate(given):
        path = dataset.frame.path if dataset.frame else dataset.path
        if path is None or path.resolve() in listed:
            continue
        unsaid = type(dataset.loader).model_fields.keys() - dataset.loader.model_fields_set
        # A mapping could hold for any file; a sheet's name, say, only for one of its kind.
        lost = {
            option
            for table in tables
            for option, value in table.items()
            if option in unsaid and value
            if isinstance(value, dict)
            or (dataset.path and _path(table, folder).suffix == path.suffix)
        }
        if lost:
            settings = " ".join(f"--set {key}.{index}.{option}=VALUE" for option in sorted(lost))
            raise SonoselectError(
                f"{file}: other data is read with `{'` and `'.join(sorted(lost))}`, and nothing "
                f"says how to read {path}. Give it a [[{key}]] table in place of --{key}, "
                f"or pass {settings}; {{}} is a mapping with nothing in it."
            )


def _path(table: Document, folder: Path) -> Path:
    return (folder / Path(str(table.get("path", "?"))).expanduser()).resolve()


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
