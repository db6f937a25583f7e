"""Kernel ridge regression on all kinds of input at once, calibrated on left-out patients."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sonoselect import Array, Floats, Ints, Scans
from sonoselect_plugins.regression.logistic import fit_multinomial, fit_platt

RIDGE = 1.5
PROBABILITY_WEIGHT, DESCRIPTOR_WEIGHT = 0.1, 2.0  # In the kernel, where the activations have 1.
RBF_GAMMA = 0.2  # For the mean squared difference between two scans' descriptors.
# With interactions, part of the activations' weight moves into the radial kernel.
LINEAR_SHARE, INTERACTION_GAIN, ACTIVATION_GAMMA = 0.5, 2.0, 0.5
PART_SIZE, MOST_CALIBRATING = 4000, 4000  # In scans.
CHUNK = 1000


@dataclass(frozen=True, eq=False)
class Inputs:
    """Scans x columns, each centred: base probabilities, ranked descriptors, and activations."""

    probabilities: Floats
    descriptors: Floats
    activations: Array

    def take(self, rows: Ints) -> "Inputs":
        return Inputs(self.probabilities[rows], self.descriptors[rows], self.activations[rows])


def columns(scans: Scans, extractors: list[str]) -> Floats:
    """These extractors' columns side by side. There may be none."""
    return scans.features(*extractors).values if extractors else np.zeros((len(scans), 0))


def read_activations(scans: Scans, extractors: list[str]) -> Array:
    """As `columns`, in single precision: there are thousands for each scan."""
    blocks = [scans.tensor(name).reshape(len(scans), -1) for name in extractors]
    return np.hstack([np.zeros((len(scans), 0)), *blocks], dtype=np.float32)


def fit_scaling(activations: Array) -> dict[str, Array]:
    """The `mean` and `scale` that give the rows a mean squared length of 1."""
    deviations = activations.std(axis=0) + 1e-6
    return {"mean": activations.mean(axis=0), "scale": deviations * math.sqrt(len(deviations))}


def fit_kernel_ridges(
    experts: Sequence[Inputs],
    targets: Floats,
    labels: Ints,
    groups: Ints,
    interactions: bool = False,
) -> list[dict[str, Any]]:
    """A fit for each of the `experts`, which share their activations. `targets` is scans x classes.

    Beyond `PART_SIZE` scans, the patients are dealt into parts whose fits are averaged (divide and
    conquer), so that time grows in proportion to the scans and memory stays bounded.
    """
    centred = targets - targets.mean(axis=0)
    if targets.shape[1] == 2:
        centred = centred[:, 1]
    count = math.ceil(len(labels) / PART_SIZE)
    part_of = np.unique(groups, return_inverse=True)[1] % count
    parts = np.unique(part_of)
    calibrating = _some_of_each(labels, MOST_CALIBRATING)
    all_duals, all_held_out = np.zeros((2, len(experts), *centred.shape))
    for part in parts:
        rows, others = np.flatnonzero(part_of == part), calibrating[part_of[calibrating] != part]
        activations = experts[0].activations[rows].astype(np.float32, copy=False)
        products = activations @ activations.T
        for inputs, duals, held_out in zip(experts, all_duals, all_held_out, strict=True):
            own = Inputs(inputs.probabilities[rows], inputs.descriptors[rows], activations)
            root = _inverse_root(_kernel(own, products, interactions), RIDGE / len(parts))
            duals[rows] = root @ (root.T @ centred[rows].astype(root.dtype))
            held_out[rows] += centred[rows] - left_out(root, duals[rows], groups[rows])
            if len(others):
                state = _state(own, duals[rows], 0, interactions)
                held_out[others] += _scores(state, inputs.take(others))
    all_duals, scores = all_duals / len(parts), all_held_out[:, calibrating] / len(parts)
    return [
        _state(inputs, *_calibrated(duals, held_out, labels[calibrating]), interactions)
        for inputs, duals, held_out in zip(experts, all_duals, scores, strict=True)
    ]


def class_logits(state: dict[str, Any], inputs: Inputs) -> Floats:
    """Scans x classes, whose softmax is the probabilities."""
    scores = _scores(state, inputs)
    return scores if scores.ndim == 2 else np.stack([np.zeros(len(scores)), scores], axis=1)


def left_out(root: Array, duals: Floats, groups: Ints) -> Floats:
    """Each row's residual had its whole group been left out, without fitting again.

    `root @ root.T` is the inverse of the kernel with its ridge.
    """
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order, values = np.argsort(group, kind="stable"), duals.reshape(len(duals), -1)
    residuals = np.empty(values.shape)
    for size in np.unique(sizes):  # The groups of one size are solved at once.
        rows = order[sizes[group[order]] == size].reshape(-1, size)
        roots = root[rows]
        residuals[rows] = np.linalg.solve(roots @ roots.swapaxes(1, 2), values[rows])
    return residuals.reshape(duals.shape)


