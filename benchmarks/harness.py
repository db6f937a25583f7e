"""Timing whole processes, for the benchmarks."""

import contextlib
import csv
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from sonoselect import Sample
from sonoselect_plugins.loaders.busbra import BusBra

HERE = Path(__file__).absolute().parent
SONOSELECT = [sys.executable, "-m", "sonoselect"]
SPARE_BYTES = psutil.virtual_memory().total / 5


@dataclass(frozen=True)
class Timing:
    """`peak_gb` is the most memory that the process and its children held at once."""

    seconds: float
    peak_gb: float
    output: str


def timed(*command: object, code: int = 0) -> Timing:
    with tempfile.TemporaryFile("w+") as log:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen([*map(str, command)], stdout=log, stderr=log)
        while True:
            with contextlib.suppress(psutil.TimeoutExpired):
                status = process.wait(0.25)
                break
            with contextlib.suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
                if psutil.virtual_memory().available < SPARE_BYTES:
                    for each in family:
                        each.kill()
                    print(f"\nStopped at {peak / 1e9:.1f} GB: memory ran short.", file=log)
        seconds = time.perf_counter() - start
        log.seek(0)
        if status != code:
            raise subprocess.SubprocessError(f"{command} failed:\n{log.read()[-3000:]}")
        return Timing(seconds, peak / 1e9, log.read())


@contextlib.contextmanager
def afresh(kept: Path | None = None) -> Iterator[None]:
    """An empty working folder with an empty cache, or else the one that is `kept`."""
    with tempfile.TemporaryDirectory() as spare:
        (folder := kept or Path(spare)).mkdir(parents=True, exist_ok=True)
        with contextlib.chdir(folder):
            os.environ["SONOSELECT_CACHE"] = str(folder / "cache")
            yield


def busbra(data: Path) -> list[Sample]:
    return [each for each in BusBra().load(data / "BUSBRA") if isinstance(each, Sample)]


def manifest(samples: Sequence[Sample], name: str = "scans.csv") -> Path:
    with Path(name).open("w", newline="") as file:
        (writer := csv.writer(file)).writerow(["image", "mask", "label", "patient"])
        writer.writerows([each.image, each.masks[0], each.label, each.patient] for each in samples)
    return Path(name).absolute()
