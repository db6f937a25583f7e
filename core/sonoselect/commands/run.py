"""Running an experiment from start to finish."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import tomli_w

from sonoselect.base.errors import SonoselectError
from sonoselect.base.samples import Scan
from sonoselect.base.workers import Jobs
from sonoselect.config.study import PathLike, Source, Study, load_study
from sonoselect.evaluation.cross_validation import run_folds
from sonoselect.evaluation.folder import RECORD, RunFolder, check_destination, read_record
from sonoselect.evaluation.folds import Bench
from sonoselect.evaluation.preparation import extract, prepare, shortcuts, start_record
from sonoselect.evaluation.record import Record
from sonoselect.evaluation.scoring import summarise
from sonoselect.evaluation.splits import Split, cross_validation, refit
from sonoselect.evaluation.summary import Summary
from sonoselect.io.files import write_whole
from sonoselect.registry.catalogue import Registry
from sonoselect.registry.sources import REGISTRY_FILE
from sonoselect.reporting.tracking.tracker import Tracker
from sonoselect.reporting.writing import RESULTS, write_results

RUNS = Path("runs")


@dataclass(frozen=True, eq=False)
class Run:
    """A finished run: its folder, every fold's answers, and their `summary`."""

    folder: Path
    record: Record

    @cached_property
    def summary(self) -> Summary:
        return summarise(self.record)


def run(
    experiment: Source,
    *,
    data: Sequence[PathLike] | PathLike = (),
    test: Sequence[PathLike] | PathLike = (),
    settings: Mapping[str, Any] | None = None,
    out: PathLike | None = None,
    jobs: Jobs = None,
    registry: Registry | PathLike | None = None,
    overwrite: bool = False,
) -> Run:
    """Cross-validate an experiment: a TOML file, a preset's name or a dictionary.

    `data` and `test` replace the file's, and `settings` overrides its dotted keys. `jobs` is a
    number of processes or a Dask scheduler's address. The same call goes on after an
    interruption, and returns at once if the run has finished.
    """
    study = load_study(
        experiment, data=data, test=test, settings=settings, registry=registry, jobs=jobs
    )
    _experiment_text(study)  # Before any work, since it may not be writable.
    if out is not None:
        check_destination(Path(out), overwrite)
    bench, seed = prepare(study), study.experiment.seed
    splits = cross_validation(bench.cohort, study.experiment.protocol, seed)
    if len(bench.cohort.outside):
        splits.append(refit(bench.cohort, seed))
    record = start_record(study, bench)
    path = Path(out or RUNS / f"{record.name}-{record.fingerprint[:8]}")
    folder = RunFolder(path, record.fingerprint)
    with _tracked(study):
        if earlier := folder.finished(overwrite):
            _restore_files(study, bench, finished := Run(path, earlier))
        else:
            with folder.claimed() as identity:
                record = record.model_copy(update={"id": identity})
                finished = _work(study, bench, splits, record, folder)
        folder.tidy()
        study.registry.hook.sonoselect_run_finished(run=finished)
    return finished


def open_run(folder: PathLike) -> Run:
    """A finished run, from its folder."""
    return Run(Path(folder), read_record(Path(folder)))


def log_run(folder: PathLike) -> None:
    """Log a finished run to MLflow, as far as it is not there yet."""
    Tracker().complete(open_run(folder))


@contextmanager
def _tracked(study: Study) -> Iterator[None]:
    if not study.experiment.tracking.enabled:
        yield
        return
    study.registry.register(tracker := Tracker())
    try:
        yield
    finally:
        study.registry.unregister(tracker)


def _work(
    study: Study, bench: Bench, splits: list[Split], record: Record, folder: RunFolder
) -> Run:
    hook = study.registry.hook

    try:
        hook.sonoselect_run_started(record=record)
        extract(bench)
        notes = [*record.notes, *shortcuts(bench, study.registry)]
        record = record.model_copy(update={"notes": notes})
        finished = Run(folder.path, run_folds(bench, splits, record, folder, hook, study.jobs))
        (folder.path / RECORD).unlink(missing_ok=True)
        _write_files(study, bench, finished, folder.path)
        # Last, since a folder with a record counts as finished.
        write_whole(folder.path / RECORD, finished.record.model_dump_json())
    except BaseException as error:
        hook.sonoselect_run_failed(record=record, error=error)
        raise
    return finished


def _experiment_text(study: Study) -> str:
    try:
        return tomli_w.dumps(study.resolved())
    except (TypeError, ValueError) as error:
        raise SonoselectError(
            f"{study.file}: an option cannot be saved with the run: {error}. Use text, numbers, "
            "lists and tables, and leave out what is None."
        ) from error


def _write_files(study: Study, bench: Bench, finished: Run, folder: Path) -> None:
    def read(method: str, row: int) -> Scan:
        reader = bench.reader(bench.plan.methods()[method.partition("[")[0]][0])
        return reader.prepare(bench.cohort.samples[bench.cohort.used[row]], with_mask=True)

    write_whole(folder / "experiment.toml", _experiment_text(study))
    files = sorted({each.origin for each in study.registry.offers if each.file})
    if files and not (folder / REGISTRY_FILE).exists():
        write_whole(folder / REGISTRY_FILE, tomli_w.dumps({"format": 1, "plugins": files}))
    write_results(folder, finished.record, finished.summary, read)


def _restore_files(study: Study, bench: Bench, finished: Run) -> None:
    """Write again what was deleted from a finished run's folder, and nothing else."""
    if all((finished.folder / name).exists() for name in (*RESULTS, "experiment.toml")):
        return
    with TemporaryDirectory() as spare:
        _write_files(study, bench, finished, Path(spare))
        for file in filter(Path.is_file, Path(spare).rglob("*")):
            if not (target := finished.folder / file.relative_to(spare)).exists():
                write_whole(target, file.read_bytes())
