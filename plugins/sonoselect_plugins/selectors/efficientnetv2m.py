"""The classifier-selection paper's selector."""

from typing import Any, Literal

import numpy as np
from pydantic import Field

from sonoselect import (
    Context,
    Extractor,
    Floats,
    Heatmap,
    Ints,
    Scans,
    Selection,
    Selector,
    classifier_errors,
)
from sonoselect_plugins.networks.cam import class_map
from sonoselect_plugins.networks.frozen import Activations
from sonoselect_plugins.networks.linear_head import fit_head, head_scores
from sonoselect_plugins.networks.training import Target, TrainingOptions, Tuner
from sonoselect_plugins.networks.tuning import Design

STARTS = {"last-stage": "stage6", "all": None}


class EfficientNetSelector(TrainingOptions, Selector):
    """EfficientNetV2M looks at the lesion and predicts which classifier will err least."""

    name = "efficientnetv2m"

    tune: Literal["head", "last-stage", "all"] = "head"
    """What is trained. "all" is the paper; the others run the frozen part once for each scan."""
    batch_size: int = Field(8, ge=1)
    """Scans in each step."""

    def needs(self) -> list[Extractor]:
        if self.tune == "head":
            return [self._last(pooled=True)]
        return self.frozen_part("efficientnetv2m", STARTS[self.tune])

    def is_slow(self) -> bool:
        return self.tune != "head"

    def fit(self, scans: Scans, probabilities: Floats, labels: Ints, context: Context) -> Any:
        better = classifier_errors(probabilities, labels).argmin(axis=1)
        count = probabilities.shape[1]
        if self.tune == "head":
            return fit_head(scans.tensor(self._last(pooled=True)), better, count, context)
        target = Target(np.eye(count, dtype=bool)[better], np.ones(len(scans)))
        return {"count": count, "weights": self._tuner(count).fit(scans, [target], context)}

    def select(self, model: Any, scans: Scans, probabilities: Floats) -> Selection:
        if self.tune == "head":
            scores = head_scores(model, scans.tensor(self._last(pooled=True)))
        else:
            scores = self._tuner(model["count"]).log_probabilities(model["weights"], scans)[0]
        return Selection(choice=scores.argmax(axis=1), weights=np.exp(scores))

    def attention(self, model: Any, scans: Scans) -> list[Heatmap]:
        if self.tune != "head":
            return self._tuner(model["count"]).attention(model["weights"], scans)
        maps = scans.tensor(self._last(pooled=False)).astype(np.float32)
        choices = head_scores(model, maps.mean(axis=(1, 2))).argmax(axis=1)
        leads = model["weights"] - model["weights"].mean(axis=1, keepdims=True)
        return [
            class_map(activations, leads[:, choice], self.box(scan))
            for activations, choice, scan in zip(maps, choices, scans, strict=True)
        ]

    def _last(self, pooled: bool) -> Activations:
        return Activations.of(self, "efficientnetv2m", "last", pooled=pooled)

    def _tuner(self, count: int) -> Tuner:
        start = STARTS[self.tune]
        design = Design("efficientnetv2m", self.weights, self.size, self.precision, start, (count,))
        return Tuner(self, design)
