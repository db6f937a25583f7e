"""Kernel ridge regression on all the evidence at once, calibrated on left-out patients."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sonoselect import Array, Floats, Ints, Mask
from sonoselect_plugins.regression.logistic import (
    fit_platt,
)

RIDGE = 1.5
OPINIONS, SIGNS = 0.1, 2.0  # Their weights in the kernel, in which the activations have 1.
REACH = 0.2


@dataclass(frozen=True, eq=False)
class Evidence:
    """Scans x columns, each centred: probabilities, ranks of named features, and activations."""

    opinions: Floats
    signs: Floats
    activations: Array


def fit_expert(
    evidence: Evidence, gram: Array, targets: Floats, positive: Mask, groups: Ints
) -> dict[str, Any]:
    """`gram` holds the products of the activations, which several experts can share."""
    from scipy.linalg import inv

    kernel = gram + OPINIONS * evidence.opinions @ evidence.opinions.T
    kernel += _rbf_kernel(evidence.signs, evidence.signs)
    kernel[np.diag_indices_from(kernel)] += RIDGE
    inverse = inv(kernel, overwrite_a=True, assume_a="pos")
    centred = targets - targets.mean()
    duals = inverse @ centred
    slope, intercept = fit_platt(centred - left_out(inverse, duals, groups), positive)
    duals *= slope
    return {
        "opinions": OPINIONS * duals @ evidence.opinions,
        "activations": duals @ evidence.activations,
        "signs": evidence.signs,
        "duals": duals,
        "intercept": intercept,
    }


def expert_logits(expert: dict[str, Any], evidence: Evidence) -> Floats:
    return np.asarray(
        evidence.opinions @ expert["opinions"]
        + evidence.activations @ expert["activations"]
        + _rbf_kernel(evidence.signs, expert["signs"]) @ expert["duals"]
        + expert["intercept"]
    )


def left_out(inverse: Floats, duals: Floats, groups: Ints) -> Floats:
    """Each row's residual had its whole group been left out, without fitting again."""
    residuals = np.empty(len(duals))
    for group in np.unique(groups):
        rows = np.flatnonzero(groups == group)
        residuals[rows] = np.linalg.solve(inverse[rows[:, None], rows], duals[rows])
    return residuals


def _rbf_kernel(some: Floats, others: Floats) -> Floats:
    if not some.shape[1]:
        return np.zeros((len(some), len(others)))
    scale = REACH / some.shape[1]
    exponents = 2 * scale * some @ others.T
    exponents -= scale * (some**2).sum(axis=1)[:, None]
    exponents -= scale * (others**2).sum(axis=1)
    return np.asarray(SIGNS * np.exp(exponents, out=exponents))
