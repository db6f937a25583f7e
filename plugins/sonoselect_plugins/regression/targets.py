"""Training targets that also draw on the radiologist's BI-RADS category."""

import numpy as np

from sonoselect import Context, Floats, Ints


def soft_targets(labels: Ints, context: Context, weight: float) -> Floats:
    """Scans x classes: labels moved by `weight` towards the shares in their BI-RADS category.

    BI-RADS grades the suspicion of cancer, so other tasks keep their labels as they are.
    """
    targets = np.eye(len(context.classes))[labels]
    if not context.task.is_cancer:
        return targets
    categories = np.array([category or "" for category in context.birads])
    for category in set(categories) - {""}:
        rows = categories == category
        targets[rows] += weight * (targets[rows].mean(axis=0) - targets[rows])
    return targets
