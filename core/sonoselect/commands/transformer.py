"""Extractors in a scikit-learn pipeline."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError

from sonoselect.base.arrays import Array, Floats
from sonoselect.base.errors import SonoselectError
from sonoselect.base.extractor import Extractor
from sonoselect.base.samples import Scan
from sonoselect.base.scans import Features
from sonoselect.io.arguments import samples_from
from sonoselect.io.documents import validate
from sonoselect.pipeline.measuring import make_scans
from sonoselect.registry.catalogue import as_registry


class Transformer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """An extractor, by name with its `options` or as an object, as a scikit-learn transformer.

    Its input is a list of `(image, mask)` pairs or of `Scan`s. It learns nothing from `fit`.
    """

    def __init__(
        self, extractor: str | Extractor, options: Mapping[str, Any] | None = None
    ) -> None:
        self.extractor, self.options = extractor, options

    def fit(self, scans: Any, labels: Any = None) -> "Transformer":
        extractor = self.extractor
        if isinstance(extractor, str):
            kind = as_registry(None).find(Extractor, extractor)
            extractor = validate(kind, self.options or {}, extractor)
        self.extractor_ = extractor
        self.names_ = self._features(list(scans)[:1]).names
        return self

    def fit_transform(self, scans: Iterable[Any], labels: Any = None) -> Floats:
        scans = list(scans)
        return self.fit(scans).transform(scans)

    def transform(self, scans: Iterable[Any]) -> Floats:
        if not hasattr(self, "extractor_"):
            raise NotFittedError("Call fit first.")
        return self._features(scans).values

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        return np.array(self.names_, object)

    def _features(self, scans: Iterable[Any]) -> Features:
        samples = [
            each
            if isinstance(each, Scan)
            else replace(samples_from(each[:1], each[1:2])[0], name=str(n))
            for n, each in enumerate(scans)
        ]
        if not samples:
            raise SonoselectError("no scans. If they came from `zip`, make a list of it first.")
        return make_scans(samples).features(self.extractor_)
