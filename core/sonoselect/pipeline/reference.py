"""What the training scans were like, in aggregate: to place a new scan among them."""

from collections.abc import Mapping

import numpy as np

from sonoselect.base.arrays import Floats, Ints, Mask
from sonoselect.base.context import Context
from sonoselect.base.extractor import Extractor
from sonoselect.base.method import FeatureClassifier
from sonoselect.base.samples import Scan
from sonoselect.pipeline.batches import Batch
from sonoselect.pipeline.outputs import Stored, StoredFloats, StoredInts
from sonoselect.pipeline.pipeline import Pipeline

LEVELS = np.linspace(0.025, 0.975, 39)
MOST_COLUMNS = 256
RIDGE = 0.1
USUAL = 0.99


class Appearance(Extractor):
    """Brightness and graininess by depth: what stands in for features in a model with none."""

    name = "appearance"

    def needs_mask(self) -> bool:
        return False

    def extract(self, scan: Scan) -> Mapping[str, float]:
        import cv2

        image = cv2.resize(scan.image, (128, 128), interpolation=cv2.INTER_AREA).astype(float)
        bands = {
            "brightness": image.reshape(4, -1).mean(axis=1),
            "contrast": image.reshape(4, -1).std(axis=1),
            "grain_across": np.abs(np.diff(image, axis=1)).reshape(4, -1).mean(axis=1),
            "grain_down": np.abs(np.diff(image, axis=0)).reshape(4, -1).mean(axis=1),
        }
        return {
            f"{name}_{n}": value for name, each in bands.items() for n, value in enumerate(each)
        }


class Distributions(Stored):
    """Each feature's `median`, and its quantiles at `LEVELS` in the last two classes."""

    median: StoredFloats
    negative: StoredFloats
    positive: StoredFloats

    @classmethod
    def of(cls, values: Floats, labels: Ints, classes: int) -> "Distributions":
        negative, positive = (
            np.quantile(values[labels == label], LEVELS, axis=0).T
            for label in (classes - 2, classes - 1)
        )
        return cls(median=np.median(values, axis=0), negative=negative, positive=positive)


class Detector(Stored):
    """A scan is out of distribution if its Mahalanobis distance passes that of 99% of held-out
    training scans."""

    columns: StoredInts
    centre: StoredFloats
    whitening: StoredFloats
    limit: float

    @classmethod
    def of(cls, values: Floats, context: Context) -> "Detector":
        from sklearn.covariance import empirical_covariance
        from sklearn.preprocessing import StandardScaler

        columns = np.arange(0, values.shape[1], -(-values.shape[1] // MOST_COLUMNS))

        def fit(rows: Ints | slice, limit: float = 0) -> Detector:
            scaled = (scaler := StandardScaler()).fit_transform(values[rows][:, columns])
            covariance = empirical_covariance(scaled) + RIDGE * np.eye(len(columns))
            whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T / scaler.scale_[:, None]
            return cls(columns=columns, centre=scaler.mean_, whitening=whitening, limit=limit)

        held_out = [fit(trained).distances(values[held]) for trained, held in context.splits()]
        return fit(slice(None), float(np.quantile(np.concatenate(held_out), USUAL)))

    def distances(self, values: Floats) -> Floats:
        whitened = (values[:, self.columns] - self.centre) @ self.whitening
        return np.asarray(np.einsum("ij,ij->i", whitened, whitened))

    def flags(self, values: Floats) -> Mask:
        return self.distances(values) > self.limit


def detector_features(pipeline: Pipeline) -> dict[str, list[str]]:
    """By classifier, the extractors that the detector reads: those that every scan has."""
    chosen: dict[str, list[str]] = {}
    for variant in pipeline.plan.variants:
        if isinstance(variant.component, FeatureClassifier) and variant.masks != "reader":
            taken = {name for names in chosen.values() for name in names}
            extractors = {name: variant.named[name] for name in variant.component.features}
            if names := [
                name
                for name, each in extractors.items()
                if name not in taken and not (each.needs_extras() or each.encoder())
            ]:
                chosen[variant.name] = names
    return chosen


def detector_input(pipeline: Pipeline, features: Mapping[str, list[str]], batch: Batch) -> Floats:
    """The classifiers' own features, or else each scan's appearance."""
    if not features:
        return pipeline.scans(pipeline.plan.variants[0], batch).features(Appearance()).values
    scans = {name: pipeline.scans(pipeline.methods[name].variant, batch) for name in features}
    return np.hstack([scans[name].tensor(each) for name in features for each in features[name]])
