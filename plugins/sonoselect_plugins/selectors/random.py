"""Choosing with no skill at all."""

import numpy as np

from sonoselect import Context, Floats, Ints, Scans, Selection, Selector, digest

# Coarse, because a classifier's last digits can depend on the size of its batch.
STEPS = 10_000


class Random(Selector):
    """Any classifier, with equal chances. The same seed and probabilities give the same draw."""

    name = "random"

    def fit(self, scans: Scans, probabilities: Floats, labels: Ints, context: Context) -> int:
        return int(context.seed)

    def select(self, model: int, scans: Scans, probabilities: Floats) -> Selection:
        rounded = np.rint(probabilities * STEPS).astype(np.int64)
        draws = [int(digest(model, scan), 16) % len(scan) for scan in rounded]
        return Selection(choice=np.array(draws, np.intp))
