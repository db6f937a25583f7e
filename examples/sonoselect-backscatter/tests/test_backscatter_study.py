"""The installed package, found by its entry point and driven through sonoselect's API."""

import csv
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from sonoselect_backscatter import Backscatter, simulate
from sonoselect_backscatter.phantom import Phantom

import sonoselect

CLASSIFIERS = {"shape", "texture", "backscatter"}


def test_editing_the_phantom_invalidates_cached_features(tmp_path, monkeypatch):
    monkeypatch.setenv("SONOSELECT_CACHE", str(tmp_path / "cache"))
    simulate.write(tmp_path, patients=1)
    path, measured, extract = tmp_path / "phantom.npz", [], Backscatter.extract_batch

    def counted(self, scans):
        measured.extend(scans)
        return extract(self, scans)

    def coefficients():
        settings = {"features.backscatter.phantom": str(path)}
        table = sonoselect.extract_features(
            tmp_path / "OASBUD.mat", use=["backscatter"], settings=settings, jobs=1
        )
        return table.values[:, table.names.index("backscatter_coefficient")]

    monkeypatch.setattr(Backscatter, "extract_batch", counted)
    before = coefficients()
    assert list(coefficients()) == list(before)
    assert len(measured) == 2

    phantom = Phantom.read(path)
    replace(phantom, backscatter=10 * phantom.backscatter).write(path)
    assert coefficients() == pytest.approx(before + 10)
    assert len(measured) == 4


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    simulate.write(folder / "data", patients=24, without_rf=4)
    for name in ("experiment.toml", "partial.toml"):
        shutil.copy(Path(__file__).parents[1] / name, folder)
    return folder


@pytest.mark.xdist_group("simulated rf")
def test_scans_without_rf_are_answered_by_the_other_classifier(simulated):
    settings = {"tracking.enabled": False, "protocol.folds": 2}
    record = sonoselect.run(simulated / "partial.toml", settings=settings, jobs=1).record
    assert len(record.samples) == 56
    for fold in record.folds:
        has_rf = [record.samples[row].source == "OASBUD" for row in fold.test]
        assert fold.answers["backscatter"].answered.tolist() == has_rf
        selector = fold.answers["most-confident"]
        assert selector.answered.all()
        assert {c for c, rf in zip(selector.choice, has_rf, strict=True) if not rf} == {0}
        assert 1 in selector.choice


@pytest.mark.xdist_group("simulated rf")
def test_the_deep_selector_prefers_the_most_competent_of_three(simulated, tmp_path):
    experiment = simulated / "experiment.toml"
    settings = {"tracking.enabled": False, "protocol.folds": 2, "selectors.deep.size": 64}
    run = sonoselect.run(experiment, settings=settings, out=tmp_path / "run", jobs=1)

    with (run.folder / "predictions.csv").open(newline="") as file:
        rows = {(row["method"], row["sample"]): row for row in csv.DictReader(file)}
    assert {method for method, _ in rows} == CLASSIFIERS | {"deep", "oracle", "radiologists"}
    selected = [row for (method, _), row in rows.items() if method == "deep"]
    assert len(selected) == 48
    assert set(run.record.folds[0].answers["deep"].candidates) == CLASSIFIERS
    errors = Counter()
    for (method, _), row in rows.items():
        errors[method] += 1 - float(row[f"p_{row['label']}"])
    chosen = Counter(row["chosen"] for row in selected)
    assert len(chosen) > 1
    assert chosen.most_common(1)[0][0] == min(CLASSIFIERS, key=errors.get) == "backscatter"
    assert errors["deep"] < sum(errors[name] for name in CLASSIFIERS) / 3  # Random choice.
    for row in selected:
        assert row["p_malignant"] == rows[row["chosen"], row["sample"]]["p_malignant"]
    right = [
        float(row[f"p_{row['label']}"]) > 0.5
        for (method, _), row in rows.items()
        if method == "backscatter"
    ]
    assert sum(right) > 0.75 * len(right)
