"""Where MLflow's store is: in the working folder, or where the environment says."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from sonoselect.base.errors import SonoselectError

SQLITE = "sqlite:///"
OFFLINE = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}


def tracking_uri() -> str:
    uri = os.environ.get("MLFLOW_TRACKING_URI") or f"{SQLITE}mlflow.db"
    if (file := database_file(uri)) is None:
        return uri
    _, mark, query = uri.partition("?")
    return sqlite_uri(file) + mark + query


def sqlite_uri(file: Path) -> str:
    return SQLITE + quote(file.as_posix(), safe="/:")


def database_file(uri: str) -> Path | None:
    if not uri.startswith(SQLITE):
        return None
    return Path(unquote(uri.removeprefix(SQLITE).partition("?")[0])).absolute()


def is_server(uri: str) -> bool:
    return uri.startswith(("http:", "https:"))


def is_on_disk(uri: str) -> bool:
    return uri.startswith((SQLITE, "file:")) or Path(uri).is_absolute()


def without_secrets(uri: str) -> str:
    login, at, _ = urlsplit(uri).netloc.rpartition("@")
    return uri.replace(login + at, "", 1)


@contextmanager
def reaching(what: str) -> Iterator[None]:
    """Turn whatever goes wrong with MLflow into one line."""
    try:
        yield
    except Exception as error:
        uri = tracking_uri()
        reason = str(error).replace(uri, without_secrets(uri)).partition("\n")[0][:400]
        place = database_file(uri) or without_secrets(uri)
        message = f"MLflow at {place} did not take {what}: {reason.rstrip('.')}."
        raise SonoselectError(message) from error
