"""Bit depth is a fact of the data set."""

import numpy as np
import pytest

from sonoselect import Reading, Sample, SonoselectError
from sonoselect.cohort.bit_depth import with_depths
from sonoselect.io.digests import sample_digest
from sonoselect.io.reading import read_scan

GREYS = list(np.random.default_rng(0).integers(0, 256, (6, 40, 60), dtype=np.uint8))
GREYS[0] = GREYS[0] // 5  # Dark enough to pass for two bits fewer.


def deep(grey, bits):
    return grey.astype(np.uint16) << (bits - 8) | (bits > 8)


def read(images, trained_on=(), **stated):
    samples = [Sample(name="a", image=each, reading=Reading(**stated)) for each in images]
    return [read_scan(each).image for each in with_depths(samples, trained_on)]


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_a_set_has_one_depth_whatever_its_dark_images_and_hot_pixels(bits):
    images = [deep(grey, bits) for grey in GREYS]
    images[1][0, 0] = 65535
    assert np.array_equal(np.array(read(images))[:, 1:], np.array(GREYS)[:, 1:])


@pytest.mark.parametrize(
    "depths", [(16, 16, 16, 16, 12), (12, 12, 12, 12, 8), (12, 12, 12, 12, 14), (10,), (14,)]
)
def test_a_set_that_does_not_show_its_depth_is_refused(depths):
    with pytest.raises(SonoselectError, match="bit_depth"):
        read([deep(grey, bits) for grey, bits in zip(GREYS[1:], depths, strict=False)])


def test_a_stated_depth_holds_and_must_hold_the_pixels():
    assert np.array_equal(read([deep(GREYS[0], 14)], bit_depth=14)[0], GREYS[0])
    with pytest.raises(SonoselectError, match=r"more than 12 bits.*bit_depth=14"):
        read([deep(GREYS[1], 14)], bit_depth=12)


def test_the_depth_of_a_training_set_holds_for_the_scans_that_fit_it():
    assert np.array_equal(read([deep(GREYS[0], 14)], trained_on=[14])[0], GREYS[0])
    assert np.array_equal(read([deep(GREYS[1], 16)], trained_on=[12])[0], GREYS[1])
    assert np.array_equal(read([deep(GREYS[1], 12)], trained_on=[16])[0], GREYS[1])
    with pytest.raises(SonoselectError, match="bit_depth"):
        read([deep(grey, 12) for grey in GREYS[1:]], trained_on=[14])


def test_the_cache_tells_depths_apart():
    samples = [Sample(name="a", image=deep(GREYS[0], 12), depth_in_set=bits) for bits in (12, 14)]
    assert sample_digest(samples[0]) != sample_digest(samples[1])
