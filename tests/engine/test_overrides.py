"""`--data`, `--test` and `--set` over an experiment file."""

from pathlib import Path

import numpy as np
import pytest
from studies import experiment, write_experiment, write_scans

import sonoselect
from sonoselect import SonoselectError
from sonoselect.config.study import load_study
from sonoselect.io.documents import parse_setting

INVERTED = {"0": "malignant", "1": "benign"}


@pytest.fixture
def manifests():
    def coded(row):
        return row | {"label": int(row["label"] == "benign")}

    return write_scans("a", 2, 0, coded), write_scans("b", 2, 1, coded)


@pytest.mark.parametrize("table", [{"path": "a/scans.csv"}, {}])
def test_a_given_path_keeps_the_labels_that_the_file_has_for_it(manifests, table):
    file = write_experiment(data=[table | {"labels": INVERTED}])
    assert load_study(file, data=manifests[0]).data[0].loader.labels == INVERTED


@pytest.mark.parametrize("key", ["data", "test"])
def test_whether_another_path_is_coded_alike_is_not_guessed(manifests, key):
    file = write_experiment(data=[{"path": "a/scans.csv", "labels": INVERTED}])
    with pytest.raises(SonoselectError, match=rf"--set {key}\.0\.labels="):
        load_study(file, **{key: manifests[1]})
    for labels in (INVERTED, {}):
        study = load_study(file, **{key: manifests[1]}, settings={f"{key}.0.labels": labels})
        assert getattr(study, key)[0].loader.labels == labels


@pytest.mark.parametrize(
    ("setting", "values"),
    [("classifiers.shape.C=7", [7]), ('sweep."classifiers.shape.C"=[5, 6]', [5, 6])],
)
def test_a_setting_wins_over_the_files_sweep(setting, values):
    swept = experiment(sweep={"classifiers.shape.C": [1, 2]})
    plan = load_study(swept, settings=dict([parse_setting(setting)])).plan
    assert [each.component.C for each in plan.methods()["shape"]] == values


def test_numpy_values_are_taken_and_none_is_refused_before_any_work():
    study = experiment(sweep={"classifiers.shape.C": np.arange(1, 3)})
    assert [each.component.C for each in load_study(study).plan.methods()["shape"]] == [1, 2]
    tree = {"use": "sklearn", "estimator": "DecisionTreeClassifier", "features": ["shape"]}
    tree["parameters"] = {"max_depth": None}
    with pytest.raises(SonoselectError, match="leave out what is None"):
        sonoselect.run(
            experiment(data=[{"path": write_scans("a", 2)}], classifiers={"a": tree}, selectors={})
        )


def test_each_option_of_the_training_data_is_asked_for_wherever_it_was_set(manifests):
    settings = {"data.0.labels": INVERTED, "data.0.columns": {"site": ""}, "test.0.columns": {}}
    with pytest.raises(SonoselectError, match=r"pass --set test\.0\.labels=VALUE;"):
        load_study(experiment(), data=manifests[0], test=manifests[1], settings=settings)


def test_all_sheets_of_a_given_workbook_stay_and_are_different_sources():
    Path("book.xlsx").touch()
    file = write_experiment(data=[{"path": "book.xlsx", "sheet": name} for name in "ABC"])
    datasets = load_study(file, data="book.xlsx").data
    assert [each.loader.sheet for each in datasets] == ["A", "B", "C"]
    assert len({each.source for each in datasets}) == 3
