"""Where a fold's methods looked, and whether that was at the lesion."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sonoselect.base.arrays import Ints, Mask
from sonoselect.base.errors import blame
from sonoselect.base.method import Heatmap, Method
from sonoselect.evaluation.preparation import Setup
from sonoselect.evaluation.record import FoldRecord, HeatRecord
from sonoselect.features.predicted import PredictedMask
from sonoselect.features.store import View
from sonoselect.pipeline.batches import Batch
from sonoselect.pipeline.fitting import FittedMethod
from sonoselect.pipeline.pipeline import Pipeline

DISPUTES_PER_FOLD = 3


@dataclass(frozen=True, eq=False)
class Pending:
    """A fold's record, and the methods whose maps it still lacks, with their rows and masks.

    The main process draws them, or every worker would load a frozen network for a few scans.
    """

    record: FoldRecord
    work: tuple[tuple[FittedMethod, Ints, Mapping[int, PredictedMask]], ...] = ()

    def drawn(self, setup: Setup) -> FoldRecord:
        maps = {each[0].variant.name: _maps(setup, *each) for each in self.work}
        answers = {
            name: each.model_copy(update={"heatmaps": maps.get(each.point or name, each.heatmaps)})
            for name, each in self.record.answers.items()
        }
        return self.record.model_copy(update={"answers": answers})


def pending_heatmaps(setup: Setup, record: FoldRecord, pipeline: Pipeline, test: Batch) -> Pending:
    """A classifier explains every test scan, and a selector those most in dispute."""
    work = []
    for name, method in pipeline.methods.items() if record.repeat == 1 else ():
        variant, shown = method.variant, np.flatnonzero(record.answers[name].answered)
        if variant.candidates:
            scores = [record.answers[each].probabilities[:, -1] for each in variant.candidates]
            shown = np.argsort(-np.ptp(scores, axis=0), kind="stable")[:DISPUTES_PER_FOLD]
        if getattr(type(variant.component), "attention", None) is not Method.attention:
            work.append((method, test.rows[shown], test.predicted(variant)))
    pending = Pending(record, tuple(work))
    # A trained network draws its maps where it was trained.
    return Pending(pending.drawn(setup)) if setup.trains_network else pending


def _maps(
    setup: Setup, method: FittedMethod, rows: Ints, predicted: Mapping[int, PredictedMask]
) -> dict[int, HeatRecord]:
    variant, batch = method.variant, Batch(setup.cohort.store, rows)
    assert isinstance(variant.component, Method)
    view = batch.view(variant, setup.pipeline.mask_use(variant))
    scans = batch.scans(variant, View(batch.store, view.reader, predicted) if predicted else view)
    with blame(variant.title):
        heatmaps = variant.component.attention(method.model, method.transformed(scans))
        return {
            int(setup.cohort.positions[row]): _record(each, setup.with_reference(variant, row).mask)
            for row, each in (zip(rows, heatmaps, strict=True) if heatmaps is not None else ())
        }


def _record(heatmap: Heatmap, mask: Mask | None) -> HeatRecord:
    values, peak, centre = np.rint(heatmap.values * 255).astype(np.intp), None, None
    if mask is not None:
        height, width = mask.shape
        y, x = Heatmap(values, heatmap.box).peak()  # Of the map as it is stored and drawn.
        peak = 0 <= y < height and 0 <= x < width and bool(mask[y, x])
        # Of what the network was shown: in a crop round the lesion, that guess is hard to beat.
        top, left, bottom, right = np.clip(heatmap.box, 0, [height, width] * 2)
        centre = bool(mask[(top + bottom) // 2, (left + right) // 2])
    return HeatRecord(
        values=values,
        box=heatmap.box,
        peak_in_lesion=peak,
        centre_in_lesion=centre,
    )
