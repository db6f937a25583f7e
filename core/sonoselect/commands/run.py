"""Running an experiment from start to finish."""

from collections.abc import Mapping, Sequence
from typing import Any

from sonoselect.base.workers import Jobs
from sonoselect.commands.run_folder import check_destination, finish_run
from sonoselect.config.study import DataLike, PathLike, Source, load_study
from sonoselect.evaluation.cross_validation import run_folds
from sonoselect.evaluation.final_models import with_final_models
from sonoselect.evaluation.folder import RunFolder
from sonoselect.evaluation.preparation import prepare
from sonoselect.evaluation.provenance import start_record, with_shortcuts
from sonoselect.evaluation.record import Record
from sonoselect.io.guard import Guard
from sonoselect.registry.catalogue import Registry
from sonoselect.reporting.run import Run


def run(
    experiment: Source,
    *,
    data: Sequence[DataLike] | DataLike = (),
    test: Sequence[DataLike] | DataLike = (),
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
    check_destination(study, out, guard := Guard(tuple(study.inputs()), overwrite))
    setup = prepare(study)
    splits = setup.splits()

    def work(record: Record, folder: RunFolder) -> Record:
        setup.extract()
        record = with_shortcuts(record, study, setup)
        record = run_folds(setup, splits, record, folder, study.registry, study.jobs)
        return with_final_models(record, setup)

    return finish_run(study, setup, start_record(study, setup), out, guard, work)
