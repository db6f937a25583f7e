"""A new model, whose probabilities and thresholds are refitted to a site's own scans."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

from sonoselect.base.errors import SonoselectError, blame
from sonoselect.base.samples import LeftOut
from sonoselect.base.workers import Jobs
from sonoselect.commands.labelled_scans import LabelledScans, open_labelled
from sonoselect.config.study import DataLike, PathLike
from sonoselect.evaluation import recalibration
from sonoselect.evaluation.recalibration import Figures
from sonoselect.pipeline.archive import save
from sonoselect.pipeline.fingerprints import fingerprints
from sonoselect.pipeline.model import Model
from sonoselect.registry.catalogue import Registry, as_registry

HEADING = "\n## Calibration\n"


@dataclass(frozen=True, eq=False)
class Calibrated:
    """By method: the figures of the model as it was, and cross-validated ones of the new model."""

    model: Model
    before: dict[str, Figures]
    after: dict[str, Figures]
    summary: str
    notes: list[str]
    left_out: list[LeftOut]


def calibrate(
    model: Model | PathLike,
    path: DataLike,
    *,
    out: PathLike,
    settings: Mapping[str, Any] | None = None,
    jobs: Jobs = None,
    registry: Registry | PathLike | None = None,
    overwrite: bool = False,
) -> Calibrated:
    """Refit each method's probabilities and high-sensitivity threshold, and save that to `out`.

    `evaluation.sensitivity` among the `settings` changes the target.
    """
    plugins = as_registry(registry)
    scans = open_labelled(model, path, settings, plugins, jobs, overwrite)
    scans.guard.file(out)
    old, cohort, target = scans.model, scans.setup.cohort, scans.study.experiment.evaluation
    methods = {name: replace(each, calibration=None) for name, each in old.pipeline.methods.items()}
    raw = replace(old.pipeline, methods=methods).predict(scans.batch)

    before, after = {}, {}
    for name, point in old.pipeline.points.items():
        fitted, answered = old.pipeline.methods[point], raw[name].answered
        rows, probabilities = scans.batch.rows[answered], raw[name].probabilities[answered]
        labels, groups = cohort.labels[rows], cohort.groups[rows]
        try:
            with blame(str(path)):
                recalibration.require_enough(labels, groups, old.classes, target.sensitivity)
        except SonoselectError:
            if answered.all() or name == old.facts.method:
                raise
            cohort.findings.notes.append(f"{name} answered too few scans, and is left as it was.")
            continue
        so_far = fitted.calibrated(raw[name]).probabilities[answered]
        flagged = so_far[:, -1] >= fitted.threshold
        before[name] = recalibration.figures(so_far, flagged, labels, groups, target.resamples)
        after[name] = recalibration.cross_validated(
            probabilities, labels, groups, target.sensitivity, target.resamples
        )
        calibration, threshold = recalibration.refit(probabilities, labels, target.sensitivity)
        methods[point] = replace(fitted, calibration=calibration, threshold=threshold)

    kept = {name: each for name, each in methods.items() if each.calibration}
    pipeline = replace(old.pipeline, methods={**old.pipeline.methods, **kept})
    seen = sorted({*old.facts.fingerprints, *fingerprints(scans.batch)})
    changed = {
        "fingerprints": seen,
        "sensitivity": target.sensitivity,
        "threshold": target.threshold,
    }
    new = replace(old, pipeline=pipeline, facts=old.facts.model_copy(update=changed))
    summary = _summary(scans, new, before, after)
    new = replace(new, card=old.card.partition(HEADING)[0] + HEADING + summary)
    save(new, Path(out), plugins)
    return Calibrated(new, before, after, summary, cohort.findings.notes, cohort.findings.left_out)


def _summary(
    scans: LabelledScans, new: Model, before: Mapping[str, Figures], after: Mapping[str, Figures]
) -> str:
    cohort = scans.setup.cohort
    samples = [cohort.samples[row] for row in cohort.used]
    counts = ", ".join(f"{n} {label}" for label, n in Counter(s.label for s in samples).items())
    sources = ", ".join(dict.fromkeys(sample.source for sample in samples))
    lines = [
        f"\nCalibrated on {date.today()} to {sources}: {counts} scans of "
        f"{len(set(cohort.groups[cohort.used]))} patients. These thresholds, for sensitivity "
        f"{new.facts.sensitivity:g}, replace those from training. The figures after calibration "
        "are cross-validated on these patients.\n",
        "| Method | Calibration | Threshold | Brier score | Sensitivity | Specificity |",
        "| --- | --- | --- | --- | --- | --- |",
    ]
    for name in after:
        for when, model, of in (("before", scans.model, before), ("after", new, after)):
            cells = [each.text() for each in vars(of[name]).values()]
            threshold = f"{model.fitted(name).threshold:.4f}"
            lines.append(f"| {' | '.join([name, when, threshold, *cells])} |")
    return "\n".join(lines) + "\n"
