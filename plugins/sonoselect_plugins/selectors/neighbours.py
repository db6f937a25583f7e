"""The neighbourhood search that all dynamic selectors share.

It is exact. Of equally distant points the earlier comes first, so no query's neighbours depend on
the other queries.
"""

import numpy as np

from sonoselect import Floats, Ints

TREE_DIMENSIONS = 5
"""Above this, a k-d tree visits so many points that a matrix product is quicker."""
TREE_QUERIES = 200
"""Below this, building the tree costs more than it saves."""
CELLS = 1 << 20
"""Numbers in the largest temporary array."""
BUNDLES = 128


def nearest(points: Floats, queries: Floats, k: int) -> Ints:
    """The rows of each query's `k` nearest points by Euclidean distance, nearest first.

    >>> nearest(np.array([[0.0], [5.0], [2.0]]), np.array([[4.0]]), 2)
    array([[1, 2]])
    """
    k = min(k, len(points))
    if points.shape[1] > TREE_DIMENSIONS or len(queries) < TREE_QUERIES:
        return _by_product(points, queries, k)

    from scipy.spatial import cKDTree

    tree = cKDTree(points, balanced_tree=False, compact_nodes=False)
    distances, found = tree.query(queries, k + 1)
    rows: Ints = found[:, :k]
    # The tree orders ties, and what rounding may turn into ties, in a way of its own.
    tied = (distances[:, 1:] <= distances[:, :-1] * (1 + 1e-12)).any(axis=1)
    rows[tied] = _by_product(points, queries[tied], k)
    return rows


def nearest_strangers(points: Floats, groups: Ints, k: int) -> Ints:
    """For each point, its `k` nearest in other groups; fewer for all if any has fewer."""
    largest = int(np.unique(groups, return_counts=True)[1].max())
    rows = nearest(points, points, k + largest)
    others = groups[rows] != groups[:, None]
    k = rows.shape[1] - largest
    return np.asarray(rows[others & (others.cumsum(axis=1) <= k)]).reshape(len(points), k)


def _by_product(points: Floats, queries: Floats, k: int) -> Ints:
    """Shortlist in single precision, with room for its rounding, then rank in double."""
    rows = np.empty((len(queries), k), np.intp)
    if not len(queries):
        return rows
    count, width = points.shape
    # |p - q|^2 / 2 = |p|^2 / 2 - p.q + a constant of q, which one product gives for all pairs.
    right = np.empty((count, width + 1), np.float32)
    right[:, :-1] = points
    right[:, -1] = np.einsum("ij,ij->i", right[:, :-1], right[:, :-1]) / 2
    left = np.ones((len(queries), width + 1), np.float32)
    left[:, :-1] = -queries
    reach = np.sqrt(2 * right[:, -1].max())
    lengths = np.sqrt(np.einsum("ij,ij->i", queries, queries))
    single = np.finfo(np.float32)
    slack = (width + 4) * (single.eps * reach * (reach + lengths) + single.tiny)

    bundles = min(count, max(BUNDLES, 4 * k))
    step = max(CELLS // count, 32)
    buffer = np.empty((min(step, len(queries)), count), np.float32)
    for start in range(0, len(queries), step):
        part = slice(start, start + step)
        scores = np.matmul(left[part], right.T, out=buffer[: len(left[part])])
        # The k-th of the bundles' minima is at least the k-th of all, and far cheaper to find.
        bundled = scores[:, : count - count % bundles].reshape(len(scores), -1, bundles)
        bound = np.partition(bundled.min(axis=1), k - 1, axis=1)[:, k - 1] + slack[part]
        query, point = np.divmod(np.flatnonzero(scores <= bound.astype(np.float32)[:, None]), count)
        rows[part] = _ranked(points, queries[part], query, point, k)
    return rows


def _ranked(points: Floats, queries: Floats, query: Ints, point: Ints, k: int) -> Ints:
    """Each query's `k` nearest among (query, point) pairs, which come in ascending order."""
    distances = np.empty(len(query))
    step = max(CELLS // 32 // points.shape[1], 1)
    for start in range(0, len(query), step):
        part = slice(start, start + step)
        gaps = points.take(point[part], axis=0)
        gaps -= queries.take(query[part], axis=0)
        distances[part] = np.einsum("ij,ij->i", gaps, gaps)
    firsts = np.searchsorted(query, np.arange(len(queries)))
    place = np.arange(len(query)) - firsts[query]
    table = np.full((len(queries), place.max() + 1), np.inf)
    table[query, place] = distances
    return np.asarray(point[firsts[:, None] + table.argsort(axis=1, kind="stable")[:, :k]])
