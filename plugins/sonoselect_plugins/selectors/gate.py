"""A selector that knows when a mask cannot be trusted."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from pydantic import Field

from sonoselect import Context, Extractor, Floats, Ints, Scans, Selection, Selector
from sonoselect_plugins.descriptors.redrawing import Redraw, Restyle
from sonoselect_plugins.regression.kernel_ridge import (
    Inputs,
    class_logits,
    columns,
    fit_kernel_ridges,
    fit_scaling,
    read_activations,
)
from sonoselect_plugins.regression.logistic import (
    SMALLEST_PROBABILITY,
    log_odds,
    logistic_regression,
)
from sonoselect_plugins.regression.ranks import fit_ranks, normal_scores
from sonoselect_plugins.regression.targets import soft_targets

TRUST_PENALTY = 10
COPIES = (Restyle(), Redraw(rescan=True))
# Prior odds that a mask is drawn as in training, with care in another style, or carelessly.
STYLE_ODDS = (3.0, 1.0, 0.7)


class Gate(Selector):
    """Estimates the classes' odds, then picks the classifier nearest to them or gives them itself.

    Three experts learn from the masks as drawn, as traced with care in another style, and as
    redrawn carelessly. How a scan's mask looks, and fits its image, decides between them.
    """

    name = "gate"
    answer_options = ("answer", "refer_above")

    answer: Literal["choice", "blend"] = "choice"
    """One classifier's probabilities, or the gate's own."""
    features: list[str] = ["outline", "margin", "echo"]
    """Extractors of named features that it reads beside the classifiers' probabilities."""
    fallback: list[str] | None = None
    """Those that it reads where the mask is careless; by default the same."""
    activations: list[str] = []
    """Extractors of a network's activations, such as "dinov2". Redrawn copies reuse them."""
    interactions: bool = False
    """Let the activations enter the radial kernel too. The model then holds them for each scan."""
    cues: list[str] = ["tracing"]
    """Extractors that tell how a mask was drawn. With none, every mask is trusted."""
    birads_weight: float = Field(0.3, ge=0, le=1)
    """How far training labels move towards the cancer rate of their BI-RADS category, if any."""
    refer_above: float = Field(0.35, gt=0, le=1)
    """Refer a scan to a person if the gate gives its answer this chance of being wrong."""

    def needs(self) -> Sequence[str | Extractor]:
        return [*self.features, *(self.fallback or ()), *self.activations, *self.cues]

    def needs_mask(self) -> bool:
        return bool(self.cues)

    def fit(self, scans: Scans, probabilities: Floats, labels: Ints, context: Context) -> Any:
        activations = read_activations(scans, self.activations)
        shares = np.bincount(labels, minlength=len(context.classes)) / len(labels)
        model: dict[str, Any] = {"prior": shares[1:], **fit_scaling(activations)}
        model |= self._prepare(probabilities, labels)
        views = [(scans, probabilities)]
        expert_features = self._expert_features(1 + len(COPIES) if self.cues else 1)
        if self.cues:
            assert context.out_of_sample is not None
            for perturbation, features in zip(COPIES, expert_features[1:], strict=True):
                copies = scans.perturbed(perturbation)
                copies.prefetch(*features, *self.cues)
                views.append((copies, context.out_of_sample(copies)))
            model["trust"] = _fit_styles([columns(view, self.cues) for view, _ in views])

        activations -= model["mean"]
        activations /= model["scale"]
        targets = soft_targets(labels, context, self.birads_weight)
        ranks, inputs = [], []
        for (view, given), features in zip(views, expert_features, strict=True):
            ranks.append(fit_ranks(values := columns(view, features)))
            centred = _centred(model, self._offered(model, scans, given))
            inputs.append(Inputs(centred, normal_scores(ranks[-1], values), activations))
        experts = fit_kernel_ridges(inputs, targets, labels, context.groups, self.interactions)
        return model | {"experts": list(zip(ranks, experts, strict=True))}

    def select(self, model: Any, scans: Scans, probabilities: Floats) -> Selection:
        from scipy.special import softmax

        probabilities = self._offered(model, scans, probabilities)
        logits = self._logits(model, scans, probabilities)
        own = softmax(logits, axis=1)
        if self.answer == "blend":
            return Selection(probabilities=own, refer=1 - own.max(axis=1) >= self.refer_above)
        bounded = probabilities.clip(SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)
        # The largest difference in the log-odds of any two classes.
        gaps = np.ptp(np.log(bounded) - logits[:, None], axis=2)
        rows, choice = np.arange(len(scans)), gaps.argmin(axis=1)
        doubt = 1 - own[rows, probabilities[rows, choice].argmax(axis=1)]
        weights = softmax(-gaps, axis=1)
        return Selection(choice=choice, weights=weights, refer=doubt >= self.refer_above)

    def expert_weights(self, model: Any, scans: Scans) -> Floats:
        """Scans x experts. The last expert's weight is the chance that a mask is careless."""
        from scipy.special import softmax

        if not self.cues:
            return np.ones((len(scans), 1))
        ranks, weights = model["trust"]
        logits = log_odds(weights, _with_squares(ranks, columns(scans, self.cues)))
        return np.asarray(softmax(logits, axis=1))

    def upgrade(self, model: Any) -> Any:
        """Format 1 has two experts, and one vector of weights for the log-odds of the first."""
        if self.cues and (weights := model["trust"][1]).ndim == 1:
            both = np.stack([weights, np.zeros_like(weights)], axis=1)
            return model | {"trust": (model["trust"][0], both)}
        return model

    def _logits(self, model: Any, scans: Scans, probabilities: Floats) -> Floats:
        activations = (read_activations(scans, self.activations) - model["mean"]) / model["scale"]
        centred, logits = _centred(model, probabilities), []
        expert_features = self._expert_features(len(model["experts"]))
        for (ranks, expert), features in zip(model["experts"], expert_features, strict=True):
            descriptors = normal_scores(ranks, columns(scans, features))
            logits.append(class_logits(expert, Inputs(centred, descriptors, activations)))
        return np.asarray(np.einsum("se,esc->sc", self.expert_weights(model, scans), logits))

    def _prepare(self, probabilities: Floats, labels: Ints) -> dict[str, Any]:
        """What `_offered` needs in the model."""
        return {}

    def _offered(self, model: Any, scans: Scans, probabilities: Floats) -> Floats:
        """The probabilities that it has to choose from."""
        return probabilities

    def _expert_features(self, count: int) -> list[list[str]]:
        fallback = self.features if self.fallback is None else self.fallback
        return [*[self.features] * (count - 1), fallback] if self.cues else [self.features]


def _centred(model: Any, probabilities: Floats) -> Floats:
    """Without the first class, which follows from the others."""
    return np.asarray(probabilities[:, :, 1:] - model["prior"]).reshape(len(probabilities), -1)


def _fit_styles(cues: list[Floats]) -> tuple[Floats, Floats]:
    """A logistic regression that tells the experts' training masks apart."""
    ranks = fit_ranks(cues[0])
    values = _with_squares(ranks, np.vstack(cues))
    styles = np.arange(len(cues)).repeat(len(cues[0]))
    regression = logistic_regression(TRUST_PENALTY).fit(values, styles)
    return ranks, np.vstack([regression.coef_.T, regression.intercept_ + np.log(STYLE_ODDS)])


def _with_squares(ranks: Floats, cues: Floats) -> Floats:
    """A contour can be too smooth or too rough, too loose or too tight."""
    scores = normal_scores(ranks, cues)
    return np.hstack([scores, scores**2 / np.sqrt(2)])
