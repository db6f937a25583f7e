"""The local store, read back with MLflow's own client."""

import os
import re
import shutil
import sqlite3
import subprocess
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from studies import (
    COMMAND,
    experiment,
    imported,
    mlflow_runs,
    read_rows,
    synthetic,
    write_experiment,
)

import sonoselect
from sonoselect.reporting.tracking import database, opening
from sonoselect.reporting.tracking.descriptions import inert
from sonoselect.reporting.tracking.location import tracking_uri

ON = {"enabled": True}
SHAPE = {"classifiers": {"shape": {"use": "l1-logistic", "features": ["shape"]}}, "selectors": {}}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A finished run that no store has seen."""
    return sonoselect.run(experiment(), out=tmp_path_factory.mktemp("finished") / "run")


def by_name(uri=None):
    client, runs = mlflow_runs(uri)
    assert len({each.info.run_name for each in runs}) == len(runs)
    return client, {each.info.run_name: each for each in runs}


def file_of(client, run, name):
    return Path(client.download_artifacts(run.info.run_id, name))


def test_every_method_and_fold_is_logged_once(run):
    for _ in range(2):
        sonoselect.log_run(run.folder)
    client, runs = by_name()
    parents = {n: r for n, r in runs.items() if "mlflow.parentRunId" not in r.data.tags}
    assert (set(parents), len(runs)) == ({"texture", "shape", "surest", "oracle"}, 16)
    assert {each.info.status for each in runs.values()} == {"FINISHED"}
    for name, parent in parents.items():
        assert parent.data.metrics["auc_low"] == run.summary.metric(name).low
        assert len(client.get_metric_history(parent.info.run_id, "auc")) == 1
        assert parent.data.tags["run_folder"] == str(run.folder)
        assert [each.dataset.name for each in parent.inputs.dataset_inputs] == ["synthetic"]
    surest = parents["surest"].data
    gap = surest.metrics["auc"] - parents["shape"].data.metrics["auc"]
    assert surest.metrics["auc_minus_shape"] == pytest.approx(gap)
    assert surest.metrics["auc_minus_shape_low"] == pytest.approx(
        -parents["shape"].data.metrics["auc_minus_surest_high"]
    )
    assert inert(run.summary.splits["cv"].verdict[0]) in surest.tags["mlflow.note.content"]
    wanted = {"classifiers.texture.C": "0.3", "data.0.patients": "40", "features.glcm.use": "glcm"}
    assert wanted.items() <= surest.params.items()
    assert len(list(Path("mlruns").rglob("*.html"))) == 1

    fold = runs["texture, fold 2"]
    assert fold.data.tags["mlflow.parentRunId"] == parents["texture"].info.run_id
    assert {"C": "0.3", "data_digest": run.record.data_digest}.items() <= fold.data.params.items()
    tested = read_rows(run.folder / "predictions.csv", method="texture", fold="2")
    members = read_rows(file_of(client, fold, "split.csv"), role="test")
    assert {row["sample"] for row in members} == {row["sample"] for row in tested}
    logged = read_rows(file_of(client, fold, "predictions.csv"))
    scores = {row["sample"]: float(row["p_malignant"]) for row in logged}
    assert scores == pytest.approx({r["sample"]: float(r["p_malignant"]) for r in tested}, abs=1e-8)
    auc = roc_auc_score([row["label"] == "malignant" for row in logged], list(scores.values()))
    assert fold.data.metrics["auc"] == pytest.approx(auc)


def test_sql_stores_what_mlflows_client_would(run, monkeypatch):
    def stored(folder):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder}/mlflow.db")
        sonoselect.log_run(run.folder)
        rows = Counter()
        with closing(sqlite3.connect(f"{folder}/mlflow.db")) as store:
            for statement in store.iterdump():
                if statement.startswith("INSERT") and "'Default'" not in statement:
                    rows[re.sub(rf"[0-9a-f]{{32}}|\b\d{{13}}\b|/{folder}/", "", statement)] += 1
        return rows, sorted(f.read_bytes() for f in Path(folder).glob("mlruns/**/*.*"))

    direct = stored("direct")
    monkeypatch.setattr(opening, "REVISION", "another")
    assert stored("client") == direct


def test_the_shipped_schema_is_that_of_mlflow():
    def parts(statements):  # The order of constraints and indexes differs from run to run.
        return sorted(sorted(re.findall(r"[^\s,()]+", each)) for each in statements)

    shipped = database.SCHEMA.read_text().splitlines()[1:]
    assert parts(shipped) == parts(database.mlflow_schema())
    assert database.prepare(Path("mlflow.db").absolute()) == database.REVISION


def test_a_store_is_never_deleted(run):
    sonoselect.log_run(run.folder)
    before = {each.info.run_id for each in mlflow_runs()[1]}
    Path("mlflow.db.new").touch()
    sonoselect.log_run(run.folder)
    assert {each.info.run_id for each in mlflow_runs()[1]} == before
    Path("mlflow.db").write_text(foreign := "This is no database, and it is not ours." * 9)
    with pytest.raises(sonoselect.SonoselectError, match="not a database"):
        sonoselect.log_run(run.folder)
    assert Path("mlflow.db").read_text() == foreign


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_a_project_can_be_moved_between_oddly_named_folders(run, move, monkeypatch):
    from mlflow import pyfunc

    old, new = Path("a%25b").absolute(), Path("why? 100% #é").absolute()
    old.mkdir()
    monkeypatch.chdir(old)
    sonoselect.log_run(run.folder)
    sonoselect.train(experiment(12, tracking=ON, **SHAPE), out="m.zip", register="lesions")
    move(old, new)
    monkeypatch.chdir(new)
    before = set(old.rglob("*"))
    sonoselect.run(experiment(12, tracking=ON, **SHAPE))
    assert set(old.rglob("*")) == before
    assert set(new.parent.iterdir()) <= {old, new}
    shutil.rmtree(old, ignore_errors=True)
    client, runs = by_name(tracking_uri())
    for name in ("texture", "shape (2)"):
        assert file_of(client, runs[name], "report.html").stat().st_size
    package = client.get_model_version_download_uri("lesions", "1")
    assert pyfunc.load_model(package).metadata.get_output_schema().input_names()[1] == "p_benign"


def test_log_repairs_a_deleted_method_and_adopts_its_stranded_fold(run):
    sonoselect.log_run(run.folder)
    client, before = by_name()
    for name in ("texture", "texture, fold 1", "texture, fold 2"):
        client.delete_run(before[name].info.run_id)
    sonoselect.log_run(run.folder)
    _, runs = by_name()
    assert set(runs) == set(before)
    parent = runs["texture"]
    assert parent.data.metrics == before["texture"].data.metrics
    parents = {runs[f"texture, fold {n}"].data.tags["mlflow.parentRunId"] for n in (1, 2, 3)}
    assert parents == {parent.info.run_id}
    assert (
        f"{parent.info.run_id}/artifacts/report" in runs["shape"].data.tags["mlflow.note.content"]
    )
    assert file_of(client, parent, "report.html").stat().st_size


class Disc(sonoselect.Segmenter):
    name = "disc"

    radius: int = 30

    def fit(self, scans, context):
        context.report(1, loss=0.5)
        context.report(2, loss=0.25)
        return {}

    def segment(self, model, scans):
        return [sonoselect.Segmentation(disc(scan.image.shape, self.radius), 1) for scan in scans]


def disc(shape, radius):
    rows, columns = np.indices(shape)
    return np.hypot(rows - shape[0] / 2, columns - shape[1] / 2) < radius


def test_segmenters_and_sweeps_are_logged_with_what_depends_on_them():
    (registry := sonoselect.Registry()).register(Disc)
    tables = SHAPE | {"segmenters": {"disc": {}}, "sweep": {"classifiers.shape.C": [0.5, 2]}}
    protocol = {"folds": 2, "inner_folds": 2}
    run = sonoselect.run(
        experiment(16, tracking=ON, protocol=protocol, **tables), registry=registry
    )
    client, runs = by_name()
    assert runs["shape"].data.params["segmenters.disc.radius"] == "30"
    assert runs["shape"].data.params["classifiers.shape.C"] == "best of 0.5, 2"
    assert runs["shape[classifiers.shape.C=2]"].data.params["C"] == "2.0"
    fold = runs["disc, fold 1"]
    assert fold.data.tags["mlflow.parentRunId"] == runs["disc"].info.run_id
    curve = client.get_metric_history(fold.info.run_id, "loss")
    assert [(point.step, point.value) for point in curve] == [(1, 0.5), (2, 0.25)]
    assert fold.data.metrics["loss"] == 0.25
    dice = {}
    for sample in synthetic(16):
        drawn, found = sample.masks[0] > 0, disc(sample.image.shape, 30)
        dice[sample.name] = 2 * (drawn & found).sum() / (drawn.sum() + found.sum())
    tested = [dice[run.record.samples[row].name] for row in run.record.folds[0].test]
    assert fold.data.metrics["dice"] == pytest.approx(np.mean(tested))
    assert runs["disc"].data.metrics["dice"] == pytest.approx(np.mean(list(dice.values())))


def test_a_model_has_its_parameters_and_the_results_of_its_run(run):
    trained = sonoselect.train(
        experiment(tracking=ON), out="m.zip", method="surest", run=run.folder
    )
    client, runs = by_name()
    model = client.get_logged_model(trained.uri.removeprefix("models:/"))
    assert model.params["classifiers.texture.C"] == "0.3"
    auc = run.summary.metric("surest").value
    assert {each.key: each.value for each in model.metrics}["auc"] == auc
    assert runs["model m"].data.metrics["auc"] == auc


class Fragile(sonoselect.Classifier):
    name = "fragile"

    def fit(self, scans, labels, context):
        return 1 / 0

    def predict_proba(self, model, scans):
        raise NotImplementedError


def test_a_failed_run_is_marked_failed():
    (registry := sonoselect.Registry()).register(Fragile)
    study = experiment(12, classifiers={"fragile": {}}, selectors={}, tracking=ON)
    with pytest.raises(sonoselect.PluginError, match='fold 1: classifier "fragile": ZeroDivision'):
        sonoselect.run(study, registry=registry)
    (run,) = mlflow_runs()[1]
    assert run.info.status == "FAILED"
    assert "ZeroDivision" in run.data.tags["error"]


def test_a_full_disk_is_one_error_and_a_run_does_not_import_mlflow():
    import resource

    done = subprocess.run(
        [*COMMAND, "run", write_experiment(patients=12, tracking=ON, **SHAPE), "--jobs", "1"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"},
    )
    (problem,) = re.findall(r"^(?:Error|Warning|Traceback).*", done.stderr, re.MULTILINE)
    assert "cannot be written" in problem
    assert done.returncode == 1
    assert "mlflow" not in imported(done.stderr)
    sonoselect.run("study.toml")
    assert [each.info.status for each in mlflow_runs()[1]] == ["FINISHED"] * 4
