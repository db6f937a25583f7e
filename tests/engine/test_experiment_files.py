from pathlib import Path

import pytest
from studies import cli, experiment, imported, malignancy, write_experiment

import sonoselect
from sonoselect import SonoselectError
from sonoselect.config.study import load_study
from sonoselect.io.documents import parse_setting


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        (
            "classifiers.shape.use=l1-logistc",
            'shape.use: no classifier "l1-logistc". Did you mean "l1-logistic"?',
        ),
        ('classifiers.shape.features=["shap"]', 'no extractor "shap". Did you mean "shape"?'),
        ("classifiers.shape.c=1", 'classifiers.shape.c: unknown key. Did you mean "C"?'),
        ("classifiers.shape.C=-1", "classifiers.shape.C: should be greater than 0"),
        ("protocol.fold=3", 'protocol.fold: unknown key. Did you mean "folds"?'),
        ("protocol.folds=1", "protocol.folds: should be greater than or equal to 2"),
        ("data.0.path=nowhere", "nowhere does not exist"),
        ("format=2", "Upgrade sonoselect"),
        ('selectors.surest.classifiers=["shape"]', "needs two or more classifiers"),
        ('evaluation.pairs=[["shape", "textur"]]', 'no method "textur"'),
        ("classifiers.oracle.use=l1-logistic", "a row that evaluation adds"),
        ("sweep.seed=[1, 2]", "inner folds cannot choose"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_key(setting, message):
    with pytest.raises(SonoselectError) as caught:
        load_study(write_experiment(), settings=dict([parse_setting(setting)]))
    assert str(caught.value).startswith("study.toml: ")
    assert message in str(caught.value)


@pytest.mark.parametrize("preset", sorted(sonoselect.Registry().presets))
def test_a_printed_preset_is_the_preset(preset):
    Path("mine.toml").write_text("\ufeff" + sonoselect.preset_text(preset), newline="\r\n")
    assert load_study("mine.toml").resolved() == load_study(preset).resolved()


def test_the_resolved_experiment_reproduces_the_run():
    first = sonoselect.run(experiment(), settings={"features.glcm.levels": [8]}, out="first")
    sonoselect.run(first.folder / "experiment.toml", out="second")
    assert list(malignancy("first/predictions.csv")) == list(malignancy("second/predictions.csv"))


def test_nothing_is_overwritten_unasked():
    Path("mine").mkdir()
    Path("mine/notes.txt").write_text("keep")
    with pytest.raises(SonoselectError, match="exists already"):
        sonoselect.run(experiment(), out="mine")
    first = sonoselect.run(experiment(), out="run")
    assert sonoselect.run(experiment(), out="run").record.id == first.record.id
    with pytest.raises(SonoselectError, match="another experiment"):
        sonoselect.run(experiment(seed=1), out="run")
    assert (
        sonoselect.run(experiment(seed=1), out="run", overwrite=True).record.id != first.record.id
    )


def test_an_error_needs_no_heavy_library():
    write_experiment(protocol={"folds": "offical"})
    said = cli("run", "study.toml", code=1, PYTHONPROFILEIMPORTTIME="1")
    assert "Error: study.toml: protocol.folds" in said
    assert "pydantic" in imported(said)
    assert not imported(said) & {"tensorflow", "mlflow", "sklearn", "scipy", "matplotlib", "pandas"}
