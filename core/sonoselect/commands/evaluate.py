"""The whole report for a saved model on labelled scans."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

from sonoselect.base.errors import SonoselectError
from sonoselect.base.workers import Jobs
from sonoselect.commands.labelled_scans import open_labelled
from sonoselect.commands.run_folder import check_destination, finish_run
from sonoselect.config.study import DataLike, PathLike
from sonoselect.evaluation.cross_validation import predict_fold
from sonoselect.evaluation.folder import RunFolder
from sonoselect.evaluation.provenance import start_record, with_shortcuts
from sonoselect.evaluation.record import Record
from sonoselect.evaluation.splits import Split
from sonoselect.io.digests import digest
from sonoselect.pipeline.model import Model
from sonoselect.registry.catalogue import Registry, as_registry
from sonoselect.reporting.run import Run


def evaluate(
    model: Model | PathLike,
    path: DataLike,
    *,
    out: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    jobs: Jobs = None,
    registry: Registry | PathLike | None = None,
    overwrite: bool = False,
) -> Run:
    """Score a saved model on labelled scans, as an external test set, and write a run folder.

    Nothing is fitted. Scans that the model was trained or calibrated on are refused.
    """
    scans = open_labelled(model, path, settings, as_registry(registry), jobs, overwrite)
    study, setup = scans.study, scans.setup
    if study.experiment.evaluation.sensitivity != scans.model.facts.sensitivity:
        raise SonoselectError(
            f"the model's thresholds are set for sensitivity {scans.model.facts.sensitivity:g}. "
            "`sonoselect calibrate` sets them for another."
        )
    check_destination(study, out, scans.guard)
    record = start_record(study, setup)
    which = uuid4().hex if isinstance(model, Model) else Path(model)
    cells = [sample.columns for sample in scans.batch.store.samples]
    record = record.model_copy(update={"fingerprint": digest(record.fingerprint, which, cells)})

    def work(record: Record, _: RunFolder) -> Record:
        split = Split("test", 1, "0", np.zeros(0, np.intp), scans.batch.rows, 0)
        fold = predict_fold(setup, split, setup.pipeline).drawn(setup)
        study.registry.hook.sonoselect_fold_finished(record=record, fold=fold)
        return with_shortcuts(record, study, setup).model_copy(update={"folds": [fold]})

    return finish_run(study, setup, record, out, scans.guard, work)
