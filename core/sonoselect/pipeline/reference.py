"""What the training scans were like, in aggregate: to place a new scan among them."""

from collections.abc import Mapping

import numpy as np

from sonoselect.base.arrays import Floats, Ints, Mask
from sonoselect.base.context import Context
from sonoselect.base.extractor import Extractor
from sonoselect.base.samples import Scan
from sonoselect.evaluation.record import Stored, StoredFloats, StoredInts
from sonoselect.features.scans import Features

LEVELS = np.linspace(0.025, 0.975, 39)
MOST_COLUMNS = 256
RIDGE = 0.1
FAR = 0.99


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
    """Each feature's `median`, and its quantiles at `LEVELS` in benign and in malignant scans."""

    median: StoredFloats
    benign: StoredFloats
    malignant: StoredFloats

    @classmethod
    def of(cls, features: Features, labels: Ints, classes: int) -> "Distributions":
        benign, malignant = (
            np.quantile(features.values[labels == label], LEVELS, axis=0).T
            for label in (classes - 2, classes - 1)
        )
        return cls(median=np.median(features.values, axis=0), benign=benign, malignant=malignant)


class Familiarity(Stored):
    """A scan is far if its Mahalanobis distance passes that of 99% of held-out training scans."""

    columns: StoredInts
    centre: StoredFloats
    whitening: StoredFloats
    limit: float

    @classmethod
    def of(cls, values: Floats, context: Context) -> "Familiarity":
        columns = np.arange(0, values.shape[1], -(-values.shape[1] // MOST_COLUMNS))

        def fit(rows: Ints | slice, limit: float = 0) -> Familiarity:
            known = values[rows][:, columns]
            centre, scale = known.mean(axis=0), known.std(axis=0)
            scale[scale <= 1e-9 * np.abs(centre)] = 1
            scaled = (known - centre) / scale
            spreads, axes = np.linalg.eigh(scaled.T @ scaled / len(scaled))
            whitening = axes / np.sqrt(spreads + RIDGE) / scale[:, None]
            return cls(columns=columns, centre=centre, whitening=whitening, limit=limit)

        held_out = [fit(trained).distances(values[held]) for trained, held in context.splits()]
        return fit(slice(None), float(np.quantile(np.concatenate(held_out), FAR)))

    def distances(self, values: Floats) -> Floats:
        whitened = (values[:, self.columns] - self.centre) @ self.whitening
        return np.asarray(np.einsum("ij,ij->i", whitened, whitened))

    def far(self, values: Floats) -> Mask:
        return self.distances(values) > self.limit
