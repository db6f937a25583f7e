"""One drawn lesion, and ways to read what is drawn."""

import numpy as np

from sonoselect import Reading
from sonoselect.io.masks import read_lesion
from sonoselect.io.stored import Target

SHAPE = (96, 128)
ROWS, COLUMNS = np.indices(SHAPE)
# Off centre both ways, so that any flip shows.
LESION = ((ROWS - 35) / 18) ** 2 + ((COLUMNS - 45) / 30) ** 2 < 1
OTHER = np.hypot(ROWS - 62, COLUMNS - 75) < 8


def lesion_in(sources, shape=SHAPE, frame=None, image=None, **stated):
    return read_lesion(sources, Target(shape, frame, image), Reading(**stated))


def read_mask(*arguments, **stated):
    """The region of the contour, or None if nothing is drawn."""
    if (lesion := lesion_in(*arguments, **stated)) is None:
        return None
    assert not lesion.is_box
    return lesion.pixels


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())
