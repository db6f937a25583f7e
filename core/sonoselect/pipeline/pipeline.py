"""Fitted methods answering together: classifiers first, then the selectors that need them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sonoselect.base.arrays import Floats
from sonoselect.base.errors import blame
from sonoselect.base.method import Classifier, Selector
from sonoselect.base.scores import malignancy_auc
from sonoselect.config.methods import Plan, Variant
from sonoselect.features.scans import Scans
from sonoselect.pipeline.fitting import Fitted, Training
from sonoselect.pipeline.outputs import Output, classify, select


@dataclass(frozen=True, eq=False)
class Member:
    """A fitted variant, with the threshold and the AUC that its training data gave."""

    variant: Variant
    model: Any
    threshold: float
    inner_auc: float


@dataclass(frozen=True, eq=False)
class Panel:
    """`points` names each method's variant: the one that was best on inner folds."""

    members: Mapping[str, Member]
    points: Mapping[str, str]
    classes: tuple[str, ...]

    def answer(self, scans: Callable[[Variant], Scans]) -> dict[str, Output]:
        outputs: dict[str, Output] = {}
        for name, member in self.members.items():
            method, seen = member.variant.component, scans(member.variant)
            with blame(f'{method.kind} "{name}"'):
                if isinstance(method, Classifier):
                    outputs[name] = Output(classify(method, member.model, seen, len(self.classes)))
                else:
                    assert isinstance(method, Selector)
                    candidates = [outputs[each].probabilities for each in member.variant.candidates]
                    outputs[name] = select(method, member.model, seen, candidates)
        return outputs


def convene(
    plan: Plan, fitted: Mapping[str, Fitted], training: Training, sensitivity: float
) -> Panel:
    classes, members = training.context.classes, {}
    for name, each in fitted.items():
        labels = training.labels[each.rows]
        threshold = threshold_for(each.inner[labels == len(classes) - 1, -1], sensitivity)
        members[name] = Member(
            each.variant, each.model, threshold, malignancy_auc(each.inner, labels)
        )
    points = {
        method: max(variants, key=lambda v: np.nan_to_num(members[v.name].inner_auc)).name
        for method, variants in plan.methods().items()
    }
    return Panel(members, points, classes)


def threshold_for(malignant_scores: Floats, sensitivity: float) -> float:
    """The highest threshold that a new malignant scan reaches with at least that probability.

    A new score falls below the k-th lowest of n with probability k / (n + 1). With too few scans
    for any k, it is the lowest.
    """
    if not len(malignant_scores):
        return 0.0
    rank = math.floor((1 - sensitivity) * (len(malignant_scores) + 1) + 1e-9)
    return float(np.sort(malignant_scores)[min(max(rank, 1), len(malignant_scores)) - 1])
