"""A selector that knows when an outline cannot be trusted."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from pydantic import Field

from sonoselect import Context, Extractor, Floats, Ints, Scans, Selection, Selector, SonoselectError
from sonoselect_plugins.descriptors.redrawing import Redraw
from sonoselect_plugins.regression.kernel_ridge import Evidence, expert_logits, fit_expert
from sonoselect_plugins.regression.logistic import (
    bounded_logit,
    fit_logistic,
    log_odds,
    logistic_regression,
)
from sonoselect_plugins.regression.ranks import fit_ranks, normal_scores
from sonoselect_plugins.regression.targets import soft_targets

MOST_SCANS = 10_000
TRUST_PENALTY = 10


class Gate(Selector):
    """Estimates the odds of cancer, then picks the classifier nearest to them or gives them itself.

    One expert learns from the outlines as drawn and one from redrawn outlines. How a scan's
    outline looks decides between the two.
    """

    name = "gate"

    answer: Literal["choice", "blend"] = "choice"
    """One classifier's probabilities, or the gate's own."""
    features: list[str] = ["outline", "margin", "echo"]
    """Extractors of named features that it reads beside the classifiers' probabilities."""
    fallback: list[str] | None = None
    """Those that it reads where the outline is not trusted; by default the same."""
    activations: list[str] = []
    """Extractors of a network's activations, such as "dinov2". Redrawn copies reuse them."""
    cues: list[str] = ["tracing"]
    """Extractors that tell a redrawn outline. With none, every outline is trusted."""
    birads_weight: float = Field(0.3, ge=0, le=1)
    """How far training labels move towards the cancer rate of their BI-RADS category, if any."""
    refer_above: float = Field(0.35, gt=0, le=1)
    """Refer a scan to a person if the gate gives its answer this chance of being wrong."""

    def needs(self) -> Sequence[str | Extractor]:
        return [*self.features, *(self.fallback or ()), *self.activations, *self.cues]

    def needs_mask(self) -> bool:
        return True

    def needs_two_classes(self) -> bool:
        return True

    def fit(self, scans: Scans, probabilities: Floats, labels: Ints, context: Context) -> Any:
        if len(scans) > MOST_SCANS:
            raise SonoselectError(
                f"{len(scans):,} training scans; its kernel's limit is {MOST_SCANS:,}. Use the "
                '"stacking" selector, or fewer scans.'
            )
        activations, positive = _columns(scans, self.activations), labels == 1
        model = {
            "prior": float(positive.mean()),
            "mean": activations.mean(axis=0),
            "scale": (activations.std(axis=0) + 1e-6) * np.sqrt(activations.shape[1]),
        } | self._prepare(probabilities, labels)
        views = [(scans, probabilities)]
        if self.cues:
            assert context.out_of_sample is not None
            copies = scans.perturbed(Redraw(rescan=True))
            copies.prefetch(*self._readings()[-1], *self.cues)
            views.append((copies, context.out_of_sample(copies)))
            model["trust"] = _fit_trust(_columns(scans, self.cues), _columns(copies, self.cues))

        activations = (activations - model["mean"]) / model["scale"]
        gram = activations @ activations.T
        targets = soft_targets(positive, context, self.birads_weight)
        model["experts"] = []
        for (view, said), features in zip(views, self._readings(), strict=True):
            ranks = fit_ranks(values := _columns(view, features))
            opinions = self._offered(model, scans, said)[:, :, 1] - model["prior"]
            evidence = Evidence(opinions, normal_scores(ranks, values), activations)
            expert = fit_expert(evidence, gram, targets, positive, context.groups)
            model["experts"].append((ranks, expert))
        return model

    def select(self, model: Any, scans: Scans, probabilities: Floats) -> Selection:
        from scipy.special import expit

        probabilities = self._offered(model, scans, probabilities)
        activations = (_columns(scans, self.activations) - model["mean"]) / model["scale"]
        opinions, logits = probabilities[:, :, 1] - model["prior"], []
        for (ranks, expert), features in zip(model["experts"], self._readings(), strict=True):
            signs = normal_scores(ranks, _columns(scans, features))
            logits.append(expert_logits(expert, Evidence(opinions, signs, activations)))
        trust = self.trust(model, scans)
        guide = trust * logits[0] + (1 - trust) * logits[-1]
        both = expit(np.stack([-guide, guide], axis=1))
        if self.answer == "blend":
            return Selection(probabilities=both, refer=both.min(axis=1) >= self.refer_above)
        gaps = np.abs(bounded_logit(probabilities[:, :, 1]) - guide[:, None])
        rows, choice = np.arange(len(scans)), gaps.argmin(axis=1)
        doubt = 1 - both[rows, probabilities[rows, choice].argmax(axis=1)]
        weights = np.exp(gaps.min(axis=1, keepdims=True) - gaps)
        weights /= weights.sum(axis=1, keepdims=True)
        return Selection(choice=choice, weights=weights, refer=doubt >= self.refer_above)

    def trust(self, model: Any, scans: Scans) -> Floats:
        """The chance that each outline was drawn as those of the training data were."""
        from scipy.special import expit

        if not self.cues:
            return np.ones(len(scans))
        ranks, line = model["trust"]
        return expit(log_odds(line, _bent(ranks, _columns(scans, self.cues))))

    def _prepare(self, probabilities: Floats, labels: Ints) -> dict[str, Any]:
        """What `_offered` needs in the model."""
        return {}

    def _offered(self, model: Any, scans: Scans, probabilities: Floats) -> Floats:
        """The probabilities that it has to choose from."""
        return probabilities

    def _readings(self) -> list[list[str]]:
        """Each expert's named features."""
        fallback = self.features if self.fallback is None else self.fallback
        return [self.features, fallback] if self.cues else [self.features]


def _columns(scans: Scans, extractors: list[str]) -> Floats:
    return scans.features(*extractors).values if extractors else np.zeros((len(scans), 0))


def _fit_trust(drawn: Floats, redrawn: Floats) -> tuple[Floats, Floats]:
    ranks = fit_ranks(drawn)
    values, targets = _bent(ranks, np.vstack([drawn, redrawn])), np.repeat([1, 0], len(drawn))
    return ranks, fit_logistic(logistic_regression(TRUST_PENALTY), values, targets)


def _bent(ranks: Floats, cues: Floats) -> Floats:
    """With their squares, as an outline can be too smooth or too rough, too loose or too tight."""
    scores = normal_scores(ranks, cues)
    return np.hstack([scores, scores**2 / np.sqrt(2)])
