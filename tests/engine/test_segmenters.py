"""Automatic masks: who may see which mask, Dice, and `sonoselect segment`."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from studies import experiment, malignancy, read_rows, synthetic, write_rows, write_scans

import sonoselect
from sonoselect import Segmentation, SonoselectError


def pixels(scan):
    return sonoselect.digest(scan.image)


class Disc(sonoselect.Segmenter):
    """Fills a given box with an ellipse, or else draws a disc whose size it has learnt."""

    name = "disc"

    def fit(self, scans, context):
        areas = [scan.mask.sum() for scan in scans if scan.mask is not None]
        return {"radius": np.sqrt(np.mean(areas) / np.pi), "seen": [pixels(s) for s in scans]}

    def segment(self, model, scans):
        return [self.one(model, scan) for scan in scans]

    def one(self, model, scan):
        assert scan.mask is None
        y, x = np.indices(scan.image.shape)
        if scan.given_box is None:
            mask = np.hypot(y - y.mean(), x - x.mean()) < model["radius"]
        else:
            ys, xs = y[scan.given_box], x[scan.given_box]
            mask = np.hypot((y - ys.mean()) / np.ptp(ys), (x - xs.mean()) / np.ptp(xs)) < 0.5
        return Segmentation(mask, 0.5, extras={"seen": pixels(scan) in model["seen"]})


@sonoselect.extractor
def unseen(scan):
    assert not (scan.segmentation and scan.segmentation.extras["seen"]), "it had seen this scan"
    return {"echo": scan.image[scan.lesion].mean(), "automatic": scan.segmentation is not None}


@pytest.fixture
def registry():
    (registry := sonoselect.Registry()).register(Disc)
    registry.register(unseen)
    return registry


def study(masks="automatic", **tables):
    classifier = {"use": "l1-logistic", "features": ["unseen"], "masks": masks}
    methods = {"segmenters": {"disc": {}}, "classifiers": {"echo": classifier}, "selectors": {}}
    return experiment(16, **methods | tables)


def test_no_mask_comes_from_a_segmenter_that_saw_the_scan_and_dice_is_right(registry):
    evaluation = {"resamples": 200, "dice_from_box": True}
    record = sonoselect.run(study(evaluation=evaluation), registry=registry, jobs=1).record
    truth = {sample.name: sample.masks[0] for sample in synthetic(16)}
    for fold in record.folds:
        radius = np.sqrt(np.mean([truth[record.samples[r].name].sum() for r in fold.train]) / np.pi)
        disc = np.hypot(*(np.indices((160, 160)) - 79.5)) < radius
        masks = [truth[record.samples[row].name] for row in fold.test]
        expected = [2 * (disc & mask).sum() / (disc.sum() + mask.sum()) for mask in masks]
        assert fold.segmenters["disc"].dice == pytest.approx(expected)
        assert fold.segmenters["disc"].dice_from_box.mean() > max(np.mean(expected), 0.8)


def test_test_masks_can_be_noise_or_absent_and_the_saved_model_agrees(registry):
    manifest = write_scans("new", 3, seed=1)
    rows, rng = read_rows(manifest), np.random.default_rng(0)
    for row in rows:
        Image.fromarray(rng.integers(256, size=(160, 160), dtype=np.uint8)).save(
            f"new/n{row['mask']}"
        )
    noisy = write_rows("new/noisy.csv", [row | {"mask": f"n{row['mask']}"} for row in rows])
    bare = write_rows("new/bare.csv", [row | {"mask": ""} for row in rows])
    runs = [
        sonoselect.run(study(), test=t, registry=registry, jobs=1) for t in (manifest, noisy, bare)
    ]
    first, *others = (malignancy(run.folder / "predictions.csv", split="test") for run in runs)
    assert all(np.array_equal(first, each) for each in others)
    assert np.isnan(runs[2].record.folds[-1].segmenters["disc"].dice).all()

    sonoselect.train(study(), out="model.zip", registry=registry, jobs=1)
    assert not sonoselect.load("model.zip", registry).needs_mask
    assert not sonoselect.predict("model.zip", noisy, out="out.csv", registry=registry).failures
    assert malignancy("out.csv") == pytest.approx(first, abs=1e-12)


def boxed(folder, rows, which):
    for row in filter(which, rows):
        mask = np.asarray(Image.open(file := Path(folder, row["mask"])))
        Image.fromarray(np.outer(mask.any(axis=1), mask.any(axis=0))).save(file)


def test_each_scan_gets_the_best_mask_that_is_available(registry):
    model = sonoselect.train(study("available"), out="m.zip", registry=registry, jobs=1).model
    sample = synthetic(3, seed=1)[0]
    contour = sample.masks[0]
    box = np.outer(contour.any(axis=1), contour.any(axis=0))
    answers = model.predict(
        [sample.image] * 3, [contour, box, None], pixel_size_mm=sample.pixel_size_mm
    )
    drawn, from_box, found = answers.scans(model.fitted("echo"))
    assert drawn.segmentation is None
    assert np.array_equal(drawn.mask, contour)
    assert not (from_box.mask & ~box).any()
    assert from_box.mask.sum() / box.sum() == pytest.approx(np.pi / 4, abs=0.06)
    assert found.mask[80, 80]
    assert not sonoselect.run(study("available"), registry=registry, jobs=1).record.segmenters


def test_boxes_for_one_class_only_are_refused(registry):
    manifest = write_scans("scans", 16)
    boxed("scans", read_rows(manifest), lambda row: row["label"] == "benign")
    with pytest.raises(SonoselectError, match="masks would give the label away"):
        sonoselect.run(study("available"), data=manifest, registry=registry, jobs=1)


def test_extra_masks_teach_the_segmenter_but_never_about_a_test_patient(registry):
    class Strict(Disc):
        name = "strict"

        def one(self, model, scan):
            assert pixels(scan) not in model["seen"]
            assert len(model["seen"]) > 32, "the extra scans were not used"
            return super().one(model, scan)

    registry.register(Strict)
    same = write_scans("same", 16, change=lambda row: row | {"label": ""})
    more = write_scans("more", 12, seed=2, change=lambda row: row | {"label": ""})
    tables = {"segmenter_data": [{"path": str(same)}, {"path": str(more)}]}
    run = sonoselect.run(study(segmenters={"strict": {}}, **tables), registry=registry, jobs=1)
    assert len(run.record.samples) == 32


def test_segment_writes_masks_in_the_pixels_of_the_original_image(registry):
    steps = {"pixel_size_mm": synthetic(2)[0].pixel_size_mm, "square": True}
    trained = sonoselect.train(study(preprocess=steps), out="m.zip", registry=registry, jobs=1)
    Image.fromarray(np.kron(synthetic(2, 5)[0].image[:120], np.uint8(np.ones((2, 2))))).save(
        "wide.png"
    )
    arguments = {"out": "masks", "pixel_size_mm": steps["pixel_size_mm"] / 2, "registry": registry}
    (scan,) = sonoselect.segment("m.zip", "wide.png", **arguments).scans
    mask = np.asarray(Image.open("masks/wide_mask.png")) > 0
    radius = 2 * trained.model.pipeline.segmenters["disc"].model["radius"]
    y, x = np.indices((240, 320))
    expected = np.hypot(y - 159.5, x - 159.5) < radius  # The middle of the padded square.
    assert (scan.found, mask.shape) == (True, expected.shape)
    assert (mask ^ expected).sum() < 0.04 * expected.sum()
    labelme = json.loads(Path("masks/wide.json").read_text())
    assert Path("masks", labelme["imagePath"]).samefile("wide.png")
    again = sonoselect.check_data("masks/segmented.csv").cohort.facts["area"]
    assert again[0] == pytest.approx(mask.sum(), rel=0.04)
    with pytest.raises(SonoselectError, match="exists already"):
        sonoselect.segment("m.zip", "wide.png", **arguments)


def test_the_card_quotes_no_run_of_another_segmenter(registry):
    run = sonoselect.run(study(), registry=registry, jobs=1)
    other = {"segmenters.disc.folds": 2}
    with pytest.raises(SonoselectError, match="other data, methods"):
        sonoselect.train(study(), out="a.zip", run=run.folder, settings=other, registry=registry)
    card = sonoselect.train(study(), out="b.zip", registry=registry, jobs=1).model.card
    assert run.summary.metric("echo").text() in card
