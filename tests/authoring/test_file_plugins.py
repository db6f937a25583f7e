"""A plugin that is one file, with helpers beside it."""

from pathlib import Path

import pytest
from studies import cli, malignancy, write_experiment, write_scans

import sonoselect

PLUGIN = """
import sonoselect
{line}

@sonoselect.extractor
def mine(scan):
    return {{"k": helper.K, "mean": scan.image[scan.lesion].mean()}}
"""


def write_plugin(line="import helper", helper="helper.py"):
    Path(helper).parent.mkdir(exist_ok=True)
    Path(helper).write_text("K = 1")
    Path("mine.py").write_text(PLUGIN.format(line=line))
    Path("registry.toml").write_text('plugins = ["mine.py"]')


@pytest.mark.parametrize(
    ("line", "helper"),
    [("import math, helper", "helper.py"), ("from lib import (\n    h as helper)", "lib/h.py")],
)
def test_editing_a_helper_changes_the_features_even_in_one_process(line, helper):
    manifest = write_scans("a", 2)
    write_plugin(line, helper)
    for value in (1, 22):
        Path(helper).write_text(f"K = {value}")
        table = sonoselect.extract_features(manifest, use="mine", registry="registry.toml")
        assert table.values[0, 0] == value


def test_a_run_folder_runs_again_and_a_model_tells_of_an_edit():
    write_plugin()
    classifiers = {"a": {"use": "l1-logistic", "features": ["mine"]}}
    file = write_experiment(classifiers=classifiers, selectors={})
    sonoselect.run(file, out="first")
    sonoselect.run("first/experiment.toml", out="second")
    assert list(malignancy("first/predictions.csv")) == list(malignancy("second/predictions.csv"))

    Path("first/report.html").unlink()
    Path("first/table.tex").write_text("edited")
    sonoselect.run(file, out="first")
    assert Path("first/report.html").exists()
    assert Path("first/table.tex").read_text() == "edited"

    sonoselect.train(file, out="model.zip")
    Path("mine.py").write_text(Path("mine.py").read_text().replace("mean()", "std()"))
    options = ["--out", "out.csv", "--registry", "registry.toml"]
    assert "mine.py has changed" in cli("predict", "model.zip", write_scans("new", 2), *options)
