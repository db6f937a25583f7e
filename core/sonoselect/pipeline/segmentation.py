"""Fitting a segmenter, so that no scan gets its mask from a model that has seen its patient."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sonoselect.base.arrays import Ints, Mask
from sonoselect.base.errors import PluginError, SonoselectError, blame
from sonoselect.base.samples import Segmentation
from sonoselect.base.scans import Scans
from sonoselect.base.segmenter import Segmenter
from sonoselect.config.plan import Variant
from sonoselect.features.predicted import PredictedMask
from sonoselect.pipeline.batches import Batch, Curves, TrainingSet

SCANS_AT_ONCE = 64


@dataclass(frozen=True, eq=False)
class FittedSegmenter:
    """`inner` are the inner-fold models, each with the rows of the patients that it did not see."""

    variant: Variant
    model: Any
    curves: Curves = field(default_factory=dict)
    inner: tuple[tuple[Any, Ints], ...] = ()

    def segment(self, batch: Batch, boxes: bool = False) -> dict[int, PredictedMask]:
        """A mask for each row. A scan's own annotation is opened only for `boxes`."""
        segmenter = self.variant.component
        assert isinstance(segmenter, Segmenter)
        if self.inner:
            parts = [(model, np.intersect1d(batch.rows, rows)) for model, rows in self.inner]
        else:
            parts = [(self.model, batch.rows)]
        view = batch.view(self.variant, "box" if boxes else "unread")
        masks: dict[int, PredictedMask] = {}
        batch.store.progress(self.variant.name, 0, len(batch.rows))
        for model, rows in parts:
            for start in range(0, len(rows), SCANS_AT_ONCE):
                some = replace(batch, rows=rows[start : start + SCANS_AT_ONCE])
                with blame(self.variant.title):
                    found = segment(segmenter, model, some.scans(self.variant, view))
                masks.update(zip(some.rows.tolist(), map(PredictedMask.of, found), strict=True))
                batch.store.progress(self.variant.name, len(masks), len(batch.rows))
        return masks


def fit_segmenter(variant: Variant, training: TrainingSet) -> FittedSegmenter:
    segmenter, batch = variant.component, training.batch
    assert isinstance(segmenter, Segmenter)

    def fit(unseen: Ints, curves: Curves) -> Any:
        allowed = ~np.isin(training.mask_groups, unseen)
        part = Batch(batch.store, training.mask_rows[allowed])
        if not len(part.rows) or not (has_contour := part.has_contour()).any():
            raise SonoselectError(
                "a training set has no scan with a contour to learn from. Add masks for more "
                "patients, or a [[segmenter_data]] table."
            )
        context = replace(
            training.context,
            groups=training.mask_groups[allowed],
            strata=has_contour.astype(np.intp),
            birads=(None,) * len(part.rows),
        )
        scans = part.scans(variant, part.view(variant, "attached"))
        return segmenter.fit(scans, training.for_fit(context, variant, part.rows, curves))

    curves, inner = Curves(), []
    with blame(variant.title):
        for _, held in training.context.splits(segmenter.folds):
            inner.append((fit(training.context.groups[held], curves := {}), batch.rows[held]))
        if (model := segmenter.combine([model for model, _ in inner])) is None:
            model = fit(np.zeros(0, np.intp), curves := {})
    return FittedSegmenter(variant, model, curves, tuple(inner))


def segment(segmenter: Segmenter, model: Any, scans: Scans) -> list[Segmentation]:
    """The segmenter's results, checked. An empty mask says that there is no lesion."""
    results = list(segmenter.segment(model, scans))
    if len(results) != len(scans) or not all(isinstance(each, Segmentation) for each in results):
        raise PluginError(f"return a sonoselect.Segmentation for each of the {len(scans)} scans.")
    for index, each in enumerate(results):
        if np.ndim(each.mask) != 2 or each.mask.dtype != bool or not 0 <= each.confidence <= 1:
            raise PluginError("give `mask` as booleans, and a `confidence` from 0 to 1.")
        if not each.mask.any():
            results[index] = replace(each, mask=_middle(each.mask.shape), found=False)
    return results


def _middle(shape: tuple[int, ...]) -> Mask:
    """A stand-in for a best guess, so that extractors have a region to measure."""
    rows, columns = np.ogrid[-1 : 1 : shape[0] * 1j, -1 : 1 : shape[1] * 1j]
    return np.asarray(np.hypot(rows, columns) <= 0.4)
