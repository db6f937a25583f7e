"""A trained model, and its answers for new scans."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sonoselect.base.arrays import Array, Floats, Ints, Mask
from sonoselect.base.errors import SonoselectError
from sonoselect.base.extractor import Extractor
from sonoselect.base.samples import Sample
from sonoselect.config.methods import Variant
from sonoselect.config.study import PathLike, as_registry
from sonoselect.evaluation.pooling import decide
from sonoselect.features.extraction import View
from sonoselect.features.scans import Scans, as_source
from sonoselect.features.store import FailedScans, FeatureStore
from sonoselect.io.reading import Reader
from sonoselect.pipeline.archive import Contents, read_model
from sonoselect.pipeline.outputs import Output
from sonoselect.pipeline.pipeline import Panel
from sonoselect.pipeline.reference import Appearance
from sonoselect.registry.catalogue import Registry

Picture = Array | PathLike


@dataclass(frozen=True, eq=False)
class Predictions:
    """The answers of the model's own `method`, and in `outputs` those of all its methods.

    `far` marks scans that are unlike the training data, whose answers deserve less trust.
    """

    samples: list[str]
    classes: tuple[str, ...]
    method: str
    outputs: Mapping[str, Output]
    far: Mask
    model: "Model"

    @property
    def probabilities(self) -> Floats:
        """Scans x classes."""
        return self.outputs[self.method].probabilities

    @property
    def malignancy(self) -> Floats:
        return self.probabilities[:, -1]

    @property
    def predicted(self) -> list[str]:
        return self.predicted_by(self.method)

    @property
    def chosen(self) -> list[str]:
        """The classifier that was believed; "" for a blend or a classifier."""
        return self.chosen_by(self.method)

    def predicted_by(self, method: str) -> list[str]:
        classes = decide(self.outputs[method].probabilities, self.model.facts.threshold)
        return [self.classes[index] for index in classes]

    def chosen_by(self, method: str) -> list[str]:
        if (choice := self.outputs[method].choice) is None:
            return [""] * len(self.samples)
        members = self.model.panel.members
        names = members[self.model.panel.points[method]].variant.candidates
        return [members[names[index]].variant.method for index in choice]


class Model:
    """What `train` saved. `card` describes its data, results and limits."""

    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self.facts, self.panel, self.card = contents.facts, contents.panel, contents.card
        self.classes = contents.facts.classes
        variants = [member.variant for member in self.panel.members.values()]
        self._views = {v.name: View(Reader(v.preprocess, self.facts.reads_masks)) for v in variants}
        self._needs: dict[View, list[Extractor]] = {}
        for variant in variants:
            self._needs.setdefault(self._views[variant.name], []).extend(variant.extractors())
        self._reads_outlines = any(variant.component.needs_mask() for variant in variants)
        extractors = [each for needs in self._needs.values() for each in needs]
        self.needs_mask = self._reads_outlines or any(each.needs_mask() for each in extractors)
        self.columns = sorted({column for each in extractors for column in each.needs_columns()})
        if not self.facts.witnesses:
            self._needs[self._views[variants[0].name]].append(Appearance())

    def predict(
        self,
        images: Sequence[Picture] | Array,
        masks: Sequence[Picture | None] | Array | None = None,
        *,
        pixel_size_mm: float | Sequence[float | None] | None = None,
        columns: Sequence[Mapping[str, str]] | None = None,
        extras: Sequence[Mapping[str, Any]] | None = None,
    ) -> Predictions:
        """Answer for a list or stack of images, as arrays or files, or for one grey array."""
        if isinstance(images, str | Path) or getattr(images, "ndim", 0) == 2:
            images, masks = [images], None if masks is None else [masks]  # type: ignore[list-item]
        elif isinstance(images, np.ndarray) and images.shape[2:] in ((3,), (4,)):
            raise SonoselectError("this looks like one colour image. Put it in a list.")
        elif isinstance(masks, str | Path) or getattr(masks, "ndim", 0) == 2:
            masks = [masks]  # type: ignore[list-item]
        count = len(images)

        def each(values: Any, what: str) -> Any:
            if values is None or np.isscalar(values):
                return [values] * count
            if len(values) != count:
                raise SonoselectError(
                    f"{count} images but {len(values)} {what}. Give one for each."
                )
            return values

        given = zip(
            images,
            each(masks, "masks"),
            each(pixel_size_mm, "pixel sizes"),
            each(columns, "rows of columns"),
            each(extras, "extras"),
            strict=True,
        )
        samples = [
            Sample(
                name=str(index),
                image=as_source(image),
                masks=() if mask is None else (as_source(mask),),
                pixel_size_mm=size,
                columns={key: str(cell) for key, cell in (cells or {}).items()},
                extras=more or {},
            )
            for index, (image, mask, size, cells, more) in enumerate(given)
        ]
        store = FeatureStore(samples, jobs=1, use_cache=False)
        rows = np.arange(count)
        if failures := self.measure(store, rows):
            raise FailedScans("\n".join(failures.values()), failures)
        return self.answer(store, rows)

    def measure(self, store: FeatureStore, rows: Ints) -> dict[int, str]:
        """Compute all features, and say for which rows that fails."""
        failures: dict[int, str] = {}
        for view, extractors in self._needs.items():
            try:
                store.fill(view, [*extractors, *[_Outlined()] * self._reads_outlines], rows)
            except FailedScans as error:
                failures = error.by_row | failures
        return failures

    def scans(self, store: FeatureStore, rows: Ints, variant: Variant) -> Scans:
        return Scans(store, self._views[variant.name], rows, variant.extractor)

    def answer(self, store: FeatureStore, rows: Ints) -> Predictions:
        """For rows that `measure` has passed."""
        outputs, far = {}, np.zeros(0, bool)
        if len(rows):
            outputs = self.panel.answer(lambda variant: self.scans(store, rows, variant))
            seen = witnessed(self.panel, self.facts.witnesses, lambda v: self.scans(store, rows, v))
            far = self.facts.familiarity.far(seen)
        nothing = Output(np.zeros((0, len(self.classes))))
        by_method = {name: outputs.get(point, nothing) for name, point in self.panel.points.items()}
        names = [store.samples[row].name for row in rows]
        return Predictions(names, self.classes, self.facts.method, by_method, far, self)


def load(path: PathLike, registry: Registry | PathLike | None = None) -> Model:
    """Open a saved model. No code from the file is run."""
    return Model(read_model(Path(path), as_registry(registry)))


def witnessed(
    panel: Panel, witnesses: Mapping[str, Sequence[str]], scans: Callable[[Variant], Scans]
) -> Floats:
    """The features by which a scan is near or far: the classifiers' own, or else its appearance."""
    if not witnesses:
        return scans(next(iter(panel.members.values())).variant).features(Appearance()).values
    return np.hstack(
        [
            scans(panel.members[name].variant).tensor(feature)
            for name, features in witnesses.items()
            for feature in features
        ]
    )


class _Outlined(Extractor):
    """Fails, scan by scan, where a method that reads masks itself would fail as a whole."""

    name = "outline"

    def extract(self, scan: Any) -> Array:
        return np.ones(1)
