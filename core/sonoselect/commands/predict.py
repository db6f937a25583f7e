"""Applying a model to files: a data set, a manifest, one image or a cine loop."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sonoselect.base.errors import SonoselectError
from sonoselect.base.samples import LeftOut, Sample
from sonoselect.base.workers import Jobs
from sonoselect.cohort.loading import Findings, load_samples
from sonoselect.cohort.patients import sets_by
from sonoselect.config.study import PathLike, as_registry, listed, load_data
from sonoselect.evaluation.pooling import decide
from sonoselect.features.store import FeatureStore
from sonoselect.io.files import csv_text, refuse_to_overwrite, write_whole
from sonoselect.io.pictures import frame_count, is_picture
from sonoselect.pipeline.model import Model, Predictions, load
from sonoselect.registry.catalogue import Registry
from sonoselect.reporting.explanation import write_explanations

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
    path: PathLike,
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
    scan. `settings` reach the loader, as in `data.0.columns.image`.
    """
    registry, findings, masks = as_registry(registry), Findings(), listed(masks)
    inputs = [Path(each) for each in (model, path, *masks) if not isinstance(each, Model)]
    for target in filter(None, (out, explain)):
        refuse_to_overwrite(Path(target), overwrite, inputs)
    for key in (key for key in settings or () if not key.startswith("data.")):
        raise SonoselectError(
            f"cannot set {key}: a trained model is fixed, and only `data.0.…` reaches the loader. "
            "Train again with that setting."
        )
    for file in (each for each in (path, *masks) if not Path(each).exists()):
        raise SonoselectError(f"{file}: no such file or folder. Check the path.")
    model = model if isinstance(model, Model) else load(model, registry)
    if (path := Path(path)).is_file() and is_picture(path):
        if model.needs_mask and not masks:
            raise SonoselectError(f"{path}: this model reads the lesion's outline. Pass --mask.")
        outlines = tuple(map(Path, masks))
        samples = [Sample(name=path.stem, image=path, masks=outlines, pixel_size_mm=pixel_size_mm)]
    elif masks or pixel_size_mm:
        raise SonoselectError(
            "--mask and --pixel-size-mm go with one image; a manifest has columns."
        )
    else:
        samples, _ = load_samples(load_data([path], settings, registry, jobs).data, findings)
    if model.needs_mask:
        findings.left_out += [
            LeftOut(sample.name, "normal: no lesion to measure", sample.source)
            for sample in samples
            if sample.label == "normal"
        ]
        samples = [sample for sample in samples if sample.label != "normal"]
    samples = [frame for sample in samples for frame in _frames(sample, model)]

    def progress(task: str, done: int, total: int) -> None:
        registry.hook.sonoselect_progress(task=task, done=done, total=total)

    store = FeatureStore(samples, jobs=jobs, on_progress=progress)
    failures = model.measure(store, np.arange(len(samples)))
    rows = np.array([row for row in range(len(samples)) if row not in failures], np.intp)
    predictions = model.answer(store, rows)
    if out:
        write_whole(Path(out), _table(predictions, [samples[row] for row in rows]))
    if explain:
        write_explanations(Path(explain), predictions, store, rows, progress)
    messages = [*map(str, findings.problems), *(failures[row] for row in sorted(failures))]
    return Applied(predictions, messages, findings.notes, findings.left_out)


def _frames(sample: Sample, model: Model) -> list[Sample]:
    """Each frame of a loop that names none. One outline does not fit a moving probe."""
    if sample.frame or model.needs_mask or not isinstance(sample.image, Path):
        return [sample]
    try:
        count = frame_count(sample.image)
    except SonoselectError:
        return [sample]  # It is listed with the other unreadable scans.
    frames = range(1, count + 1)
    return [replace(sample, frame=n, masks=()) for n in frames] if count > 1 else [sample]


def answer_columns(predictions: Predictions, method: str) -> dict[str, list[Any]]:
    """One method's answers, by the names that tables and the served model give them."""
    output, panel = predictions.outputs[method], predictions.model.panel
    threshold = panel.members[panel.points[method]].threshold
    refer = [""] * len(predictions.samples) if output.refer is None else output.refer.astype(int)
    by_class = zip(predictions.classes, output.probabilities.T.tolist(), strict=True)
    return {
        "chosen": predictions.chosen_by(method),
        **{f"p_{label}": values for label, values in by_class},
        "predicted": predictions.predicted_by(method),
        "above_threshold": (output.probabilities[:, -1] >= threshold).astype(int).tolist(),
        "refer": list(refer),
        "far_from_training": predictions.far.astype(int).tolist(),
    }


def _table(predictions: Predictions, samples: Sequence[Sample]) -> str:
    columns = {method: answer_columns(predictions, method) for method in predictions.outputs}
    loops = [rows for rows in sets_by(s.frame and s.name for s in samples) if rows[1:]]

    def lines() -> Iterator[list[Any]]:
        for method, answers in columns.items():
            for index, each in enumerate(samples):
                cells = [values[index] for values in answers.values()]
                yield [each.source, each.name, each.frame, each.label, method, *cells]
            for rows in loops:
                first = samples[rows[0]]
                mean = predictions.outputs[method].probabilities[rows].mean(axis=0)
                label = predictions.classes[
                    int(decide(mean[None], predictions.model.facts.threshold)[0])
                ]
                far = int(predictions.far[rows].mean() > 0.5)
                cells = ["", *mean.tolist(), label, "", "", far]
                yield [first.source, first.name, WHOLE_LOOP, first.label, method, *cells]

    header = ["source", "sample", "frame", "label", "method", *columns[predictions.method]]
    return csv_text(header, lines())
