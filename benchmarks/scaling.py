"""Time and memory of whole commands, from a small study to a hospital's archive.

    python benchmarks/scaling.py [--scans N]... [--only COMMAND]... [--keep FOLDER]

The scans are synthetic, as copies of real ones would be found to be copies. `data check` starts
from an empty cache, and each later command reuses what those before it cached. `best` and `auto`
run with the extractors of `stand_ins.py`.
"""

import argparse
import csv
import tomllib
from pathlib import Path

import cv2
import numpy as np
import tomli_w
from harness import HERE, SONOSELECT, afresh, timed

import sonoselect
from sonoselect_plugins.loaders.synthetic import Synthetic

SIZES = (100, 2_000, 20_000)
STUDY = """
include = [{ column = "Age", min = 18, reason = "under 18" }]
features.clinical = { use = "columns", variables = ["Age", "birads"] }
classifiers.clinical = { use = "calibrated-logistic", features = ["clinical"] }
classifiers.shape = { use = "l1-logistic", features = ["shape"] }
selectors.stacking = {}
"""
COLUMNS = {"shape": 15, "outline": 31, "margin": 43, "echo": 37, "tracing": 17, "dinov2": 2304}
COMMANDS = {
    "check": "data check scans.csv",
    "run": "run study.toml --data scans.csv --out run --overwrite",
    "paper": "paper run --overwrite",
    "splits": "splits study.toml --data scans.csv --out splits.csv --overwrite",
    "train": "train study.toml --data scans.csv --out own.zip --overwrite",
    "predict": "predict model.zip scans.csv --out answers.csv --overwrite",
    "evaluate": "evaluate model.zip scans.csv --out evaluated --overwrite",
    "calibrate": "calibrate model.zip scans.csv --out calibrated.zip --overwrite",
    "radiomics": "features scans.csv --use radiomics --out radiomics.csv --overwrite",
    "train-best": "train best.toml --data scans.csv --out best.zip --overwrite",
    "train-auto": "train auto.toml --data scans.csv --out auto.zip --overwrite",
    "run-best": "run best.toml --data scans.csv --out best --overwrite",
    "run-auto": "run auto.toml --data scans.csv --out auto --overwrite",
}


def write_scans(name: str, count: int, seed: int) -> None:
    """A folder of scans, and `name`.csv."""
    Path(name).mkdir()
    ages = np.random.default_rng(seed).integers(18, 90, count // 2).repeat(2)
    loaded = Synthetic(patients=count // 2, seed=seed).load(Path())
    samples = (each for each in loaded if isinstance(each, sonoselect.Sample))
    with Path(f"{name}.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["image", "mask", "label", "patient", "birads", "Age"])
        for sample, age in zip(samples, ages, strict=True):
            image, mask = f"{name}/{sample.name}.png", f"{name}/{sample.name}_mask.png"
            cv2.imwrite(image, sample.image)
            cv2.imwrite(mask, sample.masks[0].astype("uint8"))
            writer.writerow([image, mask, sample.label, sample.patient, sample.birads, age])


def write_with_stand_ins(preset: str) -> None:
    text = sonoselect.Registry().presets[preset].read_text()
    study = tomllib.loads(text.replace("dinov2-decoder", "without-network"))
    tables = {name: {"use": name} for name in COLUMNS} | study.get("features", {})
    study["features"] = {
        name: {"use": "noise", "columns": COLUMNS[table["use"]]} for name, table in tables.items()
    }
    Path(f"{preset}.toml").write_text(tomli_w.dumps(study))


def prepare(count: int) -> None:
    write_scans("scans", count, seed=0)
    write_scans("others", SIZES[0], seed=1)
    Path("study.toml").write_text(STUDY)
    Path("registry.toml").write_text(tomli_w.dumps({"plugins": [str(HERE / "stand_ins.py")]}))
    write_with_stand_ins("best")
    write_with_stand_ins("auto")
    timed(*SONOSELECT, "train", "study.toml", "--data", "others.csv", "--out", "model.zip")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", action="append", type=int)
    parser.add_argument("--only", action="append", choices=COMMANDS)
    parser.add_argument("--keep", type=lambda text: Path(text).absolute(), help="scans and cache")
    arguments = parser.parse_args()
    for size in arguments.scans or SIZES:
        with afresh(arguments.keep and arguments.keep / str(size)):
            if not Path("model.zip").exists():
                prepare(size)
            for title in arguments.only or COMMANDS:
                done = timed(*SONOSELECT, *COMMANDS[title].split())
                print(f"{size}, {title}: {done.seconds:.1f} s, {done.peak_gb:.2f} GB", flush=True)
