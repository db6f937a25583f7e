"""Kernel ridge regression on all kinds of input at once, calibrated on left-out patients."""

import math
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
PART_SIZE = 4000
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


def fit_kernel_ridge(
    inputs: Inputs, targets: Floats, labels: Ints, groups: Ints, interactions: bool = False
) -> dict[str, Any]:
    """`targets` is scans x classes.

    Beyond `PART_SIZE` scans, the patients are dealt into parts whose fits are averaged (divide and
    conquer), so that time grows in proportion to the scans and memory stays bounded.
    """
    two_classes = targets.shape[1] == 2
    centred = targets - targets.mean(axis=0)
    if two_classes:
        centred = centred[:, 1]
    count = math.ceil(len(labels) / PART_SIZE)
    part_of = np.unique(groups, return_inverse=True)[1] % count
    parts = np.unique(part_of)
    duals, held_out = np.zeros(centred.shape), np.zeros(centred.shape)
    for part in parts:
        rows, others = np.flatnonzero(part_of == part), np.flatnonzero(part_of != part)
        own = inputs.take(rows)
        inverse = _inverse_kernel(own, RIDGE / len(parts), interactions)
        duals[rows] = inverse @ centred[rows]
        held_out[rows] += centred[rows] - left_out(inverse, duals[rows], groups[rows])
        held_out[others] += _scores(_state(own, duals[rows], 0, interactions), inputs.take(others))
    duals, held_out = duals / len(parts), held_out / len(parts)
    if two_classes:
        slope, intercept = fit_platt(held_out, labels == 1)
        return _state(inputs, slope * duals, intercept, interactions)
    matrix, intercepts = fit_multinomial(held_out, labels)
    return _state(inputs, duals @ matrix, intercepts, interactions)


def class_logits(state: dict[str, Any], inputs: Inputs) -> Floats:
    """Scans x classes, whose softmax is the probabilities."""
    scores = _scores(state, inputs)
    return scores if scores.ndim == 2 else np.stack([np.zeros(len(scores)), scores], axis=1)


def left_out(inverse: Floats, duals: Floats, groups: Ints) -> Floats:
    """Each row's residual had its whole group been left out, without fitting again."""
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order, values = np.argsort(group, kind="stable"), duals.reshape(len(duals), -1)
    residuals = np.empty(values.shape)
    for size in np.unique(sizes):  # The groups of one size are solved at once.
        rows = order[sizes[group[order]] == size].reshape(-1, size)
        residuals[rows] = np.linalg.solve(inverse[rows[:, :, None], rows[:, None]], values[rows])
    return residuals.reshape(duals.shape)


def _inverse_kernel(inputs: Inputs, ridge: float, interactions: bool) -> Floats:
    from scipy.linalg import inv

    kernel = _rbf_kernel(inputs.descriptors, inputs.descriptors, interactions)
    products = inputs.activations @ inputs.activations.T
    if interactions:
        kernel *= _interaction(products, inputs.activations, inputs.activations)
    kernel += _linear_weight(interactions) * products
    kernel += PROBABILITY_WEIGHT * inputs.probabilities @ inputs.probabilities.T
    kernel[np.diag_indices_from(kernel)] += ridge
    return np.asarray(inv(kernel, overwrite_a=True, assume_a="pos"))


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


def _rbf_kernel(some: Floats, others: Floats, interactions: bool) -> Floats:
    if not some.shape[1]:  # No descriptors: nothing to add, and nothing to multiply by.
        return np.full((len(some), len(others)), DESCRIPTOR_WEIGHT if interactions else 0.0)
    return DESCRIPTOR_WEIGHT * _gaussian(some @ others.T, some, others, RBF_GAMMA / some.shape[1])


def _interaction(products: Array, some: Array, others: Array) -> Array:
    return INTERACTION_GAIN * _gaussian(products, some, others, ACTIVATION_GAMMA)


def _gaussian(products: Array, some: Array, others: Array, gamma: float) -> Array:
    """exp(-gamma x squared distance), from the rows' dot products."""
    exponents = 2 * gamma * products
    exponents -= gamma * np.einsum("ij,ij->i", some, some)[:, None]
    exponents -= gamma * np.einsum("ij,ij->i", others, others)
    return np.asarray(np.exp(exponents, out=exponents))
