"""Local class accuracy (Woods, Kegelmeyer and Bowyer, 1997)."""

from typing import Literal

from sonoselect import Array
from sonoselect_plugins.selectors.dynamic import Chooser, Region, accuracy_where


class Lca(Chooser):
    """The classifier that is most accurate nearby, for the class that it now votes for."""

    name = "lca"

    measure: Literal["recall", "precision"] = "recall"
    """Which neighbours count: those that belong to that class, as in DESlib, or those that the
    classifier put in it."""

    def competence(self, region: Region) -> Array:
        recall = self.measure == "recall"
        classes = region.neighbour_labels[:, :, None] if recall else region.neighbour_votes
        return accuracy_where(region.hits, classes == region.votes[:, None])
