"""A page for each scan: who was believed, and which named features drove the answer."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sonoselect.base.arrays import Floats, Ints
from sonoselect.base.errors import blame
from sonoselect.base.method import FeatureClassifier, Heatmap
from sonoselect.features.store import FeatureStore, Progress
from sonoselect.io.files import write_whole
from sonoselect.pipeline.model import Model, Predictions
from sonoselect.pipeline.pipeline import Member
from sonoselect.pipeline.reference import LEVELS
from sonoselect.reporting.pages import render
from sonoselect.reporting.pictures import thumbnail

WALKS, MOST_PROBES = 16, 4096
SHOWN = 12
BATCH = 32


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


def explain(model: Model, member: Member, store: FeatureStore, row: int) -> Explanation | None:
    """Shapley values, from walks that swap the median scan's features for this one's.

    Each walk adds up exactly, and for an additive model such as logistic regression all agree.
    """
    classifier = member.variant.component
    if not isinstance(classifier, FeatureClassifier):
        return None
    known = model.facts.distributions[member.variant.name]
    features = model.scans(store, np.array([row]), member.variant).features(*classifier.needs())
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
            known.benign,
            known.malignant,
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


def write_explanations(
    folder: Path, predictions: Predictions, store: FeatureStore, rows: Ints, progress: Progress
) -> None:
    model, taken = predictions.model, set[str]()
    for start in range(0, len(rows), BATCH):
        progress("explanations", start, len(rows))
        looker, heatmaps = _attention(model, store, rows[start : start + BATCH])
        for index, heatmap in enumerate(heatmaps, start):
            sample = store.samples[rows[index]]
            name = sample.name + (f" frame {sample.frame}" if sample.frame else "")
            stem = re.sub(r"[^\w ().-]", "_", name).lstrip(".")[:150]
            while stem.casefold() in taken:
                stem += "_"
            taken.add(stem.casefold())
            with blame(f'explaining "{name}"'):
                page = _page(predictions, store, int(rows[index]), index, name, looker, heatmap)
            write_whole(folder / f"{stem}.html", page)


def _attention(
    model: Model, store: FeatureStore, rows: Ints
) -> tuple[Member, list[Heatmap | None]]:
    """The maps of the model's own method, or else of the first that has any."""
    own = model.panel.members[model.panel.points[model.facts.method]]
    for member in (own, *model.panel.members.values()):
        scans = model.scans(store, rows, member.variant)
        if (heatmaps := member.variant.component.attention(member.model, scans)) is not None:
            return member, [*heatmaps]
    return own, [None] * len(rows)


def _page(
    predictions: Predictions,
    store: FeatureStore,
    row: int,
    index: int,
    name: str,
    looker: Member,
    heatmap: Heatmap | None,
) -> str:
    model, output = predictions.model, predictions.outputs[predictions.method]
    members = model.panel.members
    own = members[model.panel.points[predictions.method]]
    candidates = [members[each] for each in own.variant.candidates]
    believed = candidates or [own]
    if output.choice is not None:
        believed = [candidates[output.choice[index]]]
    weights = {}
    if output.weights is not None:
        weights = {
            m.variant.method: w for m, w in zip(candidates, output.weights[index], strict=True)
        }
    scan = model.scans(store, np.array([row]), looker.variant)[0]
    return render(
        "explanation",
        name=name,
        predictions=predictions,
        index=index,
        refer=output.refer is not None and output.refer[index],
        weights=weights,
        outline=thumbnail(scan.image, scan.mask, side=480),
        attention=heatmap and thumbnail(scan.image, None, heatmap, side=480),
        looker=looker.variant.method,
        explanations=[each for member in believed if (each := explain(model, member, store, row))],
        shown=SHOWN,
    )
