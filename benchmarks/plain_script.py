"""The baseline: the paper's features, and its method, as a script without sonoselect.

python benchmarks/plain_script.py features|quick MANIFEST OUT.csv
"""

import csv
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from scipy import ndimage
from skimage import feature, io, morphology
from skimage.measure import find_contours, label, perimeter_crofton, regionprops

Array = NDArray[Any]
LEVELS, DISTANCES = (4, 16), (1, 5)


@dataclass
class Picture:
    image: Array
    lesion: Array

    def box(self, margin: int = 0) -> tuple[slice, ...]:
        (tight,) = ndimage.find_objects(self.lesion.view(np.uint8))
        return tuple(slice(max(side.start - margin, 0), side.stop + margin) for side in tight)


def skimage_shape(scan: Any) -> list[float]:
    parts = regionprops(label(scan.lesion[scan.box()]))
    lesion = np.pad(ndimage.binary_fill_holes(max(parts, key=lambda part: part.area).image), 1)
    region = regionprops(lesion.view(np.uint8))[0]
    area, length, hull_area = region.area, region.perimeter_crofton, region.area_convex
    a, b = region.axis_major_length / 2, region.axis_minor_length / 2
    ellipse = np.pi * (3 * (a + b) - np.sqrt((3 * a + b) * (a + 3 * b)))
    radii = np.hypot(*(max(find_contours(lesion, 0.5), key=len) - region.centroid).T)
    radii /= radii.max()
    mean = radii.mean()
    return [
        region.image.shape[0] / region.image.shape[1],
        area,
        4 * np.pi * area / length**2,
        area / (np.pi * a**2),
        (hull_area - area) / length,
        area / hull_area,
        perimeter_crofton(region.image_convex) / length,
        90 - abs(np.degrees(region.orientation)),
        a / b,
        morphology.skeletonize(lesion).sum() / ellipse,
        length / ellipse,
        mean,
        radii.std(),
        np.maximum(radii - mean, 0).mean() / mean,
        np.abs(np.diff(radii)).mean(),
    ]


def quantised(scan: Any) -> Iterator[tuple[int, Array]]:
    """The lesion's box at each number of levels, with 0 outside the mask."""
    box = scan.box()
    image, mask = scan.image[box].astype(np.int32), scan.lesion[box]
    inside = image[mask]
    low, high = inside.min(), inside.max()
    for levels in LEVELS:
        yield levels, (((image - low) * levels // (high - low + 1) + 1) * mask).astype(np.uint8)


def statistics(counts: Array) -> Array:
    """The seven statistics of a stack of matrices at once, which is quicker than graycoprops."""
    p = counts / counts.sum(axis=(1, 2), keepdims=True)
    i, j = np.indices(p.shape[1:]) + 1

    def mean(values: Array) -> Array:
        return np.asarray((p * values).sum(axis=(1, 2)))

    mean_i, mean_j, product = mean(i), mean(j), mean(i * j)
    variance, variance_j = mean(i * i) - mean_i**2, mean(j * j) - mean_j**2
    correlation = (product - mean_i * mean_j) / np.sqrt(variance * variance_j)
    columns = [mean((i - j) ** 2), correlation, mean(p), variance, p.max(axis=(1, 2)), product]
    return np.stack([*columns, mean(1 / (1 + abs(i - j)))], axis=1).ravel()


def skimage_glcm(scan: Any) -> Array:
    results = []
    for levels, image in quantised(scan):
        # Its diagonal offsets are rounded from the distance: 7 gives (5, 5).
        straight = feature.graycomatrix(image, DISTANCES, [0, -np.pi / 2], levels + 1)
        diagonal = feature.graycomatrix(image, (1, 7), [-np.pi / 4, -3 * np.pi / 4], levels + 1)
        counts = np.stack([straight, diagonal], axis=-1)[1:, 1:].reshape(levels, levels, -1)
        results.append(statistics(counts.transpose(2, 0, 1)))
    return np.concatenate(results)


def read(row: dict[str, str]) -> Picture:
    image = io.imread(row["image"])
    return Picture(image if image.ndim == 2 else image[..., 0], io.imread(row["mask"]) > 0)


def features(row: dict[str, str]) -> Array:
    picture = read(row)
    return np.concatenate([skimage_shape(picture), skimage_glcm(picture)])


def crops(rows: list[dict[str, str]], size: int) -> Array:
    import cv2

    parts = [picture.image[picture.box(30)] for picture in map(read, rows)]
    return np.stack([cv2.resize(part, (size, size)) for part in parts])[..., None]


def quick(rows: list[dict[str, str]], values: Array) -> Array:
    """Eight folds, with the frozen network run in each on the scans that the selector sees."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedGroupKFold
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import RobustScaler, StandardScaler

    from sonoselect_plugins.networks.efficientnet import EFFICIENTNET  # For its weights only.

    network, pictures = EFFICIENTNET.build(None, 256), crops(rows, 256)
    truth = np.array([row["label"] == "malignant" for row in rows])
    patients, result = np.array([row["patient"] for row in rows]), np.zeros(len(rows))
    for train, test in StratifiedGroupKFold(8).split(values, truth, patients):
        halves = next(StratifiedGroupKFold(2).split(train, truth[train], patients[train]))
        development, selector = (train[half] for half in halves)
        scores = []
        for block in (values[:, :15], values[:, 15:]):
            l1 = LogisticRegression(l1_ratio=1, solver="liblinear", class_weight="balanced")
            model = make_pipeline(RobustScaler(), l1).fit(block[development], truth[development])
            scores.append(model.predict_proba(block)[:, 1])
        seen, unseen = (
            network.predict(pictures[part], batch_size=8, verbose=0).mean(axis=(1, 2))
            for part in (selector, test)
        )
        better = np.abs(np.array(scores) - truth).argmin(axis=0)[selector]
        head = make_pipeline(StandardScaler(), LogisticRegression(C=1e-3)).fit(seen, better)
        result[test] = np.array(scores)[head.predict(unseen), test]
    return result


if __name__ == "__main__":
    job, manifest, out = sys.argv[1:]
    table = list(csv.DictReader(Path(manifest).read_text().splitlines()))
    found = np.nan_to_num(Parallel(-1)(map(delayed(features), table)))
    np.savetxt(out, quick(table, found) if job == "quick" else found, delimiter=",")
