"""One classifier for named features and a network's activations together."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from sonoselect import Array, Classifier, Context, Extractor, Floats, Ints, Scans
from sonoselect_plugins.regression.kernel_ridge import (
    Inputs,
    class_logits,
    columns,
    fit_kernel_ridges,
    fit_scaling,
    read_activations,
)
from sonoselect_plugins.regression.ranks import fit_ranks, normal_scores
from sonoselect_plugins.regression.targets import soft_targets


class KernelRidge(Classifier):
    """Kernel ridge regression, radial in named features and linear in activations; calibrated."""

    name = "kernel-ridge"

    features: list[str] = ["outline", "margin", "echo"]
    """Extractors of named features."""
    activations: list[str] = []
    """Extractors of a network's activations, such as "dinov2"."""
    interactions: bool = False
    """Let the activations enter the radial kernel too. The model then holds them for each scan."""
    birads_weight: float = Field(0.3, ge=0, le=1)
    """How far training labels move towards the cancer rate of their BI-RADS category, if any."""

    @model_validator(mode="after")
    def _reads_something(self) -> Self:
        if not self.needs():
            raise ValueError("it reads nothing. Name an extractor in `features` or `activations`.")
        return self

    def needs(self) -> Sequence[str | Extractor]:
        return [*self.features, *self.activations]

    def fit(self, scans: Scans, labels: Ints, context: Context) -> Any:
        values, activations = self._read(scans)
        model: dict[str, Any] = {"ranks": fit_ranks(values), **fit_scaling(activations)}
        targets = soft_targets(labels, context, self.birads_weight)
        inputs = _inputs(model, values, activations)
        (ridge,) = fit_kernel_ridges([inputs], targets, labels, context.groups, self.interactions)
        return model | {"ridge": ridge}

    def predict_proba(self, model: Any, scans: Scans) -> Floats:
        from scipy.special import softmax

        logits = class_logits(model["ridge"], _inputs(model, *self._read(scans)))
        return np.asarray(softmax(logits, axis=1))

    def _read(self, scans: Scans) -> tuple[Floats, Array]:
        return columns(scans, self.features), read_activations(scans, self.activations)


def _inputs(model: Any, values: Floats, activations: Array) -> Inputs:
    scaled = (activations - model["mean"]) / model["scale"]
    return Inputs(np.zeros((len(values), 0)), normal_scores(model["ranks"], values), scaled)
