"""A cheap classifier for most scans, and a costly one where it is likely to change the answer."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field

from sonoselect import (
    Context,
    Escalation,
    Extractor,
    Floats,
    Ints,
    Scans,
    Selection,
    Selector,
    SonoselectError,
    best_classifier,
    suggest,
)
from sonoselect_plugins.regression.kernel_ridge import columns
from sonoselect_plugins.regression.ranks import fit_ranks, normal_scores

PENALTY = 0.05
SMALLEST_CHANGE = 1e-9


class Cascade(Selector):
    """Spends a budget of costly answers on the scans whose cheap answer they would change most.

    The cost may be a reader's mask, an RF acquisition or anything else that a classifier needs.
    Where a wanted costly answer is missing, the cheap one stands and the scan is referred.
    """

    name = "cascade"
    accepts_missing = True

    costly: list[str] | None = Field(None, min_length=1)
    """The costly classifiers; by default the last one. All others are cheap. Of each sort, the one
    with the best AUC on the training data answers."""
    budget: float = Field(1 / 3, ge=0, le=1)
    """The share of the training scans for which it would ask. New scans get the same threshold."""
    cues: list[str] = []
    """Extractors that cost nothing and tell when to ask, such as "segmentation"."""

    def needs(self) -> Sequence[str | Extractor]:
        return self.cues

    def fit(self, scans: Scans, probabilities: Floats, labels: Ints, context: Context) -> Any:
        from sklearn.linear_model import PoissonRegressor

        cheap, costly = self._sorted(context.classifiers)
        answered = ~np.isnan(probabilities).any(axis=(1, 2))
        if not answered.any():
            raise SonoselectError(
                "no training scan has an answer from every classifier, so it cannot learn when to "
                "ask. Give some training scans what the costly classifier needs."
            )
        known = probabilities[answered]
        model: dict[str, Any] = {
            "all_cheap": cheap,
            "cheap": cheap[best_classifier(known[:, cheap], labels[answered])],
            "costly": costly[best_classifier(known[:, costly], labels[answered])],
            "prior": (np.bincount(labels, minlength=len(context.classes)) + 1) / len(labels),
            "ranks": fit_ranks(columns(scans, self.cues)),
        }
        known = _balanced(model, known)
        change = ((known[:, model["costly"]] - known[:, model["cheap"]]) ** 2).sum(axis=1)
        change += SMALLEST_CHANGE
        inputs = self._inputs(model, scans, probabilities)
        regression = PoissonRegressor(alpha=PENALTY, solver="newton-cholesky")
        model["weights"] = regression.fit(inputs[answered], change / change.mean()).coef_
        model["threshold"] = _threshold(inputs @ model["weights"], self.budget)
        return model

    def select(self, model: Any, scans: Scans, probabilities: Floats) -> Selection:
        priority = self._inputs(model, scans, probabilities) @ model["weights"]
        cheap, costly = (np.full(len(scans), model[sort]) for sort in ("cheap", "costly"))
        has_answer = ~np.isnan(probabilities[:, :, 0])
        # A scan with no cheap answer has to ask, whatever the budget.
        needs_costly = ~has_answer[:, model["cheap"]]
        asked = (priority > model["threshold"]) | needs_costly
        granted = asked & has_answer[:, model["costly"]]
        return Selection(
            choice=np.where(granted, costly, cheap),
            refer=asked & ~granted,
            escalation=Escalation(cheap, costly, priority, asked),
        )

    def _sorted(self, names: Sequence[str]) -> tuple[list[int], list[int]]:
        """The indices of the cheap classifiers and of the costly ones."""
        costly = self.costly or names[-1:]
        if unknown := [name for name in costly if name not in names]:
            raise SonoselectError(
                f'`costly`: it has no classifier "{unknown[0]}". {suggest(unknown[0], names)}'
            )
        cheap = [index for index, name in enumerate(names) if name not in costly]
        if not cheap:
            raise SonoselectError("it has no cheap classifier. Add one that is not in `costly`.")
        return cheap, [names.index(name) for name in costly]

    def _inputs(self, model: Any, scans: Scans, probabilities: Floats) -> Floats:
        """All that is known before asking. No costly classifier's answer is among it."""
        probabilities = _balanced(model, probabilities)
        even = 1 / probabilities.shape[2]
        answer = np.nan_to_num(probabilities[:, model["cheap"]], nan=even)
        all_cheap = np.nan_to_num(probabilities[:, model["all_cheap"]], nan=even)
        uncertainty = np.log(1 - (answer**2).sum(axis=1) + 1e-6)
        disagreement = np.abs(all_cheap - answer[:, None]).sum(axis=2).mean(axis=1)
        cues = normal_scores(model["ranks"], columns(scans, self.cues))
        return np.column_stack([uncertainty, disagreement, answer[:, -1], cues])


def _balanced(model: Any, probabilities: Floats) -> Floats:
    """As if all classes were equally common: that is where a change moves the AUC most."""
    shares = probabilities / model["prior"]
    return np.asarray(shares / shares.sum(axis=2, keepdims=True))


def _threshold(priority: Floats, budget: float) -> float:
    """Budgets of 0 and 1 hold for new scans too, however far out their priority lies."""
    if budget in (0, 1):
        return float(np.finfo(float).min if budget else np.finfo(float).max)
    return float(np.quantile(priority, 1 - budget))
