"""The multi-task paper's classifier."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from pydantic import Field

from sonoselect import Classifier, Context, Extractor, Floats, Heatmap, Ints, Scans
from sonoselect_plugins.networks.training import Target, TrainingOptions, Tuner
from sonoselect_plugins.networks.tuning import Design

CATEGORIES = ("1", "2", "3", "4a", "4b", "4c", "5", "6")
STARTS = {"head": "last", "last-block": "stage4", "last-stage": "stage4", "all": None}


class Vgg16Multitask(TrainingOptions, Classifier):
    """VGG16 with one head for the diagnosis and another, as a training aid, for BI-RADS."""

    name = "vgg16-multitask"

    birads_weight: float = Field(0.5, ge=0)
    """The weight of the BI-RADS loss. 0 is the paper's baseline."""
    tune: Literal["head", "last-block", "last-stage", "all"] = "last-block"
    """What is trained. "all" is the paper; "last-stage" is another name for "last-block"."""
    pretrained_share: float = Field(0.5, gt=0, le=1)
    """The share of the learning rate for pretrained layers. At 1 they soon overfit small sets."""
    schedule: Literal["constant", "cosine"] = "cosine"
    """With "cosine", the rate rises through the first epoch and falls to 0 by the last."""
    epochs: int = Field(10, ge=1)
    """The most that are run."""
    patience: int = Field(4, ge=1)
    """Stop after this many epochs with no lower loss on held-out training patients."""
    shift: float = Field(0.2, ge=0, le=0.5)
    """In training, cached activations roll sideways by up to this share, and half as far down."""
    dense_units: int = Field(256, ge=1, le=4096)
    """The width of the diagnosis head's hidden layer."""
    dropout: float = Field(0.3, ge=0, lt=1)
    """Before and after that layer."""
    region: Literal["lesion", "whole"] = "whole"
    """The mask's box and a margin, stretched to a square; or the whole scan, padded to one."""
    size: int = Field(224, ge=32, le=1024, multiple_of=32)
    """The side of the network's input, in pixels."""
    copies: int = Field(2, ge=0, le=20)
    """Augmented copies of each scan. With all layers tuned, any above 0 means one each epoch."""

    def needs(self) -> list[Extractor]:
        return self._tuner(2).needs()

    def needs_birads(self) -> bool:
        return self.birads_weight > 0

    def is_slow(self) -> bool:
        return True

    def fit(self, scans: Scans, labels: Ints, context: Context) -> Any:
        count = len(context.classes)
        balance = len(labels) / (count * np.bincount(labels)[labels])
        diagnosis = Target(np.eye(count, dtype=bool)[labels], balance)
        birads = birads_target(context.birads, self.birads_weight)
        return {
            "count": count,
            "knows_birads": bool(birads.share.any()),
            "knows_subcategories": any(len(given or "") > 1 for given in context.birads),
            "weights": self._tuner(count).fit(scans, [diagnosis, birads], context),
        }

    def predict_proba(self, model: Any, scans: Scans) -> Floats:
        return self._probabilities(model, scans)[0]

    def predict_birads(self, model: Any, scans: Scans) -> list[str] | None:
        if not model["knows_birads"]:
            return None
        fine = self._probabilities(model, scans)[1]
        same_digit = np.array([[a[0] == b[0] for a in CATEGORIES] for b in CATEGORIES])
        totals = fine @ same_digit
        likeliest = np.where(same_digit[totals.argmax(axis=1)], fine, -1).argmax(axis=1)
        return [CATEGORIES[i][: 2 if model["knows_subcategories"] else 1] for i in likeliest]

    def attention(self, model: Any, scans: Scans) -> list[Heatmap]:
        return self._tuner(model["count"]).attention(model["weights"], scans)

    def _probabilities(self, model: Any, scans: Scans) -> list[Floats]:
        heads = self._tuner(model["count"]).log_probabilities(model["weights"], scans)
        return [np.exp(head) for head in heads]

    def _tuner(self, count: int) -> Tuner:
        heads, start = (count, len(CATEGORIES)), STARTS[self.tune]
        design = Design(
            "vgg16",
            self.weights,
            self.size,
            self.precision,
            start,
            heads,
            self.dense_units,
            self.dropout,
        )
        return Tuner(self, design)


def birads_target(birads: Sequence[str | None], weight: float) -> Target:
    """A plain 4 allows 4a, 4b and 4c. No category, or 0 (incomplete), adds nothing to the loss."""
    allowed = np.array([[name.startswith(given or "?") for name in CATEGORIES] for given in birads])
    known = np.asarray(allowed.any(axis=1))
    return Target(allowed | ~known[:, None], known.astype(float) * weight)
