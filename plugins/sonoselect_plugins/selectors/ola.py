"""Overall local accuracy (Woods, Kegelmeyer and Bowyer, 1997)."""

import numpy as np

from sonoselect import Array
from sonoselect_plugins.selectors.dynamic import Chooser, Region


class Ola(Chooser):
    """The classifier that is right on most of the nearest training scans."""

    name = "ola"

    def competence(self, region: Region) -> Array:
        return np.asarray(region.hits.sum(axis=1))
