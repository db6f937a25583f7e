"""The pipeline: preprocessors, segmenters, extractors, classifiers and selectors, as one model.

A fold is `pipeline.fit(training).predict(test)`, and a saved model is the fitted pipeline.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from threadpoolctl import threadpool_limits

from sonoselect.base.arrays import Array, Floats, Mask
from sonoselect.base.errors import SonoselectError, blame
from sonoselect.base.extractor import Extractor
from sonoselect.base.method import Classifier, Method, Selector
from sonoselect.base.samples import Scan
from sonoselect.base.scans import Scans, samples_of
from sonoselect.base.scores import malignancy_auc
from sonoselect.base.task import Task
from sonoselect.config.plan import Plan, Variant
from sonoselect.features.reader import MaskUse, Reader
from sonoselect.features.store import View
from sonoselect.pipeline.batches import Batch, TrainingSet
from sonoselect.pipeline.fitting import CrossFit, FittedMethod, fit_classifier, fit_selector
from sonoselect.pipeline.outputs import Output, per_scan, select
from sonoselect.pipeline.segmentation import FittedSegmenter, fit_segmenter
from sonoselect.pipeline.thresholds import threshold_for


@dataclass(frozen=True, eq=False)
class Pipeline:
    """`fit` returns a copy that holds the fitted `segmenters` and `methods`, by variant.

    `shows_masks` is False where some training scans have no mask, since having one may then be
    the label.
    """

    plan: Plan
    task: Task
    shows_masks: bool = True
    inner_folds: int = 5
    sensitivity: float = 0.95
    segmenters: Mapping[str, FittedSegmenter] = field(default_factory=dict)
    methods: Mapping[str, FittedMethod] = field(default_factory=dict)

    def fit(self, training: TrainingSet) -> "Pipeline":
        """Segmenters, then classifiers on their out-of-fold masks, then selectors on the
        classifiers' out-of-fold probabilities."""
        import sklearn  # noqa: F401  The limit below holds only for libraries loaded before it.

        # Sums split over threads round differently, so results would depend on --jobs.
        with threadpool_limits(1):
            segmenters = {v.name: fit_segmenter(v, training) for v in self.plan.segmenters}
            cross_fitted, fits = replace(self, segmenters=segmenters), dict[str, CrossFit]()
            for variant in self.plan.variants:
                scans = cross_fitted.scans(variant, training.batch)
                with blame(variant.title):
                    fits[variant.name] = self._fit(variant, scans, training, fits)
        return replace(
            self,
            segmenters={name: replace(each, inner=()) for name, each in segmenters.items()},
            methods={name: self._with_threshold(each, training) for name, each in fits.items()},
        )

    def predict(self, batch: Batch) -> dict[str, Output]:
        """Each variant's answer, and under each method's name that of its best variant."""
        outputs: dict[str, Output] = {}
        for name, method in self.methods.items():
            variant, scans = method.variant, self.scans(method.variant, batch)
            with blame(variant.title):
                if isinstance(variant.component, Selector):
                    said = np.stack([outputs[c].probabilities for c in variant.candidates], axis=1)
                    seen = method.transformed(scans)
                    outputs[name] = select(variant.component, method.model, seen, said)
                else:
                    readable, classes = self.readable(variant, batch), len(self.task.classes)
                    outputs[name] = Output(probabilities=method.classify(scans, readable, classes))
        outputs = {name: self.methods[name].calibrated(each) for name, each in outputs.items()}
        return outputs | {method: outputs[point] for method, point in self.points.items()}

    @property
    def points(self) -> dict[str, str]:
        """Each method's variant: the point of the sweep that was best on inner folds."""
        aucs = {n: 0 if math.isnan(m.inner_auc) else m.inner_auc for n, m in self.methods.items()}
        return {
            method: max((variant.name for variant in variants), key=aucs.__getitem__)
            for method, variants in self.plan.methods().items()
        }

    @property
    def needs_mask(self) -> bool:
        """Whether it cannot answer for a scan that has no contour."""
        return any(map(self.requires_mask, self.plan.variants))

    def requires_mask(self, variant: Variant) -> bool:
        if variant.masks == "reader":  # A classifier skips such a scan, but a selector cannot.
            return bool(variant.candidates) and variant.reads_masks()
        by_pixels = Reader(variant.preprocessors, self.mask_use(variant)).pixels_depend_on_mask
        return variant.masks is None and (variant.reads_masks() or by_pixels)

    def mask_use(self, variant: Variant) -> MaskUse:
        """What becomes of a scan's own mask on its way to this method."""
        if variant.masks in ("available", "reader"):
            return "attached"
        is_method = isinstance(variant.component, Method)
        return "shown" if is_method and variant.masks is None and self.shows_masks else "unread"

    def scans(self, variant: Variant, batch: Batch) -> Scans:
        """The batch as this method sees it: preprocessed, and with the masks that it reads."""
        view, key = batch.view(variant, self.mask_use(variant)), (variant.segmenter, variant.masks)
        if variant.segmenter and key not in batch.segmented:
            segmenter = self.segmenters[variant.segmenter]
            if variant.masks == "automatic":
                predicted = segmenter.segment(batch)
            else:
                lacking = replace(batch, rows=batch.rows[~batch.has_contour()])
                predicted = segmenter.segment(lacking, boxes=True)
            batch.segmented[key] = View(batch.store, view.reader, predicted) if predicted else view
            # All their features in one pass over the files.
            sharing = [v for v in self.plan.variants if (v.segmenter, v.masks) == key]
            wanted = [e for v in sharing for e in v.extractors() if not e.needs_extras()]
            batch.scans(variant, batch.segmented[key]).prefetch(*wanted)
        return batch.scans(variant, batch.segmented.get(key, view))

    def readable(self, variant: Variant, batch: Batch) -> Mask:
        """The scans that have all that this method reads, such as RF data or a reader's mask."""
        readable = np.ones(len(batch.rows), bool)
        if not isinstance(classifier := variant.component, Classifier):
            return readable
        scans = batch.scans(variant, batch.view(variant, "unread"))
        if extras := {key for each in variant.extractors() for key in each.needs_extras()}:
            readable &= np.array([extras <= each.extras.keys() for each in samples_of(scans)], bool)
        if variant.masks == "reader" and variant.reads_masks():
            readable &= batch.has_contour()
        if (own := classifier.can_answer(scans)) is not None:
            readable &= per_scan(own, len(scans), "can_answer", "b")
        return readable

    def extract(
        self, batch: Batch, also: Sequence[Extractor] = (), networks: bool = True
    ) -> dict[int, SonoselectError]:
        """Compute all that does not depend on the fold, and give the error of each row that fails.

        Each scan is read once for each way of preparing it.
        """
        failures: dict[int, SonoselectError] = {}
        if any(variant.masks in ("available", "reader") for variant in self.plan.variants):
            failures = batch.mask_failures()
            batch = batch.without(failures)
        passes: dict[tuple[View, bytes], list[Extractor]] = {}
        for variant in self.plan.everything():
            view = batch.view(variant, self.mask_use(variant))
            view = view.perturbed(batch.perturbation) if batch.perturbation else view
            wanted = [each for each in variant.extractors() if networks or not each.uses_all_cores]
            if self.requires_mask(variant) and not any(each.needs_mask() for each in wanted):
                wanted.append(_Contour())
            for extractor in [*wanted, *also] or [_Image()]:
                if (rows := self._measurable(variant, extractor, batch)).any():
                    passes.setdefault((view, rows.tobytes()), []).append(extractor)
        for (view, wanted_rows), extractors in passes.items():
            extractors = [each for each in extractors if type(each) is not _Image] or extractors
            errors = view.attempt(extractors, batch.rows[np.frombuffer(wanted_rows, bool)])
            failures = errors | failures
        return failures

    def features(self, batch: Batch) -> dict[str, Floats]:
        """The named columns that do not depend on the fold; NaN for a scan that lacks one."""
        columns: dict[str, Floats] = {}
        for variant in self.plan.variants:
            scans = batch.scans(variant, batch.view(variant, self.mask_use(variant)))
            for name, extractor in variant.named.items():
                rows = self._measurable(variant, extractor, batch)
                if rows.any() and scans.take(rows).tensor(name).ndim == 2:
                    found = scans.take(rows).features(name)
                    values = np.full((len(found.names), len(rows)), np.nan)
                    values[:, rows] = found.values.T
                    columns |= dict(zip(found.names, values, strict=True))
        return columns

    def only(self, variants: Iterable[str]) -> "Pipeline":
        """These variants, and all that they depend on."""
        plan = self.plan.only(variants)
        kept = {variant.name for variant in plan.everything()}
        return replace(
            self,
            plan=plan,
            segmenters={name: each for name, each in self.segmenters.items() if name in kept},
            methods={name: each for name, each in self.methods.items() if name in kept},
        )

    def _measurable(self, variant: Variant, extractor: Extractor, batch: Batch) -> Mask:
        """The scans on which this extractor can run without a segmenter."""
        if extractor.needs_mask() and self.mask_use(variant) == "unread":
            return np.zeros(len(batch.rows), bool)
        if extractor.needs_mask() and variant.masks == "available":
            return self.readable(variant, batch) & batch.has_contour()
        return self.readable(variant, batch)

    def _fit(
        self, variant: Variant, scans: Scans, training: TrainingSet, fits: Mapping[str, CrossFit]
    ) -> CrossFit:
        if variant.candidates:
            candidates = [fits[name] for name in variant.candidates]
            twin = next((f for f in fits.values() if variant.fits_as(f.method.variant)), None)
            return fit_selector(variant, scans, candidates, training, self.inner_folds, twin)
        is_candidate = any(variant.name in other.candidates for other in self.plan.variants)
        folds = None if variant.component.is_slow() and not is_candidate else self.inner_folds
        readable = self.readable(variant, training.batch)
        return fit_classifier(variant, scans, readable, training, folds)

    def _with_threshold(self, fit: CrossFit, training: TrainingSet) -> FittedMethod:
        answered = np.isfinite(fit.probabilities[:, 0])
        probabilities, labels = fit.probabilities[answered], training.labels[fit.rows[answered]]
        positive = labels == len(self.task.classes) - 1
        return replace(
            fit.method,
            threshold=threshold_for(probabilities[positive, -1], self.sensitivity),
            inner_auc=malignancy_auc(probabilities, labels),
            columns=tuple(map(fit.scans._source.names, fit.method.variant.extractors())),
        )


class _Contour(Extractor):
    """Fails, scan by scan, where a method that reads masks itself would fail as a whole."""

    name = "mask"

    def extract(self, scan: Scan) -> Array:
        return np.ones(1)


class _Image(_Contour):
    """Likewise, for a method that has no extractor and reads images itself."""

    name = "image"

    def needs_mask(self) -> bool:
        return False
