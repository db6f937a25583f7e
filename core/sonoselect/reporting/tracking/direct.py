"""A local store, written in SQL. This is for the one schema that `database.py` names.

It stores what MLflow's client would, without importing MLflow, and many runs to a transaction.
"""

import os
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from sonoselect.reporting.tracking.database import ARTIFACTS, local_path, transaction
from sonoselect.reporting.tracking.location import is_on_disk
from sonoselect.reporting.tracking.store import (
    CONTEXT,
    EXPERIMENT_KIND,
    RUNNING,
    Dataset,
    Entry,
    Logged,
    require_active,
)


class DirectStore:
    _database: sqlite3.Connection

    def __init__(self, file: Path, name: str) -> None:
        self._file, self._written = file, dict[bytes, Path]()
        with self.batch():
            query = (
                "SELECT experiment_id, artifact_location, lifecycle_stage FROM experiments "
                "WHERE name = ? AND workspace = 'default'"
            )
            is_new = not self._database.execute(query, [name]).fetchone()
            if is_new:
                self._insert(
                    "experiments",
                    name=name,
                    artifact_location=(file.parent / ARTIFACTS / name).as_uri(),
                    lifecycle_stage="active",
                    creation_time=_now(),
                    last_update_time=_now(),
                )
            number, self._location, stage = self._database.execute(query, [name]).fetchone()
            require_active(name, stage)
            self.experiment, self.is_local = str(number), is_on_disk(self._location)
            if is_new:
                self.tag_experiment(EXPERIMENT_KIND)

    @contextmanager
    def batch(self) -> Iterator[None]:
        self._written = {}
        with transaction(self._file) as self._database:
            yield

    def tag_experiment(self, tags: Mapping[str, str]) -> None:
        self._database.executemany(
            "REPLACE INTO experiment_tags (key, value, experiment_id) VALUES (?, ?, ?)",
            [(key, value, self.experiment) for key, value in tags.items()],
        )

    def tagged(self, key: str, value: str) -> list[Logged]:
        condition = "run_uuid IN (SELECT run_uuid FROM tags WHERE key = ? AND value = ?)"
        return self._search(condition, key, value)

    def running(self) -> list[Logged]:
        return self._search("status = ?", RUNNING)

    def create(self, name: str, tags: Mapping[str, str]) -> Logged:
        run = Logged(uuid4().hex, RUNNING, _now(), {**tags, "mlflow.runName": name})
        self._insert(
            "runs",
            run_uuid=run.id,
            name=name,
            source_type="UNKNOWN",
            source_name="",
            entry_point_name="",
            user_id="unknown",
            status=run.status,
            start_time=run.started,
            source_version="",
            lifecycle_stage="active",
            artifact_uri=f"{self._location.rstrip('/')}/{run.id}/artifacts",
            experiment_id=self.experiment,
        )
        self._set("tags", run, run.tags)
        return run

    def add(self, run: Logged, entry: Entry) -> None:
        self._set("tags", run, entry.tags)
        self._set("params", run, {**entry.parameters, **run.parameters})
        by_step = sorted(entry.points, key=lambda point: point.step)
        for table in ("metrics", "latest_metrics"):
            self._database.executemany(
                f"REPLACE INTO {table} (key, value, step, timestamp, is_nan, run_uuid) "
                "VALUES (?, ?, ?, ?, 0, ?)",
                [(*point, run.started, run.id) for point in by_step],
            )
        for dataset in entry.datasets:
            self._add_dataset(run, dataset)
        query = "SELECT artifact_uri FROM runs WHERE run_uuid = ?"
        folder = local_path(self._database.execute(query, [run.id]).fetchone()[0])
        for name, content in entry.files.items():
            self._write(folder / name, content)
        self._database.execute(
            "UPDATE runs SET status = ?, end_time = ? WHERE run_uuid = ?",
            [entry.status, None if entry.status == RUNNING else _now(), run.id],
        )

    def _write(self, path: Path, content: bytes) -> None:
        """Equal files, such as a fold's members under each method, share their space on disk."""
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        if content in self._written:
            with suppress(OSError):  # Some file systems have no links.
                return os.link(self._written[content], path)
        path.write_bytes(content)
        self._written[content] = path
        return None

    def _add_dataset(self, run: Logged, dataset: Dataset) -> None:
        self._insert(
            "datasets",
            dataset_uuid=uuid4().hex,
            experiment_id=self.experiment,
            name=dataset.name,
            digest=dataset.digest,
            dataset_source_type="local",
            dataset_source=dataset.source,
            dataset_profile=dataset.profile,
        )
        (source,) = self._database.execute(
            "SELECT dataset_uuid FROM datasets WHERE experiment_id = ? AND name = ? AND digest = ?",
            [self.experiment, dataset.name, dataset.digest],
        ).fetchone()
        link = uuid4().hex
        ends = {"source_type": "DATASET", "source_id": source, "destination_type": "RUN"}
        if self._insert("inputs", input_uuid=link, destination_id=run.id, **ends):
            self._insert("input_tags", input_uuid=link, name=CONTEXT, value=dataset.context)

    def _search(self, condition: str, *values: str) -> list[Logged]:
        def pairs(table: str, run: str) -> dict[str, str]:
            query = f"SELECT key, value FROM {table} WHERE run_uuid = ?"
            return dict(self._database.execute(query, [run]))

        found = self._database.execute(
            "SELECT run_uuid, status, start_time FROM runs "
            f"WHERE experiment_id = ? AND lifecycle_stage = 'active' AND {condition}",
            [self.experiment, *values],
        )
        return [
            Logged(run, status, started, pairs("tags", run), pairs("params", run))
            for run, status, started in found.fetchall()
        ]

    def _set(self, table: str, run: Logged, values: Mapping[str, str]) -> None:
        self._database.executemany(
            f"REPLACE INTO {table} (key, value, run_uuid) VALUES (?, ?, ?)",
            [(key, value, run.id) for key, value in values.items()],
        )

    def _insert(self, table: str, **row: object) -> bool:
        """Whether the row is new."""
        columns, places = ", ".join(row), ", ".join("?" * len(row))
        statement = f"INSERT INTO {table} ({columns}) VALUES ({places}) ON CONFLICT DO NOTHING"
        return bool(self._database.execute(statement, list(row.values())).rowcount)


def _now() -> int:
    return int(time.time() * 1000)
