"""K nearest oracles, eliminate (Ko, Sabourin and Britto, 2008)."""

import numpy as np

from sonoselect import Array
from sonoselect_plugins.selectors.dynamic import Region, Voter


class KnoraE(Voter):
    """The classifiers that got all neighbours right vote. The region shrinks until one has."""

    name = "knora-e"

    def competence(self, region: Region) -> Array:
        # Shrinking from the far end stops at the longest unbroken run of hits from the near end.
        run = np.logical_and.accumulate(region.hits, axis=1).sum(axis=1)
        return np.asarray(run == run.max(axis=1, keepdims=True))
