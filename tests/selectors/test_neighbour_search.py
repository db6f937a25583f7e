"""The shared search, against sorting every distance."""

import numpy as np
import pytest

from sonoselect_plugins.selectors import neighbours
from sonoselect_plugins.selectors.neighbours import nearest, nearest_strangers

CLOUDS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "many ties": lambda rng, shape: rng.integers(3, size=shape).astype(float),
    "all the same": lambda rng, shape: np.full(shape, 0.5),
    "the same in single precision": lambda rng, shape: 1 + 1e-9 * rng.normal(size=shape),
    "too small for single precision": lambda rng, shape: 1e-23 * rng.random(size=shape),
    "outliers": lambda rng, shape: rng.standard_cauchy(size=shape),
}


def ranking(points, query):
    return np.argsort(((points - query) ** 2).sum(axis=1), kind="stable")


@pytest.mark.parametrize("cloud", CLOUDS)
@pytest.mark.parametrize("width", [1, 2, 5, 40])
@pytest.mark.parametrize(("count", "k"), [(1, 7), (7, 7), (300, 1), (300, 7), (300, 100)])
def test_finds_the_nearest_and_the_earlier_of_equals(cloud, width, count, k):
    rng = np.random.default_rng(width + k)
    points = CLOUDS[cloud](rng, (count, width))
    queries = CLOUDS[cloud](rng, (neighbours.TREE_QUERIES, width))
    expected = np.array([ranking(points, query)[:k] for query in queries])
    np.testing.assert_array_equal(nearest(points, queries, k), expected)
    np.testing.assert_array_equal(nearest(points, queries[3:4], k), expected[3:4])


def test_working_in_pieces_changes_nothing(monkeypatch):
    points, queries = np.random.default_rng(0).normal(size=(2, 150, 9))
    whole = nearest(points, queries, 7)
    monkeypatch.setattr(neighbours, "CELLS", 1000)
    np.testing.assert_array_equal(nearest(points, queries, 7), whole)


@pytest.mark.parametrize("seed", range(5))
def test_strangers_are_the_nearest_of_other_patients(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(60, size=250)
    points = rng.normal(size=(60, 2))[groups] + 0.01 * rng.normal(size=(250, 2))
    expected = [
        [row for row in ranking(points, point) if groups[row] != group][:7]
        for point, group in zip(points, groups, strict=True)
    ]
    np.testing.assert_array_equal(nearest_strangers(points, groups, 7), expected)


def test_too_few_strangers_shrink_every_neighbourhood():
    points = np.array([[0.0], [1.0], [2.0], [9.0]])
    assert nearest_strangers(points, np.array([0, 0, 0, 1]), 7).tolist() == [[3], [3], [3], [2]]
    assert nearest_strangers(points, np.zeros(4, int), 7).shape == (4, 0)
