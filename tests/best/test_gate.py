"""The calibrated classifier, the gate and its control, on planted truths."""

import csv
import tomllib
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, softmax
from scipy.stats import norm

import sonoselect
from sonoselect import Context, Scan, malignancy_auc
from sonoselect_plugins.classifiers.calibrated_logistic import CalibratedLogistic
from sonoselect_plugins.descriptors.redrawing import Restyle
from sonoselect_plugins.extractors.outline import Outline
from sonoselect_plugins.extractors.tracing import Tracing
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
    found = soft_targets(labels, facts, 0.4)
    assert found[:, 1] == pytest.approx([0.7, 0.1, 0.1, 0.1, 1, 1, 0])
    other_task = replace(facts, classes=("lobular", "ductal"))
    assert (soft_targets(labels, other_task, 0.4)[:, 1] == labels).all()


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


def base_probabilities(scans, labels):
    """One classifier is sure of what the outline says; one is right, but never sure."""
    lobulated = scans.features("outline").values[:, 9] > 0.04
    return two_classes(np.stack([np.where(lobulated, 0.98, 0.02), 0.2 + 0.6 * labels], axis=1))


def test_the_gate_leaves_the_outline_s_classifier_when_the_outline_is_careless():
    scans, labels = lesions(120, 0)
    assert scans.features("outline").names[9] == "outline_lobulation"
    gate = Gate(features=["outline"])
    facts = context(labels, out_of_sample=lambda copies: base_probabilities(copies, labels))
    model = gate.fit(scans, base_probabilities(scans, labels), labels, facts)

    careful, truth = lesions(20, 1)
    careless, _ = lesions(20, 1, circled=True)
    restyled = careful.perturbed(Restyle(seed=1))
    distrust = [gate.expert_weights(model, each)[:, -1] for each in (careful, restyled, careless)]
    assert max(distrust[0].max(), distrust[1].mean()) < 0.5 < distrust[2].min()
    assert (gate.select(model, careful, base_probabilities(careful, truth)).choice == 0).all()
    assert (
        gate.select(model, careless, base_probabilities(careless, truth)).choice[truth == 1] == 1
    ).all()


@pytest.fixture(scope="module")
def evidence():
    """Scans that show nothing, and two independent classifiers, of which the second is better."""
    rng, labels = np.random.default_rng(0), np.arange(600) % 2
    scans = batch(
        [Scan(rng.integers(256, size=(4, 4), dtype=np.uint8), id=str(i)) for i in range(600)]
    )
    strengths = np.array([1.5, 1.9])
    logits = strengths * (strengths * (labels[:, None] - 0.5) + rng.normal(size=(600, 2)))
    return scans, two_classes(expit(logits)), labels


def answer(selector, evidence, rows=range(300, 600)):
    scans, said, labels = evidence
    model = selector.fit(scans.take(range(300)), said[:300], labels[:300], context(labels[:300]))
    return selector.select(model, scans.take(rows), said[rows])


def test_real_classifiers_beat_the_control_and_referred_scans_are_the_hard_ones(evidence):
    said, labels = evidence[1][300:], evidence[2][300:]
    chosen, blend, control = (
        answer(kind(features=[], cues=[], **options), evidence)
        for kind, options in ((Gate, {}), (Gate, {"answer": "blend"}), (GateControl, {}))
    )
    picked, best = said[np.arange(300), chosen.choice], malignancy_auc(said[:, 1], labels)
    assert malignancy_auc(blend.probabilities, labels) > best + 0.02
    assert malignancy_auc(picked, labels) > max(best, malignancy_auc(control.probabilities, labels))
    wrong = picked.argmax(axis=1) != labels
    assert wrong[chosen.refer].mean() > 3 * wrong[~chosen.refer].mean()


def test_the_control_ignores_the_replaced_classifiers_and_its_batch(evidence):
    scans, said, labels = evidence
    control, changed = GateControl(features=[], cues=[]), said.copy()
    changed[300:, 0] = changed[300:, 0, ::-1]
    whole = answer(control, evidence).probabilities
    assert (answer(control, (scans, changed, labels)).probabilities == whole).all()
    assert (answer(control, evidence, [450, 310]).probabilities == whole[[150, 10]]).all()


@pytest.mark.parametrize("kind", [Gate, GateControl])
def test_the_gate_follows_the_right_classifier_among_three_classes(kind, evidence):
    rng, labels, scans = np.random.default_rng(0), np.arange(600) % 3, evidence[0]
    right = softmax(3 * np.eye(3)[labels] + rng.normal(size=(600, 3)), axis=1)
    said = np.stack([rng.dirichlet([1, 1, 1], 600), right], axis=1)
    gate, facts = kind(features=[], cues=[]), context(labels[:300], sonoselect.LABELS)
    model = gate.fit(scans.take(range(300)), said[:300], labels[:300], facts)
    found = gate.select(model, scans.take(range(300, 600)), said[300:])
    chosen = said[np.arange(300, 600), found.choice] if kind is Gate else found.probabilities
    assert chosen.sum(axis=1) == pytest.approx(1)
    assert np.mean(chosen.argmax(axis=1) == labels[300:]) > 0.9


def test_a_gate_saved_with_two_experts_weighs_their_log_odds_by_its_trust():
    scans, _ = lesions(2, 0)
    cues, said = scans.tensor("tracing"), two_classes(np.array([[0.9], [0.2]]))

    def expert(weight, intercept):
        nothing = {"activations": np.zeros(0), "signs": np.zeros((3, 0)), "duals": np.ones(3)}
        return fit_ranks(cues[:, :0]), {"opinions": [weight], "intercept": intercept, **nothing}

    model = {"prior": 0.5, "mean": np.zeros(0), "scale": np.zeros(0)}
    model["trust"] = fit_ranks(cues), np.append(np.zeros(2 * cues.shape[1]), np.log(3))
    model["experts"] = [expert(4, 0.0), expert(0, -1.0)]
    gate = Gate(features=[], answer="blend")
    found = gate.select(gate.upgrade(model), scans, said).probabilities
    assert found[:, 1] == pytest.approx(expit(0.75 * 4 * np.array([0.4, -0.3]) - 0.25))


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
