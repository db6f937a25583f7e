"""Every path beside its baseline, in one go. Run it on an idle machine.

    python benchmarks/speed.py DATA_FOLDER [--only PATH]... [--scans N] [--caches FOLDER]

The folder holds `BUSBRA/`, and for `pooled` also `BrEaST/` and `Dataset_BUSI_with_GT/`. `--scans`
shortens the race of `quick`, whose baseline takes a quarter of an hour or more on all of it.
`--caches` keeps the features of `compare` and `best` for reuse.
"""

import argparse
import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import extractors
import release
from harness import HERE, SONOSELECT, afresh, busbra, manifest, timed

import sonoselect
from sonoselect_plugins.extractors.glcm import Glcm
from sonoselect_plugins.extractors.shape import Shape

Rows = release.Rows
PLAIN = [sys.executable, HERE / "plain_script.py"]


def start_up(_: argparse.Namespace) -> Rows:
    Path("bad.toml").write_text('[classifiers.a]\nuse = "l1-logistc"')
    for command, code in (("--help", 0), ("plugins list", 0), ("run bad.toml", 1)):
        tries = [timed(*SONOSELECT, *command.split(), code=code).seconds for _ in range(5)]
        yield f"`{command}`", None, sorted(tries)[2], ""


def lesions(options: argparse.Namespace) -> Rows:
    yield from ((*row, "") for row in extractors.measure(options.data))


def features(options: argparse.Namespace) -> Rows:
    theirs = timed(*PLAIN, "features", manifest(busbra(options.data)), "theirs.csv")
    ours = timed(*SONOSELECT, "features", options.data / "BUSBRA", "--out", "ours.csv")
    yield "`features` on BUS-BRA", theirs.seconds, ours.seconds, ""


def one_scan(options: argparse.Namespace) -> Rows:
    methods = {name: {"use": "l1-logistic", "features": [name]} for name in ("shape", "glcm")}
    study = {
        "classifiers": methods,
        "selectors": {"most-confident": {}},
        "tracking": {"enabled": False},
    }
    sonoselect.train(study, data=manifest(busbra(options.data)[:200]), out="model.zip")
    model, shape, glcm = sonoselect.load("model.zip"), Shape(), Glcm()
    works = {
        "extract": extractors.each(lambda scan: (shape.extract(scan), glcm.extract(scan))),
        "predict": extractors.each(lambda scan: model.predict(scan.image, scan.mask)),
    }
    seconds = extractors.race(works, extractors.read_scans(options.data))
    yield "a loaded model on one scan, against its extraction", *seconds.values(), ""


def _network(
    job: str, options: argparse.Namespace, *more: str
) -> Iterator[tuple[dict[str, float], float]]:
    table = manifest(busbra(options.data))
    for side in ("keras", "sonoselect", *more):
        done = timed(sys.executable, HERE / "networks.py", job, side, table)
        yield json.loads(done.output.splitlines()[-1]), done.peak_gb


def frozen(options: argparse.Namespace) -> Rows:
    (theirs, _), *sides = _network("frozen", options, "float32")
    for title, (ours, _) in zip(("a scan", "held to float32"), sides, strict=True):
        gap = f"activations differ by {abs(ours['mean'] / theirs['mean'] - 1):.0e}"
        yield f"frozen EfficientNetV2M, {title}", theirs["seconds"], ours["seconds"], gap


def tuning(options: argparse.Namespace) -> Rows:
    for name in ("efficientnetv2m", "vgg16"):
        (theirs, _), (ours, peak) = _network(name, options)
        yield f"fine-tuning {name}, all folds", theirs["seconds"], ours["seconds"], f"{peak:.1f} GB"
        yield f"fine-tuning {name}, a scan once traced", theirs["scan"], ours["scan"], ""


def quick(options: argparse.Namespace) -> Rows:
    samples = busbra(options.data)[: options.scans]
    theirs = timed(*PLAIN, "quick", table := manifest(samples), "theirs.csv")
    ours = timed(*SONOSELECT, "run", "quick", "--data", table)
    yield f"`quick` on {len(samples)} scans, empty cache", theirs.seconds, ours.seconds, ""


def rerun(options: argparse.Namespace) -> Rows:
    run = ["run", "quick", "--data", options.data / "BUSBRA", "--set", "protocol.folds=official"]
    first = timed(*SONOSELECT, *run)
    print(first.output, file=sys.stderr)
    watched = [sys.executable, "-X", "importtime", "-m", "sonoselect"]
    second = timed(*watched, *run, "--set", "classifiers.shape.C=0.5")
    note = (
        f"first run {first.peak_gb:.1f} GB; TensorFlow imported: {' tensorflow' in second.output}"
    )
    yield "`quick` on BUS-BRA again, one option changed", first.seconds, second.seconds, note


PATHS = {
    path.__name__.replace("_", "-"): path
    for path in (
        start_up,
        lesions,
        features,
        one_scan,
        frozen,
        tuning,
        quick,
        rerun,
        release.small,
        release.check,
        release.compare,
        release.best,
        release.pooled,
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda text: Path(text).absolute())
    parser.add_argument("--only", action="append", choices=PATHS)
    parser.add_argument("--scans", type=int)
    parser.add_argument("--caches", type=lambda text: Path(text).absolute())
    arguments, began = parser.parse_args(), time.perf_counter()
    print("| Path | Baseline, s | sonoselect, s | Ratio | |\n|---|---|---|---|---|")
    for name in arguments.only or PATHS:
        with afresh():
            for title, theirs, ours, note in PATHS[name](arguments):
                cells = (f"{theirs:.3g}", f"{theirs / ours:.2f}") if theirs else ("", "")
                print(f"| {title} | {cells[0]} | {ours:.3g} | {cells[1]} | {note} |", flush=True)
    print(f"\n{time.perf_counter() - began:.0f} s in all")
