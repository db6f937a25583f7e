"""A saved model beside labelled scans that it has never seen."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sonoselect.base.errors import SonoselectError, some
from sonoselect.base.workers import Jobs
from sonoselect.cohort.assembly import assemble
from sonoselect.cohort.columns import with_only
from sonoselect.commands.new_scans import NewScans, as_trained
from sonoselect.commands.new_tables import split_settings, with_tables
from sonoselect.config.study import DataLike, PathLike, Study, load_data
from sonoselect.evaluation.preparation import Setup
from sonoselect.evaluation.requirements import require_data
from sonoselect.features.store import FailedScans
from sonoselect.io.guard import Guard
from sonoselect.pipeline.archive import load
from sonoselect.pipeline.batches import Batch
from sonoselect.pipeline.fingerprints import recognised
from sonoselect.pipeline.model import Model
from sonoselect.registry.catalogue import Registry

FIXED = ("classes", "preprocess", "segmenter", "features", "classifiers", "selectors", "sweep")


@dataclass(frozen=True, eq=False)
class LabelledScans:
    """In `setup`, the pipeline is the model's, and all scans are an external test set."""

    model: Model
    study: Study
    setup: Setup
    batch: Batch
    guard: Guard


def open_labelled(
    model: Model | PathLike,
    path: DataLike,
    settings: Mapping[str, Any] | None,
    registry: Registry,
    jobs: Jobs,
    overwrite: bool,
) -> LabelledScans:
    tables, settings = split_settings(settings)
    if fixed := [key for key in settings if key.startswith(FIXED)]:
        raise SonoselectError(f"cannot set {fixed[0]}: a trained model is fixed. Train again.")
    inputs = [] if isinstance(model, Model) else [Path(model)]
    model = model if isinstance(model, Model) else load(model, registry)
    own = {
        "name": model.facts.name,
        "classes": list(model.classes),
        "no_lesion": model.pipeline.task.no_lesion,
        "evaluation.threshold": model.facts.threshold,
        "evaluation.sensitivity": model.facts.sensitivity,
    }
    study = load_data([path], own | settings, registry, jobs)
    data = tuple(as_trained(each, model).with_defaults(model.facts.reading) for each in study.data)
    study = replace(study, data=data, test=(), segmenter_data=(), plan=model.pipeline.plan)
    cohort, guard = assemble(study), Guard((*inputs, *study.inputs()), overwrite)
    samples = [with_only(sample, model.columns) for sample in cohort.samples]
    new = with_tables(NewScans(model, samples, cohort.findings, guard), tables, cohort.used)
    batch = replace(model.batch(new.samples, jobs, registry.progress), rows=cohort.used)
    everyone = np.ones(len(cohort.samples), bool)
    cohort = replace(cohort, store=batch.store, is_test=everyone, task=model.pipeline.task)
    require_data(model.pipeline, cohort, data[0].source)

    if not model.facts.knows_training_scans:
        cohort.findings.notes.append(
            "This model is from an earlier release and cannot recognise its training scans. Make "
            "sure that none is among these."
        )
    if len(seen := batch.rows[recognised(batch, model.facts.fingerprints)]):
        names = some(sorted(cohort.samples[row].name for row in seen))
        raise SonoselectError(
            f"{data[0].source}: the model was trained or calibrated on {len(seen)} of these scans "
            f"({names}), so its results here would look too good. Leave out those patients."
        )
    if failures := model.pipeline.extract(batch):
        raise FailedScans.of(failures)
    setup = Setup(study.experiment, model.pipeline, cohort)
    return LabelledScans(model, study, setup, batch, new.guard.reading(cohort.samples))
