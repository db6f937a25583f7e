"""One pixel size for all scans."""

from dataclasses import replace
from statistics import median_low
from typing import Self

import numpy as np
from pydantic import Field

from sonoselect import Floats, Preprocessor, Scan, SonoselectError

MAX_PIXELS = 50_000_000


class Resample(Preprocessor):
    """Resamples to one pixel size, so that areas and distances mean the same on all scanners."""

    name = "resample"
    shorthand = "pixel_size_mm"
    by_default = True

    pixel_size_mm: float | None = Field(None, gt=0, examples=[0.15])
    """By default the median of the training scans, and no resampling unless all have a size."""

    def for_pixel_sizes(self, sizes_mm: Floats) -> Self | None:
        if self.pixel_size_mm is not None:
            return self
        if not len(sizes_mm) or np.isnan(sizes_mm).any():
            return None
        return self.model_copy(update={"pixel_size_mm": median_low(sizes_mm.tolist())})

    def apply(self, scan: Scan) -> Scan:
        if (size := self.pixel_size_mm) is None:
            return scan
        if scan.pixel_size_mm is None:
            raise SonoselectError(
                f"the pixel size is unknown, so the scan cannot be resampled to {size:g} mm. Give "
                "it in a `pixel_size_mm` column or with --pixel-size-mm; or run or train with "
                "--set preprocess.pixel_size_mm=false."
            )
        height, width = (max(round(n * scan.pixel_size_mm / size), 1) for n in scan.image.shape)
        if height * width > MAX_PIXELS:
            raise SonoselectError(
                f"at {size} mm a pixel it would be {width} x {height} pixels, and the limit is "
                f"{MAX_PIXELS:,}. Check that pixel sizes are in millimetres."
            )
        return replace(scan.resized(height, width), pixel_size_mm=size)
