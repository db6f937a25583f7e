"""What a model's methods said of one scan, and on which classifiers its answer rests."""

import math
from dataclasses import dataclass

import numpy as np

from sonoselect.base.samples import Sample
from sonoselect.pipeline.fitting import FittedMethod
from sonoselect.pipeline.model import Predictions
from sonoselect.pipeline.thresholds import decide


@dataclass(frozen=True, eq=False)
class MethodAnswer:
    """`predicted` is "" where it gave no answer. `weight` is the selector's for this classifier."""

    method: FittedMethod
    probabilities: list[float]
    predicted: str
    weight: float | None

    @property
    def name(self) -> str:
        return self.method.variant.method

    @property
    def is_above_threshold(self) -> bool:
        """Whether it reaches the high-sensitivity threshold."""
        return self.probabilities[-1] >= self.method.threshold

    @property
    def optional_inputs(self) -> list[str]:
        """What it reads that a scan may lack, in words."""
        variant = self.method.variant
        mask = ["a reader's mask"] if variant.masks == "reader" and variant.reads_masks() else []
        extras = {key for extractor in variant.extractors() for key in extractor.needs_extras()}
        return mask + [f"the data “{key}”" for key in sorted(extras)]


@dataclass(frozen=True, eq=False)
class ScanAnswer:
    """`own` is the answer of the model's method. `classifiers` are those that it chooses from, or
    all of the model's if it is a classifier itself, and `others` are the remaining methods.

    `believed` are the classifiers that its answer rests on, the most important first. `wanted` is
    the costly classifier that it asks for in vain.
    """

    sample: Sample
    own: MethodAnswer
    classifiers: list[MethodAnswer]
    others: list[MethodAnswer]
    believed: list[MethodAnswer]
    is_choice: bool
    wanted: MethodAnswer | None
    refer: bool
    far: bool

    @property
    def is_selector(self) -> bool:
        return bool(self.own.method.variant.candidates)

    @property
    def votes(self) -> dict[str, list[str]]:
        """By predicted class, the classifiers that answered so."""
        votes: dict[str, list[str]] = {}
        for each in self.classifiers:
            if each.predicted:
                votes.setdefault(each.predicted, []).append(each.name)
        return votes

    @property
    def silent(self) -> list[MethodAnswer]:
        return [each for each in self.classifiers if not each.predicted]


def scan_answers(predictions: Predictions) -> list[ScanAnswer]:
    wanted = predictions.wanted_by(predictions.method).tolist()
    return [_scan_answer(predictions, index, is_wanted) for index, is_wanted in enumerate(wanted)]


def _scan_answer(predictions: Predictions, index: int, wants_costly: bool) -> ScanAnswer:
    model, output = predictions.model, predictions.outputs[predictions.method]
    names = [each.variant.method for each in model.candidates(predictions.method)]
    weights = {}
    if output.weights is not None:
        weights = dict(zip(names, output.weights[index].tolist(), strict=True))
    answers = {
        name: _method_answer(predictions, name, index, weights.get(name))
        for name in predictions.outputs
    }
    own, candidates = answers[predictions.method], [answers[name] for name in names]
    classifiers = candidates or [a for a in answers.values() if not a.method.variant.candidates]

    if not own.predicted:
        believed = []
    elif output.choice is not None:
        believed = [candidates[output.choice[index]]]
    else:
        mixed = [each for each in candidates or [own] if each.predicted and each.weight != 0]
        believed = sorted(mixed, key=_importance, reverse=True)
    escalation = output.escalation if wants_costly else None
    return ScanAnswer(
        sample=predictions.batch.store.samples[predictions.batch.rows[index]],
        own=own,
        classifiers=classifiers,
        others=[each for each in answers.values() if each is not own and each not in classifiers],
        believed=believed,
        is_choice=output.choice is not None,
        wanted=candidates[escalation.costly[index]] if escalation else None,
        refer=output.refer is not None and bool(output.refer[index]),
        far=bool(predictions.far[index]),
    )


def _method_answer(
    predictions: Predictions, name: str, index: int, weight: float | None
) -> MethodAnswer:
    probabilities, model = predictions.outputs[name].probabilities[index], predictions.model
    predicted = ""
    if math.isfinite(probabilities[0]):
        predicted = predictions.classes[int(decide(probabilities, model.facts.threshold))]
    return MethodAnswer(model.fitted(name), probabilities.tolist(), predicted, weight)


def _importance(answer: MethodAnswer) -> tuple[float, float]:
    """Not how well it agrees with the blend, which would show only the reasons that confirm it."""
    return answer.weight or 0, float(np.nan_to_num(answer.method.inner_auc))
