"""How often the intervals cover the truth, through the real fold loop.

    python benchmarks/intervals.py [--studies 300]

Patients have two correlated scans. Two classifiers read separate, equally good sets of five
features. The truth is the AUC that a study's own fold models reach on 20,000 new scans.
"""

import argparse
import tempfile
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np
from harness import afresh

import sonoselect
from sonoselect import Array, Sample, Scan, malignancy_auc
from sonoselect.config.study import load_study
from sonoselect.evaluation.cross_validation import run_folds
from sonoselect.evaluation.folder import RunFolder
from sonoselect.evaluation.preparation import prepare
from sonoselect.evaluation.provenance import start_record
from sonoselect.evaluation.scoring import summarise
from sonoselect.evaluation.splits import cross_validation
from sonoselect_plugins.classifiers.l1_logistic import L1Logistic

WIDTH, SHIFT = 5, 0.65
NEW_PATIENTS = 10_000
FIRST_SEED = 1000  # The widening of cross-validated intervals was set on lower seeds.


@lru_cache(maxsize=4)
def draw(patients: int, seed: int) -> tuple[Array, Array]:
    """Scans x two sets x features, and labels."""
    rng, labels = np.random.default_rng([patients, seed]), (np.arange(patients) % 5 < 2).repeat(2)
    shared = rng.standard_normal((patients, 2, WIDTH)).repeat(2, axis=0)
    return SHIFT * labels[:, None, None] + (
        shared + rng.standard_normal(shared.shape)
    ) / 2**0.5, labels


class Drawn(sonoselect.Loader):
    """A scan's picture is only its number, so the pictures are checked once for all studies."""

    name = "drawn"
    needs_path = False
    patients: int

    def load(self, path: Path) -> Iterator[Sample]:
        for row, label in enumerate(draw(self.patients, 0)[1]):
            yield Sample(
                name=str(row),
                image=np.full((8, 8, 2), divmod(row, 256), np.uint8).reshape(8, 16),
                label="malignant" if label else "benign",
                patient=str(row // 2),
            )


@sonoselect.extractor(needs_mask=False)
def stored(scan: Scan, patients: int, seed: int, which: int) -> Array:
    return draw(patients, seed)[0][256 * int(scan.image[0, 0]) + int(scan.image[0, 1]), which]


class Watched(L1Logistic):
    """Keeps each fold's model for the truth."""

    name = "watched"

    def coefficients(self, model: object) -> Array:
        MODELS.append(model)
        return super().coefficients(model)


MODELS: list[object] = []


def study(
    patients: int, seed: int, registry: sonoselect.Registry, new: tuple[Array, Array]
) -> list[bool]:
    experiment = {
        "data": [{"loader": "drawn", "patients": patients}],
        "patients": {"group_copies": False},
        "protocol": {"folds": 5, "inner_folds": 2},
        "evaluation": {"resamples": 500},
        "features": {
            name: {"use": "stored", "which": n, "patients": patients, "seed": seed}
            for n, name in enumerate("ab")
        },
        "classifiers": {name: {"use": "watched", "features": [name]} for name in "ab"},
    }
    MODELS.clear()
    setup = prepare(loaded := load_study(experiment, registry=registry, jobs=1))
    setup.extract()
    splits = cross_validation(setup.cohort, loaded.experiment.protocol, seed)
    with tempfile.TemporaryDirectory() as folder:
        record = start_record(loaded, setup)
        record = run_folds(setup, splits, record, RunFolder(Path(folder), ""), registry, 1)
    split = summarise(record).splits["cv"]

    values, labels = new
    classifier, parts = (
        L1Logistic(features=["a"]),
        np.array_split(np.arange(len(labels)), len(splits)),
    )
    truths = []
    for which in (0, 1):
        answers = zip(MODELS[which::2], parts, strict=True)
        p = np.concatenate(
            [classifier.predict_features(m, values[rows, which]) for m, rows in answers]
        )
        truths.append((malignancy_auc(p, labels.astype(int)), np.mean((p[:, 1] >= 0.5) == labels)))
    covers = [
        (estimate := split.methods[name].metrics[key]).low <= truth <= estimate.high
        for name, own in zip("ab", truths, strict=True)
        for key, truth in zip(("auc", "accuracy"), own, strict=True)
    ]
    return [*covers, split.differences[0].sign != 0]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=300)
    count, plugins = parser.parse_args().studies, sonoselect.Registry()
    for plugin in (Drawn, stored, Watched):
        plugins.register(plugin)
    with afresh():
        for size in (100, 500):
            rates = np.mean(
                [
                    study(size, s, plugins, draw(NEW_PATIENTS, s))
                    for s in range(FIRST_SEED, FIRST_SEED + count)
                ],
                axis=0,
            )
            print(
                f"{size} patients, {count} studies: AUC covered {rates[[0, 2]].mean():.1%}, "
                f"accuracy covered {rates[[1, 3]].mean():.1%}, "
                f"equal methods called different {rates[4]:.1%}",
                flush=True,
            )
