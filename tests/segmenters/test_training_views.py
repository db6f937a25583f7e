"""Crops and augmented copies keep image and mask together, on any shape of scan."""

import numpy as np
import pytest

from sonoselect import Scan
from sonoselect_plugins.segmenters.augmentation import LesionCrop, WholeFrame
from sonoselect_plugins.segmenters.boxes import box_of, coverage, cut, pasted, with_margin


def random_scan(rng):
    """A black rectangle on grey, anywhere from one pixel to the whole image."""
    shape = rng.choice([1, 2, 9, 60, 150], 2)
    (top, bottom), (left, right) = (np.sort(rng.integers(side, size=2)) for side in shape)
    mask = np.zeros(shape, bool)
    mask[top : bottom + 1, left : right + 1] = True
    return Scan(np.where(mask, 0, 120).astype(np.uint8), mask)


@pytest.mark.filterwarnings("error")
def test_a_reframed_copy_shows_the_whole_lesion_where_its_mask_is():
    rng = np.random.default_rng(0)
    for _ in range(200):
        scan = random_scan(rng)
        copy = WholeFrame(augmented=True).apply(scan, rng)
        assert copy.mask.sum() == scan.mask.sum()
        assert not copy.image[copy.mask].any()
        assert not WholeFrame(augmented=True).apply(Scan(scan.image), rng).mask.any()


def test_widening_the_frame_never_repeats_the_lesion():
    rng, mask = np.random.default_rng(0), np.pad(np.ones((20, 20), bool), ((20, 20), (50, 10)))
    scan = Scan(np.where(mask, 0, 120).astype(np.uint8), mask)
    copies = [WholeFrame(augmented=True).apply(scan, rng) for _ in range(20)]
    assert max(copy.image.shape[1] for copy in copies) > 130
    assert all(((copy.image == 0) == copy.mask).all() for copy in copies)


@pytest.mark.parametrize("augmented", [False, True])
def test_a_crop_holds_most_of_the_lesion(augmented):
    rng = np.random.default_rng(0)
    for _ in range(100):
        scan = random_scan(rng)
        crop = LesionCrop(augmented=augmented).apply(scan, rng)
        assert crop.mask.sum() > 0.6 * scan.mask.sum()
        assert not crop.image[crop.mask].any()


def test_pasting_undoes_cutting_also_past_the_edge():
    rng = np.random.default_rng(0)
    for _ in range(100):
        mask = random_scan(rng).mask
        crop = with_margin(box_of(mask))
        assert (pasted(cut(mask, crop), crop, mask.shape) == mask).all()


def test_coverage_sums_to_the_box_s_area():
    assert coverage(np.array([1.25, 2, 6.5, 4.75]), 8).sum() == pytest.approx(5.25 * 2.75)
