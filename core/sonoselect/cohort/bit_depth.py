"""The bit depth of a data set whose files do not state it. No single image decides it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import median

import numpy as np

from sonoselect.base.errors import SonoselectError
from sonoselect.base.samples import UNCLEAR_DEPTH, Sample
from sonoselect.features.cache import CacheFile, Entry
from sonoselect.io.depth import COMMON_DEPTHS, depth_for
from sonoselect.io.digests import digest
from sonoselect.registry.code import reading_digest

ENOUGH_IMAGES = 4
"""Fewer cannot show that they have 10 or 14 bits, and are not dark images of 12 or 16."""
BLACK_BITS = 4
"""An image that leaves this many bits unused is all but black, so it has another depth."""


def with_depths(
    samples: Sequence[Sample], trained_on: Sequence[int] = (), use_cache: bool = True
) -> list[Sample]:
    """The samples with `depth_in_set`. `trained_on` are the depths of a model's training sets."""
    keys = {
        row: digest(sample.image, sample.frame)
        for row, sample in enumerate(samples)
        if sample.reading.bit_depth is None and _may_be_deep(sample)
    }
    peaks = _peaks({key: samples[row] for row, key in keys.items()}, use_cache)
    keys = {row: key for row, key in keys.items() if not np.isnan(peaks[key])}
    by_source: dict[str, dict[str, float]] = {}
    for row, key in keys.items():
        by_source.setdefault(samples[row].source, {})[key] = peaks[key]
    depths = {name: set_depth([*found.values()], trained_on) for name, found in by_source.items()}
    return [
        replace(sample, depth_in_set=depths[sample.source]) if row in keys else sample
        for row, sample in enumerate(samples)
    ]


def set_depth(peaks: Sequence[float], trained_on: Sequence[int] = ()) -> int:
    """The depth of images whose values reach these peaks, or `UNCLEAR_DEPTH`.

    >>> set_depth([4095, 3900, 3000, 900]), set_depth([900], trained_on=[12])
    (12, 12)
    """

    def fits(bits: int) -> bool:
        is_black = bits > 8 and min(peaks) <= 1 << (bits - BLACK_BITS)
        return max(peaks) <= 1 << bits and not is_black

    own, is_set = depth_for(max(peaks)), len(peaks) >= ENOUGH_IMAGES
    known = sorted(filter(fits, trained_on))
    if own in known:
        return own
    if known:
        return UNCLEAR_DEPTH if is_set else known[0]
    most_need_it = depth_for(median(peaks)) == own
    return own if fits(own) and most_need_it and (is_set or own in COMMON_DEPTHS) else UNCLEAR_DEPTH


def _peaks(images: Mapping[str, Sample], use_cache: bool) -> dict[str, float]:
    """The peak of each image, by its digest; NaN where its file settles its depth."""
    file = CacheFile(digest("peaks", reading_digest())) if use_cache and images else None
    cached = dict(file.read(list(images))) if file else {}
    new = {key: _measured(sample) for key, sample in images.items() if key not in cached}
    if file and new:
        file.write(new)
    return {key: float(entry.values[0]) for key, entry in (cached | new).items()}


def _may_be_deep(sample: Sample) -> bool:
    from sonoselect.io.pictures import is_plainly_8_bit

    try:
        return not is_plainly_8_bit(sample.image)
    except OSError:
        return False  # Reading the scan reports it.


def _measured(sample: Sample) -> Entry:
    from sonoselect.io.pictures import unstated_peak

    try:
        peak = unstated_peak(sample.image, sample.frame)
    except SonoselectError:
        peak = None  # Reading the scan reports it.
    return Entry(np.array([np.nan if peak is None else peak], float))
