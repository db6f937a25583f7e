"""Speckle reduction, through scikit-image."""

from typing import Literal

import numpy as np
from pydantic import Field

from sonoselect import Preprocessor, Scan


class Despeckle(Preprocessor):
    """Reduces speckle and keeps edges."""

    name = "despeckle"

    method: Literal["median", "total-variation", "non-local-means"] = "median"
    """The filter."""
    radius: int = Field(2, ge=1, le=25)
    """In pixels: the median's disc, or the patches that non-local means compares."""
    strength: float = Field(0.1, gt=0)
    """Total variation's weight, or the cut-off of non-local means, for grey values of 0 to 1."""

    def apply(self, scan: Scan) -> Scan:
        from skimage import filters, morphology, restoration, util

        if self.method == "median":
            return scan.with_image(filters.median(scan.image, morphology.disk(self.radius)))
        grey = util.img_as_float32(scan.image)
        if self.method == "total-variation":
            smooth = restoration.denoise_tv_chambolle(grey, weight=self.strength)
        else:
            smooth = restoration.denoise_nl_means(grey, 2 * self.radius + 1, h=self.strength)
        return scan.with_image(util.img_as_ubyte(np.clip(smooth, 0, 1)))
