"""Any store, through MLflow's client."""

import logging
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from sonoselect.reporting.tracking.location import OFFLINE, is_on_disk
from sonoselect.reporting.tracking.store import (
    CONTEXT,
    EXPERIMENT_KIND,
    RUNNING,
    Entry,
    Logged,
    require_active,
)

if TYPE_CHECKING:
    from mlflow import MlflowClient

ANSWER_SECONDS = 7


@contextmanager
def patience(seconds: int = ANSWER_SECONDS) -> Iterator[None]:
    """Ask twice, and wait so long each time. MLflow's own defaults wait for many minutes."""
    limits = {"MLFLOW_HTTP_REQUEST_TIMEOUT": str(seconds), "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1"}
    ours = {name: value for name, value in limits.items() if name not in os.environ}
    os.environ.update(ours)
    try:
        yield
    finally:
        for name in ours:
            os.environ.pop(name, None)


def import_mlflow() -> None:
    """Offline and silent: it would log a traceback for each error that it also raises."""
    for name, value in {**OFFLINE, "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true"}.items():
        os.environ.setdefault(name, value)
    import mlflow  # noqa: F401

    for library in ("mlflow", "alembic", "sqlalchemy", "urllib3.connectionpool"):
        logging.getLogger(library).setLevel(logging.CRITICAL)


def connect(uri: str) -> "MlflowClient":
    import_mlflow()
    from mlflow import MlflowClient

    return MlflowClient(uri, uri)


class ClientStore:
    def __init__(self, uri: str, name: str, location: str | None = None) -> None:
        """`location` is where a new experiment keeps its files, if the store is not to decide."""
        with self.batch():
            self.client = connect(uri)
            from mlflow.exceptions import MlflowException

            if (found := self.client.get_experiment_by_name(name)) is None:
                try:
                    created = self.client.create_experiment(name, location, EXPERIMENT_KIND)
                    found = self.client.get_experiment(created)
                except MlflowException as error:
                    if error.error_code != "RESOURCE_ALREADY_EXISTS":  # Else another run won.
                        raise
                    found = self.client.get_experiment_by_name(name)
        assert found is not None
        require_active(name, found.lifecycle_stage)
        self.experiment = str(found.experiment_id)
        self.is_local = is_on_disk(uri) and is_on_disk(found.artifact_location)

    def batch(self) -> AbstractContextManager[object]:
        return patience()

    def tag_experiment(self, tags: Mapping[str, str]) -> None:
        for key, value in tags.items():
            self.client.set_experiment_tag(self.experiment, key, value)

    def tagged(self, key: str, value: str) -> list[Logged]:
        return self._search(f"tags.`{key}` = '{value}'")

    def running(self) -> list[Logged]:
        return self._search(f"attributes.status = '{RUNNING}'")

    def create(self, name: str, tags: Mapping[str, str]) -> Logged:
        run = self.client.create_run(self.experiment, tags=dict(tags), run_name=name)
        return Logged(run.info.run_id, RUNNING, run.info.start_time, run.data.tags)

    def add(self, run: Logged, entry: Entry) -> None:
        from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunTag

        # With one timestamp, the store takes a point that is logged again for the same point.
        self.client.log_batch(
            run.id,
            [Metric(key, value, run.started, step) for key, value, step in entry.points],
            [
                Param(key, text)
                for key, text in entry.parameters.items()
                if key not in run.parameters
            ],
            [RunTag(key, text) for key, text in entry.tags.items()],
            synchronous=True,
        )
        inputs = [
            DatasetInput(
                Dataset(each.name, each.digest, "local", each.source, profile=each.profile),
                [InputTag(CONTEXT, each.context)],
            )
            for each in entry.datasets
        ]
        if inputs:
            self.client.log_inputs(run.id, inputs)
        if entry.files:
            self._upload(run, entry.files)
        if entry.status != RUNNING:
            self.client.set_terminated(run.id, entry.status)
        elif run.status != RUNNING:
            self.client.update_run(run.id, RUNNING)

    def _upload(self, run: Logged, files: Mapping[str, bytes]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            for name, content in files.items():
                (path := Path(folder, name)).parent.mkdir(exist_ok=True)
                path.write_bytes(content)
            self.client.log_artifacts(run.id, folder)

    def _search(self, condition: str) -> list[Logged]:
        page = self.client.search_runs([self.experiment], condition)
        runs = list(page)
        while page.token:
            page = self.client.search_runs([self.experiment], condition, page_token=page.token)
            runs += page
        return [
            Logged(r.info.run_id, r.info.status, r.info.start_time, r.data.tags, r.data.params)
            for r in runs
        ]
