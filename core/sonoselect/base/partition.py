"""The one way that patients are dealt into parts."""

import numpy as np

from sonoselect.base.arrays import Ints


def partition(groups: Ints, strata: Ints, count: int, seed: int) -> Ints:
    """A part from 0 to `count` - 1 for each row, with groups whole and strata spread evenly.

    Groups are dealt largest first, in a seeded order within each size, each to the part that has
    least of its strata so far; ties go to the smallest part.
    """
    _, group = np.unique(groups, return_inverse=True)
    _, stratum = np.unique(strata, return_inverse=True)
    holdings = np.zeros((group.max() + 1, stratum.max() + 1))
    np.add.at(holdings, (group, stratum), 1)
    sizes = holdings.sum(axis=1)
    order = np.random.default_rng(seed).permutation(len(holdings))
    order = order[np.argsort(-sizes[order], kind="stable")]

    # The size term is too small to outweigh one row of a stratum, so it only breaks ties.
    shares = holdings / holdings.sum(axis=0) + 0.5 / len(groups) ** 2
    filled = np.zeros((count, holdings.shape[1]))
    part = np.empty(len(holdings), np.intp)
    for index in order:
        part[index] = chosen = (filled @ shares[index]).argmin()
        filled[chosen] += holdings[index]
    return part[group]
