import os
import shutil
import tempfile
from pathlib import Path

import pytest


def pytest_configure(config):
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    if data := os.environ.get("SONOSELECT_TEST_DATA"):
        os.environ["SONOSELECT_TEST_DATA"] = str(Path(data).absolute())
    # One cache for all workers, since converting a network takes most of a minute.
    if not hasattr(config, "workerinput"):
        os.environ["SONOSELECT_CACHE"] = cache = tempfile.mkdtemp(prefix="sonoselect-tests-")
        os.environ["SONOSELECT_KEY_FILE"] = str(Path(cache, "pseudonyms.key"))
        if config.getoption("numprocesses", None):
            # Every core has a worker, so further BLAS threads would only wait for each other.
            os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
        config.add_cleanup(lambda: shutil.rmtree(cache, ignore_errors=True))


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path_factory.mktemp("work"))


@pytest.fixture
def real_data():
    if not (folder := os.environ.get("SONOSELECT_TEST_DATA")):
        pytest.skip("SONOSELECT_TEST_DATA does not name a folder with the public sets")
    return Path(folder)


@pytest.fixture
def page():
    """A page of a real browser, which fails the test if any script opens a dialog."""
    from playwright.sync_api import sync_playwright

    names = ("chromium", "chromium-browser", "google-chrome")
    if not (browser := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("no Chromium or Chrome on PATH")
    dialogs = []
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=browser).new_page()
        tab.set_viewport_size({"width": 1600, "height": 1100})
        tab.set_default_timeout(90_000)
        tab.on("dialog", lambda dialog: (dialogs.append(dialog.message), dialog.dismiss()))
        yield tab
    assert not dialogs
