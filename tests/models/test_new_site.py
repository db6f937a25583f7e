"""`evaluate` and `calibrate`."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss
from studies import experiment, malignancy, read_rows, write_rows, write_scans

import sonoselect
from sonoselect import SonoselectError
from sonoselect.pipeline.calibration import Calibration

pytestmark = pytest.mark.xdist_group("new site")
QUIET = {"tracking.enabled": False, "evaluation.resamples": 200}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    sonoselect.train(experiment(), out=(path := tmp_path_factory.mktemp("model") / "m.zip"), jobs=1)
    return path


def test_evaluating_a_model_equals_the_external_test_of_a_run(model):
    manifest = write_scans("new", 12, seed=1)
    run = sonoselect.run(experiment(), test=manifest, jobs=1)
    with pytest.raises(SonoselectError, match=r"set for sensitivity 0\.95"):
        sonoselect.evaluate(model, manifest, settings={"evaluation.sensitivity": 0.9}, jobs=1)
    trained = sonoselect.train(experiment(), out="m.zip", jobs=1).model
    found = sonoselect.evaluate(trained, manifest, out="local", settings=QUIET, jobs=1)
    expected = malignancy(run.folder / "predictions.csv", split="test")
    assert malignancy("local/predictions.csv") == pytest.approx(expected, abs=1e-12)
    for name in ("auc", "fixed_specificity"):
        assert found.summary.metric("surest", name, "test") == run.summary.metric(
            "surest", name, "test"
        )
    assert Path("local/report.html").exists()


def test_a_training_scan_is_recognised_in_another_size_and_format(model):
    rows = read_rows(write_scans("new", 12, seed=1))
    write_scans("old", 2)
    Image.open("old/s0p0001a.png").resize((240, 240)).save("new/again.jpg", quality=85)
    Image.open("old/s0p0001a_mask.png").resize((240, 240)).save("new/again_mask.png")
    rows[0] |= {"image": "again.jpg", "mask": "again_mask.png"}
    for command in (sonoselect.evaluate, sonoselect.calibrate):
        with pytest.raises(SonoselectError, match=r"calibrated on 1 of these scans \(again\)"):
            command(model, write_rows("new/m.csv", rows), out="out", settings=QUIET, jobs=1)


def test_calibration_mends_a_shifted_site_and_refuses_too_few_patients(model):
    def shifted(folder, patients, seed):
        """A site with a noisier scanner, on which every texture seems coarser."""
        manifest, rng = write_scans(folder, patients, seed), np.random.default_rng(seed)
        for file in (Path(folder, row["image"]) for row in read_rows(manifest)):
            noisy = np.asarray(Image.open(file)) + rng.normal(0, 15, (160, 160))
            Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save(file, compress_level=0)
        return manifest

    with pytest.raises(SonoselectError, match=r"0\.95 needs at least 19 patients with malignant"):
        sonoselect.calibrate(model, shifted("few", 30, 1), out="new.zip", settings=QUIET, jobs=1)
    local, later = shifted("local", 60, 1), shifted("later", 40, 2)
    result = sonoselect.calibrate(model, local, out="new.zip", settings=QUIET, jobs=1)
    assert result.after["surest"].brier.value < result.before["surest"].brier.value
    assert "of 60 patients" in sonoselect.load("new.zip").card
    truth = [row["label"] == "malignant" for row in read_rows(later)]
    old, new = (sonoselect.predict(each, later, jobs=1).predictions for each in (model, "new.zip"))
    assert brier_score_loss(truth, new.malignancy) < brier_score_loss(truth, old.malignancy)
    seen = sonoselect.predict(model, local, jobs=1).predictions.malignancy
    labels = [row["label"] for row in read_rows(local)]
    platt = LogisticRegression(C=1e9).fit(logit(seen)[:, None], labels)
    expected = platt.predict_proba(logit(old.malignancy)[:, None])[:, 1]
    assert new.malignancy == pytest.approx(expected, abs=0.04)  # Ours has slightly softer targets.
    assert new.chosen == old.chosen
    assert np.array_equal(np.argsort(new.malignancy), np.argsort(old.malignancy))
    with pytest.raises(SonoselectError, match="calibrated on 120 of these scans"):
        sonoselect.evaluate("new.zip", local, settings=QUIET, jobs=1)


def test_two_class_calibration_is_a_logistic_regression_on_the_log_odds():
    rng = np.random.default_rng(0)
    scores = expit(rng.normal(1, 3, 5000))
    labels = (rng.random(5000) < expit(0.4 * logit(scores) - 1)).astype(int)
    found = Calibration.of(np.stack([1 - scores, scores], axis=1), labels)
    expected = LogisticRegression(C=1e9).fit(logit(scores)[:, None], labels)
    assert found.slope == pytest.approx(expected.coef_[0, 0], abs=0.005)
    assert found.intercepts[1] == pytest.approx(expected.intercept_[0], abs=0.005)
