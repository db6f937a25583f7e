"""The calibrated classifier, the gate and its control, on planted truths."""

import csv
import tomllib

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm

import sonoselect
from sonoselect import Context, Scan, malignancy_auc
from sonoselect_plugins.classifiers.calibrated_logistic import CalibratedLogistic
from sonoselect_plugins.extractors.outline import Outline
from sonoselect_plugins.extractors.tracing import Tracing
from sonoselect_plugins.regression.kernel_ridge import left_out
from sonoselect_plugins.regression.ranks import fit_ranks, normal_scores
from sonoselect_plugins.regression.targets import soft_targets
from sonoselect_plugins.selectors.gate import Gate
from sonoselect_plugins.selectors.gate_control import GateControl


def context(labels, classes=("benign", "malignant"), **more):
    facts = {"groups": np.arange(len(labels)), "birads": (None,) * len(labels)} | more
    return Context(classes=classes, strata=labels, **facts)


def batch(scans):
    return sonoselect.make_scans(scans, {"outline": Outline(), "tracing": Tracing()})


class Columns:
    """Stands in for scans whose features are given."""

    def __init__(self, values):
        self.values = values

    def features(self, *_):
        return self


def two_classes(malignancy):
    return np.stack([1 - malignancy, malignancy], axis=-1)


def test_ranks_are_normal_scores_of_the_training_rows():
    rng = np.random.default_rng(0)
    values = np.column_stack([rng.lognormal(size=20_000), np.arange(20_000) % 2, np.ones(20_000)])
    probes = np.array([[1, 0, 1], [np.e, 1, 5], [1e9, 1, -5]])
    scores = normal_scores(fit_ranks(values), probes)
    assert scores[:, 0] == pytest.approx([0, 1, norm.ppf(40.5 / 41)], abs=0.04)
    assert scores[:2, 1] == pytest.approx([-0.8, 0.8], abs=0.03)
    assert scores[:, 2] == pytest.approx(0)


def test_labels_soften_towards_their_category_where_they_have_one():
    labels = np.array([1, 0, 0, 0, 1, 1, 0])
    facts = context(labels, birads=("4", "4", "4", "4", "5", None, None))
    found = soft_targets(labels == 1, facts, 0.4)
    assert found == pytest.approx([0.7, 0.1, 0.1, 0.1, 1, 1, 0])


def test_probabilities_are_the_planted_ones_despite_a_strong_penalty():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(4000, 5))
    truth = expit(1.5 * values[:, 0] - values[:, 1] - 1)
    labels = (rng.random(4000) < truth).astype(int)
    classifier = CalibratedLogistic(features=["any"], penalties=[3000])
    model = classifier.fit(Columns(np.exp(values)), labels, context(labels))
    assert np.abs(classifier.predict_features(model, np.exp(values))[:, 1] - truth).mean() < 0.025
    assert classifier.coefficients(model) == pytest.approx([1.5, -1, 0, 0, 0], abs=0.2)


def test_noise_earns_no_confidence():
    rng = np.random.default_rng(0)
    values, labels = rng.normal(size=(200, 60)), np.arange(200) % 2
    classifier = CalibratedLogistic(features=["any"])
    model = classifier.fit(Columns(values), labels, context(labels))
    assert classifier.predict_features(model, rng.normal(size=(200, 60)))[:, 1].std() < 0.1


def test_three_classes():
    labels = np.arange(150) % 3
    values = np.eye(3)[labels] + np.random.default_rng(0).normal(0, 0.1, (150, 3))
    classifier = CalibratedLogistic(features=["any"])
    model = classifier.fit(Columns(values), labels, context(labels, sonoselect.LABELS))
    assert (classifier.predict_features(model, values).argmax(axis=1) == labels).all()


def test_left_out_residuals_are_those_of_fitting_again():
    rng = np.random.default_rng(0)
    points, targets, groups = rng.normal(size=(12, 5)), rng.normal(size=12), np.arange(12) % 5
    kernel = points @ points.T + np.eye(12)
    inverse = np.linalg.inv(kernel)
    found = left_out(inverse, inverse @ targets, groups)
    for out in (groups == group for group in range(5)):
        duals = np.linalg.solve(kernel[~out][:, ~out], targets[~out])
        assert found[out] == pytest.approx(targets[out] - kernel[out][:, ~out] @ duals)


