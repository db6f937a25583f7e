"""A region of interest, with what its feature families share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sonoselect import Array, Floats, Ints, Mask


@dataclass(frozen=True, eq=False)
class Region:
    """`mask` has an empty border. `values` are its pixels' intensities, row by row, and `levels`
    their discretised grey levels, from 1."""

    mask: Mask
    values: Floats
    levels: Ints

    @cached_property
    def level_count(self) -> int:
        return int(self.levels.max())

    @cached_property
    def image(self) -> Array:
        """The grey levels in their places, and 0 outside the region."""
        image = np.zeros(self.mask.shape, np.int16)
        image[self.mask] = self.levels
        return image

    @property
    def steps(self) -> tuple[int, ...]:
        """To the next pixel in each of the four directions, in the flattened image."""
        width = self.mask.shape[1]
        return 1, width - 1, width, width + 1

    @cached_property
    def neighbours(self) -> Array:
        """8 x pixels: the levels of the neighbours along `steps`, then of the opposite ones."""
        offsets = np.array([*self.steps, *(-step for step in self.steps)])
        return np.asarray(self.image.take(np.flatnonzero(self.mask) + offsets[:, None]))

    @cached_property
    def zones(self) -> tuple[Ints, Ints]:
        """Each pixel's zone (8-connected, of one level), from 0; and each zone's level."""
        from skimage.measure import label

        labelled, count = label(self.image, connectivity=2, return_num=True)
        zone_of_pixel = labelled[self.mask] - 1
        level_of_zone = np.empty(count, np.intp)
        level_of_zone[zone_of_pixel] = self.levels
        return zone_of_pixel, level_of_zone


def fixed_bin_number(values: Floats, bins: int) -> Ints:
    """Equal bins from the lowest value to the highest. A flat region is all level 1."""
    low, high = values.min(), values.max()
    if low == high:
        return np.ones(len(values), np.intp)
    levels: Ints = (bins * (values - low) / (high - low)).astype(np.intp) + 1
    return np.minimum(levels, bins)


def fixed_bin_size(values: Floats, width: float, start: float | None) -> Ints:
    """Bins of this width from `start`, or else from the lowest value."""
    above = np.maximum(values - (values.min() if start is None else start), 0)
    return np.asarray((above / width).astype(np.intp) + 1)


def entropy(shares: Array) -> Floats:
    """In bits, along the last axis."""
    logarithms = np.log2(shares, out=np.zeros_like(shares), where=shares > 0)
    return np.asarray(-np.vecdot(shares, logarithms))


def ratio(numerator: float, denominator: float, undefined: float = 0.0) -> float:
    return numerator / denominator if denominator else undefined
