"""K nearest oracles, union (Ko, Sabourin and Britto, 2008)."""

import numpy as np

from sonoselect import Array
from sonoselect_plugins.selectors.dynamic import Region, Voter


class KnoraU(Voter):
    """Each classifier gets a vote for each of the nearest training scans that it got right."""

    name = "knora-u"

    def competence(self, region: Region) -> Array:
        return np.asarray(region.hits.sum(axis=1))
