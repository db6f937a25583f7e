import math

import numpy as np
import pytest
from extractors.lesions import DEGENERATE, blob, ellipse
from scipy import ndimage, special
from skimage import measure, morphology

from sonoselect import Scan
from sonoselect_plugins.extractors.shape import (
    MOST_THINNED,
    Shape,
    convex_hull,
    largest_part,
    perimeter,
    skeleton_length,
)

SEEDS = range(150)


def shape(mask):
    return Shape().extract(Scan(np.zeros(mask.shape, np.uint8), mask))


def circumference(a, b):
    return 4 * a * special.ellipe(1 - (b / a) ** 2)


def test_a_disc_is_round_by_every_measure():
    features = shape(ellipse(60, 60))
    assert len(features) == 15
    assert features["area"] == pytest.approx(math.pi * 60**2, rel=0.005)
    for name in ("depth_to_width", "axis_ratio", "overlap_ratio", "convexity"):
        assert features[name] == pytest.approx(1), name
    for name in ("circularity", "roundness", "elliptic_circumference", "nrl_mean"):
        assert features[name] == pytest.approx(1, abs=0.02), name
    for name in ("residual_value", "elliptic_skeleton", "nrl_std", "area_ratio", "roughness"):
        assert features[name] == pytest.approx(0, abs=0.02), name


@pytest.mark.parametrize("degrees", [0, 10, 22.5, 45, 67.5, 90, 120, 170])
def test_an_ellipse_at_any_angle(degrees):
    a, b, turn = 90, 30, math.radians(degrees)
    features = shape(mask := ellipse(a, b, degrees))
    length = circumference(a, b)
    depth = math.hypot(a * math.sin(turn), b * math.cos(turn))
    width = math.hypot(a * math.cos(turn), b * math.sin(turn))
    assert perimeter(mask) == pytest.approx(length, rel=0.03)
    assert features["orientation"] == pytest.approx(min(degrees, 180 - degrees), abs=0.2)
    assert features["axis_ratio"] == pytest.approx(3, rel=0.01)
    assert features["roundness"] == pytest.approx(1 / 3, rel=0.01)
    assert features["depth_to_width"] == pytest.approx(depth / width, rel=0.02)
    assert features["circularity"] == pytest.approx(4 * math.pi**2 * a * b / length**2, rel=0.06)
    assert features["elliptic_circumference"] == pytest.approx(1, abs=0.03)
    assert (features["overlap_ratio"], features["convexity"]) == (1, 1)


def test_a_notched_square_by_hand():
    mask = np.ones((40, 40), bool)
    mask[:20, 15:25] = False
    features = shape(mask)
    length, hull_length = perimeter(np.pad(mask, 1)), perimeter(np.pad(mask | True, 1))
    assert features["area"] == 1400
    assert features["overlap_ratio"] == 1400 / 1600
    assert features["residual_value"] == pytest.approx(200 / length)
    assert features["convexity"] == pytest.approx(hull_length / length)
    assert features["convexity"] == pytest.approx(160 / 200, abs=0.01)


def test_radial_lengths_of_a_small_square_by_hand():
    # The outline alternates between corners, at 1, and middles of sides, at 1 / sqrt(2).
    features, step = shape(np.ones((3, 3), bool)), 1 - math.sqrt(0.5)
    assert features["nrl_mean"] == pytest.approx(1 - step / 2)
    assert features["nrl_std"] == pytest.approx(step / 2)
    assert features["area_ratio"] == pytest.approx(step / 4 / (1 - step / 2))
    assert features["roughness"] == pytest.approx(step)


def test_spicules_show():
    y, x = np.mgrid[-70:71, -70:71]
    star = shape(np.hypot(y, x) < 50 + 15 * np.cos(9 * np.arctan2(y, x)))
    disc = shape(ellipse(50, 50))
    for name in ("circularity", "overlap_ratio", "convexity", "nrl_mean"):
        assert star[name] < disc[name] - 0.15, name
    for name in ("elliptic_skeleton", "nrl_std", "area_ratio", "residual_value"):
        assert star[name] > 10 * disc[name], name


def test_holes_and_smaller_parts_do_not_count():
    whole = np.pad(ellipse(30, 20, 25), 10)
    spoiled = whole.copy()
    spoiled[38:46, 38:46] = False
    spoiled[:4, :30] = True
    assert shape(spoiled) == shape(whole)


