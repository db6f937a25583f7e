from pathlib import Path

import numpy as np
import pytest
from studies import write_scans

import sonoselect
from sonoselect.features import table as tables
from sonoselect.features.reader import Reader
from sonoselect.features.store import FeatureStore

PLUGIN = """
from pathlib import Path
import sonoselect

@sonoselect.extractor
def scaled(scan, phantom: Path = Path("phantom.txt")):
    with open("calls" + ".log", "a") as log:
        log.write("x")
    return {"mean": scan.image[scan.lesion].mean() * float(phantom.read_text()) + 0}
"""


@pytest.fixture
def extract(monkeypatch, tmp_path):
    """Returns the features, and how many scans had to be measured."""
    monkeypatch.setenv("SONOSELECT_CACHE", str(tmp_path))
    manifest = write_scans("scans", 3)
    Path("mine.py").write_text(PLUGIN)
    Path("phantom.txt").write_text("1")
    Path("registry.toml").write_text('plugins = ["mine.py"]')

    def extract():
        Path("calls.log").write_text("")
        table = sonoselect.extract_features(manifest, use=["scaled"], registry="registry.toml")
        return table.values, len(Path("calls.log").read_text())

    return extract


def test_only_what_changed_is_computed_again(extract):
    first, calls = extract()
    assert (calls, extract()[1]) == (6, 0)
    Path("scans/s0p0000a_mask.png").write_bytes(Path("scans/s0p0001a_mask.png").read_bytes())
    values, calls = extract()
    assert (calls, np.count_nonzero(values != first)) == (1, 1)


def test_editing_a_plugin_or_its_file_invalidates_its_features(extract):
    first, _ = extract()
    Path("phantom.txt").write_text("2")
    assert np.allclose(extract()[0], 2 * first)
    Path("mine.py").write_text(PLUGIN.replace("+ 0", "+ 1"))
    assert np.allclose(extract()[0], 2 * first + 1)


@pytest.mark.parametrize("damage", ["number", "header", "truncated"])
def test_a_damaged_entry_is_computed_again(extract, tmp_path, damage):
    first, _ = extract()
    (file,) = tmp_path.glob("features/*.sqlite")
    content = file.read_bytes()
    damaged = {
        "number": content.replace(first[0].tobytes(), bytes(8)),
        "header": bytes(100) + content[100:],
        "truncated": content[:5000],
    }
    file.write_bytes(damaged[damage])
    values, calls = extract()
    assert np.array_equal(values, first)
    assert calls == (1 if damage == "number" else 6)


def test_clearing_spares_other_files(extract, tmp_path):
    extract()
    (tmp_path / "features" / "mine.txt").write_text("keep")
    assert sonoselect.cache_size() > 1000
    sonoselect.clear_cache()
    assert (sonoselect.cache_size(), extract()[1]) == (4, 6)


class Pixels(sonoselect.Extractor):
    name = "pixels"

    def needs_mask(self):
        return False

    def extract(self, scan):
        with Path("calls.log").open("a") as log:
            log.write("x")
        return scan.image


@pytest.mark.parametrize("cache_works", [True, False])
def test_results_that_do_not_fit_into_memory_come_back_when_wanted(
    monkeypatch, tmp_path, cache_works
):
    rng = np.random.default_rng(0)
    images = rng.integers(256, size=(40, 16, 16), dtype=np.uint8)
    Path("a file").touch()
    monkeypatch.setenv("SONOSELECT_CACHE", str(tmp_path if cache_works else "a file"))
    monkeypatch.setattr(tables, "MOST_BYTES", 7 * images[0].nbytes)
    samples = [sonoselect.Sample(name=str(n), image=image) for n, image in enumerate(images)]
    view = FeatureStore(samples, jobs=1).view(Reader())
    for count in (40, *rng.integers(1, 20, 40)):
        rows = rng.integers(40, size=count)
        assert np.array_equal(view.values(Pixels(), rows), images[rows])
        assert sum(view.table(Pixels()).holds(np.array([row])) for row in range(40)) <= 7
    assert (len(Path("calls.log").read_text()) == 40) == cache_works
