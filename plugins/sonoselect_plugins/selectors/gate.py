"""A selector that knows when a mask cannot be trusted."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from pydantic import Field

from sonoselect import Context, Extractor, Floats, Ints, Scans, Selection, Selector
from sonoselect_plugins.descriptors.redrawing import Redraw
from sonoselect_plugins.regression.kernel_ridge import (
    Inputs,
    class_logits,
    columns,
    fit_kernel_ridge,
    fit_scaling,
    read_activations,
)
from sonoselect_plugins.regression.logistic import (
    SMALLEST_PROBABILITY,
    fit_logistic,
    log_odds,
    logistic_regression,
)
from sonoselect_plugins.regression.ranks import fit_ranks, normal_scores
from sonoselect_plugins.regression.targets import soft_targets

TRUST_PENALTY = 10


class Gate(Selector):
    """Estimates the classes' odds, then picks the classifier nearest to them or gives them itself.

    One expert learns from the masks as drawn and one from carelessly redrawn masks. How well a
    scan's mask fits its image decides between the two.
    """

    name = "gate"

    answer: Literal["choice", "blend"] = "choice"
    """One classifier's probabilities, or the gate's own."""
    features: list[str] = ["outline", "margin", "echo"]
    """Extractors of named features that it reads beside the classifiers' probabilities."""
    fallback: list[str] | None = None
    """Those that it reads where the mask is not trusted; by default the same."""
    activations: list[str] = []
    """Extractors of a network's activations, such as "dinov2". Redrawn copies reuse them."""
    cues: list[str] = ["tracing"]
    """Extractors that tell a careless mask. With none, every mask is trusted."""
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
        if self.cues:
            assert context.out_of_sample is not None
            copies = scans.perturbed(Redraw(rescan=True))
            copies.prefetch(*self._expert_features()[-1], *self.cues)
            views.append((copies, context.out_of_sample(copies)))
            model["trust"] = _fit_trust(columns(scans, self.cues), columns(copies, self.cues))

        activations = (activations - model["mean"]) / model["scale"]
        targets = soft_targets(labels, context, self.birads_weight)
        model["experts"] = []
        for (view, given), features in zip(views, self._expert_features(), strict=True):
            ranks = fit_ranks(values := columns(view, features))
            centred = _centred(model, self._offered(model, scans, given))
            inputs = Inputs(centred, normal_scores(ranks, values), activations)
            expert = fit_kernel_ridge(inputs, targets, labels, context.groups)
            model["experts"].append((ranks, expert))
        return model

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

    def trust(self, model: Any, scans: Scans) -> Floats:
        """The chance that each mask was drawn with care."""
        from scipy.special import expit

        if not self.cues:
            return np.ones(len(scans))
        ranks, weights = model["trust"]
        return np.asarray(expit(log_odds(weights, _with_squares(ranks, columns(scans, self.cues)))))

    def _logits(self, model: Any, scans: Scans, probabilities: Floats) -> Floats:
        activations = (read_activations(scans, self.activations) - model["mean"]) / model["scale"]
        centred, logits = _centred(model, probabilities), []
        experts = zip(model["experts"], self._expert_features(), strict=True)
        for (ranks, expert), features in experts:
            descriptors = normal_scores(ranks, columns(scans, features))
            logits.append(class_logits(expert, Inputs(centred, descriptors, activations)))
        trust = self.trust(model, scans)[:, None]
        return np.asarray(trust * logits[0] + (1 - trust) * logits[-1])

    def _prepare(self, probabilities: Floats, labels: Ints) -> dict[str, Any]:
        """What `_offered` needs in the model."""
        return {}

    def _offered(self, model: Any, scans: Scans, probabilities: Floats) -> Floats:
        """The probabilities that it has to choose from."""
        return probabilities

    def _expert_features(self) -> list[list[str]]:
        fallback = self.features if self.fallback is None else self.fallback
        return [self.features, fallback] if self.cues else [self.features]


def _centred(model: Any, probabilities: Floats) -> Floats:
    """Without the first class, which follows from the others."""
    return np.asarray(probabilities[:, :, 1:] - model["prior"]).reshape(len(probabilities), -1)


def _fit_trust(drawn: Floats, careless: Floats) -> tuple[Floats, Floats]:
    ranks = fit_ranks(drawn)
    values = _with_squares(ranks, np.vstack([drawn, careless]))
    targets = np.repeat([1, 0], len(drawn))
    return ranks, fit_logistic(logistic_regression(TRUST_PENALTY), values, targets)


def _with_squares(ranks: Floats, cues: Floats) -> Floats:
    """A contour can be too smooth or too rough, too loose or too tight."""
    scores = normal_scores(ranks, cues)
    return np.hstack([scores, scores**2 / np.sqrt(2)])
