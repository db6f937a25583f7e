"""The built-in segmenter and its presets, on small synthetic scans with the real weights."""

import tomllib
from dataclasses import replace

import numpy as np
import pytest

import sonoselect
from sonoselect import Context, Sample, Scan, malignancy_auc
from sonoselect_plugins.segmenters.dinov2 import Dinov2Segmenter

SMALL = {"size": 56, "crop_size": 56, "steps": 60, "folds": 2, "augment": False}
pytestmark = pytest.mark.xdist_group("auto")


def phantom(number):
    """Normal; benign, an oval; or malignant, a lobulated and less dark lesion. Anywhere."""
    rng, kind = np.random.default_rng(number), number % 3
    y, x = np.mgrid[:64, :72] - rng.uniform(22, 42, (2, 1, 1))
    waves = 0.2 * (kind == 2) * np.cos(5 * np.arctan2(y, x) + rng.uniform(0, 6))
    mask = (np.hypot(y * 1.2, x) < rng.uniform(12, 18) * (1 + waves)) & (kind > 0)
    grey = np.where(mask, 35 * kind, 150) + rng.normal(0, 8, mask.shape)
    return Scan(grey.clip(0, 255).astype(np.uint8), mask if kind else None)


def dice(first, second):
    return 2 * np.sum(first & second) / (first.sum() + second.sum())


class Boxed(sonoselect.Perturbation):
    def apply(self, scan, rng):
        box = np.zeros_like(scan.mask)
        box[scan.box()] = True
        return replace(scan, mask=None, given_box=box)


@pytest.fixture(scope="module")
def fitted():
    segmenter, rows = Dinov2Segmenter(**SMALL | {"steps": 120, "augment": True}), np.arange(30)
    context = Context(classes=sonoselect.LABELS, groups=rows, strata=rows % 3, birads=(None,) * 30)
    return segmenter, segmenter.fit(sonoselect.make_scans(map(phantom, rows)), context)


def segment(fitted, scans):
    return fitted[0].segment(fitted[1], sonoselect.make_scans(Scan(each.image) for each in scans))


def test_it_finds_lesions_and_sees_none_in_normal_scans(fitted):
    scans = [phantom(number) for number in range(99, 117)]
    found = segment(fitted, scans)
    assert [each.found for each in found] == [scan.mask is not None for scan in scans]
    lesions = [(each, scan) for each, scan in zip(found, scans, strict=True) if each.found]
    assert np.mean([dice(each.mask, scan.mask) for each, scan in lesions]) > 0.8
    assert max(each.confidence for each in found[::3]) < min(each.confidence for each, _ in lesions)


def test_a_box_picks_one_of_two_lesions_and_becomes_its_contour(fitted):
    left, right = phantom(100), phantom(103)
    image, truth = np.hstack([left.image, right.image]), np.hstack([left.mask & False, right.mask])
    boxed = sonoselect.make_scans([Scan(image, truth)]).perturbed(Boxed())
    (found,) = fitted[0].segment(fitted[1], boxed)
    assert not (found.mask & ~boxed[0].given_box).any()
    assert dice(found.mask, truth) > max(0.9, dice(boxed[0].given_box, truth))


def test_a_result_does_not_depend_on_its_batch(fitted):
    scans = [phantom(number) for number in range(100, 104)]
    together, (alone,) = segment(fitted, scans)[1], segment(fitted, scans[1:2])
    assert (together.mask == alone.mask).all()
    assert (together.extras["dinov2_tokens"] == alone.extras["dinov2_tokens"]).all()
    assert together.confidence == alone.confidence


@pytest.mark.filterwarnings("error")
def test_flat_and_tiny_images_get_a_mask_of_their_own_shape(fitted):
    shapes = [(1, 1), (1, 90), (90, 2), (40, 40), (40, 40)]
    scans = [Scan(np.full(shape, 255 * (n % 2), np.uint8)) for n, shape in enumerate(shapes)]
    for shape, found in zip(shapes, segment(fitted, scans), strict=True):
        assert found.mask.shape == shape
        assert found.mask.any()
        assert 0 <= found.confidence <= 1


def run(preset, samples):
    class Given(sonoselect.Loader):
        name = "given"
        needs_path = False

        def load(self, path):
            yield from samples

    (registry := sonoselect.Registry()).register(Given)
    study = tomllib.loads(registry.presets[preset].read_text())
    study["segmenters"]["segmenter"] |= SMALL
    study["protocol"] |= {"folds": "official", "inner_folds": 2}
    study["evaluation"] |= {"resamples": 100, "robustness": 0}
    study |= {"data": [{"loader": "given"}], "tracking": {"enabled": False}}
    study |= {"features": study.get("features", {}) | {"dinov2": {"size": 42, "layers": [2]}}}
    study |= {"patients": {"group_copies": False}}
    return sonoselect.run(study, registry=registry, jobs=1).record


def samples(count=36):
    """In two folds. A sixth of the scans have a lesion but no mask."""
    for number, scan in enumerate(map(phantom, range(count))):
        drawn = scan.mask is not None and number % 12 not in (1, 2)
        yield Sample(
            name=f"{number:03}",
            image=scan.image,
            masks=(scan.mask,) if drawn else (),
            label=sonoselect.LABELS[number % 3],
            patient=str(number),
            fold=str(number % 2),
        )


def answers(record, method):
    labels = np.array([record.classes.index(sample.label) for sample in record.samples])
    rows = np.concatenate([fold.test for fold in record.folds])
    return np.vstack([fold.answers[method].probabilities for fold in record.folds]), labels[rows]


def test_auto_tells_three_classes_and_no_test_mask_changes_an_answer():
    record = run("auto", list(samples()))
    probabilities, labels = answers(record, "blend")
    assert np.mean(probabilities.argmax(axis=1) == labels) > 0.85

    changed, rng = list(samples()), np.random.default_rng(0)
    for number, row in enumerate(record.folds[0].test):
        index = int(record.samples[row].name)
        disc = np.hypot(*(np.mgrid[:64, :72] - rng.uniform(8, 56, (2, 1, 1)))) < rng.uniform(5, 8)
        masks = [(), (disc,), (rng.random((64, 72)) < 0.5,)][number % 3]
        changed[index] = replace(changed[index], masks=masks)
    again = run("auto", changed)
    for method, answer in record.folds[0].answers.items():
        assert (again.folds[0].answers[method].probabilities == answer.probabilities).all()


def test_auto_is_at_chance_on_shuffled_labels():
    lesions = [sample for sample in samples(72) if sample.label != "normal"]
    labels = np.random.default_rng(0).permutation([sample.label for sample in lesions])
    shuffled = [replace(s, label=str(label)) for s, label in zip(lesions, labels, strict=True)]
    record = run("auto", shuffled)
    for method in ("select", "blend"):
        assert malignancy_auc(*answers(record, method)) == pytest.approx(0.5, abs=0.2)


def test_best_answers_scans_with_a_contour_a_box_or_no_mask():
    lesions = [sample for sample in samples() if sample.label != "normal"]
    for index in (4, 5, 6, 7):
        box = Boxed().apply(phantom(int(lesions[index].name)), None).given_box
        lesions[index] = replace(lesions[index], masks=(box,))
    record = run("best", lesions)
    assert malignancy_auc(*answers(record, "blend")) > 0.9


def test_the_cascade_answers_scans_that_the_reader_s_classifier_cannot():
    record = run("cascade", [sample for sample in samples(48) if sample.label != "normal"])
    assert np.isnan(answers(record, "reader")[0][:, 0]).sum() == 8
    assert malignancy_auc(*answers(record, "cascade")) > 0.9
