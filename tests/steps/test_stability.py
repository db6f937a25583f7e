from dataclasses import replace

import numpy as np
import pytest
from extractors.lesions import ellipse, speckled
from steps.planted import fit, transform

from sonoselect import Extractor, Sample, SonoselectError, make_scans
from sonoselect_plugins.steps.drop_unstable import Deform, DropUnstable, icc


class Measures(Extractor):
    name = "measures"

    def extract(self, scan):
        area = np.count_nonzero(scan.lesion)
        return {"area": area, "remainder": area % 7, "corner": scan.image[0, 0], "flat": 1}


def samples():
    scans = [speckled(np.pad(ellipse(8 + n, 6 + n / 2), 9), n) for n in range(24)]
    return [Sample(name=str(n), image=s.image, masks=(s.mask,)) for n, s in enumerate(scans)]


def stable(step, samples):
    scans = make_scans(samples, {"m": Measures()})
    return transform(step, fit(step, scans, np.arange(len(scans)) % 2), scans).names


def test_the_icc_is_that_of_shrout_and_fleiss_for_their_example():
    judges = [[9, 6, 8, 7, 10, 6], [2, 1, 4, 1, 5, 2], [5, 3, 6, 2, 6, 4], [8, 2, 8, 6, 9, 7]]
    assert icc(np.array(judges, float)[..., None]) == pytest.approx(0.29, abs=0.005)


def test_a_feature_that_hangs_on_single_pixels_is_dropped():
    assert stable(DropUnstable(), samples()) == ("m_area", "m_corner")


def test_a_deformed_mask_differs_about_as_much_as_two_readers_do():
    scan = speckled(np.pad(ellipse(50, 30), 20))
    masks = [Deform(amount=0.05).apply(scan, np.random.default_rng(n)).mask for n in range(20)]
    dice = [2 * np.sum(mask & scan.mask) / (mask.sum() + scan.mask.sum()) for mask in masks]
    assert 0.88 < np.mean(dice) < 0.96


def test_two_readers_are_compared_on_the_scans_that_both_have_read():
    def second(mask_of, count=12):
        return [
            replace(sample, second_masks=(mask_of(sample.masks[0]),)) if n < count else sample
            for n, sample in enumerate(samples())
        ]

    def small(mask):
        return np.pad(ellipse(4, 4), [(0, side - 15) for side in mask.shape])

    step = DropUnstable(between="readers")
    assert stable(step, second(np.copy)) == ("m_area", "m_remainder", "m_corner")
    assert stable(step, second(small)) == ("m_corner",)
    with pytest.raises(SonoselectError, match="4 of 24 training scans have a `second_mask`"):
        stable(step, second(np.copy, 4))
