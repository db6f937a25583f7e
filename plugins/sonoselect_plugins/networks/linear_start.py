"""A linear classifier on a flattened map, solved exactly, as the start and end of fine-tuning.

With a free weight for each place and channel it would learn where the training lesions were. So
its weights change smoothly from place to place, and are the same left and right.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from sonoselect import Array, Floats

# Lengths are shares of the map's side, as (down, across).
SMOOTHNESS = 0.26
USUAL_PLACE, USUAL_SPREAD = (0.31, 0.5), (0.29, 0.36)  # Of a lesion in a whole scan.
WEAKEST_PATTERN = 0.05
BIAS_PENALTY = 0.01  # Keeps the score of a class that never occurs finite.


def patterns(side: int, centred: bool) -> Array:
    """Side x side x patterns: the weights over places of which each channel's are a mixture.

    `centred` favours the place in which sonographers put a lesion.
    """
    places = (np.arange(side) + 0.5) / side
    strengths, shapes = np.linalg.eigh(
        np.exp(-(((places - places[:, None]) / SMOOTHNESS) ** 2) / 2)
    )
    down = (shapes * np.sqrt(abs(strengths)))[:, strengths > WEAKEST_PATTERN * strengths.max()]
    across = down[:, np.isclose(down, down[::-1]).all(axis=0)]
    result = np.einsum("ia,jb->ijab", down, across).reshape(side, side, -1) / side**2
    if centred:
        gaps = (places[:, None] - USUAL_PLACE) / USUAL_SPREAD
        envelope = np.outer(*np.exp(-(gaps**2) / 2).T)
        result *= envelope[..., None] / np.sqrt(np.mean(envelope**2))
    return np.asarray(result, np.float32)


@dataclass(frozen=True, eq=False)
class LinearProblem:
    """`features` is scans x (patterns x channels): centred on `mean`, after division by `scale`."""

    patterns: Array
    features: Array
    mean: Array
    scale: Array

    @classmethod
    def of(cls, batches: Iterable[Array], centred: bool) -> "LinearProblem":
        """Each batch is scans x side x side x channels."""
        projected, pooled = [], []
        for maps in batches:
            basis = patterns(maps.shape[1], centred)
            projected.append(np.einsum("nijc,ijp->npc", maps, basis, optimize=True))
            pooled.append(maps.mean(axis=(1, 2)))
        # Plain standardising would blow up the channels that are almost always silent.
        deviations = np.concatenate(pooled).std(axis=0)
        scale = deviations + deviations.mean() + np.float32(1e-6)
        features = np.concatenate(projected)
        features /= scale
        features = features.reshape(len(features), -1)
        features -= (mean := features.mean(axis=0))
        return cls(basis, features, mean, scale)

    def solve(self, allowed: Array, counts: Floats, penalty: float) -> tuple[Array, Array, float]:
        """Softmax regression: the kernel on the flattened map, the bias and the mean loss.

        `allowed` holds the classes that are right for each scan, and `counts` its weight.
        """
        from scipy.optimize import minimize
        from scipy.special import log_softmax, logsumexp

        shape = (self.features.shape[1] + 1, allowed.shape[1])
        penalties = np.append(np.full(shape[0] - 1, penalty), BIAS_PENALTY)[:, None]

        def loss_and_slope(weights: Floats) -> tuple[float, Floats]:
            logs = log_softmax(
                self.features @ weights[:-1].astype(np.float32) + weights[-1], axis=1
            )
            right = logsumexp(logs, axis=1, b=allowed, keepdims=True)
            errors = (np.exp(logs) - np.exp(np.where(allowed, logs - right, -np.inf))).T * counts
            slope = np.hstack([errors.astype(np.float32) @ self.features, errors.sum(1)[:, None]])
            return float(-counts @ right[:, 0]), slope.T

        def objective(flat: Floats) -> tuple[float, Floats]:
            loss, slope = loss_and_slope(weights := flat.reshape(shape))
            return loss + (penalties * weights**2).sum() / 2, (slope + penalties * weights).ravel()

        found = minimize(objective, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", tol=1e-6)
        weights = found.x.reshape(shape)
        by_pattern = weights[:-1].reshape(-1, len(self.scale), shape[1]) / self.scale[:, None]
        kernel = np.einsum("ijp,pck->ijck", self.patterns, by_pattern).reshape(-1, shape[1])
        loss = loss_and_slope(weights)[0] / max(counts.sum(), 1)
        return kernel, weights[-1] - self.mean @ weights[:-1], loss
