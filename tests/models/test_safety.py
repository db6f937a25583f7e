"""A saved model stays right when its plugins change, and no command replaces an input."""

import logging
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from studies import COMMAND, cli, experiment, synthetic, write_experiment, write_scans

import sonoselect
from sonoselect import SonoselectError

PLUGIN = """
import sonoselect

@sonoselect.extractor
def echo(scan):
    inside = scan.image[scan.lesion]
    return {"mean": inside.mean(), "spread": inside.std()}
"""
ECHO = {"classifiers": {"l1-logistic": {"features": ["echo2"]}}, "selectors": {}}
NEW = synthetic(3, seed=1)
SCANS = {
    "images": [each.image for each in NEW],
    "masks": [each.masks[0] for each in NEW],
    "pixel_size_mm": NEW[0].pixel_size_mm,
}


def plugin(text):
    Path("mine.py").write_text(text.replace("def echo", "def echo2"))
    Path("registry.toml").write_text('plugins = ["mine.py"]')
    return "registry.toml"


def test_reordered_columns_change_no_answer_and_renamed_ones_are_refused(caplog, monkeypatch):
    trained = sonoselect.train(experiment(16, **ECHO), out="m.zip", registry=plugin(PLUGIN), jobs=1)
    before = trained.model.predict(**SCANS).probabilities
    swapped = PLUGIN.replace(
        '"mean": inside.mean(), "spread": inside.std()',
        '"spread": inside.std(), "mean": inside.mean()',
    )
    monkeypatch.setattr(logging.getLogger("sonoselect"), "propagate", True)
    after = sonoselect.load("m.zip", plugin(swapped)).predict(**SCANS).probabilities
    assert np.array_equal(before, after)
    assert "has changed since the model was trained" in caplog.text
    with pytest.raises(
        SonoselectError, match=r"not those that the model was trained on \(sd, spread"
    ):
        sonoselect.load("m.zip", plugin(PLUGIN.replace("spread", "sd"))).predict(**SCANS)


def test_a_new_version_of_a_plugins_library_empties_its_cache(monkeypatch):
    from sonoselect.registry import code

    def install(version):
        Path("site/gain.py").write_text(f"GAIN = {version}")
        Path("site/gain-1.dist-info/METADATA").write_text(f"Name: gain\nVersion: {version}\n")
        code._providers.cache_clear()
        monkeypatch.delitem(__import__("sys").modules, "gain", raising=False)

    Path("site/gain-1.dist-info").mkdir(parents=True)
    Path("site/gain-1.dist-info/top_level.txt").write_text("gain")
    monkeypatch.syspath_prepend("site")
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    text = PLUGIN.replace("    inside = ", "    import gain\n    inside = gain.GAIN * 1.0 * ")
    manifest, values = write_scans("scans", 2), []
    for version in (1, 2):
        install(version)
        values.append(
            sonoselect.extract_features(manifest, use="echo2", registry=plugin(text)).values
        )
    assert values[1] == pytest.approx(2 * values[0])


def test_a_plugin_that_exits_fails_the_run_and_one_that_crashes_is_named():
    exits = PLUGIN.replace("    inside = ", "    raise SystemExit(0)\n    inside = ")
    with pytest.raises(SonoselectError, match='extractor "echo2": it tried to end the program'):
        sonoselect.run(experiment(12, **ECHO), registry=plugin(exits), jobs=1)
    plugin(PLUGIN.replace("    inside = ", "    __import__('ctypes').string_at(0)\n    inside = "))
    arguments = ["features", write_scans("scans", 2), "--use", "echo2", "--out", "f.csv"]
    done = subprocess.run(
        [*COMMAND, *arguments, "--registry", "registry.toml"], capture_output=True, text=True
    )
    assert done.returncode
    assert 'mine.py", line 6 in echo2' in done.stderr


def test_a_windows_code_page_does_not_stop_a_command():
    Path("Pawłowska").mkdir()
    manifest = write_scans("Pawłowska", 2).rename("Pawłowska/Żołek.csv")
    said = cli("features", manifest, "--use", "shape", "--out", "ł.csv", PYTHONIOENCODING="cp1252")
    assert "Wrote 15 features" in said


def test_overwrite_never_replaces_an_input():
    manifest = write_scans(".", 12).rename("table.csv")
    study = write_experiment("experiment.toml", data=[{"path": "table.csv"}])
    sonoselect.train(study, out="model.zip", jobs=1)
    os.link("s0p0000a_mask.png", "linked.png")
    before = {file: file.read_bytes() for file in Path().iterdir() if file.is_file()}
    attempts = [
        *(
            lambda out=out: sonoselect.predict("model.zip", manifest, out=out, overwrite=True)
            for out in (manifest, "s0p0001a_mask.png", "linked.png", "model.zip")
        ),
        lambda: sonoselect.predict("model.zip", ".", out=manifest, overwrite=True),
        lambda: sonoselect.run(study, out=".", overwrite=True),
        lambda: sonoselect.train(study, out="s0p0001a.png", overwrite=True),
        lambda: sonoselect.splits(study, out=manifest, overwrite=True),
    ]
    for attempt in attempts:
        with pytest.raises(SonoselectError, match="also an input"):
            attempt()
    assert before == {file: file.read_bytes() for file in Path().iterdir() if file.is_file()}

    sonoselect.predict("model.zip", write_scans("a", 2, seed=1), explain="pages")
    Path("pages/notes.html").write_text("mine")
    sonoselect.predict("model.zip", write_scans("b", 2, seed=2), explain="pages", overwrite=True)
    pages = {file.stem for file in Path("pages").iterdir()} - {"index"}
    assert pages == {"notes", "s2p0000a", "s2p0000b", "s2p0001a", "s2p0001b"}
