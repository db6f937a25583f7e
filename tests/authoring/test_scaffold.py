import subprocess
import sys
from pathlib import Path

import pytest
from studies import cli, read_rows

import sonoselect
from sonoselect.registry.catalogue import KINDS


@pytest.mark.parametrize("kind", KINDS)
def test_a_new_package_installs_passes_its_checks_and_runs(kind):
    folder, site = sonoselect.new_plugin(kind, name := f"my-{kind}"), str(Path("site").absolute())
    install = ["install", "--no-deps", "--no-build-isolation", "--no-index", "--target", site]
    subprocess.run([sys.executable, "-m", "pip", *install, folder.absolute()], check=True)
    assert "FAILED" not in cli("plugins", "check", name, PYTHONPATH=site)
    arguments = ["--out", "run", "--set", "tracking.enabled=false", "--set", "protocol.folds=2"]
    cli("run", folder / "experiment.toml", *arguments, PYTHONPATH=site)
    method = {"preprocessor": "texture"}.get(kind, "shape") if kind in KINDS[:3] else name
    assert read_rows("run/predictions.csv", method="shape" if kind == "step" else method)
    with pytest.raises(sonoselect.SonoselectError, match="exists already"):
        sonoselect.new_plugin(kind, name)
