"""A run in MLflow: one top-level run for each method and segmenter, with its folds as children.

Every step can be repeated, so a resumed run, or one logged later, adds only what is missing.
"""

import os
import socket
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from sonoselect.config.schema import ORACLE
from sonoselect.evaluation.comparison import best_on_training_data, every_pair
from sonoselect.evaluation.record import FoldRecord, MethodRecord, Record
from sonoselect.evaluation.scoring import fold_metrics
from sonoselect.reporting.galleries import ScanReader
from sonoselect.reporting.run import Run
from sonoselect.reporting.tracking import contents, views
from sonoselect.reporting.tracking.contents import SEGMENTER
from sonoselect.reporting.tracking.descriptions import describe
from sonoselect.reporting.tracking.opening import open_store
from sonoselect.reporting.tracking.parameters import changes, parameters_of
from sonoselect.reporting.tracking.sharing import sharing_for
from sonoselect.reporting.tracking.store import (
    DESCRIPTION,
    FAILED,
    FINISHED,
    KILLED,
    LONGEST_KEY,
    PARENT,
    RUNNING,
    Entry,
    Logged,
    as_points,
    as_texts,
)
from sonoselect.reporting.tracking.views import CHANGED, WARNING
from sonoselect.reporting.writing import PLAIN_REPORT, REPORT, write_results

RUN, PROCESS, REPORT_RUN = "sonoselect.run", "sonoselect.process", "sonoselect.report"
FILES = ("experiment.toml", "summary.json", "table.csv", "figures/*.svg")


