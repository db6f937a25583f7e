"""Why a classifier answered as it did, in the words of its extractors."""

import math
import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sonoselect.base.arrays import Floats, Ints, Mask
from sonoselect.base.errors import blame
from sonoselect.base.method import FeatureClassifier
from sonoselect.base.scans import Features
from sonoselect.cohort.patients import sets_by
from sonoselect.pipeline.fitting import FittedMethod
from sonoselect.pipeline.model import Predictions
from sonoselect.pipeline.outputs import Output
from sonoselect.pipeline.reference import Distributions
from sonoselect.reporting.explanations.shapley import shapley

NEGLIGIBLE = 1e-9
MOSTLY = 0.8
QUALIFIER = re.compile(r"[,:] | \(")
# A main reason changes the odds by 5% or more, and is at least a tenth of the strongest.
SMALLEST_EFFECT, SMALLEST_SHARE = math.log(1.05), 0.1


@dataclass(frozen=True)
class Measurement:
    """One feature of this scan, placed among the training scans of the last two classes.

    `level` is "high" or "low" against the median, and `shares` are those of each class that it is
    higher or lower than. For a feature of 0 or 1 it is "yes" or "no", and they say the same.
    """

    column: str
    value: float
    level: str
    shares: tuple[float, float]


@dataclass(frozen=True)
class Reason:
    """What `columns` related features add to the logit together.

    `words` and `measurement` are those of the strongest. Numbered columns, such as a network's
    activations, mean nothing one by one, and have no `measurement`.
    """

    words: str
    contribution: float
    columns: int
    measurement: Measurement | None


@dataclass(frozen=True)
class Explanation:
    """The `baseline` and the `reasons`, strongest first, add up to the `logit` of class `label`."""

    classifier: str
    label: str
    baseline: float
    logit: float
    reasons: list[Reason]

    @property
    def main_reasons(self) -> list[Reason]:
        strongest = abs(self.reasons[0].contribution) if self.reasons else 0
        least = max(SMALLEST_EFFECT, SMALLEST_SHARE * strongest)
        return [reason for reason in self.reasons if abs(reason.contribution) >= least]


@dataclass(frozen=True, eq=False)
class Explainer:
    """Explains one classifier on features, for the scans that it answered."""

    predictions: Predictions
    method: FittedMethod

    def explain(self, index: int, label: int) -> Explanation:
        row = np.count_nonzero(self._answered[:index])
        features = Features(self._features.names, self._features.values[row : row + 1])
        found = shapley(self._predict, features.values[0], self._training.median, label)
        reasons = [
            self._reason(features, found.contributions, columns)
            for columns in self._related
            if abs(found.contributions[columns].sum()) > NEGLIGIBLE
        ]
        return Explanation(
            self.method.variant.method,
            self.predictions.classes[label],
            found.baseline,
            found.logit,
            sorted(reasons, key=lambda reason: -abs(reason.contribution)),
        )

    def _predict(self, values: Floats) -> Floats:
        classifier = self.method.variant.component
        assert isinstance(classifier, FeatureClassifier)
        probabilities = classifier.predict_features(self.method.model, values)
        return self.method.calibrated(Output(probabilities=probabilities)).probabilities

    def _reason(self, features: Features, contributions: Floats, columns: Ints) -> Reason:
        total = float(contributions[columns].sum())
        shown = int(columns[np.argmax(contributions[columns] * total)])
        values = features.values[0, columns]
        if np.isin(values, (0, 1)).all() and values.sum() == 1:  # The category that this scan has.
            shown = int(columns[values.argmax()])
        words, is_named = self._words[shown]
        measurement = self._measurement(features, shown) if is_named else None
        used = np.count_nonzero(abs(contributions[columns]) > NEGLIGIBLE)
        return Reason(words, total, int(used), measurement)

    def _measurement(self, features: Features, column: int) -> Measurement:
        known, value = self._training, float(features.values[0, column])
        quantiles = np.array([known.negative[column], known.positive[column]])
        # A few quantiles of a column of 0 and 1 lie between the two.
        if value in (0, 1) and np.isin(quantiles, (0, 1)).mean() >= MOSTLY and quantiles.max() <= 1:
            level, counted = "yes" if value else "no", quantiles.round() == value
        elif value > known.median[column]:
            level, counted = "high", quantiles < value
        else:
            level, counted = "low", quantiles > value
        negative, positive = counted.mean(axis=1).tolist()
        return Measurement(features.names[column], value, level, (negative, positive))

    @property
    def _training(self) -> Distributions:
        return self.predictions.model.facts.distributions[self.method.variant.name]

    @property
    def _answered(self) -> Mask:
        return self.predictions.outputs[self.method.variant.method].answered

    @cached_property
    def _features(self) -> Features:
        """Of all answered scans at once, since a step may adapt to the scans that it is given."""
        return self.predictions.scans(self.method).take(self._answered).features()

    @cached_property
    def _related(self) -> list[Ints]:
        """The columns whose words agree up to the first comma, colon or bracket. They tend to
        correlate, so a model shares an effect among them at random, and only their sum counts."""
        heads = (QUALIFIER.split(words)[0] for words, _ in self._words)
        return [np.array(columns) for columns in sets_by(heads)]

    @cached_property
    def _words(self) -> list[tuple[str, bool]]:
        """For each of the classifier's columns, its words and whether it has a name."""
        predictions, variant = self.predictions, self.method.variant
        answered = [int(self._answered.argmax())]
        before_steps = predictions.model.pipeline.scans(variant, predictions.batch).take(answered)
        names = self._features.names
        words = {name: (name, True) for name in names}  # A feature step may make new columns.
        needs = variant.component.needs()
        extractors = {
            need if isinstance(need, str) else need.name: (need, extractor)
            for need, extractor in zip(needs, variant.extractors(), strict=False)
        }
        for prefix in sorted(extractors, key=len):  # Of `age` and `age_group`, the longer wins.
            need, extractor = extractors[prefix]
            own = set(before_steps.features(need).names)
            for name in names:
                column = name.removeprefix(f"{prefix}_")
                if name in own or (column != name and extractor.encoder()):
                    with blame(f'extractor "{prefix}"'):
                        described = extractor.describe(column)
                    if described or not column.isdigit():
                        words[name] = (described or name, True)
                    else:
                        words[name] = (f"unnamed patterns that “{prefix}” measures", False)
        return [words[name] for name in names]
