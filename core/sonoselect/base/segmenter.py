"""Segmenters find the lesion, so that a scan needs no mask from a reader."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from pydantic import Field

from sonoselect.base.context import Context
from sonoselect.base.method import Fittable
from sonoselect.base.samples import Segmentation
from sonoselect.base.scans import Scans


class Segmenter(Fittable):
    """Turns a scan, and any box around its lesion, into a mask and a confidence."""

    kind = "segmenter"

    folds: int = Field(3, ge=2, le=20)
    """Inner folds, which give each training scan a mask from a model that has not seen its
    patient."""

    @abstractmethod
    def fit(self, scans: Scans, context: Context) -> Any:
        """Learn from training scans, and return the model.

        Each scan has a reader's mask, or else shows no lesion and has none.
        """

    @abstractmethod
    def segment(self, model: Any, scans: Scans) -> Sequence[Segmentation]:
        """One result for each scan. These scans have no mask, but may have a `given_box`."""

    def combine(self, models: Sequence[Any]) -> Any:
        """One model from those of the inner folds, or None to be fitted again on all scans."""
        return None
