"""A segmenter's masks against the readers'. Only here is a test scan's own mask set beside them."""

from dataclasses import replace

import numpy as np

from sonoselect.base.arrays import Mask
from sonoselect.evaluation.record import SegmenterAnswer
from sonoselect.io.contours import polygon
from sonoselect.pipeline.batches import Batch
from sonoselect.pipeline.segmentation import FittedSegmenter


def segmenter_answer(
    segmenter: FittedSegmenter, test: Batch, has_contour: Mask, from_box: bool
) -> SegmenterAnswer:
    known = test.segmented.get((segmenter.variant.name, "automatic"))
    automatic = known.predicted if known else segmenter.segment(test)
    drawn = replace(test, rows=test.rows[has_contour])
    boxed = segmenter.segment(drawn, boxes=True) if from_box else {}
    reference = test.view(segmenter.variant, "attached")
    scores, contours = np.full((2, len(test.rows)), np.nan), []
    for index, row in enumerate(test.rows.tolist()):
        found = automatic[row].unpacked()
        contours.append(polygon(found.mask).ravel().tolist())
        if has_contour[index] and (truth := reference.scan(row).mask) is not None:
            scores[0, index] = dice(found.mask & found.found, truth)
            scores[1, index] = dice(boxed[row].unpacked().mask, truth) if boxed else np.nan
    return SegmenterAnswer(
        dice=scores[0],
        dice_from_box=scores[1] if from_box else None,
        confidence=np.array([automatic[row].summary.confidence for row in test.rows]),
        found=np.array([automatic[row].summary.found for row in test.rows]),
        contours=contours,
        curves=segmenter.curves,
    )


def dice(first: Mask, second: Mask) -> float:
    return float(2 * np.sum(first & second) / (np.sum(first) + np.sum(second)))
