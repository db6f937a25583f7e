import numpy as np
import pytest
from scipy.io import savemat
from sonoselect_backscatter import Oasbud
from sonoselect_backscatter.oasbud import FIELDS, LINE_MM, SAMPLE_MM

from sonoselect import Note, Problem, SonoselectError


def row(name, birads="4a", label=0, lines=510):
    """A round lesion, 4 mm across."""
    y, x = np.indices((400, lines))
    roi = (np.hypot(y * SAMPLE_MM - 4, x * LINE_MM - 10) < 2).astype(np.uint8)
    rf = (np.random.default_rng(0).normal(0, 100, roi.shape) / (1 + 9 * roi)).astype(np.int16)
    return name, rf, 2 * rf, roi, roi, birads, label


def load(folder, *rows):
    data = np.empty((1, len(rows)), [(name, object) for name in FIELDS])
    for number, each in enumerate(rows):
        data[0, number] = each
    savemat(folder / "OASBUD.mat", {"data": data})
    assert Oasbud.recognises(folder)
    assert Oasbud.recognises(folder / "OASBUD.mat")
    return list(Oasbud().load(folder))


def test_each_plane_is_a_sample_with_square_pixels_and_its_rf(tmp_path):
    first, second = load(tmp_path, written := row("7ab", birads=5.0, label=1))
    assert (first.name, second.name) == ("7ab_1", "7ab_2")
    assert (first.label, first.birads, first.patient) == ("malignant", "5", "7ab")
    assert np.array_equal(first.extras["rf"], written[1])
    assert np.array_equal(second.extras["rf"], written[2])
    (mask,) = first.masks
    for axis in (0, 1):
        assert mask.any(axis).sum() * first.pixel_size_mm == pytest.approx(4, abs=0.15)
    decibels = (first.image[mask].mean() - first.image[~mask].mean()) * 50 / 255
    assert decibels == pytest.approx(-20, abs=2)


def test_an_id_that_occurs_twice_is_one_patient_with_two_lesions(tmp_path):
    note, *samples = load(tmp_path, row("a"), row("b"), row("a", label=1))
    assert isinstance(note, Note)
    assert [sample.patient for sample in samples] == list("aabbaa")
    assert len({sample.name for sample in samples}) == 6
    assert len({sample.lesion for sample in samples}) == 3


def test_every_bad_row_is_reported(tmp_path):
    loaded = load(tmp_path, row("a", lines=128), row("b", birads=""), row("c", label=2))
    problems = [str(each) for each in loaded if isinstance(each, Problem)]
    assert len(loaded) == 4
    assert "row 1: rf1 is (400, 128)" in problems[0]
    assert 'row 3: the label "2"' in problems[1]


def test_other_files_are_refused(tmp_path):
    assert not Oasbud.recognises(tmp_path)
    savemat(path := tmp_path / "OASBUD.mat", {"other": 1})
    with pytest.raises(SonoselectError, match="struct array `data`"):
        list(Oasbud().load(path))
    path.write_text("half a download")
    with pytest.raises(SonoselectError, match="cannot be read"):
        list(Oasbud().load(path))
