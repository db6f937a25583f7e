"""Calling fitted methods, and checking what they return."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sonoselect.base.arrays import Array, Floats, Ints, Mask
from sonoselect.base.errors import PluginError
from sonoselect.base.method import Classifier, Selection, Selector
from sonoselect.features.scans import Scans, sample_name

TOLERANCE = 1e-4


@dataclass(frozen=True, eq=False)
class Output:
    """Any method's answer. `choice` and `weights` index a selector's candidates."""

    probabilities: Floats
    choice: Ints | None = None
    weights: Floats | None = None
    refer: Mask | None = None


def classify(classifier: Classifier, model: Any, scans: Scans, classes: int) -> Floats:
    return _shares(classifier.predict_proba(model, scans), scans, classes, "probabilities", "class")


def select(selector: Selector, model: Any, scans: Scans, candidates: Sequence[Floats]) -> Output:
    stacked = stack(candidates)
    answer = selector.select(model, scans, stacked)
    if not isinstance(answer, Selection):
        raise PluginError(
            f"select returned {type(answer).__name__}. Return a sonoselect.Selection."
        )
    count, choices, classes = stacked.shape
    refer = None if answer.refer is None else _per_scan(answer.refer, count, "refer", "b")
    weights = answer.weights
    if weights is not None:
        weights = _shares(weights, scans, choices, "weights", "classifier")
    if answer.choice is not None:
        choice = _per_scan(answer.choice, count, "choice", "iu")
        if len(bad := np.flatnonzero((choice < 0) | (choice >= choices))):
            raise PluginError(
                f'sample "{sample_name(scans, bad[0])}": chose classifier {choice[bad[0]]}. '
                f"Choose from 0 to {choices - 1}."
            )
        return Output(stacked[np.arange(count), choice], choice, weights, refer)
    if answer.probabilities is not None:
        blend = _shares(answer.probabilities, scans, classes, "probabilities", "class")
    elif weights is not None:
        blend = np.einsum("nk,nkc->nc", weights, stacked)
    else:
        raise PluginError("its Selection is empty. Give `choice`, `weights` or `probabilities`.")
    return Output(blend, None, weights, refer)


def stack(candidates: Sequence[Floats]) -> Floats:
    """Scans x classifiers x classes, locked, since other selectors get the same numbers."""
    stacked = np.stack(candidates, axis=1)
    stacked.flags.writeable = False
    return stacked


def _per_scan(values: Any, count: int, what: str, kinds: str) -> Array:
    array = np.asarray(values)
    if array.shape != (count,) or array.dtype.kind not in kinds:
        raise PluginError(
            f"`{what}` has shape {array.shape} and type {array.dtype}. Give one "
            f"{'boolean' if kinds == 'b' else 'integer'} for each of the {count} scans."
        )
    return array


def _shares(values: Any, scans: Scans, width: int, what: str, column: str) -> Floats:
    array = np.array(values, float)
    if array.shape != (len(scans), width):
        raise PluginError(
            f"its {what} have shape {array.shape}. Return {(len(scans), width)}: a row for each "
            f"scan and a column for each {column}."
        )
    faults = {
        "hold NaN or infinity. Look for a division by zero": ~np.isfinite(array).all(axis=1),
        "are not between 0 and 1. Apply a softmax to scores": (array < 0).any(axis=1),
        "do not sum to 1. Divide each row by its sum": abs(array.sum(axis=1) - 1) > TOLERANCE,
    }
    for fault, rows in faults.items():
        if rows.any():
            row = int(rows.argmax())
            raise PluginError(f'sample "{sample_name(scans, row)}": {what} {array[row]} {fault}.')
    return array
