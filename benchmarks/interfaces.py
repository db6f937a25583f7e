"""Answers of one model through the command line, Python and MLflow's server.

    python benchmarks/interfaces.py DATA_FOLDER

Each model is trained on 60 scans of BUS-BRA, and answers for others that are in no cache.
"""

import base64
import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from harness import SONOSELECT, afresh, busbra, manifest, timed

import sonoselect
from sonoselect import Sample

BATCHES = (1, 30)
PRESETS = {"auto": False, "radiomics": True}  # Whether it is given masks.
START_SECONDS = 120


@contextmanager
def served(name: str) -> Iterator[str]:
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
    settings = {
        "MLFLOW_TRACKING_URI": "sqlite:///mlflow.db",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    command = f"mlflow models serve -m models:/{name}/1 --env-manager local -h 127.0.0.1 -p {port}"
    server = psutil.Popen(command.split(), env=os.environ | settings, stderr=subprocess.DEVNULL)
    try:
        for _ in range(START_SECONDS):
            time.sleep(1)
            with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/ping"):
                break
        yield f"http://127.0.0.1:{port}/invocations"
    finally:
        for process in (*server.children(recursive=True), server):
            process.kill()


def seconds_by_interface(name: str, has_masks: bool, new: Iterator[Sample], address: str) -> None:
    model = sonoselect.load("model.zip")

    def by_command(samples: Sequence[Sample]) -> None:
        timed(*SONOSELECT, "predict", "model.zip", manifest(samples), "--out=a.csv", "--overwrite")

    def by_python(samples: Sequence[Sample]) -> None:
        masks = [each.masks[0] for each in samples] if has_masks else None
        model.predict([each.image for each in samples], masks)

    def by_server(samples: Sequence[Sample]) -> None:
        files = [{"image": s.image} | ({"mask": s.masks[0]} if has_masks else {}) for s in samples]
        rows = [{k: base64.b64encode(v.read_bytes()).decode() for k, v in f.items()} for f in files]
        blanks = dict.fromkeys(model.columns, "")
        body = json.dumps({"dataframe_records": [row | blanks for row in rows]}).encode()
        request = urllib.request.Request(address, body, {"Content-Type": "application/json"})
        urllib.request.urlopen(request).close()

    def by_segment(samples: Sequence[Sample]) -> None:
        timed(*SONOSELECT, "segment", "model.zip", manifest(samples), "--out=m", "--overwrite")

    ways: dict[str, Callable[[Sequence[Sample]], None]] = {
        "`predict`": by_command,
        "Python": by_python,
        "served": by_server,
    }
    for title, way in (ways | ({} if has_masks else {"`segment`": by_segment})).items():
        times = []
        for count in (1, *BATCHES):  # The first call imports and compiles.
            began = time.perf_counter()
            way([next(new) for _ in range(count)])
            times.append(f"{time.perf_counter() - began:.3f}")
        print(f"| `{name}` | {title} | {' | '.join(times[1:])} |", flush=True)


if __name__ == "__main__":
    everything = busbra(Path(sys.argv[1]).absolute())
    for preset, with_masks in PRESETS.items():
        with afresh():
            train = ["train", preset, "--data", manifest(everything[:60]), "--out", "model.zip"]
            timed(*SONOSELECT, *train, "--register", preset)
            with served(preset) as invocations:
                seconds_by_interface(preset, with_masks, iter(everything[60:]), invocations)