def _some_of_each(labels: Ints, most: int) -> Ints:
    """At most this many rows, with the classes in proportion."""
    return np.sort(np.argsort(labels, kind="stable")[:: math.ceil(len(labels) / most)])


def _calibrated(duals: Floats, held_out: Floats, labels: Ints) -> tuple[Floats, float | Floats]:
    """The duals and the intercept that give logits."""
    if held_out.ndim == 1:
        slope, intercept = fit_platt(held_out, labels == 1)
        return slope * duals, intercept
    matrix, intercepts = fit_multinomial(held_out, labels)
    return duals @ matrix, intercepts


def _kernel(inputs: Inputs, products: Array, interactions: bool) -> Array:
    """In single precision, which is twice as fast. Its rounding is far below the ridge."""
    descriptors = inputs.descriptors.astype(np.float32)
    probabilities = inputs.probabilities.astype(np.float32)
    kernel = _rbf_kernel(descriptors, descriptors, interactions)
    if interactions:
        kernel *= _interaction(products, inputs.activations, inputs.activations)
    kernel += _linear_weight(interactions) * products
    kernel += PROBABILITY_WEIGHT * probabilities @ probabilities.T
    return kernel


def _inverse_root(kernel: Array, ridge: float) -> Array:
    """The inverse of the Cholesky factor, in place of the kernel."""
    from scipy.linalg import cholesky, lapack

    kernel[np.diag_indices_from(kernel)] += ridge
    factor = cholesky(kernel.T, lower=True, overwrite_a=True, check_finite=False)
    return np.asarray(lapack.strtri(factor, lower=True, overwrite_c=True)[0].T)


def _state(
    inputs: Inputs, duals: Floats, intercept: float | Floats, interactions: bool
) -> dict[str, Any]:
    """The linear kernels become weights. The keys are those of saved models."""
    weights = inputs.activations.T @ duals.astype(inputs.activations.dtype)
    state = {
        "opinions": PROBABILITY_WEIGHT * inputs.probabilities.T @ duals,
        "activations": _linear_weight(interactions) * weights,
        "signs": inputs.descriptors,
        "duals": duals,
        "intercept": intercept,
    }
    if interactions:
        state["training_activations"] = inputs.activations.astype(np.float16)
    return state


def _scores(state: dict[str, Any], inputs: Inputs) -> Floats:
    interactions = "training_activations" in state
    scores = inputs.probabilities @ state["opinions"] + state["intercept"]
    for rows in _chunks(len(scores)):
        # In double precision, so that rounding does not make an answer depend on its batch.
        activations = inputs.activations[rows].astype(float)
        scores[rows] += activations @ state["activations"]
        for known in _chunks(len(state["duals"])):
            kernel = _rbf_kernel(inputs.descriptors[rows], state["signs"][known], interactions)
            if interactions:
                trained = state["training_activations"][known].astype(float)
                kernel *= _interaction(activations @ trained.T, activations, trained)
            scores[rows] += kernel @ state["duals"][known]
    return np.asarray(scores)


def _chunks(count: int) -> list[slice]:
    return [slice(start, start + CHUNK) for start in range(0, count, CHUNK)]


def _linear_weight(interactions: bool) -> float:
    return LINEAR_SHARE if interactions else 1


def _rbf_kernel(some: Array, others: Array, interactions: bool) -> Array:
    if not some.shape[1]:  # No descriptors: nothing to add, and nothing to multiply by.
        weight = DESCRIPTOR_WEIGHT if interactions else 0
        return np.full((len(some), len(others)), weight, some.dtype)
    kernel = _gaussian(some @ others.T, some, others, RBF_GAMMA / some.shape[1])
    return np.asarray(np.multiply(kernel, DESCRIPTOR_WEIGHT, out=kernel))


def _interaction(products: Array, some: Array, others: Array) -> Array:
    return INTERACTION_GAIN * _gaussian(products, some, others, ACTIVATION_GAMMA)


def _gaussian(products: Array, some: Array, others: Array, gamma: float) -> Array:
    """exp(-gamma x squared distance), from the rows' dot products."""
    exponents = 2 * gamma * products
    exponents -= gamma * np.einsum("ij,ij->i", some, some)[:, None]
    exponents -= gamma * np.einsum("ij,ij->i", others, others)
    return np.asarray(np.exp(exponents, out=exponents))
