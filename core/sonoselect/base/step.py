"""Feature steps select or transform features, and are fitted inside each fold."""

from abc import abstractmethod
from typing import Any

from sonoselect.base.arrays import Ints
from sonoselect.base.context import Context
from sonoselect.base.method import Fittable
from sonoselect.base.scans import Features, Scans


class Step(Fittable):
    """Stands between a classifier and its features, and learns from training scans only."""

    kind = "step"

    @abstractmethod
    def fit(self, scans: Scans, labels: Ints, context: Context) -> Any:
        """Learn, and return the model. `scans.features()` is what the step receives."""

    @abstractmethod
    def transform(self, model: Any, features: Features, scans: Scans) -> Features:
        """The features that the next step or the classifier gets. Treat each row by itself."""
