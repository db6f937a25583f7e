"""A real MLflow store, server and UI, and the report, in a real browser."""

import json
from pathlib import Path

import pytest
from studies import COMMAND, background, experiment, free_port, mlflow_runs, write_scans

import sonoselect

ON = {"enabled": True}
HOSTILE = "<script>alert(1)<"


def test_every_method_and_fold_is_logged_once():
    run = sonoselect.run(experiment(tracking=ON))
    sonoselect.log_run(run.folder)
    client, runs = mlflow_runs()
    parents = {r.info.run_name: r for r in runs if "mlflow.parentRunId" not in r.data.tags}
    assert (set(parents), len(runs)) == ({"texture", "shape", "surest", "oracle"}, 16)
    assert {each.info.status for each in runs} == {"FINISHED"}
    for name, parent in parents.items():
        assert parent.data.metrics["auc_low"] == run.summary.metric(name).low
        assert parent.data.tags["version.numpy"] == run.record.versions["numpy"]
    (fold,) = (each for each in runs if each.info.run_name == "texture, fold 2")
    assert fold.data.tags["mlflow.parentRunId"] == parents["texture"].info.run_id
    assert {"C": "0.3", "data_digest": run.record.data_digest}.items() <= fold.data.params.items()
    members = Path(client.download_artifacts(fold.info.run_id, "split.csv")).read_text()
    assert members.count(",test\n") == len(run.record.folds[1].test)


class Fragile(sonoselect.Classifier):
    name = "fragile"

    def fit(self, scans, labels, context):
        return 1 / 0

    def predict_proba(self, model, scans):
        raise NotImplementedError


def test_a_failed_run_is_marked_failed():
    (registry := sonoselect.Registry()).register(Fragile)
    study = experiment(classifiers={"fragile": {}}, selectors={}, tracking=ON)
    with pytest.raises(sonoselect.PluginError, match='fold 1: classifier "fragile": ZeroDivision'):
        sonoselect.run(study, registry=registry)
    (run,) = mlflow_runs()[1]
    assert run.info.status == "FAILED"


def test_results_outlive_a_server_and_reach_it_later_without_scans(monkeypatch, caplog):
    port = free_port()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := f"http://127.0.0.1:{port}")
    run = sonoselect.run(experiment(tracking=ON))
    assert f"sonoselect log {run.folder}" in caplog.text
    server = [COMMAND[0], "-m", "mlflow", "server", "--backend-store-uri", "sqlite:///server.db"]
    lean = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "PATH": str(Path(COMMAND[0]).parent)}
    server += ["--host", "127.0.0.1", "--port", port, "--workers", "1"]
    with background(server, port, MLFLOW_MODEL_CATALOG_URI="", **lean):
        sonoselect.log_run(run.folder)
        _, runs = mlflow_runs(uri)
    assert [each.info.status for each in runs] == ["FINISHED"] * 16
    uploaded = [file.read_text() for file in Path("mlartifacts").rglob("*.html")]
    assert len(uploaded) == 4
    assert "image/jpeg" in (run.folder / "report.html").read_text()
    assert not any("image/jpeg" in page for page in uploaded)


def test_two_methods_are_compared_and_a_fold_is_opened_in_the_ui(page):
    run, port = sonoselect.run(experiment(tracking=ON)), free_port()
    runs = {each.info.run_name: each.info for each in mlflow_runs()[1]}
    home = f"http://127.0.0.1:{port}/#/experiments/{runs['shape'].experiment_id}/runs"
    with background([*COMMAND, "ui", "--port", port], port):
        page.goto(home)
        for name in ("shape", "surest"):
            row = page.locator(".ag-row", has=page.get_by_role("link", name=name, exact=True))
            row.first.get_by_role("checkbox").first.check()
        page.get_by_role("button", name="Compare").click()
        page.get_by_text("Comparing 2 Runs").wait_for()
        page.get_by_role("link", name="auc", exact=True).first.scroll_into_view_if_needed()
        for name in ("shape", "surest"):
            auc = f"{round(run.summary.metric(name).value, 3):g}"
            page.get_by_text(auc, exact=True).first.wait_for()
        file = f"get-artifact?run_uuid={runs['shape'].run_id}&path=report.html"
        assert "leaderboard" in page.request.get(f"http://127.0.0.1:{port}/{file}").text()
        page.goto(f"{home}/{runs['shape, fold 2'].run_id}")
        page.get_by_text("inner_auc").first.wait_for()
        assert "shape, fold 2" in page.inner_text("body")


def test_the_report_opens_with_its_verdict_and_keeps_names_as_text(page):
    def hostile(row):
        return row | {
            "image": HOSTILE + row["image"],
            "scanner": HOSTILE + row["fold"],
            "patient": "=" + row["patient"],
        }

    run = sonoselect.run(experiment(), data=write_scans("scans", change=hostile))
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((run.folder / "report.html").absolute().as_uri())
    summary = json.loads((run.folder / "summary.json").read_text())
    assert (
        page.inner_text(".verdict").split() == " ".join(summary["splits"]["cv"]["verdict"]).split()
    )
    assert run.summary.metric("shape").text() in page.inner_text(".leaderboard")
    assert page.inner_text(".card b").startswith(HOSTILE)
    assert page.locator("script").count() == 1  # The page's own.
    widths = page.eval_on_selector_all("img", "all => all.map(each => each.naturalWidth)")
    assert len(widths) > 6
    assert all(widths)
    assert all(url.startswith(("file:", "data:")) for url in requests)
    assert ",'=s0p0000," in (run.folder / "predictions.csv").read_text()
