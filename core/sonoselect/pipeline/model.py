"""A fitted pipeline with its description, and its answers for new scans."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sonoselect.base.arrays import Array, Floats, Mask
from sonoselect.base.errors import SonoselectError
from sonoselect.base.reading import NOTHING_STATED, Reading
from sonoselect.base.samples import Sample
from sonoselect.base.scans import Scans
from sonoselect.base.workers import Jobs
from sonoselect.cohort.bit_depth import with_depths
from sonoselect.features.store import FailedScans, FeatureStore, Progress
from sonoselect.io.arguments import Picture, samples_from
from sonoselect.pipeline.batches import Batch
from sonoselect.pipeline.fitting import FittedMethod
from sonoselect.pipeline.origin import Origin
from sonoselect.pipeline.outputs import Output, Stored
from sonoselect.pipeline.pipeline import Pipeline
from sonoselect.pipeline.reference import Appearance, Detector, Distributions, detector_input
from sonoselect.pipeline.thresholds import decide


class Facts(Stored):
    """All of a model that is not its pipeline. `method` is the one that it answers with.

    The out-of-distribution `detector` reads `detector_features`: extractors, by classifier. `data`
    holds the loader's options for each data set that it was trained on. `fingerprints` are hashes
    of the images that it has learnt from. `reading` is what the user stated about their files, and
    `bit_depths` are the depths that they showed.
    """

    name: str
    method: str
    threshold: float
    versions: dict[str, str]
    detector: Detector
    detector_features: dict[str, list[str]]
    distributions: dict[str, Distributions]
    sensitivity: float = 0.95
    fingerprints: list[str] = []
    knows_training_scans: bool = False
    data: list[dict[str, Any]] = []
    origin: Origin | None = None  # Format 1 has it only in the card's text.
    reading: Reading = NOTHING_STATED
    bit_depths: list[int] = []


@dataclass(frozen=True, eq=False)
class Predictions:
    """The answers of the model's own `method`, and in `outputs` those of all its methods.

    `far` marks out-of-distribution scans: unlike the training data, so the answer is less reliable.
    """

    samples: list[str]
    classes: tuple[str, ...]
    method: str
    outputs: Mapping[str, Output]
    far: Mask
    model: "Model"
    batch: Batch

    @property
    def probabilities(self) -> Floats:
        """Scans x classes."""
        return self.outputs[self.method].probabilities

    @property
    def malignancy(self) -> Floats:
        """The probability of the positive class."""
        return self.probabilities[:, -1]

    @property
    def predicted(self) -> list[str]:
        return self.predicted_by(self.method)

    @property
    def chosen(self) -> list[str]:
        """The classifier that was believed; "" for a blend or a classifier."""
        return self.chosen_by(self.method)

    @property
    def wanted(self) -> list[str]:
        """The scans for which the method asks for a costly answer that is not there yet."""
        return [n for n, w in zip(self.samples, self.wanted_by(self.method), strict=True) if w]

    def predicted_by(self, method: str) -> list[str]:
        output = self.outputs[method]
        classes = np.array(self.classes)[decide(output.probabilities, self.model.facts.threshold)]
        return list(np.where(output.answered, classes, "").tolist())

    def chosen_by(self, method: str) -> list[str]:
        if (output := self.outputs[method]).choice is None:
            return [""] * len(self.samples)
        names = np.array([each.variant.method for each in self.model.candidates(method)])
        return list(np.where(output.answered, names[output.choice], "").tolist())

    def wanted_by(self, method: str) -> Mask:
        output = self.outputs[method]
        if output.escalation is None or output.choice is None:
            return np.zeros(len(self.samples), bool)
        return np.asarray(output.escalation.asked & (output.choice != output.escalation.costly))

    def scans(self, method: FittedMethod) -> Scans:
        """The scans as a method saw them, with the masks that it used."""
        return method.transformed(self.model.pipeline.scans(method.variant, self.batch))


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What `train` saved. `card` describes its data, results and limits."""

    pipeline: Pipeline
    facts: Facts
    card: str
    _files: object = None  # Holds the unpacked files of its options for as long as it lives.

    @property
    def classes(self) -> tuple[str, ...]:
        return self.pipeline.task.classes

    @property
    def needs_mask(self) -> bool:
        return self.pipeline.needs_mask

    @property
    def columns(self) -> list[str]:
        """The columns that each scan needs."""
        return sorted({name for each in self.pipeline.plan.everything() for name in each.columns()})

    def fitted(self, method: str) -> FittedMethod:
        return self.pipeline.methods[self.pipeline.points[method]]

    def candidates(self, method: str) -> list[FittedMethod]:
        return [self.pipeline.methods[name] for name in self.fitted(method).variant.candidates]

    def predict(
        self,
        images: Sequence[Picture] | Array,
        masks: Sequence[Picture | None] | Array | None = None,
        *,
        pixel_size_mm: float | Sequence[float | None] | None = None,
        columns: Sequence[Mapping[str, str]] | None = None,
        extras: Sequence[Mapping[str, Any]] | None = None,
        reading: Mapping[str, Any] | None = None,
    ) -> Predictions:
        """Answer for a list or stack of images, as arrays or files, or for one grey array.

        `reading` states how to read them, as in `{"lesion_value": 2}`.
        """
        samples = samples_from(images, masks, pixel_size_mm, columns, extras, reading)
        predictions, failures = self.answer(self.batch(samples, use_cache=False))
        if failures:
            raise FailedScans.of(failures)
        return predictions

    def batch(
        self,
        samples: Sequence[Sample],
        jobs: Jobs = 1,
        on_progress: Progress | None = None,
        use_cache: bool = True,
    ) -> Batch:
        samples = [replace(s, reading=s.reading.over(self.facts.reading)) for s in samples]
        samples = with_depths(samples, self.facts.bit_depths, use_cache)
        trained_on = [
            (extractor, names)
            for method in self.pipeline.methods.values()
            for extractor, names in zip(method.variant.extractors(), method.columns, strict=False)
            if names
        ]
        store = FeatureStore(
            samples, jobs=jobs, on_progress=on_progress, use_cache=use_cache, columns=trained_on
        )
        return Batch(store, np.arange(len(samples)))

    def answer(self, batch: Batch) -> tuple[Predictions, dict[int, SonoselectError]]:
        pipeline, features = self.pipeline, self.facts.detector_features
        failures = pipeline.extract(batch, also=[] if features else [Appearance()])
        outputs = dict.fromkeys(
            pipeline.points, Output(probabilities=np.zeros((0, len(self.classes))))
        )
        far = np.zeros(0, bool)
        while len((batch := batch.without(failures)).rows):
            try:
                answers = pipeline.predict(batch)
            except FailedScans as error:  # Features of predicted masks are computed only now.
                if not error.by_row:
                    raise
                failures |= error.by_row
                continue
            outputs = {method: answers[method] for method in outputs}
            far = self.facts.detector.flags(detector_input(pipeline, features, batch))
            break
        names = [batch.store.samples[row].name for row in batch.rows]
        predictions = Predictions(names, self.classes, self.facts.method, outputs, far, self, batch)
        return predictions, failures
