"""From `train` to `predict`, in Python, on the command line and over HTTP."""

import base64
import json
import os
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import requests
import studies
from PIL import Image
from studies import (
    background,
    cli,
    free_port,
    imported,
    malignancy,
    read_rows,
    synthetic,
    write_rows,
    write_scans,
)

import sonoselect
from sonoselect import SonoselectError
from sonoselect.pipeline.states import pack, unpack

NEW = synthetic(10, seed=1)
IMAGES, MASKS = [each.image for each in NEW], [each.masks[0] for each in NEW]


def experiment(**tables):
    """The new scans of these tests come with no pixel size."""
    return studies.experiment(preprocess={"pixel_size_mm": False}, **tables)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    sonoselect.train(experiment(), out=(path := tmp_path_factory.mktemp("model") / "model.zip"))
    return path


def test_a_saved_model_answers_as_the_refit_of_a_run_did(model):
    manifest = write_scans("new", 10, seed=1)
    run = sonoselect.run(experiment(), test=manifest)
    expected = run.folder / "predictions.csv"
    said = cli("predict", model, manifest, "--out", "out.csv", PYTHONPROFILEIMPORTTIME="1")
    assert {"numpy", "sklearn", "tensorflow"} & imported(said) == {"numpy"}
    assert malignancy("out.csv") == pytest.approx(malignancy(expected, split="test"), abs=1e-12)
    answers, rows = (
        sonoselect.load(model).predict(IMAGES, MASKS),
        read_rows(expected, split="test", method="surest"),
    )
    assert answers.chosen == [row["chosen"] for row in rows]


def test_a_lone_classifier_is_fitted_on_all_scans_and_not_on_the_selectors_leftovers():
    test = write_scans("new", 10, seed=1)
    whole = sonoselect.run(experiment(selectors={}), test=test).folder / "predictions.csv"
    run = sonoselect.run(experiment())
    alone = sonoselect.train(experiment(), out="shape.zip", method="shape", run=run.folder).model
    assert list(alone.pipeline.methods) == ["shape"]
    of_shape = malignancy(whole, split="test", method="shape")
    assert alone.predict(np.stack(IMAGES), np.stack(MASKS)).malignancy == pytest.approx(of_shape)
    assert run.summary.metric("shape").text() in alone.card
    assert "half" not in alone.card
    assert "half of these patients" in sonoselect.train(experiment(), out="all.zip").model.card
    assert b"s0p00" not in Path("shape.zip").read_bytes()


def test_an_unreadable_scan_is_listed_and_the_others_are_written(model):
    rows = [
        {"image": r["image"], "mask": r["mask"]} for r in read_rows(write_scans("new", 2, seed=1))
    ]
    Path("new", rows[0]["image"]).write_text("no picture")
    Path("new", rows[1]["image"]).rename("new/=cmd.png")
    rows[1]["image"], rows[2]["mask"] = "=cmd.png", ""
    said = cli("predict", model, write_rows("new/m.csv", rows), "--out", "out.csv", code=1)
    assert "s1p0000a.png" in said
    assert '"s1p0001a": extractor' in said
    assert [row["sample"] for row in read_rows("out.csv", method="shape")] == ["'=cmd", "s1p0001b"]


def test_scans_unlike_the_training_data_are_flagged(model):
    stripes = np.tile(np.uint8([0, 255]), (160, 80))
    far = sonoselect.load(model).predict([stripes, *IMAGES], [MASKS[0], *MASKS]).far
    assert far[0]
    assert far[1:].mean() <= 0.15


def test_extractors_work_in_a_pipeline():
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_score
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    samples = synthetic(40)
    steps = sonoselect.Transformer("glcm", {"levels": [8]}), StandardScaler(), LogisticRegression()
    pairs, labels = [(s.image, s.masks[0]) for s in samples], [s.label for s in samples]
    assert (
        cross_val_score(make_pipeline(*steps), pairs, labels, cv=2, scoring="roc_auc").mean() > 0.7
    )


def rewritten(model, name, change):
    with zipfile.ZipFile(model) as old, zipfile.ZipFile("changed.zip", "w") as new:
        for each in old.namelist():
            new.writestr(each, change(old.read(each)) if each == name else old.read(each))
    return "changed.zip"


def test_a_bad_file_says_what_to_do(model):
    from skops import io

    content = model.read_bytes()
    for damaged in (content[:5000], content[:900] + bytes(9) + content[909:], b"text"):
        Path("bad.zip").write_bytes(damaged)
        with pytest.raises(SonoselectError, match=r"bad\.zip is damaged"):
            sonoselect.load("bad.zip")
    faults = [
        ("model.json", lambda old: old.replace(b'"format":2', b'"format":3'), "Upgrade sonoselect"),
        (
            "model.json",
            lambda old: old.replace(b'"use":"glcm"', b'"use":"x"'),
            "Install that plugin",
        ),
    ]
    for name, change, message in faults:
        with pytest.raises(SonoselectError, match=message):
            sonoselect.load(rewritten(model, name, change))
    stored, harmful = studies.ROOT / "tests/stored/1/model.zip", io.dumps({"run": os.getcwd})
    with pytest.raises(SonoselectError, match="will not load"):
        sonoselect.load(rewritten(stored, "methods/0/state.skops", lambda _: harmful))