def lesions(count, seed, circled=False):
    """Malignant ones are lobulated. A circled one shows it in the image only."""
    rng, (y, x) = np.random.default_rng(seed), np.mgrid[-40:40, -40:40]
    labels, scans = np.arange(count) % 2, []
    for label in labels:
        waves = np.cos(6 * np.arctan2(y, x) + rng.uniform(0, 6)) * (0.03 + 0.15 * label)
        mask = np.hypot(y, x) < (radius := rng.uniform(16, 22)) * (1 + waves)
        image = (np.where(mask, 50, 150) + rng.normal(0, 10, mask.shape)).astype(np.uint8)
        scans.append(
            Scan(image, np.hypot(y, x) < 1.2 * radius if circled else mask, id=str(radius))
        )
    return batch(scans), labels


def opinions(scans, labels):
    """One classifier is sure of what the outline says; one is right, but never sure."""
    lobulated = scans.features("outline").values[:, 9] > 0.04
    return two_classes(np.stack([np.where(lobulated, 0.98, 0.02), 0.2 + 0.6 * labels], axis=1))


def test_the_gate_leaves_the_outline_s_classifier_when_the_outline_is_careless():
    scans, labels = lesions(120, 0)
    assert scans.features("outline").names[9] == "outline_lobulation"
    gate = Gate(features=["outline"])
    facts = context(labels, out_of_sample=lambda copies: opinions(copies, labels))
    model = gate.fit(scans, opinions(scans, labels), labels, facts)

    careful, truth = lesions(20, 1)
    careless, _ = lesions(20, 1, circled=True)
    assert gate.trust(model, careless).max() < 0.5 < gate.trust(model, careful).min()
    assert (gate.select(model, careful, opinions(careful, truth)).choice == 0).all()
    assert (gate.select(model, careless, opinions(careless, truth)).choice[truth == 1] == 1).all()


@pytest.fixture(scope="module")
def witnesses():
    """Scans that show nothing, and two independent classifiers, of which the second is better."""
    rng, labels = np.random.default_rng(0), np.arange(600) % 2
    scans = batch(
        [Scan(rng.integers(256, size=(4, 4), dtype=np.uint8), id=str(i)) for i in range(600)]
    )
    strengths = np.array([1.5, 1.9])
    logits = strengths * (strengths * (labels[:, None] - 0.5) + rng.normal(size=(600, 2)))
    return scans, two_classes(expit(logits)), labels


def answer(selector, witnesses, rows=range(300, 600)):
    scans, said, labels = witnesses
    model = selector.fit(scans.take(range(300)), said[:300], labels[:300], context(labels[:300]))
    return selector.select(model, scans.take(rows), said[rows])


def test_real_classifiers_beat_the_control_and_referred_scans_are_the_hard_ones(witnesses):
    said, labels = witnesses[1][300:], witnesses[2][300:]
    chosen, blend, control = (
        answer(kind(features=[], cues=[], **options), witnesses)
        for kind, options in ((Gate, {}), (Gate, {"answer": "blend"}), (GateControl, {}))
    )
    picked, best = said[np.arange(300), chosen.choice], malignancy_auc(said[:, 1], labels)
    assert malignancy_auc(blend.probabilities, labels) > best + 0.02
    assert malignancy_auc(picked, labels) > max(best, malignancy_auc(control.probabilities, labels))
    wrong = picked.argmax(axis=1) != labels
    assert wrong[chosen.refer].mean() > 3 * wrong[~chosen.refer].mean()


def test_the_control_ignores_the_replaced_classifiers_and_its_batch(witnesses):
    scans, said, labels = witnesses
    control, changed = GateControl(features=[], cues=[]), said.copy()
    changed[300:, 0] = changed[300:, 0, ::-1]
    whole = answer(control, witnesses).probabilities
    assert (answer(control, (scans, changed, labels)).probabilities == whole).all()
    assert (answer(control, witnesses, [450, 310]).probabilities == whole[[150, 10]]).all()


def test_the_preset_s_choice_is_exactly_one_classifier_s_answer():
    preset = tomllib.loads(sonoselect.Registry().presets["best"].read_text())
    select, control = (preset["selectors"][name] for name in ("select", "control"))
    assert control == select | {"use": "gate-control"}
    for selector in preset["selectors"].values():
        selector["activations"] = []
    preset |= {"data": [{"loader": "synthetic", "patients": 20}], "tracking": {"enabled": False}}
    preset["protocol"] |= {"folds": 2, "inner_folds": 2}
    preset["evaluation"] |= {"robustness": 0, "resamples": 100}
    with (sonoselect.run(preset, jobs=1).folder / "predictions.csv").open(newline="") as file:
        rows = {(row["method"], row["sample"]): row for row in csv.DictReader(file)}
    chosen = [row for row in rows.values() if row["method"] == "select"]
    assert len(chosen) == 40
    for row in chosen:
        assert row["p_malignant"] == rows[row["chosen"], row["sample"]]["p_malignant"]
