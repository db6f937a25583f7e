"""A run in MLflow: one top-level run for each method, with its folds as children.

Every step can be repeated, so a resumed run, or one logged later, adds only what is missing.
"""

import logging
import math
import os
import re
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from sonoselect.base.errors import SonoselectError
from sonoselect.config.schema import CHANCE_ORACLE, ORACLE, RADIOLOGISTS
from sonoselect.evaluation.record import FoldRecord, MethodRecord, Record
from sonoselect.evaluation.scoring import fold_metrics
from sonoselect.evaluation.summary import Estimate, Summary
from sonoselect.io.files import csv_text
from sonoselect.registry.hooks import hookimpl
from sonoselect.reporting.run import Run
from sonoselect.reporting.tracking.store import connect, experiment_id, reaching, tracking_uri
from sonoselect.reporting.writing import PLAIN_REPORT, REPORT

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import RunInfo

RUN, PROCESS = "sonoselect.run", "sonoselect.process"
LONGEST_VALUE = 6000
log = logging.getLogger("sonoselect")


class Tracker:
    """Listens to a run. A store that fails costs the run nothing but a warning."""

    def __init__(self) -> None:
        self._logbook: _Logbook | None = None
        self._failed = False

    @hookimpl
    def sonoselect_run_started(self, record: Record) -> None:
        with self._quietly():
            self._logbook = _Logbook(record)
            self._logbook.start()

    @hookimpl
    def sonoselect_fold_finished(self, fold: FoldRecord) -> None:
        if self._logbook and not self._failed:
            with self._quietly():
                self._logbook.log_fold(fold)

    @hookimpl
    def sonoselect_run_finished(self, run: Run) -> None:
        try:
            self.complete(run)
        except SonoselectError as error:
            log.warning("%s The results are safe; later, run: sonoselect log %s", error, run.folder)

    @hookimpl
    def sonoselect_run_failed(self, error: BaseException) -> None:
        if self._logbook:
            with self._quietly():
                self._logbook.fail(error)

    def complete(self, run: Run) -> None:
        with reaching("the run"):
            _Logbook(run.record).complete(run)

    @contextmanager
    def _quietly(self) -> Iterator[None]:
        """Whatever is missed here is tried again when the run has finished."""
        try:
            yield
        except Exception:
            self._failed = True


