"""Small studies on synthetic scans, and ways to run them, for the tests."""

import contextlib
import csv
import os
import socket
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
import psutil
import tomli_w
from PIL import Image

import sonoselect
from sonoselect_plugins.loaders.synthetic import Synthetic

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "sonoselect"]


def experiment(patients=40, **tables):
    return {
        "name": "study",
        "data": [{"loader": "synthetic", "patients": patients}],
        "protocol": {"folds": 3},
        "evaluation": {"resamples": 200},
        "tracking": {"enabled": False},
        "classifiers": {
            "texture": {"use": "l1-logistic", "features": ["glcm"], "C": 0.3},
            "shape": {"use": "l1-logistic", "features": ["shape"]},
        },
        "selectors": {"surest": {"use": "most-confident"}},
    } | tables


def write_experiment(path="study.toml", **tables):
    Path(path).write_text(tomli_w.dumps(experiment(**tables)))
    return path


@cache
def synthetic(patients, seed=0):
    loaded = Synthetic(patients=patients, seed=seed).load(Path())
    return [each for each in loaded if isinstance(each, sonoselect.Sample)]


def write_scans(folder, patients=30, seed=0, change=lambda row: row):
    """A manifest and its files. `change` edits each row; its file names are followed."""
    (folder := Path(folder)).mkdir(parents=True, exist_ok=True)
    rows = []
    for sample in synthetic(patients, seed):
        row = {"image": f"{sample.name}.png", "mask": f"{sample.name}_mask.png"}
        row |= {key: getattr(sample, key) for key in ("label", "patient", "birads", "fold")}
        row["pixel_size_mm"] = sample.pixel_size_mm
        rows.append(row := change(row))
        Image.fromarray(sample.image).save(folder / row["image"], compress_level=0)
        Image.fromarray(sample.masks[0]).save(folder / row["mask"])
    return write_rows(folder / "scans.csv", rows)


def write_rows(path, rows):
    with Path(path).open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return Path(path).absolute()


def read_rows(path, **wanted):
    with Path(path).open(newline="") as file:
        return [row for row in csv.DictReader(file) if wanted.items() <= row.items()]


def malignancy(path, **wanted):
    rows = sorted(read_rows(path, **wanted), key=lambda row: (row["method"], row["sample"]))
    rows = [row for row in rows if row["method"] not in ("oracle", "radiologists")]
    return np.array([float(row["p_malignant"]) for row in rows])


def cli(*arguments, code=0, **environment):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | environment,
    )
    assert done.returncode == code, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout + done.stderr


def imported(said):
    """The packages in the output of a command run with PYTHONPROFILEIMPORTTIME."""
    lines = (line for line in said.splitlines() if line.startswith("import time:"))
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)


def kill(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        for each in [process, *psutil.Process(process.pid).children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                each.kill()
    process.wait()


@contextlib.contextmanager
def background(command, port=None, **environment):
    """A process, once it listens on that port of loopback."""

    def listening():
        assert process.poll() is None, Path(log.name).read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with Path(f"process-{time.monotonic_ns()}.log").open("w") as log:
        process = subprocess.Popen(
            [*map(str, command)], stdout=log, stderr=log, env=os.environ | environment
        )
        try:
            if port:
                wait_for(listening)
            yield process
        finally:
            kill(process)


def mlflow_runs(uri=None, name="study"):
    from mlflow import MlflowClient

    client = MlflowClient(uri or f"sqlite:///{Path('mlflow.db').absolute()}")
    return client, client.search_runs([client.get_experiment_by_name(name).experiment_id])
