"""Every figure against scikit-learn, or against plain arithmetic on predictions.csv."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics
from studies import experiment, read_rows, synthetic

import sonoselect
from sonoselect.base.scores import weighted_auc
from sonoselect.evaluation.perturbations import A_THIRD, Degradation
from sonoselect.evaluation.resampling import Resamples, together


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    study = experiment(60, evaluation={"resamples": 300, "robustness": 40})
    return sonoselect.run(study, out=tmp_path_factory.mktemp("run"))


def column(run, method):
    rows = read_rows(run.folder / "predictions.csv", method=method)
    truth = np.array([row["label"] == "malignant" for row in rows])
    return rows, truth, np.array([float(row["p_malignant"]) for row in rows])


@given(st.integers(0, 10_000))
@settings(max_examples=30, derandomize=True, deadline=None)
def test_weighted_auc_is_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    scores, positive = rng.integers(6, size=40) / 5, np.arange(40) < rng.integers(1, 39)
    weights = rng.integers(1, 4, (2, 40)).astype(float)
    expected = [metrics.roc_auc_score(positive, scores, sample_weight=row) for row in weights]
    assert weighted_auc(scores, positive, weights) == pytest.approx(expected)
    many = np.tile(weights, (150, 1))
    assert weighted_auc(scores, positive, many) == pytest.approx(expected * 150)


@pytest.mark.parametrize("method", ["texture", "surest", "oracle"])
def test_metrics_follow_from_the_predictions(run, method):
    rows, truth, p = column(run, method)
    folds = np.array([row["fold"] for row in rows])
    by_fold = [metrics.roc_auc_score(truth[folds == k], p[folds == k]) for k in "123"]
    expected = {
        "auc": metrics.roc_auc_score(truth, p),
        "auc_fold_mean": np.mean(by_fold),
        "auc_fold_sd": np.std(by_fold, ddof=1),
        "accuracy": metrics.accuracy_score(truth, p >= 0.5),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, p >= 0.5),
        "sensitivity": metrics.recall_score(truth, p >= 0.5),
        "specificity": metrics.recall_score(~truth, p < 0.5),
        "brier": metrics.brier_score_loss(truth, p),
    }
    if method != "oracle":
        expected["auc_per_lesion"] = metrics.roc_auc_score(truth[::2], p[::2] + p[1::2])
        flagged = p >= [run.record.folds[int(k) - 1].answers[method].threshold for k in folds]
        expected["fixed_ppv"] = metrics.precision_score(truth, flagged)
        expected["biopsies_avoided"] = np.mean(~truth & ~flagged)
    stored = json.loads((run.folder / "summary.json").read_text())["splits"]["cv"]["methods"]
    assert {key: stored[method]["metrics"][key]["value"] for key in expected} == pytest.approx(
        expected
    )


def test_the_oracle_and_the_diagnostics_follow_from_the_classifiers(run):
    (_, truth, texture), (_, _, shape) = column(run, "texture"), column(run, "shape")
    best = np.where(truth, np.maximum(texture, shape), np.minimum(texture, shape))
    assert np.array_equal(column(run, "oracle")[2], best)
    rows, _, chosen = column(run, "surest")
    took_shape = np.array([row["chosen"] == "shape" for row in rows])
    assert np.array_equal(chosen, np.where(took_shape, shape, texture))
    disputed = (texture >= 0.5) != (shape >= 0.5)
    expected = {
        "chose_shape": took_shape.mean(),
        "regret": np.abs(best - chosen).mean(),
        "right_when_disputed": ((chosen >= 0.5) == truth)[disputed].mean(),
    }
    assert {key: run.summary.metric("surest", key).value for key in expected} == pytest.approx(
        expected
    )
    assert run.summary.splits["cv"].all_wrong.value == np.mean((best >= 0.5) != truth)
    singles = [run.summary.metric(name).value for name in ("texture", "shape")]
    assert (
        max(singles)
        < run.summary.metric("chance-oracle").value
        < run.summary.metric("oracle").value
    )


def test_the_radiologists_are_a_row(run):
    grades = np.array([int(sample.birads) for sample in synthetic(60)])
    truth = np.array([sample.label == "malignant" for sample in synthetic(60)])
    assert run.summary.metric("radiologists").value == pytest.approx(
        metrics.roc_auc_score(truth, grades)
    )
    assert run.summary.metric("radiologists", "sensitivity").value == np.mean(grades[truth] >= 4)


def test_each_fault_hurts_the_classifier_that_depends_on_it(run):
    methods = run.summary.splits["cv"].methods
    noise = methods["shape"].robustness["noise, strong"]
    assert (noise.scans, noise.clean) == (40, noise.perturbed)
    assert methods["texture"].robustness["noise, strong"].perturbed != noise.perturbed
    third = methods["shape"].robustness[A_THIRD]
    assert third.perturbed.value < third.clean.value == run.summary.metric("shape").value


def test_growing_a_disc_adds_its_share_of_the_radius():
    disc = np.hypot(*(np.indices((200, 200)) - 100)) < 40
    scan = sonoselect.Scan(np.zeros((200, 200), np.uint8), disc)
    grown = Degradation(fault="grown").apply(scan, np.random.default_rng(0)).mask
    assert np.sqrt(grown.sum() / np.pi) == pytest.approx(50, abs=0.5)


def test_views_and_repeats_never_count_as_more_patients():
    rng = np.random.default_rng(0)
    truth, everyone = np.arange(80) % 2 == 0, np.ones(160, bool)
    scores = rng.normal(truth, 1, (1, 80))
    once = Resamples(np.arange(80), 500).auc(scores, truth, everyone[:80]).share()
    twice = Resamples(np.tile(np.arange(80), 2), 500)
    assert twice.auc(np.tile(scores, (3, 2)), np.tile(truth, 2), everyone).share().text(
        6
    ) == once.text(6)


def test_intervals_cover_and_many_comparisons_raise_few_false_alarms():
    rng, truth = np.random.default_rng(0), np.repeat(np.arange(100) < 40, 2)
    draws, covered, alarms = Resamples(np.repeat(np.arange(100), 2), 300), [], []
    for _ in range(250):
        shared = 2 * truth + np.repeat(rng.normal(0, 0.5**0.5, 100), 2)
        aucs = [
            draws.auc(rng.normal(shared, 0.5**0.5, (1, 200)), truth, truth | True) for _ in range(6)
        ]
        covered.append(aucs[0].share().low < 0.92135 < aucs[0].share().high)  # Phi(2 / sqrt(2))
        alarms.append(
            any(e.low > 0 or e.high < 0 for e in together([a - aucs[0] for a in aucs[1:]]))
        )
    assert 0.91 < np.mean(covered) < 0.99
    assert np.mean(alarms) < 0.08


def test_runs_are_paired_only_on_the_same_data(run):
    other = sonoselect.run(experiment(60, seed=1))
    rows = {(row.run, row.method): row for row in sonoselect.compare(run.folder, other.folder)}
    gap = other.summary.metric("shape").value - run.summary.metric("shape").value
    assert rows[str(other.folder), "shape"].difference.value == pytest.approx(gap)
    with pytest.raises(sonoselect.SonoselectError, match=r"different data \(120 and 80"):
        sonoselect.compare(run.folder, sonoselect.run(experiment(40)).folder)


def test_a_difference_between_aucs_is_bounded_by_one_on_tiny_data():
    truth, draws = np.arange(6) < 3, Resamples(np.arange(6), 300)
    good, bad = np.array([[[6, 5, 3, 4, 2, 1]], [[1, 2, 4, 3, 5, 6]]], float)
    gap = draws.auc(good, truth, truth | True) - draws.auc(bad, truth, truth | True)
    assert gap.symmetric().high > 1
    assert together([gap])[0].high == 1
