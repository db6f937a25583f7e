"""The grey-level co-occurrence matrix (`cm`), symmetric, at distance 1."""

import numpy as np

from sonoselect import Floats
from sonoselect_plugins.radiomics.region import Region, entropy


def glcm(region: Region, merged: bool) -> dict[str, float]:
    """The mean over the four directions, or the features of their `merged` matrix."""
    size = region.level_count + 1  # Level 0 is the outside.
    rows = region.levels * size
    pairs = [np.bincount(rows + each, minlength=size**2) for each in region.neighbours[:4]]
    counts = np.reshape(pairs, (4, size, size))[:, 1:, 1:]
    counts = counts[counts.any(axis=(1, 2))]
    if not len(counts):  # No two pixels touch, so each stands as its own neighbour.
        counts = np.diag(np.bincount(region.levels)[1:])[None]
    if merged:
        counts = counts.sum(axis=0, keepdims=True)
    counts = counts + counts.mT
    features = _features(counts / counts.sum(axis=(1, 2), keepdims=True))
    return dict(zip(features, np.mean(list(features.values()), axis=1).tolist(), strict=True))


def _features(matrices: Floats) -> dict[str, Floats]:
    """Each feature for each of several symmetric matrices of shares."""
    count = matrices.shape[1]
    levels, gaps = np.arange(1.0, count + 1), np.arange(float(count))
    totals = np.arange(2.0, 2 * count + 1)
    i, j = np.indices((count, count)).reshape(2, -1)
    joint, marginal = matrices.reshape(len(matrices), -1), matrices.sum(axis=2)
    by_gap = np.array([np.bincount(np.abs(i - j), each) for each in joint])
    by_total = np.array([np.bincount(i + j, each) for each in joint])

    mean, mean_gap = marginal @ levels, by_gap @ gaps
    variance = np.vecdot(marginal, (levels - mean[:, None]) ** 2)
    spread = totals - 2 * mean[:, None]
    tendency, contrast = np.vecdot(by_total, spread**2), by_gap @ gaps**2
    covariance = (tendency - contrast) / 4
    joint_entropy, marginal_entropy = entropy(joint), entropy(marginal)
    # IBSI's HXY1 and HXY2 both equal twice the marginal entropy.
    information = np.maximum(2 * marginal_entropy - joint_entropy, 0)
    varies = np.count_nonzero(marginal, axis=1) > 1
    ones, zeros = np.ones(len(matrices)), np.zeros(len(matrices))
    return {
        "joint_max": joint.max(axis=1),
        "joint_avg": mean,
        "joint_var": variance,
        "joint_entr": joint_entropy,
        "diff_avg": mean_gap,
        "diff_var": np.vecdot(by_gap, (gaps - mean_gap[:, None]) ** 2),
        "diff_entr": entropy(by_gap),
        "sum_avg": 2 * mean,
        "sum_var": tendency,
        "sum_entr": entropy(by_total),
        "energy": np.vecdot(joint, joint),
        "contrast": contrast,
        "dissimilarity": mean_gap,
        "inv_diff": by_gap @ (1 / (1 + gaps)),
        "inv_diff_norm": by_gap @ (1 / (1 + gaps / count)),
        "inv_diff_mom": by_gap @ (1 / (1 + gaps**2)),
        "inv_diff_mom_norm": by_gap @ (1 / (1 + (gaps / count) ** 2)),
        "inv_var": by_gap[:, 1:] @ (1 / gaps[1:] ** 2),
        "corr": np.divide(covariance, variance, out=ones, where=varies),
        "auto_corr": covariance + mean**2,
        "clust_tend": tendency,
        "clust_shade": np.vecdot(by_total, spread**2 * spread),
        "clust_prom": np.vecdot(by_total, (spread**2) ** 2),
        "info_corr1": np.divide(-information, marginal_entropy, out=zeros, where=varies),
        "info_corr2": np.sqrt(1 - np.exp(-2 * information)),
    }
