"""What each released format version stored, on synthetic scans, still opens whole."""

import pytest
from studies import ROOT, malignancy

import sonoselect
from sonoselect.config.study import load_study
from sonoselect.reporting.exports import predictions_csv


@pytest.mark.parametrize(
    "folder", sorted((ROOT / "tests" / "stored").iterdir()), ids=lambda f: f.name
)
def test_an_experiment_a_run_and_a_model_open(folder):
    methods = list(load_study(folder / "experiment.toml").plan.methods())
    run = sonoselect.open_run(folder / "run")
    assert list(run.summary.splits["cv"].methods)[:3] == methods
    stored = (folder / "run" / "predictions.csv").read_text()
    rows = predictions_csv(run.record).splitlines()
    if folder.name == "1":  # Its file had no rows for the radiologists.
        rows = [row for row in rows if ",radiologists," not in row]
    assert rows == stored.splitlines()
    masks = [folder / "phantom_mask.png"]
    sonoselect.predict(folder / "model.zip", folder / "phantom.png", masks=masks, out="now.csv")
    assert malignancy("now.csv") == pytest.approx(malignancy(folder / "answers.csv"))
