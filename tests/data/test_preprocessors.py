"""The shipped preprocessors, alone and in an experiment. All scans are synthetic."""

import json
import zipfile
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage, stats
from studies import ROOT, experiment, malignancy, read_rows, synthetic, write_rows, write_scans

import sonoselect
from sonoselect import Scan, SonoselectError
from sonoselect.config.study import load_study
from sonoselect.io.digests import digest
from sonoselect_plugins.preprocessors.crop_screen import CropScreen
from sonoselect_plugins.preprocessors.despeckle import Despeckle
from sonoselect_plugins.preprocessors.normalise import Normalise
from sonoselect_plugins.preprocessors.remove_marks import RemoveMarks
from sonoselect_plugins.preprocessors.resample import Resample
from sonoselect_plugins.preprocessors.square import Square


def random_scan(rng):
    height, width = rng.integers(20, 90, 2)
    mask = np.zeros((height, width), bool)
    top, left = rng.integers(height - 4), rng.integers(width - 4)
    mask[top : rng.integers(top + 3, height), left : rng.integers(left + 3, width)] = True
    return Scan(rng.integers(1, 256, mask.shape, np.uint8), mask, rng.uniform(0.05, 0.3))


def test_the_square_keeps_the_skin_and_every_pixel_of_the_lesion():
    rng = np.random.default_rng(0)
    for scan in (random_scan(rng) for _ in range(100)):
        square = Square().apply(scan)
        assert square.image.shape[0] == square.image.shape[1]
        np.testing.assert_array_equal(square.image[square.mask], scan.image[scan.mask])
        assert square.box()[0] == scan.box()[0]
        padded = Square().apply(Scan(scan.image)).image
        assert padded.shape == (max(scan.image.shape),) * 2
        np.testing.assert_array_equal(padded[padded > 0], scan.image.ravel())


@pytest.mark.parametrize("size", [0.05, 0.13, 0.4])
def test_a_disc_keeps_its_area_in_square_millimetres(size):
    disc = np.hypot(*np.mgrid[-60:60, -80:80]) * 0.2 < 8
    scan = Resample(pixel_size_mm=size).apply(Scan(np.uint8(disc * 200), disc, 0.2))
    assert scan.pixel_size_mm == size
    assert scan.mask.sum() * size**2 == pytest.approx(np.pi * 8**2, rel=0.03)
    assert scan.image.mean() == pytest.approx(200 * disc.mean(), rel=0.02)


def test_the_common_pixel_size_is_the_median_and_only_where_all_have_one():
    assert Resample().for_pixel_sizes(np.array([0.3, 0.1, 0.12])).pixel_size_mm == 0.12
    assert Resample().for_pixel_sizes(np.array([0.3, np.nan])) is None
    with pytest.raises(SonoselectError, match="in millimetres"):
        Resample(pixel_size_mm=0.001).apply(Scan(np.zeros((400, 400), np.uint8), None, 0.2))


def test_cropping_the_screen_moves_the_mask_with_the_image():
    sample = synthetic(2)[0]
    scan = CropScreen().apply(Scan(np.pad(sample.image, 60), np.pad(sample.masks[0], 60)))
    assert scan.image.shape == pytest.approx(sample.image.shape, abs=2)
    np.testing.assert_array_equal(scan.image[scan.mask], sample.image[sample.masks[0]])


@pytest.mark.parametrize("method", ["median", "total-variation", "non-local-means"])
def test_despeckling_removes_planted_noise_and_keeps_the_edge(method):
    truth = np.where(np.arange(64) < 32, 50.0, 160.0) * np.ones((64, 1))
    noisy = np.uint8(truth * np.random.default_rng(0).gamma(80, 1 / 80, truth.shape))
    smooth = Despeckle(method=method).apply(Scan(noisy)).image
    assert np.std(smooth - truth) < 0.5 * np.std(noisy - truth)
    assert smooth[:, 32].mean() - smooth[:, 31].mean() > 0.7 * 110


