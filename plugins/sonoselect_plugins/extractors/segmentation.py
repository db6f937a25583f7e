"""What a segmenter knows about its own mask, as features."""

import math

from sonoselect import Array, Extractor, Scan, SonoselectError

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
    """The tokens that the "dinov2" segmenter pooled over its mask. No network runs again."""

    name = "segmenter-tokens"

    def extract(self, scan: Scan) -> Array:
        if scan.segmentation is None or "tokens" not in scan.segmentation.extras:
            raise SonoselectError(
                'this mask is not from the "dinov2" segmenter. Give the method that segmenter and '
                '`masks = "automatic"`, or use the extractor "dinov2", which takes any mask.'
            )
        tokens: Array = scan.segmentation.extras["tokens"]
        return tokens
