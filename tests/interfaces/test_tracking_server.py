"""What a real MLflow server on loopback receives, and servers that do not answer."""

import base64
import io
import re
import socket
import socketserver
import sys
import threading
import time
import zipfile
from contextlib import chdir, suppress
from pathlib import Path
from urllib.parse import unquote_to_bytes

import pytest
from studies import (
    background,
    experiment,
    free_port,
    mlflow_runs,
    read_rows,
    write_rows,
    write_scans,
)

import sonoselect
from sonoselect.reporting.tracking.pseudonyms import Pseudonyms, key_file

ON = {"enabled": True}
SHAPE = {"classifiers": {"shape": {"use": "l1-logistic", "features": ["shape"]}}, "selectors": {}}
SECRET = re.compile(rb"kowalska|19700101|s0p\d{4}", re.IGNORECASE)


class Relay(socketserver.BaseRequestHandler):
    """Passes a connection on to the server, and keeps all that the client sent."""

    def handle(self):
        self.server.received.append(sent := bytearray())
        with socket.create_connection(("127.0.0.1", self.server.target)) as server:
            threading.Thread(target=pump, args=(server, self.request, bytearray())).start()
            pump(self.request, server, sent)


def pump(source, target, copy):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            copy += data
            target.sendall(data)
        target.shutdown(socket.SHUT_RDWR)


@pytest.fixture(scope="module")
def relay(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("server"), free_port()
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", "sqlite:///all.db"]
    command += ["--host", "127.0.0.1", "--port", port, "--workers", "1"]
    lean = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "PATH": str(Path(sys.executable).parent)}
    with (
        chdir(folder),
        background(command, port, MLFLOW_MODEL_CATALOG_URI="", **lean),
        socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay,
    ):
        relay.daemon_threads, relay.received, relay.target, relay.folder = True, [], port, folder
        threading.Thread(target=relay.serve_forever).start()
        yield relay
        relay.shutdown()


@pytest.fixture
def uri(relay, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := f"http://127.0.0.1:{relay.server_address[1]}")
    return uri


def everything(relay):
    """The bytes on the wire, and the stored files with archives and embedded figures unpacked."""

    def unpacked(data):
        yield data
        if zipfile.is_zipfile(io.BytesIO(data)):
            archive = zipfile.ZipFile(io.BytesIO(data))
            for name in archive.namelist():
                yield from unpacked(archive.read(name))
        yield from map(base64.b64decode, re.findall(rb"svg\+xml;base64,([\w+/=]+)", data))

    files = (each for each in relay.folder.rglob("*") if each.is_file())
    stored = [part for file in files for part in unpacked(file.read_bytes())]
    wire = b"".join(relay.received)
    return b"\n".join([wire, unquote_to_bytes(wire), *stored]).replace(b"\0", b"")


def named(row):
    files = {key: f"Kowalska_19700101_{row[key]}" for key in ("image", "mask")}
    return row | files | {"patient": f"kowalska{row['patient']}", "scanner": row["patient"][:-1]}


class Prior(sonoselect.Classifier):
    """Names a patient in an option, a file in another, and a scan in its error."""

    name = "prior"

    note: str = ""
    table: Path | None = None
    fails: bool = False

    def fit(self, scans, labels, context):
        if self.fails:
            raise ValueError("cannot read Kowalska_19700101.png")
        return {}

    def predict_proba(self, model, scans):
        return [[0.5, 0.5]] * len(scans)


