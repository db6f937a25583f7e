"""Each sample's fold, for training a model elsewhere on the same folds."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sonoselect.config.study import DataLike, PathLike, Source, load_study
from sonoselect.evaluation.preparation import cohort_of
from sonoselect.evaluation.splits import cross_validation
from sonoselect.io.files import csv_text, write_whole
from sonoselect.io.guard import Guard
from sonoselect.registry.catalogue import Registry

COLUMNS = ("sample", "fold", "repeat", "group", "label", "image", "mask")
METHODS = ("segmenters", "features", "classifiers", "selectors", "sweep")


def splits(
    experiment: Source,
    *,
    out: PathLike | None = None,
    data: Sequence[DataLike] | DataLike = (),
    test: Sequence[DataLike] | DataLike = (),
    settings: Mapping[str, Any] | None = None,
    registry: Registry | PathLike | None = None,
    overwrite: bool = False,
) -> list[dict[str, Any]]:
    """A row for each sample and repeat, with the fold in which `run` tests it.

    The external test set has the fold "test". Methods play no part, so a table that one of them
    imports need not exist yet.
    """
    no_methods: dict[str, Any] = {key: {} for key in METHODS} | {"evaluation.pairs": []}
    settings = {**(settings or {}), **no_methods}
    study = load_study(experiment, data=data, test=test, settings=settings, registry=registry)
    cohort = cohort_of(study)
    Guard(tuple(study.inputs()), overwrite).reading(cohort.samples).file(out)
    parts = [
        (split.fold, split.repeat, split.test)
        for split in cross_validation(cohort, study.experiment.protocol, study.experiment.seed)
    ]
    lines = []
    for fold, repeat, rows in (*parts, ("test", 1, cohort.external)):
        for row in sorted(rows, key=lambda row: cohort.samples[row].name):
            sample = cohort.samples[row]
            files = [
                ";".join(str(each.absolute()) for each in sources if isinstance(each, Path))
                for sources in ([sample.image], sample.masks)
            ]
            lines.append([sample.name, fold, repeat, cohort.group_names[row], sample.label, *files])
    if out:
        write_whole(Path(out), csv_text(COLUMNS, lines))
    return [dict(zip(COLUMNS, line, strict=True)) for line in lines]
