"""Where a fold's methods looked, and whether that was at the lesion."""

import numpy as np
from threadpoolctl import threadpool_limits

from sonoselect.base.arrays import Mask
from sonoselect.base.errors import blame
from sonoselect.base.method import Heatmap
from sonoselect.evaluation.folds import Answered, Bench
from sonoselect.evaluation.record import FoldRecord, HeatRecord
from sonoselect.evaluation.splits import Split


def with_heatmaps(bench: Bench, split: Split, answered: Answered) -> FoldRecord:
    """The fold's record, with a map of each scan that a method is to explain."""
    position, maps = bench.positions(), {}
    for variant in (each for each in bench.plan.variants if each.name in answered.to_explain):
        method, (model, rows) = variant.component, answered.to_explain[variant.name]
        with blame(split.title), blame(f'{method.kind} "{variant.name}"'), threadpool_limits(1):
            heatmaps = method.attention(model, bench.scans(rows, variant))
            if heatmaps is not None:
                reader, samples = bench.reader(variant), bench.cohort.samples
                maps[variant.name] = {
                    int(position[row]): _record(each, reader.prepare(samples[row], True).mask)
                    for row, each in zip(rows, heatmaps, strict=True)
                }
    answers = {
        name: answer.model_copy(
            update={"heatmaps": maps.get(answer.point or name, answer.heatmaps)}
        )
        for name, answer in answered.record.answers.items()
    }
    return answered.record.model_copy(update={"answers": answers})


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
