"""Reaching MLflow: the store in the working folder, or the one that the environment names."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from filelock import FileLock

from sonoselect.base.errors import SonoselectError

if TYPE_CHECKING:
    from mlflow import MlflowClient

SQLITE = "sqlite:///"
QUIET = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
# MLflow's own retries wait for minutes on a server that has gone away.
IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2", "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1"}


def tracking_uri() -> str:
    uri = os.environ.get("MLFLOW_TRACKING_URI") or f"{SQLITE}mlflow.db"
    file = database_file(uri)
    return SQLITE + file.as_posix() if file else uri


def database_file(uri: str) -> Path | None:
    return Path(uri.removeprefix(SQLITE)).absolute() if uri.startswith(SQLITE) else None


def without_secrets(uri: str) -> str:
    login, at, _ = urlsplit(uri).netloc.rpartition("@")
    return uri.replace(login + at, "", 1)


@contextmanager
def reaching(what: str) -> Iterator[None]:
    """Turn whatever goes wrong with MLflow into one line."""
    try:
        yield
    except Exception as error:
        uri = without_secrets(tracking_uri())
        reason = str(error).replace(tracking_uri(), uri).partition("\n")[0][:200]
        raise SonoselectError(f"MLflow at {uri} did not take {what}: {reason}.") from error


def connect() -> "MlflowClient":
    for name, value in (QUIET | IMPATIENT).items():
        os.environ.setdefault(name, value)
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    from mlflow import MlflowClient

    for library in ("mlflow", "alembic", "urllib3.connectionpool"):
        logging.getLogger(library).setLevel(logging.ERROR)
    uri = tracking_uri()
    if (file := database_file(uri)) is None:
        return MlflowClient(uri, uri)
    # A store whose creation was cut short cannot be opened or migrated, and holds nothing.
    unfinished, lock = (file.with_name(f"{file.name}.{end}") for end in ("new", "lock"))
    with FileLock(lock):
        if unfinished.exists() or not file.exists():
            unfinished.touch()
            for leftover in (file, file.with_name(f"{file.name}-journal")):
                leftover.unlink(missing_ok=True)
        client = MlflowClient(uri, uri)
        unfinished.unlink(missing_ok=True)
    return client


def experiment_id(client: "MlflowClient", name: str) -> str:
    from mlflow.exceptions import MlflowException

    if (found := client.get_experiment_by_name(name)) is None:
        file = database_file(tracking_uri())
        try:
            return client.create_experiment(
                name,
                (file.parent / "mlruns" / name).as_uri() if file else None,
                {"mlflow.experimentKind": "custom_model_development"},  # Opens on the runs table.
            )
        except MlflowException:
            if (found := client.get_experiment_by_name(name)) is None:  # Else another run won.
                raise
    if found.lifecycle_stage == "deleted":
        raise SonoselectError(
            f'its experiment "{name}" was deleted. Restore it, or use another `name`'
        )
    return str(found.experiment_id)


def ui(port: int = 5000) -> None:
    """Serve MLflow's UI for this folder's store on loopback, until interrupted."""
    import psutil

    uri = tracking_uri()
    if uri.startswith(("http:", "https:")):
        raise SonoselectError(f"MLFLOW_TRACKING_URI names a server. Open {without_secrets(uri)}.")
    if (file := database_file(uri)) and not file.exists():
        raise SonoselectError(f"{file} does not exist. Run an experiment in this folder first.")
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", uri]
    command += ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    # It needs no job runner, and would call any `docker` on its PATH to clean up after one.
    lean = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "PATH": str(Path(sys.executable).parent)}
    print(f"MLflow's UI is starting at http://127.0.0.1:{port}. Ctrl-C stops it.", flush=True)
    server = psutil.Popen(command, env={**os.environ, **QUIET, **lean})
    try:
        if (server.wait() or 0) > 0:
            raise SonoselectError(f"MLflow's UI stopped. If port {port} is taken, pass --port.")
    finally:
        with suppress(psutil.NoSuchProcess):
            for process in (*server.children(recursive=True), server):
                process.terminate()
