"""Filling a run's folder once, and telling the hooks and MLflow about it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import tomli_w

from sonoselect.base.errors import SonoselectError
from sonoselect.base.samples import Scan
from sonoselect.config.study import PathLike, Study
from sonoselect.evaluation.folder import EXPERIMENT, RECORD, RunFolder, is_run_folder
from sonoselect.evaluation.preparation import Setup
from sonoselect.evaluation.record import Record
from sonoselect.io.files import write_whole
from sonoselect.io.guard import Guard
from sonoselect.registry.sources import REGISTRY_FILE
from sonoselect.reporting.run import Run
from sonoselect.reporting.tracking.tracker import Tracker
from sonoselect.reporting.writing import RESULTS, write_results

RUNS = Path("runs")
FILES = (*RESULTS, RECORD, EXPERIMENT, "figures/*.svg")
Work = Callable[[Record, RunFolder], Record]


def check_destination(study: Study, out: PathLike | None, guard: Guard) -> None:
    """Refuse, before any work, a place or an experiment that could not be written."""
    _experiment_text(study)
    if out is not None and not is_run_folder(Path(out)):
        guard.folder(out, *FILES)


def finish_run(
    study: Study, setup: Setup, record: Record, out: PathLike | None, guard: Guard, work: Work
) -> Run:
    """`work` adds the folds to the record, unless this very run has finished before."""
    path = Path(out or RUNS / f"{record.name}-{record.fingerprint[:8]}")
    folder = RunFolder(path, record.fingerprint)
    with _tracked(study, setup):
        if earlier := folder.finished(guard.overwrite):
            _restore_files(study, setup, finished := Run(path, earlier, _setup=setup))
        else:
            replaced = (file for pattern in FILES for file in path.glob(pattern))
            guard.reading(setup.cohort.samples).protect(replaced, in_folders=False)
            with folder.claimed() as identity:
                record = record.model_copy(update={"id": identity})
                finished = _work(study, setup, record, folder, work)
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


def _work(study: Study, setup: Setup, record: Record, folder: RunFolder, work: Work) -> Run:
    hook = study.registry.hook

    try:
        hook.sonoselect_run_started(record=record)
        finished = Run(folder.path, work(record, folder), _setup=setup)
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
