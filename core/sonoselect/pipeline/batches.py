"""What a pipeline is given: scans to answer for, or scans with labels to learn from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from sonoselect.base.arrays import Array, Ints, Mask
from sonoselect.base.context import Context
from sonoselect.base.errors import SonoselectError
from sonoselect.base.extractor import Perturbation
from sonoselect.base.samples import Scan
from sonoselect.base.scans import Scans
from sonoselect.config.plan import Variant
from sonoselect.features.extraction import Inspector
from sonoselect.features.predicted import PredictedMask
from sonoselect.features.reader import MaskUse, Reader
from sonoselect.features.store import FeatureStore, Progress, View
from sonoselect.io.digests import digest

Curves = dict[str, list[tuple[int, float]]]


class _Annotation(Inspector):
    def extract(self, scan: Scan) -> Array:
        return np.array([scan.mask is not None, scan.given_box is not None])


@dataclass(frozen=True, eq=False)
class Batch:
    """Rows of a store, with no labels. `segmented` keeps the masks that were predicted for them,
    by segmenter and by `masks` setting."""

    store: FeatureStore
    rows: Ints
    perturbation: Perturbation | None = None
    segmented: dict[tuple[str | None, str | None], View] = field(default_factory=dict)

    def without(self, rows: Iterable[int]) -> "Batch":
        return replace(self, rows=self.rows[~np.isin(self.rows, list(rows))])

    def view(self, variant: Variant, masks: MaskUse) -> View:
        return self.store.view(Reader(variant.preprocessors, masks))

    def scans(self, variant: Variant, view: View) -> Scans:
        source = view.perturbed(self.perturbation) if self.perturbation else view
        return Scans(source, self.rows, variant.extractor, variant.component.needs())

    def mask_failures(self) -> dict[int, SonoselectError]:
        """The error of each row that cannot be read with its mask."""
        return self.store.view(Reader()).attempt([_Annotation()], self.rows)

    def has_contour(self) -> Mask:
        return self._annotations()[:, 0]

    def has_box(self) -> Mask:
        return self._annotations()[:, 1]

    def _annotations(self) -> Mask:
        return self.store.view(Reader()).values(_Annotation(), self.rows).reshape(-1, 2) > 0

    def predicted(self, variant: Variant) -> Mapping[int, PredictedMask]:
        """By row, the masks that a segmenter gave this method."""
        view = self.segmented.get((variant.segmenter, variant.masks))
        return view.predicted if view else {}


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """All that fitting may know. No test scan and no test label is in it.

    Segmenters learn from `mask_rows`, whose patients are `mask_groups`: scans with a reader's
    contour, and scans that are known to show no lesion.
    """

    batch: Batch
    labels: Ints
    context: Context
    mask_rows: Ints
    mask_groups: Ints
    progress: Progress | None = None

    def within(self, rows: Ints) -> Context:
        whole = self.context
        birads = tuple(whole.birads[row] for row in rows)
        return replace(whole, groups=whole.groups[rows], strata=whole.strata[rows], birads=birads)

    def halves(self) -> tuple[Ints, Ints]:
        """The development set and the selector set."""
        return self.context.splits(2)[0]

    def for_fit(self, context: Context, variant: Variant, rows: Ints, curves: Curves) -> Context:
        """The context with a checkpoint folder of its own, and with epochs going to `curves`."""

        def on_epoch(epoch: int, metrics: Mapping[str, float]) -> None:
            for name, value in metrics.items():
                curves.setdefault(name, []).append((epoch, value))
            if self.progress and variant.component.is_slow():
                self.progress(f"{variant.name}: epoch", epoch, 0)

        root = self.context.checkpoints
        folder = root and root / digest(variant.name, rows)
        return replace(context, checkpoints=folder, on_epoch=on_epoch)
