from pathlib import Path

import numpy as np
import pytest
from studies import experiment, read_rows, synthetic, write_experiment, write_scans

import sonoselect
from sonoselect import malignancy_auc
from sonoselect_plugins.steps.univariate import Univariate

QUIET = {"tracking.enabled": False, "evaluation.resamples": 100}
SMALL = QUIET | {"protocol.folds": 2, "protocol.inner_folds": 2}

NOISE = """
import numpy as np
from sonoselect import Extractor


class Noise(Extractor):
    name = "noise"

    def needs_columns(self):
        return ["scanner"]

    def extract(self, scan):
        values = np.random.default_rng(scan.image[::9, ::9].ravel()).normal(size=1000)
        return values * 2 + np.linspace(-1, 3, 1000) if scan.columns["scanner"] == "B" else values
"""


def test_selection_and_combat_find_nothing_in_a_thousand_features_with_shuffled_labels():
    rng, label_of = np.random.default_rng(0), {}

    def shuffled(row):
        label = label_of.setdefault(row["patient"], rng.choice(["benign", "malignant"]))
        return row | {"label": label, "birads": "", "scanner": rng.choice(["A", "B"])}

    manifest = write_scans("scans", 110, change=shuffled)
    Path("noise.py").write_text(NOISE)
    Path("registry.toml").write_text('format = 1\nplugins = ["noise.py"]')
    classifiers = {
        step: {"use": "l1-logistic", "features": ["noise"], "feature_steps": ["combat", step]}
        for step in ("univariate", "mrmr", "lasso")
    }
    study = write_experiment(data=[{"path": str(manifest)}], classifiers=classifiers, selectors={})
    run = sonoselect.run(study, settings={"protocol.inner_folds": 2}, jobs=1)
    for step in classifiers:
        assert run.summary.metric(step, "auc").value == pytest.approx(0.5, abs=0.13)

    # The same selection on all scans, before any split, would look excellent.
    values = sonoselect.extract_features(study, use="noise", jobs=1).values
    labels = np.array([row["label"] == "malignant" for row in read_rows(manifest)], int)
    best = np.argsort(-Univariate().tested(values, labels)[0])[:20]
    score = values[:, best] @ np.sign((labels - labels.mean()) @ values[:, best])
    assert malignancy_auc(np.c_[-score, score], labels) > 0.75


def test_the_preset_runs_on_data_that_names_no_scanner():
    manifest = write_scans("scans", 30)
    sonoselect.run("radiomics", data=manifest, settings=SMALL, out="run", jobs=1)
    rows = read_rows("run/predictions.csv", method="best-single")
    scores = np.array([[float(row["p_benign"]), float(row["p_malignant"])] for row in rows])
    assert malignancy_auc(scores, np.array([row["label"] == "malignant" for row in rows])) > 0.6


def test_a_manifest_gives_second_masks_which_a_saved_model_does_not_need():
    manifest = write_scans("scans", 40, change=lambda row: row | {"Second mask": row["mask"]})
    steps = [{"use": "drop-unstable", "between": "readers"}, {"use": "mrmr", "keep": 3}]
    classifier = {"use": "l1-logistic", "features": ["shape"], "feature_steps": steps}
    study = experiment(data=[{"path": str(manifest)}], classifiers={"a": classifier}, selectors={})
    sonoselect.train(study, out=Path("model.zip"), settings=SMALL, jobs=1)
    model, scan = sonoselect.load("model.zip"), synthetic(40)[0]
    assert len(model.fitted("a").steps[0]["kept"]) == 15
    answer = model.predict([scan.image], [scan.masks[0]], pixel_size_mm=scan.pixel_size_mm)
    assert answer.probabilities.shape == (1, 2)


def test_an_external_scanner_stops_the_run_unless_the_experiment_says_what_to_do():
    def study(unknown):
        steps = [{"use": "combat", "unknown": unknown}]
        classifier = {"use": "l1-logistic", "features": ["first-order"], "feature_steps": steps}
        return experiment(
            20, test=[{"path": str(new)}], classifiers={"a": classifier}, selectors={}
        )

    def elsewhere(row):
        return row | {"patient": f"new {row['patient']}", "scanner": "C"}

    new = write_scans("new", 20, seed=1, change=elsewhere)
    with pytest.raises(sonoselect.SonoselectError, match='no training scan has the scanner "c"'):
        sonoselect.run(study("refuse"), settings=SMALL, jobs=1)
    sonoselect.run(study("adapt"), settings=SMALL, out="adapted", jobs=1)
    assert len(read_rows("adapted/predictions.csv", method="a", split="test")) == len(
        read_rows(new)
    )
