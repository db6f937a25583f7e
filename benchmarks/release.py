"""Whole commands beside those of the first release, for `speed.py`.

The release is unpacked from this repository's history, and runs on the same libraries.
"""

import argparse
import os
import subprocess
import sys
import tarfile
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from harness import HERE, SONOSELECT, Timing, afresh, busbra, manifest, timed

RELEASE = "3bff64d"
POOLED = ("BUSBRA", "BrEaST", "Dataset_BUSI_with_GT")
Rows = Iterator[tuple[str, float | None, float, str]]
SMALL = """
protocol.folds = 3
classifiers.shape = { use = "l1-logistic", features = ["shape"] }
classifiers.texture = { use = "l1-logistic", features = ["glcm"] }
selectors.stacking = {}
"""


def both(
    measure: Callable[[], tuple[float, ...]], caches: Path | None = None
) -> Iterator[tuple[float, float]]:
    """Each figure for the release and for this tree, each in an empty folder.

    The cache is empty too, unless it is kept in `caches`.
    """
    subprocess.run(
        ["git", "-C", HERE.parent, "archive", "-o", Path("r.tar").absolute(), RELEASE], check=True
    )
    with tarfile.open("r.tar") as archive:
        archive.extractall(release := Path("release").absolute(), filter="data")
    results = []
    for side, root in (("release", release), ("now", HERE.parent)):
        os.environ["PYTHONPATH"] = os.pathsep.join(str(root / part) for part in ("core", "plugins"))
        with afresh():
            if caches:
                os.environ["SONOSELECT_CACHE"] = str(caches / side)
            results.append(measure())
    return zip(*results, strict=True)


def command(*arguments: object) -> Timing:
    return timed(*SONOSELECT, *arguments)


def small(options: argparse.Namespace) -> Rows:
    samples = busbra(options.data)
    few = [
        s
        for label in ("benign", "malignant")
        for s in [x for x in samples if x.label == label][:12]
    ]

    def measure() -> tuple[float, ...]:
        Path("small.toml").write_text(SMALL)
        run = ["run", "small.toml", "--data", manifest(few)]
        command("train", *run[1:], "--out", "model.zip", "--set", "tracking.enabled=false")
        one = ["predict", "model.zip", few[0].image, "--mask", few[0].masks[0], "--out", "a.csv"]
        predicts = [command(*one, "--overwrite").seconds for _ in range(5)]
        first, *runs = (command(*run, "--set", f"seed={n}").seconds for n in range(4))
        return median(predicts), first, median(runs)

    titles = ("`predict` on one scan", "a run of 24 scans, new MLflow store", "the same, again")
    yield from ((title, *pair, "") for title, pair in zip(titles, both(measure), strict=True))


def check(options: argparse.Namespace) -> Rows:
    (seconds,) = both(lambda: (command("data", "check", options.data / "BUSBRA").seconds,))
    yield "`data check` on BUS-BRA, empty cache", *seconds, ""


def _cached(preset: str, options: argparse.Namespace, *more: str) -> Rows:
    def measure() -> tuple[float, ...]:
        run = ["run", preset, "--data", options.data / "BUSBRA", *more]
        command(*run, "--set", "tracking.enabled=false", "--out", "first")
        seconds = command(*run).seconds
        files = [file.stat() for file in Path("mlruns").rglob("*") if file.is_file()]
        distinct = {each.st_ino: each.st_size for each in files}
        return seconds, sum(distinct.values()) / 1e6, sum(each.st_size for each in files) / 1e6

    seconds, stored, listed = both(measure, options.caches)
    yield f"`run {preset}`, features cached", *seconds, ""
    yield "&emsp;its files in `mlruns/`, in MB", *stored, ""
    yield "&emsp;the same, counting each hard link", *listed, ""


def pooled(options: argparse.Namespace) -> Rows:
    sets = [f"--data={options.data / name}" for name in POOLED]

    def measure() -> tuple[float, ...]:
        done = command("run", "quick", *sets, "--out", "run")
        print(done.output, file=sys.stderr)
        return done.seconds, done.peak_gb

    seconds, memory = both(measure)
    yield "`quick` on the pooled sets, empty cache", *seconds, ""
    yield "&emsp;its memory, in GB", *memory, ""


def compare(options: argparse.Namespace) -> Rows:
    return _cached("compare", options)


def best(options: argparse.Namespace) -> Rows:
    return _cached("best", options, "--set", "protocol.folds=official")
