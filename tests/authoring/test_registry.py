from pathlib import Path

import numpy as np
import pytest
from studies import cli, experiment, synthetic, write_experiment

import sonoselect
from sonoselect import PluginError, Registry, SonoselectError

MINE = """
import sonoselect

@sonoselect.extractor
def unevenness(scan, power=1.0):
    "How uneven the lesion is."
    return {"spread": scan.image[scan.lesion].std() ** power}
"""
USES_MINE = {
    "classifiers": {"uneven": {"use": "l1-logistic", "features": ["unevenness"]}},
    "selectors": {},
}


def listing(**files):
    for name, text in files.items():
        Path(f"{name}.py").write_text(text)
    Path("registry.toml").write_text(f"plugins = {[f'{name}.py' for name in files]}")


def test_a_file_beside_the_experiment_works_in_workers_despite_a_broken_neighbour():
    listing(mine=MINE, broken="import a_module_that_is_missing")
    run = sonoselect.run(write_experiment(patients=60, **USES_MINE), jobs=2)
    assert run.summary.metric("uneven").low > 0.5
    spreads = {each.name: each.image[each.masks[0]].std() for each in synthetic(60)}
    for fold in run.record.folds:  # The workers ran this very function.
        order = np.argsort([spreads[run.record.samples[row].name] for row in fold.test])
        assert (np.diff(fold.answers["uneven"].probabilities[order, 1]) >= 0).all()
    said = cli("plugins", "list")
    assert "extractor unevenness" in said
    assert "power=1.0" in said
    assert "broken.py: ModuleNotFoundError" in said
    with pytest.raises(
        SonoselectError, match=r"broken\.py failed to load: .*a_module_that_is_missing"
    ):
        sonoselect.run("study.toml", settings={"classifiers.uneven.use": "its-classifier"})


def test_two_plugins_with_one_name_are_both_named():
    listing(first=MINE, second=MINE)
    with pytest.raises(PluginError, match=r"defined twice.*first\.py.*second\.py"):
        sonoselect.run(write_experiment(**USES_MINE))


def test_a_misspelt_hook_is_refused():
    listing(typo="import sonoselect\n@sonoselect.hookimpl\ndef sonoselect_run_finishd(run): ...")
    (failure,) = Registry("registry.toml").failures
    assert "sonoselect_run_finishd" in failure.reason


def test_objects_from_a_notebook_hear_the_run_and_take_part():
    class Listener(list):
        __hash__ = object.__hash__

        @sonoselect.hookimpl
        def sonoselect_fold_finished(self, fold):
            self.append(fold.fold)

    @sonoselect.classifier
    def bayes():
        from sklearn.naive_bayes import GaussianNB

        return GaussianNB()

    registry = Registry()
    for plugin in (heard := Listener(), bayes, bayes):
        registry.register(plugin)
    study = experiment(classifiers={"bayes": {"features": ["shape"]}}, selectors={})
    assert sonoselect.run(study, registry=registry).summary.metric("bayes").low > 0.5
    assert heard == ["1", "2", "3"]


def test_a_bad_output_is_blamed_on_its_plugin_fold_and_sample():
    class Sloppy(sonoselect.Classifier):
        name = "sloppy"

        def fit(self, scans, labels, context):
            return None

        def predict_proba(self, model, scans):
            return np.full((len(scans), 2), 0.7)

    (registry := Registry()).register(Sloppy)
    with pytest.raises(
        PluginError, match=r'fold 1: classifier "sloppy": sample "s0p\w+": .*sum to 1'
    ):
        sonoselect.run(experiment(classifiers={"sloppy": {}}, selectors={}), registry=registry)