def test_plain_states_come_back_with_their_types():
    state = {
        "a": [1, 2.5, None, ("x", True)],
        3: np.float32(0.1),
        "dict": {"array": np.eye(2, dtype="f2")},
    }
    assert repr(unpack(files := pack(state))) == repr(state)
    assert "state.skops" not in files


def test_the_files_that_options_name_travel_with_the_model():
    @sonoselect.extractor
    def calibrated(scan, phantom: Path):
        return {"mean": scan.image[scan.lesion].mean() * float(phantom.read_text())}

    (registry := sonoselect.Registry()).register(calibrated)
    Path("phantom.txt").write_text("3")
    study = experiment(
        classifiers={"l1-logistic": {"features": ["calibrated"]}},
        selectors={},
        features={"calibrated": {"phantom": "phantom.txt"}},
    )
    before = sonoselect.train(study, out="m.zip", registry=registry).model.predict(IMAGES, MASKS)
    Path("phantom.txt").unlink()
    after = sonoselect.load("m.zip", registry).predict(IMAGES, MASKS)
    assert np.array_equal(before.probabilities, after.probabilities)


@pytest.mark.filterwarnings("ignore")
def test_every_scikit_learn_classifier_survives_saving():
    from sklearn.utils import all_estimators

    values = np.random.default_rng(0).integers(5, size=(60, 3)).astype(float)
    saved = []
    for name, kind in all_estimators("classifier"):
        try:
            fitted = kind().fit(values, values[:, 0] + values[:, 1] > 4)
            expected = fitted.predict(values)
        except (TypeError, ValueError):
            continue  # It wraps another estimator.
        assert np.array_equal(unpack(pack(fitted)).predict(values), expected), name
        saved.append(name)
    assert len(saved) > 30


def test_mlflow_serves_the_same_numbers_and_refuses_a_bad_picture():
    trained = sonoselect.train(
        experiment(tracking={"enabled": True}), out="m.zip", register="lesions"
    )
    assert trained.uri == "models:/lesions/1"
    assert "MLFLOW_TRACKING_URI" not in os.environ
    write_scans("new", 2, seed=1)
    files = [[Path(f"new/{s.name}{end}.png") for end in ("", "_mask")] for s in NEW[:4]]
    rows = [[base64.b64encode(file.read_bytes()).decode() for file in pair] for pair in files]
    port = free_port()
    serve = [sys.executable, "-m", "mlflow", "models", "serve", "-m", trained.uri, "--port", port]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def post(data):
        body = {"dataframe_split": {"columns": ["image", "mask"], "data": data}}
        return requests.post(f"http://127.0.0.1:{port}/invocations", json=body, timeout=120)

    serve += ["--env-manager", "local", "--host", "127.0.0.1"]
    with background(serve, port, PATH=path, MLFLOW_TRACKING_URI="sqlite:///mlflow.db"):
        good = post(rows)
        bad = [post([[text, rows[0][1]]]) for text in ("bm8gcGljdHVyZQ==", "not base64!")]
    expected = trained.model.predict(IMAGES[:4], MASKS[:4])
    answers = json.loads(good.text)["predictions"]
    assert [each["p_malignant"] for each in answers] == pytest.approx(expected.malignancy, abs=1e-9)
    assert [each["chosen"] for each in answers] == expected.chosen
    assert [each.status_code for each in bad] == [400, 400]
    assert all("row 0" in each.json()["message"] for each in bad)


def test_a_palette_image_is_read_by_its_colours(model):
    indexed = Image.fromarray(255 - IMAGES[0]).convert("P")
    indexed.putpalette(np.arange(255, -1, -1).repeat(3).tolist())
    both = sonoselect.load(model).predict([IMAGES[0], indexed], [MASKS[0]] * 2).outputs["texture"]
    assert both.probabilities[0] == pytest.approx(both.probabilities[1])


def test_one_mask_does_not_serve_several_images(model):
    Image.fromarray(MASKS[0]).save("mask.png")
    with pytest.raises(SonoselectError, match="2 images but 1 masks"):
        sonoselect.load(model).predict(IMAGES[:2], "mask.png")


def test_a_transformer_takes_an_iterator_and_file_names():
    Image.fromarray(IMAGES[0]).save("scan.png")
    pairs = zip(["scan.png", IMAGES[0]], [MASKS[0]] * 2, strict=True)
    first, second = sonoselect.Transformer("glcm").fit_transform(pairs)
    assert np.array_equal(first, second)


def test_predicting_needs_no_patient_and_takes_no_other_threshold(model):
    manifest = write_scans("new", 2, 1, lambda r: r | {"patient": ""} if "a." in r["image"] else r)
    assert len(sonoselect.predict(model, manifest).predictions.samples) == 4
    with pytest.raises(SonoselectError, match="Train again"):
        sonoselect.predict(model, manifest, settings={"evaluation.threshold": 0.9})


def test_the_card_quotes_no_run_of_another_threshold():
    run, other = sonoselect.run(experiment()), {"evaluation.threshold": 0.9}
    with pytest.raises(SonoselectError, match="threshold"):
        sonoselect.train(experiment(), out="a.zip", run=run.folder, settings=other)
    card = sonoselect.train(experiment(), out="b.zip", settings=other).model.card
    assert "probability of 0.9" in card
    assert "no results" in card
