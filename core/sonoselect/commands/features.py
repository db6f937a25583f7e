"""Features as a table, for use elsewhere."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sonoselect.base.arrays import Floats
from sonoselect.base.extractor import Extractor
from sonoselect.base.samples import LeftOut
from sonoselect.base.workers import Jobs
from sonoselect.cohort.loading import Findings, load_samples
from sonoselect.config.methods import build
from sonoselect.config.schema import Use
from sonoselect.config.study import PathLike, listed, load_data
from sonoselect.evaluation.preparation import screening_extractors
from sonoselect.features.extraction import NO_MASK, View
from sonoselect.features.scans import Scans
from sonoselect.features.store import FailedScans, FeatureStore
from sonoselect.io.files import csv_text, refuse_to_overwrite, write_whole
from sonoselect.io.reading import Reader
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
    *paths: PathLike,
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
    experiment, findings = study.experiment, Findings()
    names = list(dict.fromkeys(listed(use))) or [
        e.name for e in screening_extractors(study.registry)
    ]
    extractors = {
        name: build(
            Extractor,
            name,
            experiment.features.get(name, Use()),
            study.registry,
            study.file,
            "features",
            study.folder,
        )
        for name in names
    }
    if out:
        refuse_to_overwrite(Path(out), overwrite, study.inputs())
    samples, _ = load_samples(study.data + study.test, findings, experiment.preprocess.marks)
    findings.stop_on_problems()
    store = FeatureStore(samples, jobs=study.jobs, on_progress=study.progress)
    view = View(Reader(experiment.preprocess.for_pixels()))
    scans, failures = Scans(store, view, np.arange(len(samples)), extractors.__getitem__), {}
    try:
        scans.prefetch(*names)
    except FailedScans as error:
        failures = error.by_row
        if len(failures) == len(samples):
            raise
    rows = [row for row in range(len(samples)) if row not in failures]
    features = scans.take(rows).features(*names)
    for row in [row for row, text in failures.items() if text.endswith(NO_MASK)]:
        if samples[row].label == "normal":
            del failures[row]
            findings.left_out.append(LeftOut(samples[row].name, "normal: no lesion to measure"))
    kept = [samples[row].name for row in rows]
    if out:
        lines = zip(kept, features.values.tolist(), strict=True)
        write_whole(Path(out), csv_text(["sample", *features.names], ([n, *v] for n, v in lines)))
    return FeatureTable(
        kept, features.names, features.values, findings.left_out, [*failures.values()]
    )
