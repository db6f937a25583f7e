"""Training targets that also draw on the radiologist's BI-RADS category."""

import numpy as np

from sonoselect import Context, Floats, Mask


def soft_targets(positive: Mask, context: Context, weight: float) -> Floats:
    """Labels moved by `weight` towards the share of positives in each scan's BI-RADS category."""
    categories = np.array([category or "" for category in context.birads])
    _, category = np.unique(categories, return_inverse=True)
    shares = np.bincount(category, positive) / np.bincount(category)
    return np.where(categories == "", positive, (1 - weight) * positive + weight * shares[category])
