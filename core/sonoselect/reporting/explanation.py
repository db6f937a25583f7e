"""A page for each scan: who was believed, and which named features drove the answer."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sonoselect.base.arrays import Floats, Ints
from sonoselect.base.errors import blame
from sonoselect.base.method import FeatureClassifier, Heatmap, Method
from sonoselect.features.store import Progress
from sonoselect.io.files import file_stems, write_whole
from sonoselect.pipeline.fitting import FittedMethod
from sonoselect.pipeline.model import Predictions
from sonoselect.pipeline.reference import LEVELS
from sonoselect.reporting.pages import render
from sonoselect.reporting.pictures import thumbnail

WALKS, MOST_PROBES = 16, 4096
SHOWN = 12
BATCH = 32
OUR_PAGES = (b'content="sonoselect explanation"', b"<h2>Every method's answer</h2>")


@dataclass(frozen=True)
class Driver:
    """One feature: its value, what it adds to the logit, and the share of benign and of malignant
    training scans that lie below it."""

    name: str
    value: float
    contribution: float
    among_benign: float
    among_malignant: float


@dataclass(frozen=True)
class Explanation:
    """`baseline`, the logit of the median training scan, and the drivers add up to `logit`."""

    classifier: str
    baseline: float
    logit: float
    drivers: list[Driver]


def explain(predictions: Predictions, member: FittedMethod, index: int) -> Explanation | None:
    """Shapley values, from walks that swap the median scan's features for this one's.

    Each walk adds up exactly, and for an additive model such as logistic regression all agree.
    """
    classifier = member.variant.component
    answered = predictions.outputs[member.variant.method].answered[index]
    if not isinstance(classifier, FeatureClassifier) or not answered:
        return None
    known = predictions.model.facts.distributions[member.variant.name]
    features = predictions.scans(member).take([index]).features()
    values, count = features.values[0], len(features.names)
    rng, walks = np.random.default_rng(0), []
    for _ in range(np.clip(MOST_PROBES // (2 * count), 1, WALKS // 2)):
        order = rng.permutation(count)
        for step in (order, count - 1 - order):
            probes = np.where(step < np.arange(count + 1)[:, None], values, known.median)
            logits = _logit(classifier.predict_features(member.model, probes))
            walks.append(np.diff(logits)[step])
    drivers = [
        Driver(name, value, share, _place(value, benign), _place(value, malignant))
        for name, value, share, benign, malignant in zip(
            features.names,
            values,
            np.mean(walks, axis=0),
            known.negative,
            known.positive,
            strict=True,
        )
    ]
    drivers.sort(key=lambda driver: -abs(driver.contribution))
    return Explanation(member.variant.method, logits[0], logits[-1], drivers)


def _logit(probabilities: Floats) -> Floats:
    odds = np.maximum([probabilities[:, -1], probabilities[:, :-1].sum(axis=1)], 1e-300)
    return np.asarray(np.log(odds[0]) - np.log(odds[1]))


def _place(value: float, quantiles: Floats) -> float:
    below = np.searchsorted(quantiles, value, "left") + np.searchsorted(quantiles, value, "right")
    return float((below / 2 + 0.5) / (len(LEVELS) + 1))


def write_explanations(folder: Path, predictions: Predictions, progress: Progress) -> None:
    """The pages replace all that an earlier call left in the folder."""
    for file in folder.glob("*.html"):
        if any(sign in file.read_bytes() for sign in OUR_PAGES):
            file.unlink()
    samples = [predictions.batch.store.samples[row] for row in predictions.batch.rows]
    stems = file_stems(samples)
    for start in range(0, len(samples), BATCH):
        progress("explanations", start, len(samples))
        some = np.arange(start, min(start + BATCH, len(samples)))
        looker, heatmaps = _attention(predictions, some)
        for index, heatmap in enumerate(heatmaps, start):
            with blame(f'explaining "{samples[index].title}"'):
                page = _page(predictions, index, samples[index].title, looker, heatmap)
            write_whole(folder / f"{stems[index]}.html", page)


def _attention(predictions: Predictions, some: Ints) -> tuple[FittedMethod, list[Heatmap | None]]:
    """The maps of the model's own method, or else of the first that has any."""
    model = predictions.model
    for name in (predictions.method, *predictions.outputs):
        member = model.fitted(name)
        method = member.variant.component
        assert isinstance(method, Method)
        if predictions.outputs[name].answered[some].all():
            heatmaps = method.attention(member.model, predictions.scans(member).take(some))
            if heatmaps is not None:
                return member, [*heatmaps]
    return model.fitted(predictions.method), [None] * len(some)


def _page(
    predictions: Predictions, index: int, name: str, looker: FittedMethod, heatmap: Heatmap | None
) -> str:
    model, output = predictions.model, predictions.outputs[predictions.method]
    own, candidates = model.fitted(predictions.method), model.candidates(predictions.method)
    believed = candidates or [own]
    if output.choice is not None:
        believed = [candidates[output.choice[index]]]
    weights = {}
    if output.weights is not None:
        weights = {
            m.variant.method: w for m, w in zip(candidates, output.weights[index], strict=True)
        }
    scan = predictions.scans(believed[0] if output.choice is not None else own)[index]
    return render(
        "explanation",
        name=name,
        predictions=predictions,
        index=index,
        refer=output.refer is not None and output.refer[index],
        weights=weights,
        threshold=own.threshold,
        outline=thumbnail(scan.image, scan.mask, side=480),
        attention=heatmap
        and thumbnail(predictions.scans(looker)[index].image, None, heatmap, side=480),
        looker=looker.variant.method,
        explanations=[each for member in believed if (each := explain(predictions, member, index))],
        shown=SHOWN,
    )