class Logbook:
    def __init__(self, record: Record) -> None:
        self.store = open_store(record.name)
        self.sharing = sharing_for(record, self.store.is_local)
        self.record = self.sharing.record(record) if self.sharing else record
        self.methods = [*self.record.methods, *self.record.segmenters]
        classifiers = [m.name for m in self.methods if m.kind == "classifier" and not m.exploratory]
        if len(classifiers) > 1:
            oracle = MethodRecord(name=ORACLE, kind="reference", use=ORACLE, parameters={})
            self.methods.append(oracle.model_copy(update={"depends_on": tuple(classifiers)}))
        self.datasets = contents.datasets(self.record)
        self.host = self._private("host", socket.gethostname())
        self.runs: dict[tuple[str, str, str], Logged] = {}
        """By kind, method and fold; a method's own run has the fold ""."""

    def start(self) -> None:
        with self.store.batch():
            self._close_abandoned()
            for run in self.store.tagged(RUN, self.record.id):
                self.runs[run.tags["kind"], run.tags["method"], run.tags.get("fold", "")] = run
            if waiting := [method for method in self.methods if not self._is_finished(method)]:
                earlier = [r for level in ("method", SEGMENTER) for r in self._others(level)]
                for method in waiting:
                    self._open(method, earlier)

    def log_fold(self, fold: FoldRecord) -> None:
        self._log_fold(self.sharing.fold(fold) if self.sharing else fold)

    def complete(self, finished: Run, read: ScanReader | None) -> None:
        """After `start`. Without `read`, no pictures of scans can be put beside pseudonyms."""
        folder = self._private("folder", str(finished.folder.absolute()))
        if self.sharing:
            finished = Run(finished.folder, self.sharing.record(finished.record))
        for fold in finished.record.folds:
            self._log_fold(fold)
        holder = self._run(self.methods[0])  # The report is stored once, and the others link to it.
        is_whole = all(
            self._is_finished(method) and self._run(method).tags.get(REPORT_RUN) == holder.id
            for method in self.methods
        )
        if not is_whole:
            self._log_results(finished, folder, holder, self._files(finished, read))

    def fail(self, error: BaseException) -> None:
        status = FAILED if isinstance(error, Exception) else KILLED
        message = type(error).__name__ + ("" if self.sharing else f": {error}")
        with self.store.batch():
            for run in self.store.running():
                if run.tags.get(RUN) == self.record.id:
                    self.store.add(run, Entry(status, as_texts({"error": message})))

    def _log_results(
        self, finished: Run, folder: str, holder: Logged, files: Mapping[str, bytes]
    ) -> None:
        summary, experiment = finished.summary, self.store.experiment
        pairs = [pair for pair in every_pair(finished.record, both_ways=True) if pair.difference]
        tags = {REPORT_RUN: holder.id, "run_folder": folder, "mlflow.source.name": folder}
        tags |= {WARNING: "shortcut"} if summary.shortcuts else {}
        report = views.file_route(
            experiment, holder.id, REPORT if REPORT in files else PLAIN_REPORT
        )
        links = f"[Report]({report}) · {views.view_links(experiment)}"
        reference = best_on_training_data(finished.record, ["classifier"])
        with self.store.batch():
            used = {
                *tags,
                *(key for run in self.store.tagged("level", "method") for key in run.tags),
            }
            self.store.tag_experiment(views.experiment_tags(experiment, summary, reference, used))
            for method in self.methods:
                run = self._run(method)
                own = [p for p in pairs if p.method == method.name and method.kind != SEGMENTER]
                text = describe(summary, method, own, run.tags.get(CHANGED, ""), links)
                differences = views.difference_tags(summary, method, own)
                entry = Entry(
                    FINISHED,
                    as_texts(tags | differences | {DESCRIPTION: text}),
                    as_texts(parameters_of(self.record, method)),
                    as_points(contents.method_points(summary, method, own)),
                    self.datasets,
                    files if run is holder else {},
                )
                self.store.add(run, entry)

    def _private(self, kind: str, name: str) -> str:
        return self.sharing.pseudonyms(kind, name) if self.sharing else name

    def _run(self, method: MethodRecord, fold: str = "") -> Logged:
        return self.runs[method.kind, method.name, fold]

    def _is_finished(self, method: MethodRecord, fold: str = "") -> bool:
        run = self.runs.get((method.kind, method.name, fold))
        return run is not None and run.status == FINISHED

    def _others(self, level: str) -> list[Logged]:
        runs = [run for run in self.store.tagged("level", level) if RUN in run.tags]
        others = [run for run in runs if run.tags[RUN] != self.record.id]
        return sorted(others, key=lambda run: run.started)

    def _create(self, method: MethodRecord, fold: str, name: str, more: Mapping[str, str]) -> None:
        tags = {
            RUN: self.record.id,
            PROCESS: f"{self.host}:{os.getpid()}",
            "method": method.name,
            "kind": method.kind,
            "plugin": method.use,
            "exploratory": str(method.exploratory).lower(),
            "data_digest": self.record.data_digest,
        }
        run = self.store.create(name[:LONGEST_KEY], as_texts({**tags, **more}))
        self.runs[method.kind, method.name, fold] = run

    def _open(self, method: MethodRecord, earlier: list[Logged]) -> None:
        parameters = as_texts(parameters_of(self.record, method))
        if (method.kind, method.name, "") not in self.runs:
            level = SEGMENTER if method.kind == SEGMENTER else "method"
            tags = {"level": level} | {f"version.{k}": v for k, v in self.record.versions.items()}
            same = [
                r for r in earlier if (r.tags["level"], r.tags["method"]) == (level, method.name)
            ]
            if finished := [run for run in same if run.status == FINISHED]:
                tags[CHANGED] = (
                    "; ".join(changes(finished[-1].parameters, parameters)) or "no option"
                )
            taken = {run.tags.get("mlflow.runName") for run in same}
            names = (method.name, *(f"{method.name} ({n + 2})" for n in range(len(same))))
            self._create(method, "", next(name for name in names if name not in taken), tags)
        process = {PROCESS: f"{self.host}:{os.getpid()}"}
        self.store.add(self._run(method), Entry(RUNNING, process, parameters, (), self.datasets))

    def _log_fold(self, fold: FoldRecord) -> None:
        title = "test" if fold.split == "test" else f"fold {fold.fold}"
        title += f", repeat {fold.repeat}" if fold.repeat > 1 else ""
        methods = [m for m in self.methods if m.kind != SEGMENTER or m.name in fold.segmenters]
        waiting = [method for method in methods if not self._is_finished(method, title)]
        metrics = fold_metrics(self.record, fold) if waiting else {}
        members = {"split.csv": contents.members_csv(self.record, fold)} if waiting else {}
        with self.store.batch():
            for method in methods:
                parent, key = self._run(method), (method.kind, method.name, title)
                if key not in self.runs:
                    name = f"{parent.tags.get('mlflow.runName', method.name)}, {title}"
                    tags = {"level": "fold", "fold": title, PARENT: parent.id}
                    self._create(method, title, name, tags)
                # If the method was deleted and this fold was not, it joins the method's new run.
                run, entry = self.runs[key], Entry(FINISHED, {PARENT: parent.id})
                if method in waiting:
                    entry = replace(
                        entry,
                        parameters=as_texts(self._fold_parameters(method, fold)),
                        points=as_points(contents.fold_points(fold, method, metrics)),
                        files=members | contents.fold_predictions(self.record, fold, method),
                    )
                if method in waiting or run.tags[PARENT] != parent.id:
                    self.store.add(run, entry)
                    self.runs[key] = replace(run, status=FINISHED, tags={**run.tags, **entry.tags})

    def _fold_parameters(self, method: MethodRecord, fold: FoldRecord) -> dict[str, object]:
        parameters = parameters_of(self.record, method)
        parameters |= {"split": fold.split, "repeat": fold.repeat, "fold": fold.fold}
        answer = fold.answers.get(method.name) if method.kind != SEGMENTER else None
        return parameters | ({"point": answer.point} if answer and answer.point else {})

    def _files(self, finished: Run, read: ScanReader | None) -> dict[str, bytes]:
        with_scans = self.store.is_local or self.record.tracking.upload_scans
        if not self.sharing:
            return _results(finished.folder, with_scans)
        read = read if with_scans else None
        with TemporaryDirectory() as folder:
            write_results(Path(folder), finished.record, finished.summary, read)
            return _results(Path(folder), read is not None)

    def _close_abandoned(self) -> None:
        """Runs whose process on this machine was killed before it could say so."""
        for run in self.store.running():
            import psutil

            host, _, pid = run.tags.get(PROCESS, "").rpartition(":")
            if host == self.host and not psutil.pid_exists(int(pid)):
                self.store.add(run, Entry(KILLED))


def _results(folder: Path, with_scans: bool) -> dict[str, bytes]:
    patterns = (REPORT if with_scans else PLAIN_REPORT, *FILES)
    files = (file for pattern in patterns for file in folder.glob(pattern))
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}