def test_a_server_gets_no_name_from_run_or_train(relay, uri, caplog, monkeypatch):
    rows = read_rows(write_scans("Kowalska's project", 16, change=named))
    monkeypatch.chdir("Kowalska's project")
    rows[0]["label"] = "normal"  # It is left out, and listed by name.
    manifest = write_rows("kowalska.csv", rows)
    tables = [str(write_rows(f"kowalska{n}.csv", rows[n:])) for n in (1, 2)]
    (registry := sonoselect.Registry()).register(Prior)
    data = [{"path": str(manifest), "labels": {rows[3]["patient"]: "benign"}}]
    study = experiment(data=data, tracking=ON, protocol={"folds": 2, "inner_folds": 2}, **SHAPE)
    prior = {"classifiers.prior": {"note": rows[5]["patient"]}}
    swept = prior | {"sweep": {"classifiers.prior.table": tables}, "tracking.upload_scans": True}

    run = sonoselect.run(study, settings=swept, out="Kowalska-run", registry=registry)
    trained = sonoselect.train(study, out="Kowalska.zip", register="lesions", run=run.folder)
    assert not caplog.text
    for settings, reason in (
        (prior, "hold the name"),
        (swept, "sweep"),
        ({"classifiers.prior": {"table": tables[0]}}, "carries a file"),
    ):
        refused = sonoselect.train(study, out=f"{reason}.zip", settings=settings, registry=registry)
        assert refused.uri is None
        assert reason in caplog.text
    with pytest.raises(sonoselect.PluginError, match="Kowalska"):
        sonoselect.run(study, settings=prior | {"classifiers.prior.fails": True}, registry=registry)

    received = everything(relay)
    assert [received[max(m.start() - 60, 0) : m.end()] for m in SECRET.finditer(received)][:3] == []
    assert key_file().read_bytes() not in received
    assert all(each in received for each in (b"image/jpeg", b"model.json", b"PluginError"))
    assert SECRET.search((run.folder / "summary.json").read_bytes())

    client, runs = mlflow_runs(uri)
    runs = {each.info.run_name: each for each in runs}
    assert runs["shape"].data.metrics["auc_low"] == run.summary.metric("shape").low
    assert runs["prior (2)"].info.status == "FAILED"
    members = read_rows(client.download_artifacts(runs["shape, fold 1"].info.run_id, "split.csv"))
    names = sonoselect.pseudonyms(run.folder)
    found = {names[row["sample"]]: names[row["group"]] for row in members}
    assert found == {Path(row["image"]).stem: row["patient"] for row in rows[1:]}

    (archive,) = relay.folder.rglob("model.zip")
    scan = [rows[1]["image"]], [rows[1]["mask"]]
    size = {"pixel_size_mm": float(rows[1]["pixel_size_mm"])}
    answers = [
        m.predict(*scan, **size).malignancy for m in (sonoselect.load(archive), trained.model)
    ]
    assert answers[0] == answers[1]


def test_pseudonyms_depend_on_a_private_key(monkeypatch):
    first = Pseudonyms()("patient", "P001")
    assert first == Pseudonyms()("patient", "P001") != Pseudonyms()("patient", "P002")
    monkeypatch.setenv("SONOSELECT_KEY_FILE", "keys/another")
    assert Pseudonyms()("patient", "P001") != first
    assert key_file().stat().st_mode & 0o077 == 0


def test_results_outlive_a_server_and_reach_it_later_without_scans(relay, uri, monkeypatch, caplog):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{free_port()}")
    run = sonoselect.run(experiment(12, name="later", tracking=ON, **SHAPE))
    assert f"sonoselect log {run.folder}" in caplog.text
    assert not run.links
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    assert sonoselect.log_run(run.folder).startswith(f"{uri}/#/experiments/")
    runs = mlflow_runs(uri, "later")[1]
    assert [each.info.status for each in runs] == ["FINISHED"] * 4
    (report,) = relay.folder.glob(f"mlartifacts/{runs[0].info.experiment_id}/**/*.html")
    assert "image/jpeg" in (run.folder / "report.html").read_text()
    assert "image/jpeg" not in report.read_text()


def test_a_silent_server_costs_under_twenty_seconds_and_one_line(monkeypatch, caplog):
    import mlflow  # noqa: F401  (Its import is no waiting, and is slow on a busy machine.)

    study = experiment(12, **SHAPE)
    began = time.monotonic()
    sonoselect.run(study)
    untracked = time.monotonic() - began
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{silent.getsockname()[1]}")
        began = time.monotonic()
        run = sonoselect.run(study | {"tracking": ON})
        assert time.monotonic() - began - untracked < 20
    (line,) = caplog.text.splitlines()
    assert f"sonoselect log {run.folder}" in line
