"""Classifiers and selectors: the components that are fitted."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from sonoselect.base.arrays import Array, Floats, Ints, Mask
from sonoselect.base.component import Component
from sonoselect.base.context import Context
from sonoselect.base.errors import PluginError
from sonoselect.base.extractor import Extractor
from sonoselect.base.scans import Scans


@dataclass(frozen=True, eq=False)
class Heatmap:
    """Where a network looks: values from 0 to 1, stretched over a box of the scan.

    `box` is (top, left, bottom, right) in pixels, and may reach past the scan's edge.
    """

    values: Array
    box: tuple[int, int, int, int]

    def over(self, shape: tuple[int, ...], scale: float = 1) -> Array:
        """The values on a picture of this shape, which is the scan scaled by `scale`."""
        import cv2

        top, left, bottom, right = (edge * scale for edge in self.box)
        down, across = (bottom - top) / self.values.shape[0], (right - left) / self.values.shape[1]
        warp = np.array([[across, 0, left + (across - 1) / 2], [0, down, top + (down - 1) / 2]])
        return cv2.warpAffine(self.values.astype(np.float32), warp, (shape[1], shape[0]))

    def regions(self, shape: tuple[int, ...], scale: float = 1) -> Mask:
        """The lesion regions that it proposes: wherever it is above half its peak."""
        return self.over(shape, scale) > 0.5

    def peak(self) -> tuple[int, int]:
        """The scan's row and column at the middle of the hottest cell."""
        top, left, bottom, right = self.box
        rows, columns = self.values.shape
        row, column = divmod(int(self.values.argmax()), columns)
        return (
            math.floor(top + (row + 0.5) * (bottom - top) / rows),
            math.floor(left + (column + 0.5) * (right - left) / columns),
        )


@dataclass(frozen=True, eq=False)
class Escalation:
    """A choice between a cheap and a costly classifier, each given by its index for each scan.

    `asked` marks the scans for which the costly answer is wanted, whether or not it is there. Any
    other budget would be spent in the order of `priority`, highest first.
    """

    cheap: Ints
    costly: Ints
    priority: Floats
    asked: Mask


@dataclass(frozen=True, eq=False)
class Selection:
    """A selector's answer for each scan.

    Give `choice` (a classifier's index), `weights` (scans x classifiers, rows summing to 1) or
    `probabilities` (scans x classes). With a choice, the probabilities are exactly that
    classifier's, and any weights say how strong the preference was. `refer` flags scans for a
    person. A selector that works under a budget adds its `escalation`.
    """

    choice: Ints | None = None
    weights: Floats | None = None
    probabilities: Floats | None = None
    refer: Mask | None = None
    escalation: Escalation | None = None


class Fittable(Component):
    """`fit` returns a model, which the other calls get back, so no fold can leak into the next."""

    def needs(self) -> Sequence[str | Extractor]:
        """The extractors that it reads, by name or as objects. They run once, before any fold."""
        return ()

    def needs_columns(self) -> Sequence[str]:
        """The columns of the data's table that it reads with `scans.column`."""
        return ()

    def is_slow(self) -> bool:
        """Whether it trains a network.

        Its folds then run one by one in the main process. A classifier or selector is not
        refitted to set a threshold: the engine uses the validation rows of `context.holdout()`,
        so `fit` must not train on those. A classifier can learn from them afterwards, in `refit`.
        """
        return False

    def upgrade(self, model: Any) -> Any:
        """A model that was read from a file, in the form that `fit` returns today.

        Define it when that form changes, so that your users' saved models keep their answers.
        """
        return model


class Method(Fittable):
    """A classifier or a selector."""

    def needs_mask(self) -> bool:
        """Whether it reads masks itself, not only through its extractors."""
        return False

    def needs_birads(self) -> bool:
        """Whether it is pointless without BI-RADS. On such data it is skipped, with a note."""
        return False

    def needs_two_classes(self) -> bool:
        """Whether it cannot handle more. Such a study is then refused before any work."""
        return False

    def attention(self, model: Any, scans: Scans) -> Sequence[Heatmap] | None:
        """What in each scan led to the answer, if it can tell."""
        return None


class Classifier(Method):
    """Turns scans into class probabilities."""

    kind = "classifier"

    @abstractmethod
    def fit(self, scans: Scans, labels: Ints, context: Context) -> Any:
        """Learn from training scans, and return the model."""

    @abstractmethod
    def predict_proba(self, model: Any, scans: Scans) -> Floats:
        """Scans x classes, in the order of `context.classes`."""

    def refit(self, model: Any, scans: Scans, labels: Ints, context: Context) -> Any:
        """The final model, from what `fit` returned and the same training scans.

        The threshold has been set by then, so a slow classifier may now learn from its validation
        rows too. Return a new model, and leave the given one unchanged.
        """
        return model

    def can_answer(self, scans: Scans) -> Mask | None:
        """Which scans it can read, if not all. It is trained on those, and asked about those."""
        return None

    def predict_birads(self, model: Any, scans: Scans) -> Sequence[str] | None:
        """A BI-RADS category for each scan, if it predicts one."""
        return None

    def coefficients(self, model: Any) -> Floats | None:
        """If the model is linear, each feature's weight towards the positive class."""
        return None

    def coefficient_unit(self) -> str | None:
        """If `coefficients` are log odds, the change in a feature that they are for."""
        return None


class FeatureClassifier(Classifier):
    """A scikit-learn estimator on extracted features. Subclasses only build the estimator."""

    features: list[str] = Field(min_length=1)
    """The extractors whose columns it reads."""

    @abstractmethod
    def estimator(self, context: Context) -> Any:
        """An unfitted estimator or pipeline. Each `random_state` left at None gets the seed."""

    def needs(self) -> Sequence[str | Extractor]:
        return self.features

    def fit(self, scans: Scans, labels: Ints, context: Context) -> Any:
        model = self.estimator(context)
        if not hasattr(model, "predict_proba"):
            raise PluginError(
                f"{type(model).__name__} has no predict_proba. Wrap it in CalibratedClassifierCV."
            )
        unseeded = [
            key
            for key, value in model.get_params().items()
            if key.endswith("random_state") and value is None
        ]
        model.set_params(**dict.fromkeys(unseeded, context.seed))
        return model.fit(scans.features(*self.needs()).values, labels)

    def predict_proba(self, model: Any, scans: Scans) -> Floats:
        return self.predict_features(model, scans.features(*self.needs()).values)

    def predict_features(self, model: Any, values: Floats) -> Floats:
        """Probabilities from scans x features. Explanations probe the model through this."""
        return np.asarray(model.predict_proba(values), float)


class Selector(Method):
    """Decides, scan by scan, which classifier to believe.

    `probabilities` is always scans x classifiers x classes, from classifiers that never saw those
    scans' patients.
    """

    kind = "selector"
    accepts_missing: ClassVar[bool] = False
    """Whether it takes NaN where a classifier cannot answer a scan. If not, it gets the mean of
    the others there, and the engine moves its choice to a classifier that did answer."""
    answer_options: ClassVar[tuple[str, ...]] = ()
    """The options that `fit` does not read. Selectors that differ only in them share their fits."""

    classifiers: list[str] | None = None
    """The classifiers that it chooses from; all of them if unset."""

    @abstractmethod
    def fit(self, scans: Scans, probabilities: Floats, labels: Ints, context: Context) -> Any:
        """Learn whom to believe, and return the model."""

    @abstractmethod
    def select(self, model: Any, scans: Scans, probabilities: Floats) -> Selection:
        """Answer for new scans."""
