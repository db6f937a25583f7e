"""Compare the dynamic selectors with DESlib: do they give the same labels, and how much sooner?

    python -m venv /tmp/deslib && /tmp/deslib/bin/pip install deslib==0.3.7 "scikit-learn<1.7"
    python benchmarks/dynamic_selectors.py /tmp/deslib/bin/python

Both sides get the same probabilities and features. Times are CPU time on one thread for fit and
predict, the least of several tries. DESlib is not charged for scaling the features, nor for the
time spent in its classifiers; sonoselect is charged for fetching and scaling its features and for
the engine's checks of its answer. This file also runs under DESlib's Python, which has no
sonoselect, so each side imports its own library late.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

Array = NDArray[Any]
Inputs = Mapping[str, Array]
Result = tuple[list[int], float]

SERVE = "--as-deslib"
TRIES, PATIENCE = 15, 0.15


class Case(NamedTuple):
    training: int
    test: int
    classifiers: int
    classes: int
    features: int
    """0 searches among the classifiers' probabilities."""


CASES = (
    Case(220, 32, 2, 2, 0),
    Case(220, 32, 2, 2, 127),
    Case(1640, 235, 2, 2, 0),
    Case(1640, 235, 2, 2, 15),
    Case(1640, 235, 2, 2, 127),
    Case(1640, 235, 5, 3, 0),
    Case(10_000, 2500, 2, 2, 0),
    Case(10_000, 2500, 10, 2, 0),
    Case(10_000, 2500, 5, 3, 15),
    Case(10_000, 2500, 2, 2, 127),
)
# By title: our plugin and its options, and DESlib's class and its options.
METHODS: dict[str, tuple[str, dict[str, str], str, dict[str, str]]] = {
    "ola": ("ola", {}, "OLA", {}),
    "lca": ("lca", {}, "LCA", {}),
    "mcb": ("mcb", {}, "MCB", {"selection_method": "best"}),
} | {
    f"{name} {voting}": (name, {"voting": voting}, theirs, {"voting": voting})
    for name, theirs in (("knora-u", "KNORAU"), ("knora-e", "KNORAE"), ("meta-des", "METADES"))
    for voting in ("soft", "hard")
}


def generate(case: Case, seed: int) -> Inputs:
    """Classifiers that are about 85% right, each more so in its own half of the feature space."""
    rng = np.random.default_rng(seed)
    count = case.training + case.test
    labels = rng.integers(case.classes, size=count)
    hidden = rng.normal(size=(count, 8))
    hidden[:, 0] += labels
    skill = np.where(hidden @ rng.normal(size=(8, case.classifiers)) > 0, 2.5, 1.0)
    scores = rng.normal(size=(count, case.classifiers, case.classes))
    scores[np.arange(count), :, labels] += skill
    probabilities = np.exp(scores) / np.exp(scores).sum(axis=2, keepdims=True)
    if case.features:
        features = hidden @ rng.normal(size=(8, case.features))
        features += rng.normal(size=features.shape)
        known = features[: case.training]
        points = (features - known.mean(axis=0)) / known.std(axis=0)
    else:
        features = np.empty((count, 0))
        points = probabilities[:, :, int(case.classes == 2) :].reshape(count, -1)
    return {
        "probabilities": probabilities,
        "labels": labels[: case.training],
        "features": features,
        "points": np.ascontiguousarray(points),
    }


def timed(work: Callable[[], Array], uncharged: Callable[[], float] = lambda: 0.0) -> Result:
    times: list[float] = []
    while len(times) < 2 or (len(times) < TRIES and sum(times) < PATIENCE):
        start = time.process_time() - uncharged()
        labels = work()
        times.append(time.process_time() - uncharged() - start)
    return labels.tolist(), min(times)