def test_the_median_is_that_of_a_disc():
    image = synthetic(2)[0].image
    disc = np.hypot(*np.mgrid[-3:4, -3:4]) <= 3
    expected = ndimage.median_filter(image, footprint=disc, mode="nearest")
    np.testing.assert_array_equal(Despeckle(radius=3).apply(Scan(image)).image, expected)


@pytest.mark.parametrize("method", ["percentiles", "histogram", "clahe"])
def test_normalising_undoes_a_change_of_gain_and_leaves_a_flat_scan(method):
    dim = synthetic(2)[0].image // 2
    first, second = (Normalise(method=method).apply(Scan(i)).image for i in (dim, dim + 60))
    assert np.abs(first.astype(int) - second).max() <= 1
    assert first.std() > 1.5 * dim.std()
    flat = np.full((20, 20), 70, np.uint8)
    np.testing.assert_array_equal(Normalise(method=method).apply(Scan(flat)).image, flat)


def test_normalised_grey_values_follow_their_formulas():
    image = synthetic(2)[0].image
    low, high = np.percentile(image, [5, 95])
    stretched = Normalise(percent=5).apply(Scan(image)).image
    np.testing.assert_allclose(stretched, np.interp(image, (low, high), (0, 255)), atol=0.51)
    ranks = stats.rankdata(image, "max").reshape(image.shape) / image.size
    equalised = Normalise(method="histogram").apply(Scan(image)).image
    np.testing.assert_allclose(equalised, 255 * ranks, atol=0.51)


def test_removing_marks_changes_the_marks_and_nothing_else():
    for sample in synthetic(10):
        np.testing.assert_array_equal(RemoveMarks().apply(Scan(sample.image)).image, sample.image)
    marked = cv2.drawMarker(sample.image.copy(), (40, 30), 255, cv2.MARKER_CROSS, 14)
    filled = RemoveMarks().apply(Scan(marked)).image
    assert filled[marked == 255].max() < 200
    np.testing.assert_array_equal(filled[70:], sample.image[70:])


def test_the_steps_of_a_format_1_model_give_the_pixels_that_it_was_trained_on():
    steps = {"crop_screen": True, "remove_marks": True, "pixel_size_mm": 0.15, "square": True}
    stored = zipfile.ZipFile(ROOT / "tests/stored/1/model.zip")
    with stored, zipfile.ZipFile("model.zip", "w") as changed:
        description = json.loads(stored.read("model.json"))
        for member in description["members"]:
            member["preprocess"] |= steps
        for name in stored.namelist():
            changed.writestr(
                name, json.dumps(description) if name == "model.json" else stored.read(name)
            )
    variant = sonoselect.load("model.zip").pipeline.plan.variants[0]
    results = []
    for sample in synthetic(4):
        scan = Scan(sample.image[:140], sample.masks[0][:140], 0.2)
        for preprocessor in variant.preprocessors:
            scan = preprocessor.apply(scan)
        results.append((scan.image, scan.mask))
    # From the reader of the release that wrote format 1, which took some raw speckle for marks.
    assert digest(results) == "fd7c446129f7c4d4c0258e0aaca0bc54"


def test_keys_come_first_then_the_list_and_then_the_default_resampling():
    def names(**tables):
        return [each.name for each in load_study(experiment(**tables)).builder.preprocessors]

    listed = ["normalise", {"use": "despeckle", "radius": 1}]
    keys = {"square": True, "remove_marks": True, "crop_screen": True}
    expected = ["crop-screen", "remove-marks", "square", "normalise", "despeckle", "resample"]
    assert names(preprocess=keys, preprocessors=listed) == expected
    assert names(preprocess={"square": True, "pixel_size_mm": 0.1}) == ["resample", "square"]
    assert names(preprocessors=["resample", "despeckle"]) == ["resample", "despeckle"]
    assert names(preprocess={"pixel_size_mm": False}) == []
    assert load_study("paper").builder.preprocessors == ()


