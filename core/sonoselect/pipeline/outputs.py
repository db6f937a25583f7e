"""Calling fitted methods, and checking what they return."""

from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

from sonoselect.base.arrays import Array, Floats, Ints, Mask
from sonoselect.base.errors import PluginError
from sonoselect.base.method import Classifier, Selection, Selector
from sonoselect.base.scans import Scans, samples_of

TOLERANCE = 1e-4

_AsList = PlainSerializer(np.ndarray.tolist)
StoredFloats = Annotated[Floats, PlainValidator(partial(np.asarray, dtype=float)), _AsList]
StoredInts = Annotated[Ints, PlainValidator(partial(np.asarray, dtype=np.intp)), _AsList]
StoredMask = Annotated[Mask, PlainValidator(partial(np.asarray, dtype=bool)), _AsList]


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, ser_json_inf_nan="constants")


class EscalationRecord(Stored):
    """A selector's `Escalation`: the indices are those of its candidates."""

    cheap: StoredInts
    costly: StoredInts
    priority: StoredFloats
    asked: StoredMask


class Output(Stored):
    """Any method's answer, with NaN for a scan that it cannot answer.

    `choice` and `weights` index a selector's candidates.
    """

    probabilities: StoredFloats
    choice: StoredInts | None = None
    weights: StoredFloats | None = None
    refer: StoredMask | None = None
    escalation: EscalationRecord | None = None

    @property
    def answered(self) -> Mask:
        return np.asarray(np.isfinite(self.probabilities[:, 0]))


def classify(classifier: Classifier, model: Any, scans: Scans, classes: int) -> Floats:
    return _shares(classifier.predict_proba(model, scans), scans, classes, "probabilities", "class")


def as_offered(selector: Selector, candidates: Floats) -> Floats:
    """Scans x classifiers x classes as a selector gets them: locked, and with no gaps that it
    cannot handle. A classifier that did not answer agrees with the mean of the others."""
    missing = np.isnan(candidates)
    if missing.any() and not selector.accepts_missing:
        answers = np.count_nonzero(~missing, axis=1, keepdims=True)
        means = np.nansum(candidates, axis=1, keepdims=True) / np.maximum(answers, 1)
        candidates = np.where(missing, np.where(answers, means, 1 / missing.shape[2]), candidates)
    locked = candidates.view()
    locked.flags.writeable = False
    return locked


def select(selector: Selector, model: Any, scans: Scans, candidates: Floats) -> Output:
    """The selector's answer, from those of its classifiers that answered each scan."""
    offered, answered = as_offered(selector, candidates), np.isfinite(candidates[..., 0])
    answer = selector.select(model, scans, offered)
    if not isinstance(answer, Selection):
        raise PluginError(
            f"select returned {type(answer).__name__}. Return a sonoselect.Selection."
        )
    count, choices, classes = offered.shape
    choice, weights = None, answer.weights
    if weights is not None:
        weights = _among(answered, _shares(weights, scans, choices, "weights", "classifier"))
    if answer.choice is not None:
        choice = _choice(answer.choice, scans, offered, answered)
        probabilities = candidates[np.arange(count), choice]
    elif answer.probabilities is not None:
        probabilities = _shares(answer.probabilities, scans, classes, "probabilities", "class")
    elif weights is not None:
        probabilities = np.einsum("nk,nkc->nc", weights, np.nan_to_num(candidates))
    else:
        raise PluginError("its Selection is empty. Give `choice`, `weights` or `probabilities`.")
    probabilities[~answered.any(axis=1)] = np.nan
    return Output(
        probabilities=probabilities,
        choice=choice,
        weights=weights,
        refer=None if answer.refer is None else per_scan(answer.refer, count, "refer", "b"),
        escalation=answer.escalation and EscalationRecord(**vars(answer.escalation)),
    )


def per_scan(values: Any, count: int, what: str, kinds: str) -> Array:
    array = np.asarray(values)
    if array.shape != (count,) or array.dtype.kind not in kinds:
        raise PluginError(
            f"`{what}` has shape {array.shape} and type {array.dtype}. Give one "
            f"{'boolean' if kinds == 'b' else 'integer'} for each of the {count} scans."
        )
    return array


def _choice(given: Any, scans: Scans, offered: Floats, answered: Mask) -> Ints:
    """Where the chosen classifier did not answer, the one whose answer is nearest to that seen."""
    choice, rows = per_scan(given, len(scans), "choice", "iu"), np.arange(len(scans))
    if len(bad := np.flatnonzero((choice < 0) | (choice >= offered.shape[1]))):
        raise PluginError(
            f'sample "{samples_of(scans)[bad[0]].name}": chose classifier {choice[bad[0]]}. '
            f"Choose from 0 to {offered.shape[1] - 1}."
        )
    gaps = np.nansum(abs(offered - offered[rows, choice, None]), axis=2)
    return np.where(answered[rows, choice], choice, np.where(answered, gaps, np.inf).argmin(axis=1))


def _among(answered: Mask, weights: Floats) -> Floats:
    """The weights, shared out again wherever some fell on a classifier that did not answer."""
    kept = (weights + 1e-12) * answered + 1e-300
    shared = kept / kept.sum(axis=1, keepdims=True)
    return np.where(answered.all(axis=1, keepdims=True), weights, shared)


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
            name = samples_of(scans)[row].name
            raise PluginError(f'sample "{name}": {what} {array[row]} {fault}.')
    return array
