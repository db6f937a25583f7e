"""Features as a table, for use elsewhere."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sonoselect.base.arrays import Floats
from sonoselect.base.errors import MissingMask
from sonoselect.base.samples import LeftOut
from sonoselect.base.task import NORMAL
from sonoselect.base.workers import Jobs
from sonoselect.cohort.imports import join, with_cells
from sonoselect.cohort.loading import Findings, load_samples
from sonoselect.cohort.shortcuts import screening_extractors
from sonoselect.config.study import DataLike, PathLike, listed, load_data
from sonoselect.features.store import FailedScans, FeatureStore
from sonoselect.io.files import csv_text, write_whole
from sonoselect.io.guard import Guard
from sonoselect.pipeline.batches import Batch
from sonoselect.pipeline.measuring import measuring
from sonoselect.registry.catalogue import Registry


@dataclass(frozen=True, eq=False)
class FeatureTable:
    """`values` is samples x names. `failures` are messages about scans that have no row."""

    samples: list[str]
    names: tuple[str, ...]
    values: Floats
    left_out: list[LeftOut]
    failures: list[str]


def extract_features(
    *paths: DataLike,
    use: Sequence[str] | str = (),
    settings: Mapping[str, Any] | None = None,
    out: PathLike | None = None,
    jobs: Jobs = None,
    registry: Registry | PathLike | None = None,
    overwrite: bool = False,
) -> FeatureTable:
    """These extractors' features (by default the quick ones) for data sets or an experiment's.

    Options are settings such as `features.glcm.levels`. Labels are not needed.
    """
    study = load_data(paths, settings, registry, jobs)
    names = listed(use) or [each.name for each in screening_extractors(study.registry)]
    extractors = {name: study.builder.extractor(name) for name in names}
    findings, marks = Findings(), study.experiment.preprocess.marks
    samples, _ = load_samples(study.data + study.test, findings, marks)
    findings.stop_on_problems()
    Guard(tuple(study.inputs()), overwrite).reading(samples).file(out)

    pipeline = measuring(extractors, study.builder.preprocessors)
    samples = with_cells(
        samples, [join(each, samples) for each in pipeline.plan.importers() if each.file]
    )
    store = FeatureStore(samples, jobs=study.jobs, on_progress=study.registry.progress)
    failures = pipeline.extract(batch := Batch(store, np.arange(len(samples))))
    if len(failures) == len(samples):
        raise FailedScans.of(failures)
    batch = batch.without(failures)
    features = pipeline.scans(pipeline.plan.variants[0], batch).features()
    messages = []
    for row, error in failures.items():
        if isinstance(error, MissingMask) and samples[row].label == NORMAL:
            findings.left_out.append(LeftOut(samples[row].name, f"{NORMAL}: no lesion to measure"))
        else:
            messages.append(str(error))
    kept = [samples[row].name for row in batch.rows]
    if out:
        lines = zip(kept, features.values.tolist(), strict=True)
        write_whole(Path(out), csv_text(["sample", *features.names], ([n, *v] for n, v in lines)))
    return FeatureTable(kept, features.names, features.values, findings.left_out, messages)