PLUGIN = """
from sonoselect import Preprocessor

class Dim(Preprocessor):
    "Divides the grey values."
    name = "dim"

    def apply(self, scan):
        return scan.with_image(scan.image // {})
"""


def test_editing_a_preprocessor_invalidates_the_cache():
    manifest = write_scans("a", 2)
    Path("registry.toml").write_text('format = 1\nplugins = ["dim.py"]')
    for divisor in (2, 16):
        Path("dim.py").write_text(PLUGIN.format(divisor))
        table = sonoselect.extract_features(
            manifest,
            use=["first-order"],
            settings={"preprocessors": ["dim"]},
            registry="registry.toml",
        )
        means = [(each.image[each.masks[0]] // divisor).mean() for each in synthetic(2)]
        assert table.values[:, table.names.index("first-order_mean")] == pytest.approx(means)


def trained(manifest, name="model.zip", **tables):
    sonoselect.train(experiment(**tables), data=manifest, out=name, jobs=1)
    return name


def answers(model, manifest):
    sonoselect.predict(model, manifest, out="answers.csv", overwrite=True, jobs=1)
    return malignancy("answers.csv")


def test_a_saved_model_carries_its_preprocessors():
    raw, done = write_scans("raw", 12), write_scans("done", 12)
    for row in read_rows(done):
        image = np.array(Image.open(Path("done", row["image"])))
        Image.fromarray(Despeckle(radius=1).apply(Scan(image)).image).save(
            Path("done", row["image"])
        )
    texture = {
        "classifiers": {"texture": {"use": "l1-logistic", "features": ["glcm"]}},
        "selectors": {},
    }
    with_step = trained(raw, preprocessors=[{"use": "despeckle", "radius": 1}], **texture)
    by_hand = trained(done, "by-hand.zip", **texture)
    assert answers(with_step, raw) == pytest.approx(answers(by_hand, done), abs=0.02)
    assert np.abs(answers(by_hand, raw) - answers(by_hand, done)).max() > 0.2


def test_the_same_lesions_at_twice_the_zoom_get_the_same_answers():
    manifest = write_scans("a", 14)
    rows = read_rows(write_scans("zoomed", 14))
    for file in Path("zoomed").glob("*.png"):
        Image.fromarray(np.array(Image.open(file)).repeat(2, 0).repeat(2, 1)).save(file)
    zoomed = write_rows("zoomed/scans.csv", [row | {"pixel_size_mm": 0.1} for row in rows])
    model = trained(manifest)
    assert answers(model, zoomed) == pytest.approx(answers(model, manifest))
    in_pixels = trained(manifest, "pixels.zip", preprocess={"pixel_size_mm": False})
    assert np.abs(answers(in_pixels, zoomed) - answers(in_pixels, manifest)).max() > 0.2


MEAN = """
from sonoselect import Extractor

class Mean(Extractor):
    "The mean grey value."
    name = "mean-grey"

    def needs_mask(self):
        return False

    def extract(self, scan):
        return {"mean": scan.image.mean()}
"""


def test_a_model_with_square_refuses_a_scan_without_a_mask():
    Path("mean.py").write_text(MEAN)
    Path("registry.toml").write_text('format = 1\nplugins = ["mean.py"]')
    tables = {
        "classifiers": {"grey": {"use": "l1-logistic", "features": ["mean-grey"]}},
        "selectors": {},
    }
    options = {"registry": "registry.toml", "jobs": 1}
    study = experiment(patients=12, preprocess={"square": True}, **tables)
    sonoselect.train(study, out="model.zip", **options)
    rows = read_rows(write_scans("a", 2))
    rows[1]["mask"] = ""
    applied = sonoselect.predict("model.zip", write_rows("a/scans.csv", rows), **options)
    (failure,) = applied.failures
    assert "s0p0000b" in failure
    assert "mask" in failure
    assert len(applied.predictions.batch.rows) == 3
