"""What a segmenter knows about its own mask, as features."""

import math
from pathlib import Path

from sonoselect import Array, Extractor, Scan
from sonoselect_plugins.segmenters.boxes import box_of, cut, largest_part, with_margin
from sonoselect_plugins.segmenters.tokens import CROP_SIZE, FRAME_SIZE, Tokens, pooled

MEANINGS = {
    "automatic": "mask from the segmenter, not from a reader",
    "confidence": "the segmenter's confidence in its mask",
    "found": "the segmenter sees a lesion",
    "area": "the mask's share of the image, as a logarithm",
    "peak": "how strongly the lesion stands out in the whole frame",
    "agreement": "agreement between the lesion as found and as traced",
}


class SegmentationCues(Extractor):
    """How sure the segmenter is of a scan's mask. A reader's mask counts as certain."""

    name = "segmentation"

    def describe(self, column: str) -> str | None:
        return MEANINGS.get(column)

    def extract(self, scan: Scan) -> dict[str, float]:
        found = scan.segmentation
        extras = found.extras if found else {}
        return {
            "automatic": float(found is not None),
            "confidence": found.confidence if found else 1.0,
            "found": float(found is None or found.found),
            "area": math.log(scan.lesion.mean()),
            "peak": extras.get("peak", 0.0),
            "agreement": extras.get("agreement", 1.0),
        }


class SegmenterTokens(Extractor):
    """DINOv2's tokens of the whole frame and of a crop, pooled over the lesion, its rim and beyond.

    The built-in segmenter has them ready. For any other mask, the network runs twice.
    """

    name = "segmenter-tokens"
    uses_all_cores = True

    weights: Path | None = None
    """A local copy of the pretrained model.safetensors, for masks from elsewhere."""

    def extract(self, scan: Scan) -> Array:
        if scan.segmentation and "dinov2_tokens" in scan.segmentation.extras:
            ready: Array = scan.segmentation.extras["dinov2_tokens"]
            return ready
        crop = with_margin(box_of(largest_part(scan.lesion)))
        (of_frame,) = Tokens(size=FRAME_SIZE, weights=self.weights).of([scan.image])
        (of_crop,) = Tokens(size=CROP_SIZE, weights=self.weights).of([cut(scan.image, crop)])
        return pooled((of_frame, scan.lesion), (of_crop, cut(scan.lesion, crop)))
