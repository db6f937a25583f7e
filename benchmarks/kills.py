"""Kill a run at random moments, run the same command again, and compare with an undisturbed run.

    python benchmarks/kills.py [--kills 20]

Each try starts from an empty cache and no MLflow store, so a kill can fall in their creation too.
One job, two jobs and a local Dask cluster are compared in the same way.
"""

import argparse
import random
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

from distributed import LocalCluster
from harness import SONOSELECT, afresh, timed

STUDY = """
data = [{ loader = "synthetic", patients = 24 }]
protocol = { folds = 3, selector_data = "cross-fit" }
classifiers.texture = { use = "l1-logistic", features = ["glcm"] }
classifiers.shape = { use = "l1-logistic", features = ["shape"] }
selectors.stacking = {}
segmenters.dinov2-decoder = { size = 56, crop_size = 56, steps = 60, folds = 2 }
"""
COMMAND = [*SONOSELECT, "run", "study.toml", "--out", "run"]


def outcome() -> tuple[str, list[tuple[str, str]], int]:
    with closing(sqlite3.connect("mlflow.db")) as store:
        runs = sorted(store.execute("SELECT name, status FROM runs"))
        ((points,),) = store.execute("SELECT COUNT(*) FROM metrics")
    return Path("run/predictions.csv").read_text(), runs, points


def agrees(expected: object, *options: str) -> bool:
    with afresh():
        Path("study.toml").write_text(STUDY)
        timed(*COMMAND, *options)
        alike = outcome() == expected
    print(f"{' '.join(options)}: {'same' if alike else 'DIFFERENT'}", flush=True)
    return alike


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    kills, rng, same, done = parser.parse_args().kills, random.Random(0), 0, 0
    with afresh():
        Path("study.toml").write_text(STUDY)
        seconds, expected = timed(*COMMAND).seconds, outcome()
    alike_anywhere = [agrees(expected, "--jobs", count) for count in "12"]
    with (
        afresh(),
        LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster,
    ):
        alike_anywhere.append(agrees(expected, "--scheduler", cluster.scheduler_address))
    while done < kills:
        with afresh():
            Path("study.toml").write_text(STUDY)
            with subprocess.Popen(
                COMMAND, stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT
            ) as process:
                time.sleep(moment := rng.uniform(0, seconds))
                if process.poll() is not None:
                    continue
                process.kill()
            timed(*COMMAND)
            done, same = done + 1, same + (alike := outcome() == expected)
            print(
                f"killed at {moment:.1f} of {seconds:.1f} s: {'same' if alike else 'DIFFERENT'}",
                flush=True,
            )
    print(f"{same} of {kills} gave the same predictions, MLflow runs and metric points")
    raise SystemExit(same < kills or not all(alike_anywhere))
