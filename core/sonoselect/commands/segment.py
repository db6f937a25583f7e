"""Masks from a saved model's segmenter, to review and to correct."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sonoselect.base.arrays import Mask
from sonoselect.base.errors import SonoselectError
from sonoselect.base.samples import Sample
from sonoselect.base.workers import Jobs
from sonoselect.commands.new_scans import open_scans
from sonoselect.config.plan import Plan
from sonoselect.config.study import DataLike, PathLike, listed
from sonoselect.io.contours import polygon
from sonoselect.io.files import csv_text, file_stems, write_png, write_whole
from sonoselect.io.pictures import picture_of, to_grey
from sonoselect.pipeline.model import Model
from sonoselect.registry.catalogue import Registry, as_registry
from sonoselect.reporting.pages import render
from sonoselect.reporting.pictures import PREDICTED, thumbnail

MANIFEST, SHEET = "segmented.csv", "sheet.html"
SHEET_SCANS = 2000
OPENS_IN_LABELME = (".png", ".jpg", ".jpeg", ".bmp")
CARRIED = ("label", "patient", "lesion", "birads", "pixel_size_mm", "scanner", "site", "frame")


@dataclass(frozen=True)
class SegmentedScan:
    """`mask` is the file that was written. It is empty where no lesion was `found`."""

    sample: str
    mask: Path
    confidence: float
    found: bool


@dataclass(frozen=True)
class Segmented:
    """`failures` are messages about the scans that have no mask."""

    scans: list[SegmentedScan]
    failures: list[str]
    notes: list[str]


def segment(
    model: Model | PathLike,
    path: DataLike,
    *,
    out: PathLike,
    masks: Sequence[PathLike] | PathLike = (),
    pixel_size_mm: float | None = None,
    settings: Mapping[str, Any] | None = None,
    jobs: Jobs = None,
    registry: Registry | PathLike | None = None,
    overwrite: bool = False,
) -> Segmented:
    """Write each scan's mask and a LabelMe file to `out`, with a manifest and a sheet to review.

    A scan that has a box gets the contour of the lesion in that box.
    """
    plugins, folder = as_registry(registry), Path(out)
    new = open_scans(model, path, listed(masks), pixel_size_mm, settings, plugins, jobs, overwrite)
    pipeline = new.model.pipeline
    if not pipeline.segmenters:
        raise SonoselectError("this model has no segmenter. Train one, as with `train auto`.")
    stems = file_stems(new.samples)
    ends = ("_mask.png", ".json", "_image.png")
    new.guard.folder(folder)
    new.guard.protect(folder / n for n in (MANIFEST, SHEET, *(s + e for s in stems for e in ends)))

    own = new.model.fitted(new.model.facts.method).variant.segmenter
    segmenter = pipeline.segmenters[own or next(iter(pipeline.segmenters))]
    batch = new.model.batch(new.samples, jobs, plugins.progress)
    failures = batch.mask_failures()
    failures |= replace(pipeline, plan=Plan((), (segmenter.variant,))).extract(
        batch.without(failures)
    )
    batch = batch.without(failures)
    boxed = replace(batch, rows=batch.rows[batch.has_box()])
    predicted = segmenter.segment(batch.without(boxed.rows)) | segmenter.segment(boxed, boxes=True)

    view, scans, lines, cards = batch.view(segmenter.variant, "unread"), [], [], []
    doubtful = set(
        sorted(predicted, key=lambda row: predicted[row].summary.confidence)[:SHEET_SCANS]
    )
    for row in sorted(predicted):
        sample, stem, found = new.samples[row], stems[row], predicted[row].unpacked()
        pixels = picture_of(view.sample(row)).pixels
        mask = view.scan(row).moved(found.mask, pixels.shape[:2]) & found.found
        write_png(folder / f"{stem}_mask.png", mask * np.uint8(255))
        shown = sample.image
        if not isinstance(shown, Path) or shown.suffix.lower() not in OPENS_IN_LABELME:
            write_png(shown := folder / f"{stem}_image.png", pixels)
        write_whole(folder / f"{stem}.json", _labelme(mask, _relative(shown, folder)))
        scans.append(
            SegmentedScan(stem, folder / f"{stem}_mask.png", found.confidence, found.found)
        )
        lines.append(_manifest_row(sample, shown, folder, f"{stem}.json"))
        if row in doubtful:
            cards.append((scans[-1], thumbnail(to_grey(pixels), mask, mask_colour=PREDICTED)))
    write_whole(folder / MANIFEST, csv_text(["image", "mask", *CARRIED], lines))
    cards.sort(key=lambda card: card[0].confidence)
    write_whole(folder / SHEET, render("segmented", cards=cards, total=len(scans)))
    messages = [*map(str, new.findings.problems), *(str(failures[row]) for row in sorted(failures))]
    return Segmented(scans, messages, new.findings.notes)


def _relative(file: Path, folder: Path) -> str:
    return Path(os.path.relpath(file.resolve(), folder.resolve())).as_posix()


def _manifest_row(sample: Sample, copy: Path, folder: Path, annotation: str) -> list[object]:
    image = sample.image if isinstance(sample.image, Path) else copy
    return [
        f"./{_relative(image, folder)}",
        f"./{annotation}",
        *(getattr(sample, k) for k in CARRIED),
    ]


def _labelme(mask: Mask, image: str) -> str:
    shape: dict[str, Any] = {
        "label": "lesion",
        "group_id": None,
        "shape_type": "polygon",
        "flags": {},
    }
    return json.dumps(
        {
            "version": "5.0.0",
            "flags": {},
            "shapes": [shape | {"points": polygon(mask).tolist()}] if mask.any() else [],
            "imagePath": image,
            "imageData": None,
            "imageHeight": mask.shape[0],
            "imageWidth": mask.shape[1],
        },
        indent=1,
    )
