"""Intensity normalisation, through scikit-image."""

from typing import Literal

import numpy as np
from pydantic import Field

from sonoselect import Preprocessor, Scan


class Normalise(Preprocessor):
    """Evens out gain and contrast, from each scan's own grey values."""

    name = "normalise"

    method: Literal["percentiles", "histogram", "clahe"] = "percentiles"
    """Stretch between two percentiles, equalise the histogram, or equalise it locally."""
    percent: float = Field(1, ge=0, lt=50)
    """For "percentiles": the share of pixels that becomes black, and the share that is white."""
    clip_limit: float = Field(0.01, gt=0, le=1)
    """For "clahe": the higher, the more contrast."""

    def apply(self, scan: Scan) -> Scan:
        from skimage import exposure, util

        low, high = np.percentile(scan.image, [self.percent, 100 - self.percent])
        if low == high:
            return scan
        if self.method == "percentiles":
            grey = exposure.rescale_intensity(scan.image, (low, high), (0.0, 1.0))
        elif self.method == "histogram":
            grey = exposure.equalize_hist(scan.image)
        else:
            grey = exposure.equalize_adapthist(scan.image, clip_limit=self.clip_limit)
        return scan.with_image(util.img_as_ubyte(np.clip(grey, 0, 1)))
