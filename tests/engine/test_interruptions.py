"""The same predictions, however the work is cut short or shared out."""

import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from studies import (
    COMMAND,
    background,
    cli,
    free_port,
    kill,
    malignancy,
    mlflow_runs,
    wait_for,
    write_experiment,
)

import sonoselect

PLUGIN = """
import os, time
from pathlib import Path
from sonoselect_plugins.classifiers.l1_logistic import L1Logistic

class Gated(L1Logistic):
    name = "gated"

    def fit(self, scans, labels, context):
        Path("started", f"{context.seed}-{os.getpid()}").touch()
        while len(os.listdir("started")) > 1 and os.path.exists("wait" + "ing"):
            time.sleep(0.02)
        return super().fit(scans, labels, context)

    def coefficients(self, model):
        return None  # No final model, so that every fit is a fold's.
"""


@pytest.fixture
def expected():
    """Sets up a study that stalls in its second fold, and returns its undisturbed predictions."""
    Path("gated.py").write_text(PLUGIN)
    Path("registry.toml").write_text('plugins = ["gated.py"]')
    (started := Path("started")).mkdir()
    methods = {"gated": {"features": ["shape"]}}
    write_experiment(classifiers=methods, selectors={}, tracking={"enabled": True})
    sonoselect.run("study.toml", out="whole", settings={"tracking.enabled": False}, jobs=1)
    for file in started.iterdir():
        file.unlink()
    Path("waiting").touch()
    return malignancy("whole/predictions.csv")


def started():
    return [file.name.split("-") for file in Path("started").iterdir()]


def interrupt(how):
    with background([*COMMAND, "run", "study.toml", "--out", "run", "--jobs", "1"]) as process:
        wait_for(lambda: len(started()) > 1)
        process.send_signal(how)
        process.wait(60)
    Path("waiting").unlink()


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_an_interrupted_run_goes_on_where_it_stopped(expected, how):
    interrupt(how)
    if how == signal.SIGTERM:
        assert sorted(run.info.status for run in mlflow_runs()[1]) == ["FINISHED", "KILLED"]
    sonoselect.run("study.toml", out="run", jobs=1)
    assert np.array_equal(malignancy("run/predictions.csv"), expected)
    assert len(started()) == 4  # Three folds, one of them twice.
    assert [run.info.status for run in mlflow_runs()[1]] == ["FINISHED"] * 4
    assert not Path("run/.unfinished").exists()


def test_a_changed_experiment_starts_afresh_and_closes_the_dead_run(expected):
    interrupt(signal.SIGKILL)
    sonoselect.run("study.toml", out="run", settings={"classifiers.gated.C": 0.05}, jobs=1)
    assert len(started()) == 5
    assert not np.isin(malignancy("run/predictions.csv"), expected).any()
    assert sorted(run.info.status for run in mlflow_runs()[1]) == ["FINISHED"] * 5 + ["KILLED"]


def test_a_full_disk_is_named_and_loses_nothing(expected):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    Path("waiting").unlink()
    command = ["run", "study.toml", "--out", "run", "--set", "tracking.enabled=false"]
    done = subprocess.run([*COMMAND, *command], preexec_fn=limit, capture_output=True, text=True)
    assert done.returncode == 1
    assert "predictions.csv: cannot be written" in done.stderr
    cli(*command)
    assert np.array_equal(malignancy("run/predictions.csv"), expected)
    assert len(started()) == 3


def test_two_runs_share_a_new_cache_and_store(expected, tmp_path):
    Path("waiting").unlink()
    command, cache = [*COMMAND, "run", "study.toml", "--out"], {"SONOSELECT_CACHE": str(tmp_path)}
    with background([*command, "a"], **cache) as a, background([*command, "b"], **cache) as b:
        assert (a.wait(180), b.wait(180)) == (0, 0)
    for name in "ab":
        assert np.array_equal(malignancy(f"{name}/predictions.csv"), expected)
    assert [run.info.status for run in mlflow_runs()[1]] == ["FINISHED"] * 8


def test_dask_gives_the_same_predictions_when_a_worker_is_killed(expected, tmp_path):
    dask, port = [sys.executable, "-m", "dask"], free_port()
    address = f"tcp://127.0.0.1:{port}"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = [*dask, "worker", address, "--nthreads", "1", "--no-nanny", *local]
    run = [*COMMAND, "run", "study.toml", "--out", "run", "--set", "tracking.enabled=false"]
    with (
        background([*dask, "scheduler", "--port", port, *local], port),
        background(worker) as first,
        background(worker) as second,
        background([*run, "--scheduler", address], SONOSELECT_CACHE=str(tmp_path)) as process,
    ):
        wait_for(lambda: len(started()) > 1 or process.poll() is not None)
        workers = {str(each.pid): each for each in (first, second)}
        assert {pid for _, pid in started()} <= set(workers)
        kill(workers[started()[0][1]])
        Path("waiting").unlink()
        assert process.wait(180) == 0
    assert np.array_equal(malignancy("run/predictions.csv"), expected)
