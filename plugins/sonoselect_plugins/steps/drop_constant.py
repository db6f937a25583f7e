"""Features that hardly ever change."""

import numpy as np
from pydantic import Field

from sonoselect import Ints, Scans, SonoselectError
from sonoselect_plugins.steps.selection import FeatureSelection, varies


class DropConstant(FeatureSelection):
    """Drops features that have the same value in all training scans, or in nearly all."""

    name = "drop-constant"

    share: float = Field(1.0, gt=0.5, le=1)
    """A feature is dropped if at least this share of the scans have one value."""

    def choose(self, scans: Scans, labels: Ints) -> Ints:
        values = scans.features().values
        # A value that more than half of the scans have is the median.
        commonest = (values == np.median(values, axis=0)).mean(axis=0)
        kept = np.flatnonzero(varies(values) & (commonest < self.share))
        if not len(kept):
            raise SonoselectError(
                f"all {values.shape[1]} features are constant in {len(values)} training scans. "
                "Check the images and masks, or add another extractor."
            )
        return kept
