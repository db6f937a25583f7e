"""The neighbourhood grey-tone difference matrix (`ngt`), over 8 neighbours."""

import numpy as np

from sonoselect import Ints
from sonoselect_plugins.radiomics.region import Region, ratio

FLAT_COARSENESS = 1e6


def ngtdm(region: Region) -> dict[str, float]:
    neighbours = np.asarray(np.sum(region.neighbours > 0, axis=0, dtype=np.uint8))
    counted = neighbours > 0
    levels = region.levels[counted]
    local_means = region.neighbours.sum(axis=0, dtype=np.int16)[counted] / neighbours[counted]

    # For each level i that occurs: its share p of the pixels, and their summed differences s.
    counts = np.bincount(levels)
    i = np.flatnonzero(counts)
    p, s = counts[i] / len(levels), np.bincount(levels, np.abs(levels - local_means))[i]
    gaps, pair_shares = np.abs(i[:, None] - i), p[:, None] + p
    weighted = p * s
    pair_means = (weighted[:, None] + weighted) / pair_shares
    return {
        "coarseness": ratio(1, weighted.sum(), FLAT_COARSENESS),
        "contrast": ratio(p @ gaps**2 @ p * s.sum(), len(i) * (len(i) - 1) * len(levels)),
        # Counts, not shares, so that a sum of 0 is exactly 0.
        "busyness": ratio(weighted.sum() * len(levels), _summed_gaps(i * counts[i])),
        "complexity": ratio(np.sum(gaps * pair_means), len(levels)),
        "strength": ratio(np.sum(pair_shares * gaps**2), s.sum()),
    }


def _summed_gaps(values: Ints) -> float:
    return float(np.abs(values[:, None] - values).sum())