class _Logbook:
    def __init__(self, record: Record) -> None:
        self.record, self.client = record, connect()
        self.experiment = experiment_id(self.client, record.name)
        self.methods = list(record.methods)
        if sum(m.kind == "classifier" and not m.exploratory for m in self.methods) > 1:
            self.methods.append(
                MethodRecord(name=ORACLE, kind="reference", use=ORACLE, parameters={})
            )

    @cached_property
    def runs(self) -> dict[tuple[str, str], "RunInfo"]:
        """By method and fold; a method's own run has the fold ""."""
        found = _search(self.client, [self.experiment], f"tags.`{RUN}` = '{self.record.id}'")
        return {(r.data.tags["method"], r.data.tags.get("fold", "")): r.info for r in found}

    def start(self) -> None:
        self._close_abandoned()
        for method in (each for each in self.methods if not self._finished(each.name)):
            self._log(self._open(method), [], self._parameters(method))

    def log_fold(self, fold: FoldRecord) -> None:
        title = "test" if fold.split == "test" else f"fold {fold.fold}"
        title += f", repeat {fold.repeat}" if fold.repeat > 1 else ""
        if not (waiting := [m for m in self.methods if not self._finished(m.name, title)]):
            return
        metrics, samples = fold_metrics(self.record, fold), self.record.samples
        roles = dict.fromkeys(fold.train.tolist(), "development" if len(fold.selector) else "train")
        roles |= dict.fromkeys(fold.selector.tolist(), "selector")
        roles |= dict.fromkeys(fold.test.tolist(), "test")
        members = ((samples[row].name, samples[row].group, role) for row, role in roles.items())
        membership = csv_text(["sample", "group", "role"], sorted(members))
        for method in waiting:
            run, values = self._open(method, title), metrics[method.name]
            points = [(key, value, 0) for key, value in values.items()]
            if answer := fold.answers.get(method.name):
                points += [("inner_auc", answer.inner_auc, 0), ("threshold", answer.threshold, 0)]
                points += [(k, v, step) for k, curve in answer.curves.items() for step, v in curve]
            where = {"split": fold.split, "repeat": fold.repeat, "fold": fold.fold}
            where |= {"point": answer.point} if answer and answer.point else {}
            self._log(run, points, self._parameters(method) | where)
            self.client.log_text(run.run_id, membership, "split.csv")
            self.client.set_terminated(run.run_id)

    def complete(self, finished: Run) -> None:
        self.start()
        for fold in self.record.folds:
            self.log_fold(fold)
        folder, is_local = finished.folder, tracking_uri().startswith(("sqlite:", "file:"))
        for method in (each for each in self.methods if not self._finished(each.name)):
            run = self.runs[method.name, ""]
            self._log(run, [(k, v, 0) for k, v in _metrics(finished.summary, method.name)], {})
            on_disk = is_local and run.artifact_uri.startswith(("file:", "/"))
            report = REPORT if on_disk or self.record.tracking.upload_scans else PLAIN_REPORT
            for name in (report, "experiment.toml", "summary.json", "table.csv"):
                self.client.log_artifact(run.run_id, str(folder / name))
            if (folder / "figures").is_dir():
                self.client.log_artifacts(run.run_id, str(folder / "figures"), "figures")
            self.client.set_terminated(run.run_id)

    def fail(self, error: BaseException) -> None:
        status = "FAILED" if isinstance(error, Exception) else "KILLED"
        for run in _search(self.client, [self.experiment], f"tags.`{RUN}` = '{self.record.id}'"):
            if run.info.status == "RUNNING":
                self.client.set_tag(
                    run.info.run_id, "error", f"{type(error).__name__}: {error}"[:1000]
                )
                self.client.set_terminated(run.info.run_id, status)

    def _finished(self, method: str, fold: str = "") -> bool:
        return (method, fold) in self.runs and self.runs[method, fold].status == "FINISHED"

    def _open(self, method: MethodRecord, fold: str = "") -> "RunInfo":
        record, process = self.record, f"{socket.gethostname()}:{os.getpid()}"
        if (run := self.runs.get((method.name, fold))) is None:
            tags = {RUN: record.id, PROCESS: process, "method": method.name, "kind": method.kind}
            tags |= {"plugin": method.use, "level": "fold" if fold else "method"}
            tags |= {
                "exploratory": str(method.exploratory).lower(),
                "data_digest": record.data_digest,
            }
            if fold:
                tags |= {"fold": fold, "mlflow.parentRunId": self.runs[method.name, ""].run_id}
            else:
                tags |= {f"version.{_key(name)}": text for name, text in record.versions.items()}
            name = f"{method.name}, {fold}" if fold else method.name
            run = self.client.create_run(self.experiment, tags=tags, run_name=name).info
            self.runs[method.name, fold] = run
        elif not fold and not self._finished(method.name):
            self.client.set_tag(run.run_id, PROCESS, process)
            self.client.update_run(run.run_id, "RUNNING")
        return run

    def _parameters(self, method: MethodRecord) -> dict[str, Any]:
        shared = {"method": method.name, "data_digest": self.record.data_digest}
        return self.record.parameters | method.parameters | shared

    def _log(
        self, run: "RunInfo", points: list[tuple[str, float, int]], parameters: Mapping[str, Any]
    ) -> None:
        from mlflow.entities import Metric, Param

        # With one timestamp, the store takes a point that is logged again for the same point.
        self.client.log_batch(
            run.run_id,
            [Metric(_key(k), v, run.start_time, step) for k, v, step in points if math.isfinite(v)],
            [Param(_key(key), str(value)[:LONGEST_VALUE]) for key, value in parameters.items()],
        )

    def _close_abandoned(self) -> None:
        """Runs whose process on this machine was killed before it could say so."""
        import psutil

        for run in _search(self.client, [self.experiment], "attributes.status = 'RUNNING'"):
            host, _, pid = run.data.tags.get(PROCESS, "").rpartition(":")
            if host == socket.gethostname() and not psutil.pid_exists(int(pid)):
                self.client.set_terminated(run.info.run_id, "KILLED")


def _search(client: "MlflowClient", experiments: list[str], condition: str) -> Iterator[Any]:
    page = client.search_runs(experiments, condition)
    yield from page
    while page.token:
        yield from (page := client.search_runs(experiments, condition, page_token=page.token))


def _key(name: str) -> str:
    return re.sub(r"[^\w. -]", "_", name)[:250]


def _metrics(summary: Summary, method: str) -> Iterator[tuple[str, float]]:
    for split_name, split in summary.splits.items():
        own = split.methods[method]
        estimates: dict[str, Estimate] = dict(own.metrics)
        for name in {CHANCE_ORACLE, RADIOLOGISTS} & set(split.methods):
            if auc := split.methods[name].metrics.get("auc"):
                estimates[f"{name.replace('-', '_')}_auc"] = auc
        for number, each in enumerate(d for d in split.differences if d.method == method):
            estimates["auc_difference" + (f"_from_{each.reference}" if number else "")] = each.auc
        for label, row in zip(summary.classes, own.confusion, strict=True):
            for predicted, count in zip(summary.classes, row, strict=True):
                estimates[f"confusion.{label}_as_{predicted}"] = Estimate(value=count)
        for family, groups in own.subgroups.items():
            for name, group in groups.items():
                estimates[f"{family}.{name}.auc"] = Estimate(value=group.auc.value)
                estimates[f"{family}.{name}.accuracy"] = Estimate(value=group.accuracy.value)
        estimates |= {
            f"robustness.{fault}": each.perturbed for fault, each in own.robustness.items()
        }
        for key, estimate in estimates.items():
            key = key if split_name == "cv" else f"test_{key}"
            yield from (
                (key, estimate.value),
                (f"{key}_low", estimate.low),
                (f"{key}_high", estimate.high),
            )
