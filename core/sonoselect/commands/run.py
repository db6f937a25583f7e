"""Running an experiment from start to finish."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import tomli_w

from sonoselect.base.errors import SonoselectError
from sonoselect.base.samples import Scan
from sonoselect.base.workers import Jobs
from sonoselect.config.study import PathLike, Source, Study, load_study
from sonoselect.evaluation.cross_validation import run_folds
from sonoselect.evaluation.folder import RECORD, RunFolder, is_run_folder
from sonoselect.evaluation.preparation import Setup, prepare
from sonoselect.evaluation.provenance import start_record, with_shortcuts
from sonoselect.evaluation.record import Record
from sonoselect.evaluation.splits import Split, cross_validation, refit
from sonoselect.io.files import write_whole
from sonoselect.io.guard import Guard
from sonoselect.registry.catalogue import Registry
from sonoselect.registry.sources import REGISTRY_FILE
from sonoselect.reporting.run import Run
from sonoselect.reporting.tracking.tracker import Tracker
from sonoselect.reporting.writing import RESULTS, write_results

RUNS = Path("runs")
EXPERIMENT = "experiment.toml"
FILES = (*RESULTS, RECORD, EXPERIMENT, "figures/*.svg")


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
    guard = Guard(tuple(study.inputs()), overwrite)
    if out is not None and not is_run_folder(Path(out)):
        guard.folder(out, *FILES)
    setup, seed = prepare(study), study.experiment.seed
    splits = cross_validation(setup.cohort, study.experiment.protocol, seed)
    if len(setup.cohort.external):
        splits.append(refit(setup.cohort, seed))
    record = start_record(study, setup)
    path = Path(out or RUNS / f"{record.name}-{record.fingerprint[:8]}")
    folder = RunFolder(path, record.fingerprint)
    with _tracked(study, setup):
        if earlier := folder.finished(overwrite):
            _restore_files(study, setup, finished := Run(path, earlier))
        else:
            replaced = (file for pattern in FILES for file in path.glob(pattern))
            guard.reading(setup.cohort.samples).protect(replaced, in_folders=False)
            with folder.claimed() as identity:
                record = record.model_copy(update={"id": identity})
                finished = _work(study, setup, splits, record, folder)
        folder.tidy()
        study.registry.hook.sonoselect_run_finished(run=finished)
    return finished


@contextmanager
def _tracked(study: Study, setup: Setup) -> Iterator[None]:
    if not study.experiment.tracking.enabled:
        yield
        return
    study.registry.register(tracker := Tracker(partial(_read_scan, setup)))
    try:
        yield
    finally:
        study.registry.unregister(tracker)


def _work(
    study: Study, setup: Setup, splits: list[Split], record: Record, folder: RunFolder
) -> Run:
    hook = study.registry.hook

    try:
        hook.sonoselect_run_started(record=record)
        setup.extract()
        record = with_shortcuts(record, study, setup)
        record = run_folds(setup, splits, record, folder, study.registry, study.jobs)
        finished = Run(folder.path, record)
        (folder.path / RECORD).unlink(missing_ok=True)
        _write_files(study, setup, finished, folder.path)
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


def _read_scan(setup: Setup, method: str, row: int) -> Scan:
    variant = setup.pipeline.plan.methods()[method.partition("[")[0]][0]
    return setup.with_reference(variant, setup.cohort.used[row])


def _write_files(study: Study, setup: Setup, finished: Run, folder: Path) -> None:
    write_whole(folder / EXPERIMENT, _experiment_text(study))
    files = sorted({each.origin for each in study.registry.offers if each.file})
    if files and not (folder / REGISTRY_FILE).exists():
        write_whole(folder / REGISTRY_FILE, tomli_w.dumps({"format": 1, "plugins": files}))
    write_results(folder, finished.record, finished.summary, partial(_read_scan, setup))


def _restore_files(study: Study, setup: Setup, finished: Run) -> None:
    """Write again what was deleted from a finished run's folder, and nothing else."""
    if all((finished.folder / name).exists() for name in (*RESULTS, EXPERIMENT)):
        return
    with TemporaryDirectory() as spare:
        _write_files(study, setup, finished, Path(spare))
        for file in filter(Path.is_file, Path(spare).rglob("*")):
            if not (target := finished.folder / file.relative_to(spare)).exists():
                write_whole(target, file.read_bytes())