def test_the_largest_part_is_that_of_scipy():
    for seed in SEEDS:
        parts, count = ndimage.label(mask := blob(seed), np.ones((3, 3)))
        filled = [ndimage.binary_fill_holes(parts == n + 1) for n in range(count)]
        most = max(part.sum() for part in filled)
        boxed = [np.pad(p[ndimage.find_objects(+p.view("u1"))[0]], 1) for p in filled]
        lesion, _ = largest_part(mask)
        assert any(np.array_equal(lesion, part) for part in boxed if part.sum() == most), seed


@pytest.mark.filterwarnings("ignore:Failed to get convex hull")
def test_hull_perimeter_moments_and_skeleton_are_those_of_scikit_image():
    for seed in SEEDS:
        lesion, outline = largest_part(blob(seed))
        # scikit-image gives no hull for pixels in one line, which are their own.
        hull = morphology.convex_hull_image(lesion, offset_coordinates=False) | lesion
        assert np.array_equal(convex_hull(outline, lesion.shape), hull), seed
        assert perimeter(lesion) == pytest.approx(measure.perimeter_crofton(lesion)), seed
        region, features = measure.regionprops(lesion.view(np.uint8))[0], shape(lesion)
        a, b = 2 * np.sqrt(np.add(region.inertia_tensor_eigvals, 1 / 12))
        assert features["axis_ratio"] == pytest.approx(a / b), seed
        skeleton = morphology.skeletonize(lesion).sum() / circumference(a, b)
        assert features["elliptic_skeleton"] == pytest.approx(skeleton, rel=0.005), seed
        if a > 1.01 * b:
            assert features["orientation"] == pytest.approx(
                90 - abs(math.degrees(region.orientation)), abs=1e-6
            ), seed


def test_moving_a_lesion_changes_nothing():
    for seed in SEEDS:
        assert shape(np.pad(blob(seed), ((seed % 7, 2), (0, seed % 5)))) == shape(blob(seed)), seed


def test_mirroring_changes_only_the_skeleton():
    for seed in SEEDS:
        lesion, _ = largest_part(blob(seed))
        features, mirrored = shape(lesion), shape(lesion[:, ::-1])
        del features["elliptic_skeleton"], mirrored["elliptic_skeleton"]
        assert mirrored == pytest.approx(features, abs=1e-6), seed


def test_values_stay_in_range():
    for mask in [*map(blob, SEEDS), *DEGENERATE.values()]:
        features = shape(mask)
        assert all(0 <= value < math.inf for value in features.values())
        assert features["orientation"] <= 90
        assert features["axis_ratio"] >= 1
        assert all(features[n] <= 1 for n in ("overlap_ratio", "roundness", "nrl_mean"))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("one pixel", {"area": 1, "axis_ratio": 1, "orientation": 0, "nrl_mean": 1, "nrl_std": 0}),
        ("one row", {"area": 8, "axis_ratio": 8, "orientation": 0, "depth_to_width": 1 / 8}),
        ("one column", {"area": 8, "axis_ratio": 8, "orientation": 90, "depth_to_width": 8}),
        ("diagonal", {"area": 12, "orientation": 45}),
        ("antidiagonal", {"area": 12, "orientation": 45}),
        ("two parts", {"area": 30, "depth_to_width": 5 / 6}),
        ("whole frame", {"area": 144, "axis_ratio": 1, "orientation": 0}),
    ],
)
def test_degenerate_lesions(name, expected):
    features = shape(DEGENERATE[name])
    expected |= {"overlap_ratio": 1, "convexity": 1, "residual_value": 0}
    assert {key: features[key] for key in expected} == pytest.approx(expected)


def test_a_huge_lesion_is_shrunk_without_losing_its_skeleton():
    y, x = np.mgrid[-400:401, -400:401]
    star = np.hypot(y, x) < 300 + 90 * np.cos(7 * np.arctan2(y, x))
    for mask in (star, np.eye(1500, dtype=bool)):
        assert mask.size > 2 * MOST_THINNED
        assert skeleton_length(mask) == pytest.approx(morphology.skeletonize(mask).sum(), rel=0.05)