def run_deslib(inputs: Inputs) -> dict[str, Result]:
    from deslib import dcs, des  # type: ignore[import-not-found]
    from sklearn.base import BaseEstimator

    points, labels, probabilities = inputs["points"], inputs["labels"], inputs["probabilities"]
    order = points[:, 0].argsort()
    keys, spent = points[order, 0], [0.0]

    class Replay(BaseEstimator):  # type: ignore[misc]
        """A fitted classifier that looks up its answers."""

        def __init__(self, index: int) -> None:
            self.index, self.classes_ = index, np.arange(probabilities.shape[2])

        def fit(self, rows: Array, labels: Array) -> "Replay":
            return self

        def predict_proba(self, rows: Array, as_labels: bool = False) -> Array:
            start = time.process_time()
            answer: Array = probabilities[order[keys.searchsorted(rows[:, 0])], self.index]
            answer = answer.argmax(axis=1) if as_labels else answer
            spent[0] += time.process_time() - start
            return answer

        def predict(self, rows: Array) -> Array:
            return self.predict_proba(rows, as_labels=True)

    def work(name: str, options: dict[str, str]) -> Array:
        kind = getattr(dcs, name, None) or getattr(des, name)
        model = kind(pool, n_jobs=1, **options).fit(points[: len(labels)], labels)
        return np.asarray(model.predict(points[len(labels) :]))

    pool = [Replay(index) for index in range(probabilities.shape[1])]
    with threadpool_limits(1):
        return {
            title: timed(partial(work, name, options), lambda: spent[0])
            for title, (_, _, name, options) in METHODS.items()
        }


def run_ours(inputs: Inputs) -> dict[str, Result]:
    from sonoselect import Context, Sample, Scan, Selector, extractor, make_scans
    from sonoselect.pipeline.outputs import select
    from sonoselect.registry.catalogue import Registry

    @extractor(needs_mask=False)
    def given(scan: Scan) -> Array:
        return np.asarray(scan.extras["values"])

    labels, probabilities = inputs["labels"], inputs["probabilities"]
    image, reader = np.eye(8, dtype=np.uint8), given()
    samples = [Sample(name="", image=image, extras={"values": row}) for row in inputs["features"]]
    scans = make_scans(samples, {"given": reader})
    features = ["given"] if inputs["features"].size else []
    scans.prefetch(*features)
    known, new = np.split(np.arange(len(samples)), [len(labels)])
    training, test = scans.take(known), scans.take(new)
    candidates = probabilities[new]
    classes = ("normal", "benign", "malignant")[-probabilities.shape[2] :]
    context = Context(classes=classes, groups=known, strata=labels, birads=(None,) * len(known))

    def work(selector: Selector) -> Array:
        model = selector.fit(training, probabilities[: len(labels)], labels, context)
        return np.asarray(select(selector, model, test, candidates).probabilities.argmax(axis=1))

    find = partial(Registry().find, Selector)  # type: ignore[type-abstract]
    with threadpool_limits(1):
        return {
            title: timed(partial(work, find(name).model_validate(options | {"features": features})))
            for title, (name, options, _, _) in METHODS.items()
        }


def ask_deslib(python: Path, inputs: Inputs) -> dict[str, Result]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "inputs.npz"
        np.savez(file, allow_pickle=False, **inputs)
        done = subprocess.run([python, __file__, SERVE, file], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{python} could not run DESlib:\n{done.stderr}")
    return dict(json.loads(done.stdout))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("python", type=Path, help="the Python of an environment with DESlib")
    python = parser.parse_args().python

    print("Times as fast as DESlib (our milliseconds)\n")
    print("| training | test | classifiers | classes | features |", " | ".join(METHODS), "|")
    print("|---" * (len(Case._fields) + len(METHODS)) + "|")
    same: dict[str, list[Array]] = {title: [] for title in METHODS}
    disputed = []
    for seed, case in enumerate(CASES):
        inputs = generate(case, seed)
        theirs, ours = ask_deslib(python, inputs), run_ours(inputs)
        votes = inputs["probabilities"][case.training :].argmax(axis=2)
        disputed.append(np.ptp(votes, axis=1) > 0)
        cells = [str(value) for value in case]
        for title, (labels, seconds) in ours.items():
            same[title].append(np.equal(labels, theirs[title][0]))
            cells.append(f"{theirs[title][1] / seconds:.1f} ({seconds * 1000:.2f})")
        print("|", " | ".join(cells), "|", flush=True)

    hard = np.concatenate(disputed)
    print(
        f"\nSame label as DESlib, of {len(hard)} scans; the classifiers disagree on {hard.sum()}\n"
    )
    print("| method | all | where they disagree | worst input |\n|---|---|---|---|")
    for title, by_case in same.items():
        agreed, worst = np.concatenate(by_case), min(each.mean() for each in by_case)
        print(f"| {title} | {agreed.mean():.2%} | {agreed[hard].mean():.2%} | {worst:.2%} |")


if __name__ == "__main__":
    if sys.argv[1:2] == [SERVE]:
        print(json.dumps(run_deslib(dict(np.load(sys.argv[2])))))
    else:
        main()
