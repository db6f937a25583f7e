"""The scans that a saved model is applied to: a data set, a folder, one image or a cine loop."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sonoselect.base.errors import SonoselectError
from sonoselect.base.samples import Sample
from sonoselect.base.workers import Jobs
from sonoselect.cohort.columns import with_only
from sonoselect.cohort.loading import Findings, load_samples
from sonoselect.config.datasets import Dataset
from sonoselect.config.study import DataLike, PathLike, data_list, load_data
from sonoselect.io.arguments import reading_from
from sonoselect.io.guard import Guard
from sonoselect.io.pictures import frame_count, is_picture
from sonoselect.pipeline.archive import load
from sonoselect.pipeline.model import Model
from sonoselect.registry.catalogue import Registry


@dataclass(frozen=True, eq=False)
class NewScans:
    """`guard` protects all files that were read."""

    model: Model
    samples: list[Sample]
    findings: Findings
    guard: Guard


def open_scans(
    model: Model | PathLike,
    path: DataLike,
    masks: Sequence[PathLike],
    pixel_size_mm: float | None,
    settings: Mapping[str, Any] | None,
    registry: Registry,
    jobs: Jobs,
    overwrite: bool,
) -> NewScans:
    if fixed := [key for key in settings or () if not key.startswith("data.")]:
        raise SonoselectError(
            f"cannot set {fixed[0]}: a trained model is fixed, and only `data.0.…` reaches the "
            "loader. Train again with that setting."
        )
    given = data_list(path, "path")
    files = [Path(each) for each in given if isinstance(each, str)]
    if absent := [each for each in (*files, *masks) if not Path(each).exists()]:
        raise SonoselectError(f"{absent[0]}: no such file or folder. Check the path.")
    inputs, findings = [] if isinstance(model, Model) else [Path(model)], Findings()
    model = model if isinstance(model, Model) else load(model, registry)
    if len(given) == len(files) == 1 and (image := files[0]).is_file() and is_picture(image):
        if model.needs_mask and not masks:
            raise SonoselectError(f"{image}: this model reads the lesion's mask. Pass --mask.")
        drawn = tuple(map(Path, masks))
        samples = [Sample(name=image.stem, image=image, masks=drawn, pixel_size_mm=pixel_size_mm)]
        samples = [replace(samples[0], reading=reading_from(settings, "data.0"))]
    elif masks or pixel_size_mm:
        raise SonoselectError(
            "--mask and --pixel-size-mm go with one image; a manifest has columns."
        )
    else:
        study = load_data(given, {**(settings or {}), "classes": [*model.classes]}, registry, jobs)
        inputs += study.inputs()
        samples, _ = load_samples([as_trained(each, model) for each in study.data], findings)
        samples = [with_only(sample, model.columns) for sample in samples]
    guard = Guard(tuple(inputs), overwrite).reading(samples)
    frames = [frame for sample in samples for frame in _frames(sample, model)]
    return NewScans(model, frames, findings, guard)


def as_trained(dataset: Dataset, model: Model) -> Dataset:
    """A data set that is read with the mappings of the model's training data, where they fit."""
    trained = [each for each in model.facts.data if each["use"] == dataset.loader.name]
    return replace(dataset, loader=dataset.loader.for_new_scans(trained))


def _frames(sample: Sample, model: Model) -> list[Sample]:
    """Each frame of a loop that names none. One mask does not fit a moving probe."""
    if sample.frame or model.needs_mask or not isinstance(sample.image, Path):
        return [sample]
    try:
        count = frame_count(sample.image)
    except SonoselectError:
        return [sample]  # It is listed with the other unreadable scans.
    frames = range(1, count + 1)
    return [replace(sample, frame=n, masks=()) for n in frames] if count > 1 else [sample]
