"""The multi-task paper's classifier."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from pydantic import Field

from sonoselect import Classifier, Context, Extractor, Floats, Heatmap, Ints, Scans, SonoselectError
from sonoselect_plugins.networks.linear_start import LinearProblem
from sonoselect_plugins.networks.training import Target, TrainingOptions, Tuner
from sonoselect_plugins.networks.tuning import Design, Tunable
from sonoselect_plugins.networks.vgg import bypass_last_block

CATEGORIES = ("1", "2", "3", "4a", "4b", "4c", "5", "6")
STARTS = {"head": "last", "last-block": "stage4", "last-stage": "stage4", "all": None}


class Vgg16Multitask(TrainingOptions, Classifier):
    """VGG16 with one head for the diagnosis and another, as a training aid, for BI-RADS."""

    name = "vgg16-multitask"

    birads_weight: float = Field(0.5, ge=0)
    """The weight of the BI-RADS loss. 0 is the paper's baseline."""
    tune: Literal["head", "last-block", "last-stage", "all"] = "last-block"
    """What is trained. "all" is the paper; "last-stage" is another name for "last-block"."""
    imagenet_share: float = Field(0.2, ge=0, le=1)
    """How much of the last block starts as ImageNet's; the rest passes its input on. 1 is the
    paper, and is what "head" always has."""
    penalty: float = Field(10, gt=0)
    """The strength of the L2 penalty on the linear solution with which the heads start and end."""
    pretrained_share: float = Field(0.5, gt=0, le=1)
    """The share of the learning rate for pretrained layers. At 1 they soon overfit small sets."""
    schedule: Literal["constant", "cosine"] = "cosine"
    """With "cosine", the rate rises through the first epoch and falls to 0 by the last."""
    epochs: int = Field(4, ge=0)
    """The most that are run. With 0, or with "head", the model is the linear solution."""
    patience: int = Field(4, ge=1)
    """Stop after this many epochs with no lower loss on held-out training patients."""
    shift: float = Field(0.15, ge=0, le=0.5)
    """In training, cached activations roll sideways by up to this share, and half as far down."""
    dense_units: int = Field(256, ge=1, le=4096)
    """The width of the diagnosis head's hidden layer."""
    dropout: float = Field(0.3, ge=0, lt=1)
    """Before and after that layer."""
    region: Literal["lesion", "whole"] = "whole"
    """The mask's box and a margin, stretched to a square; or the whole scan, padded to one."""
    size: int = Field(224, ge=32, le=1024, multiple_of=32)
    """The side of the network's input, in pixels."""
    copies: int = Field(1, ge=0, le=20)
    """Augmented copies of each scan, beside its mirror image. With all layers tuned, any above 0
    means new ones each epoch."""

    def needs(self) -> list[Extractor]:
        return self.frozen_part("vgg16", STARTS[self.tune])

    def needs_birads(self) -> bool:
        return self.birads_weight > 0

    def is_slow(self) -> bool:
        return True

    def fit(self, scans: Scans, labels: Ints, context: Context) -> Any:
        classes, targets = context.classes, self._targets(labels, context)
        if self.dense_units < 2 * len(classes):
            raise SonoselectError(f"set `dense_units` to at least {2 * len(classes)}, two a class.")
        model = {
            "count": len(classes),
            "mirrored": True,
            "no_lesion": classes.index(context.no_lesion) if context.no_lesion in classes else None,
            "knows_birads": bool(targets[1].share.any()),
            "knows_subcategories": any(len(given or "") > 1 for given in context.birads),
        }
        tuner = self._tuner(model)

        def start(network: Tunable, rows: Ints) -> float:
            if self.tune != "head":
                bypass_last_block(network.model, self.imagenet_share)
            return self._solve_heads(tuner, network, scans, targets, rows)

        return model | {"weights": tuner.fit(scans, targets, context, start)}

    def refit(self, model: Any, scans: Scans, labels: Ints, context: Context) -> Any:
        """The heads are solved again, on the tuned layers and with the validation scans."""
        tuner, targets = self._tuner(model), self._targets(labels, context)
        network = tuner.loaded(model["weights"])
        self._solve_heads(tuner, network, scans, targets, np.arange(len(scans)))
        return model | {"weights": network.weights()}

    def upgrade(self, model: Any) -> Any:
        """Models of format 1 never saw mirror images, and map their predicted class."""
        return {"mirrored": False, "no_lesion": None} | model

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
        return self._tuner(model).attention(model["weights"], scans, model["no_lesion"])

    def _probabilities(self, model: Any, scans: Scans) -> list[Floats]:
        heads = self._tuner(model).log_probabilities(model["weights"], scans)
        return [np.exp(head) for head in heads]

    def _targets(self, labels: Ints, context: Context) -> list[Target]:
        diagnosis = Target(np.eye(len(context.classes), dtype=bool)[labels], np.ones(len(labels)))
        return [diagnosis, birads_target(context.birads, self.birads_weight)]

    def _solve_heads(
        self, tuner: Tuner, network: Tunable, scans: Scans, targets: Sequence[Target], rows: Ints
    ) -> float:
        """Set each head to its linear solution for these rows, and return the training loss."""
        views = tuner.views(scans.take(rows))
        maps = (network.maps(batch) for view in views for batch in tuner.batches(view))
        problem = LinearProblem.of(maps, centred=self.region == "whole")
        rows, total = np.tile(rows, len(views)), 0.0
        for index, target in enumerate(targets):
            counts = (target.share[rows] > 0) / len(views)
            kernel, bias, loss = problem.solve(target.allowed[rows], counts, self.penalty)
            network.set_head(index, kernel, bias)
            total += loss * target.share[rows].mean()
        return total

    def _tuner(self, model: Any) -> Tuner:
        heads, start = (model["count"], len(CATEGORIES)), STARTS[self.tune]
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
        options = self.model_copy(update={"epochs": 0}) if self.tune == "head" else self
        return Tuner(options, design, model["mirrored"])


def birads_target(birads: Sequence[str | None], weight: float) -> Target:
    """A plain 4 allows 4a, 4b and 4c. No category, or 0 (incomplete), adds nothing to the loss."""
    allowed = np.array([[name.startswith(given or "?") for name in CATEGORIES] for given in birads])
    known = np.asarray(allowed.any(axis=1))
    return Target(allowed | ~known[:, None], known.astype(float) * weight)
