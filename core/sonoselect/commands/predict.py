"""Applying a model to files: a data set, a manifest, one image or a cine loop."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sonoselect.base.arrays import Array
from sonoselect.base.samples import LeftOut, Sample
from sonoselect.base.task import NORMAL
from sonoselect.base.workers import Jobs
from sonoselect.commands.new_scans import open_scans
from sonoselect.commands.new_tables import split_settings, with_tables
from sonoselect.config.study import DataLike, PathLike, listed
from sonoselect.io.files import csv_text, write_whole
from sonoselect.pipeline.loops import loop_answer, loops_of
from sonoselect.pipeline.model import Model, Predictions
from sonoselect.registry.catalogue import Registry, as_registry
from sonoselect.reporting.explanations.folder import write_explanations

WHOLE_LOOP = "all"


@dataclass(frozen=True, eq=False)
class Applied:
    """`failures` are messages about the scans that have no answer."""

    predictions: Predictions
    failures: list[str]
    notes: list[str]
    left_out: list[LeftOut]


def predict(
    model: Model | PathLike,
    path: DataLike,
    *,
    out: PathLike | None = None,
    masks: Sequence[PathLike] | PathLike = (),
    pixel_size_mm: float | None = None,
    explain: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    jobs: Jobs = None,
    registry: Registry | PathLike | None = None,
    overwrite: bool = False,
) -> Applied:
    """Answer for every scan at `path` that can be read, and list those that cannot.

    `masks` and `pixel_size_mm` go with one image. `explain` is a folder for a page about each
    scan. `settings` reach the loader, as in `data.0.columns.image`, or give the table of an
    imported method, as in `classifiers.resnet.file`.
    """
    plugins = as_registry(registry)
    tables, settings = split_settings(settings)
    new = open_scans(model, path, listed(masks), pixel_size_mm, settings, plugins, jobs, overwrite)
    samples, findings = new.samples, new.findings
    if new.model.needs_mask:
        findings.left_out += [
            LeftOut(sample.name, f"{NORMAL}: no lesion to measure", sample.source)
            for sample in samples
            if sample.label == NORMAL
        ]
        samples = [sample for sample in samples if sample.label != NORMAL]
    new = with_tables(replace(new, samples=samples), tables, range(len(samples)))
    new.guard.file(out)
    new.guard.folder(explain, "*.html")
    samples = new.samples
    predictions, failures = new.model.answer(new.model.batch(samples, jobs, plugins.progress))
    if out:
        answered = [samples[row] for row in predictions.batch.rows]
        write_whole(Path(out), _table(predictions, answered))
    messages = [*map(str, findings.problems), *(str(failures[row]) for row in sorted(failures))]
    if explain:
        skipped = [*messages, *(f"{each.sample}: {each.reason}" for each in findings.left_out)]
        write_explanations(Path(explain), predictions, skipped, plugins.progress)
    return Applied(predictions, messages, findings.notes, findings.left_out)


def answer_columns(predictions: Predictions, method: str) -> dict[str, list[Any]]:
    """One method's answers, by the names that tables and the served model give them."""
    output, threshold = predictions.outputs[method], predictions.model.fitted(method).threshold

    def where_answered(values: Array | None) -> list[Any]:
        if values is None:
            return [None] * len(output.answered)
        return list(np.where(output.answered, values.astype(object), np.array(None)).tolist())

    by_class = zip(predictions.classes, output.probabilities.T, strict=True)
    columns = {
        "chosen": predictions.chosen_by(method),
        **{f"p_{label}": where_answered(values) for label, values in by_class},
        "predicted": predictions.predicted_by(method),
        "above_threshold": where_answered((output.probabilities[:, -1] >= threshold).astype(int)),
        "refer": where_answered(None if output.refer is None else output.refer.astype(int)),
        "far_from_training": predictions.far.astype(int).tolist(),
    }
    if any(each.escalation for each in predictions.outputs.values()):
        columns["wants_costly"] = predictions.wanted_by(method).astype(int).tolist()
    return columns


def _table(predictions: Predictions, samples: Sequence[Sample]) -> str:
    columns = {method: answer_columns(predictions, method) for method in predictions.outputs}
    loops = loops_of(predictions)

    def lines() -> Iterator[list[Any]]:
        for method, answers in columns.items():
            for index, each in enumerate(samples):
                cells = [values[index] for values in answers.values()]
                yield [each.source, each.name, each.frame, each.label, method, *cells]
            for rows in loops:
                first, whole = samples[rows[0]], _whole_loop(predictions, method, rows)
                cells = [whole.get(name) for name in answers]
                yield [first.source, first.name, WHOLE_LOOP, first.label, method, *cells]

    header = ["source", "sample", "frame", "label", "method", *columns[predictions.method]]
    return csv_text(header, lines())


def _whole_loop(predictions: Predictions, method: str, frames: list[int]) -> dict[str, Any]:
    if (whole := loop_answer(predictions, method, frames)) is None:
        return {}
    by_class = zip(predictions.classes, whole.probabilities.tolist(), strict=True)
    return {
        **{f"p_{name}": probability for name, probability in by_class},
        "predicted": whole.predicted,
        "far_from_training": int(whole.far),
    }
