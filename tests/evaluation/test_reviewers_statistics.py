"""P-values, calibration, net benefit and results by patient, against independent references."""

import re

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.special import expit, logit
from sklearn.metrics import confusion_matrix, roc_auc_score

from sonoselect.config.schema import Evaluation, Tracking
from sonoselect.evaluation.benefit import added_value, net_benefit
from sonoselect.evaluation.delong import compare_aucs
from sonoselect.evaluation.learning_curve import some_patients
from sonoselect.evaluation.pooling import pools
from sonoselect.evaluation.record import Answer, FoldRecord, MethodRecord, Record, SampleRecord
from sonoselect.evaluation.regression import first_coefficient
from sonoselect.evaluation.resampling import Resamples, adjusted_p_values, together
from sonoselect.evaluation.scoring import summarise
from sonoselect.reporting.paper.characteristics import category_test
from sonoselect.reporting.paper.contents import paper_files


def two_views(rng, patients, methods=2):
    """Equally good methods, whose errors are mostly the patient's own."""
    groups = np.repeat(np.arange(patients), 2)
    positive = groups % 5 < 2
    own = rng.normal(size=(methods, patients))[:, groups]
    return positive + own + 0.4 * rng.normal(size=own.shape), positive, groups


def record_of(scores, positive, groups, birads=None, lesions=None):
    rows, classes = np.arange(len(groups)), ("benign", "malignant")
    samples = [
        SampleRecord(
            **dict.fromkeys(("name", "content"), str(row)),
            **{"source": "site", "scanner": None, "test": True, "group": str(groups[row])},
            label=classes[int(positive[row])],
            lesion=None if lesions is None else lesions[row],
            birads=None if birads is None else birads[row],
        )
        for row in rows
    ]
    answers = {
        f"m{index}": Answer(probabilities=np.c_[1 - own, own], threshold=0.2, inner_auc=0.7)
        for index, own in enumerate(scores)
    }
    fold = FoldRecord(
        split="test", repeat=1, fold="0", train=[], selector=[], test=rows, answers=answers
    )
    return Record(
        **dict.fromkeys(("id", "fingerprint", "name", "data_digest"), "study"),
        **{"parameters": {}, "versions": {}, "notes": [], "left_out": [], "classes": classes},
        evaluation=Evaluation(resamples=200),
        tracking=Tracking(),
        methods=[MethodRecord(name=n, kind="classifier", use=n, parameters={}) for n in answers],
        samples=samples,
        folds=[fold],
    )


def wins(scores, positive):
    return (np.sign(scores[positive, None] - scores[~positive]) + 1) / 2


def test_delongs_test_on_a_worked_case():
    # Placements differ by (0, 1/3, 2/3) among the positives, and likewise among the negatives.
    positive = np.array([True] * 3 + [False] * 3)
    first, second = np.array([[6.0, 5, 4, 3, 2, 1]]), np.array([[6.0, 4, 2, 5, 3, 1]])
    test = compare_aucs(first, second, positive, np.arange(6))
    assert (test.name, test.difference) == ("DeLong", pytest.approx(1 / 3))
    assert test.error**2 == pytest.approx(1 / 9 / 3 + 1 / 9 / 3)
    assert test.p_value == pytest.approx(2 * stats.norm.sf(np.sqrt(1.5)))
    assert compare_aucs(first, first, positive, np.arange(6)).p_value == 1


def test_delongs_test_is_that_of_all_pairs_with_ties():
    rng = np.random.default_rng(0)
    positive = rng.random(70) < 0.4
    scores = np.round(positive + rng.normal(size=(2, 70)))
    kernels = np.array([wins(each, positive) for each in scores])
    covariance = sum(np.cov(v) / v.shape[1] for v in (kernels.mean(axis=2), kernels.mean(axis=1)))
    test = compare_aucs(scores[:1], scores[1:], positive, np.arange(70))
    aucs = [roc_auc_score(positive, each) for each in scores]
    assert test.difference == pytest.approx(aucs[0] - aucs[1])
    assert test.error**2 == pytest.approx([1, -1] @ covariance @ [1, -1])


def test_obuchowskis_error_is_the_jackknifes_and_copies_add_nothing():
    rng = np.random.default_rng(1)
    groups = rng.integers(120, size=300)
    positive = rng.random(300) < np.where(groups % 2, 0.8, 0.2)  # Some patients have both classes.
    scores = positive + rng.normal(size=(2, 120))[:, groups] + rng.normal(size=(2, 300)) / 2
    without = [
        np.subtract(*(wins(s[groups != g], positive[groups != g]).mean() for s in scores))
        for g in np.unique(groups)
    ]
    test = compare_aucs(scores[:1], scores[1:], positive, groups)
    assert test.name == "Obuchowski"
    assert test.error == pytest.approx(np.std(without) * np.sqrt(len(without) - 1), rel=0.02)
    once, twice = np.arange(300), np.repeat(np.arange(300), 2)
    alone, doubled = (
        compare_aucs(scores[:1, rows], scores[1:, rows], positive[rows], rows)
        for rows in (once, twice)
    )
    assert doubled.p_value == pytest.approx(alone.p_value)


def test_p_values_keep_their_level_with_two_views_where_plain_delong_does_not():
    rng, rejected = np.random.default_rng(2), []
    for _ in range(2000):
        scores, positive, groups = two_views(rng, 100)
        tests = [compare_aucs(scores[:1], scores[1:], positive, g) for g in (groups, range(200))]
        rejected.append([test.p_value < 0.05 for test in tests])
    clustered, plain = np.mean(rejected, axis=0)
    print(f"rejected: {clustered:.1%} clustered, {plain:.1%} plain")
    assert 0.035 < clustered < 0.065
    assert plain > 0.12


def test_adjusted_p_values_keep_their_level_and_agree_with_the_intervals():
    rng, rejected = np.random.default_rng(3), []
    draws = Resamples(two_views(rng, 100)[2], 300)
    for _ in range(400):
        scores, positive, groups = two_views(rng, 100, methods=4)
        aucs = [draws.auc(each[None], positive, groups >= 0) for each in scores]
        gaps = [each - aucs[0] for each in aucs[1:]]
        below = [p < 0.05 for p in adjusted_p_values(gaps)]
        assert below == [each.low > 0 or each.high < 0 for each in together(gaps)]
        rejected.append(any(below))
    print(f"any rejected: {np.mean(rejected):.1%}")
    assert 0.02 < np.mean(rejected) < 0.08


def test_the_adjusted_p_value_keeps_its_level_in_cross_validation():
    rng, rejected, groups = np.random.default_rng(8), [], np.repeat(np.arange(100), 2)
    positive, folds, draws = groups % 5 < 2, groups // 20, Resamples(groups, 200, "cv")
    for _ in range(800):
        noise = rng.normal(size=(2, 100, 5))[:, groups] + rng.normal(size=(2, 200, 5))
        features, scores = 0.65 * positive[:, None] + noise / np.sqrt(2), np.empty((2, 200))
        for tested in folds == np.arange(5)[:, None]:  # The nearer of the two class means wins.
            yes, no = (features[:, ~tested & side].mean(axis=1) for side in (positive, ~positive))
            centred = features[:, tested] - (yes + no)[:, None] / 2
            scores[:, tested] = np.einsum("mnf,mf->mn", centred, yes - no)
        test = compare_aucs(scores[:1], scores[1:], positive, groups)
        first, second = (draws.auc(each[None], positive, groups >= 0) for each in scores)
        (adjusted,) = adjusted_p_values([(first - second).at_least(test.error)])
        rejected.append([test.p_value < 0.05, adjusted < 0.05])
    unadjusted, adjusted = np.mean(rejected, axis=0)
    print(f"rejected: {unadjusted:.1%} unadjusted, {adjusted:.1%} adjusted")
    assert 0.01 < adjusted < 0.065


def test_the_test_of_added_value_keeps_its_level_with_two_views():
    rng, rejected = np.random.default_rng(4), []
    for _ in range(600):
        scores, positive, groups = two_views(rng, 100)
        category = scores[0, ::2][groups] > 0.5
        echo = category + scores[1] - positive  # It knows the category, and nothing else.
        predictors = np.c_[echo, category, ~category]
        found = first_coefficient([(predictors, 0 * echo)], positive, groups, "test")
        rejected.append(found.p_value < 0.05)
    print(f"rejected: {np.mean(rejected):.1%}")
    assert 0.025 < np.mean(rejected) < 0.075


def test_calibration_and_added_value_are_those_of_statsmodels():
    rng = np.random.default_rng(5)
    scores, positive, groups = two_views(rng, 90)
    birads = np.array(["3", "4a", "5"])[np.digitize(scores[1], [0, 1])]
    birads[np.flatnonzero(~positive)[:6]] = "2"
    record = record_of(expit(2 * scores), positive, groups, birads)
    split = summarise(record).splits["test"]
    logits, critical = logit(expit(2 * scores[0])), stats.t.ppf(0.975, 89) * np.sqrt(90 / 89)

    def reference(predictors, **offset):
        model = sm.GLM(1.0 * positive, predictors, sm.families.Binomial(), **offset)
        fit = model.fit(cov_type="cluster", cov_kwds={"groups": groups, "use_correction": False})
        return fit.params[0], fit.bse[0]

    for key, (value, error) in {
        "calibration_slope": reference(np.c_[logits, np.ones(180)]),
        "calibration_intercept": reference(np.ones((180, 1)), offset=logits),
    }.items():
        ours = split.methods["m0"].metrics[key]
        assert ours.value == pytest.approx(value)
        assert ours.high - ours.value == pytest.approx(critical * error, rel=1e-3)
    doubling = added_value(pools(record)["test"])[0].doubling
    value, error = reference(np.c_[logits / np.log(2), birads[:, None] == np.unique(birads)])
    assert (doubling.value, doubling.error) == pytest.approx((value, error), rel=0.01)
    (difference,) = split.differences
    assert difference.test == "Obuchowski"
    assert difference.p_adjusted >= difference.p_value


def test_separated_or_constant_probabilities_have_no_slope():
    positive = np.arange(20) < 8
    scores = [np.where(positive, 0.9, 0.2), 1.0 * positive, np.full(20, 0.5)]
    methods = summarise(record_of(scores, positive, np.arange(20))).splits["test"].methods
    assert not any("calibration_slope" in methods[name].metrics for name in ("m0", "m1", "m2"))
    assert methods["m2"].metrics["calibration_intercept"].value == pytest.approx(logit(0.4))


@pytest.mark.parametrize("cancers", [0, 1, 8])
def test_a_paper_survives_few_cancers_and_methods_that_hardly_answer(cancers):
    rows = np.arange(20)
    scores = np.random.default_rng(7).random((3, 20))
    scores[1, 3:], scores[2] = np.nan, np.nan
    record = record_of(scores, rows < cancers, rows // 2, ["3", "4a", None, "5"] * 5)
    files = paper_files(record, summarise(record))
    assert ("tables/test-added-value.csv" in files) == (cancers > 0)
    assert not any(re.search(r"\b(nan|inf)\b", text) for text in files.values())


def test_net_benefit_is_that_of_the_confusion_matrix():
    scores, positive, _ = two_views(np.random.default_rng(6), 40)
    scores, thresholds = expit(scores).round(1), np.array([0.1, 0.3, 0.5, 0.7])
    for threshold, ours in zip(thresholds, net_benefit(scores, positive, thresholds), strict=True):
        table = sum(confusion_matrix(positive, each >= threshold) for each in scores) / 160
        assert ours == pytest.approx(table[1, 1] - table[0, 1] * threshold / (1 - threshold))


def test_a_patient_is_judged_by_her_most_suspicious_lesion():
    groups = [0, 0, 0, 1, 1, 2, 2, 3]
    lesions = ["a", "b", "b", None, None, "c", "d", "e"]
    positive = [False, True, True, False, False, False, False, True]
    scores = np.array([[0.1, 0.9, 0.5, 0.7, 0.1, 0.2, 0.6, 0.45]])  # 0.7, 0.4, 0.6 and 0.45 each.
    record = record_of(scores, positive, groups, lesions=lesions)
    metrics = summarise(record).splits["test"].methods["m0"].metrics
    found = [metrics[f"{key}_per_patient"].value for key in ("auc", "sensitivity", "specificity")]
    assert found == pytest.approx([0.75, 0.5, 0.5])


def test_smaller_training_sets_are_nested_stratified_and_of_whole_patients():
    groups = np.repeat(np.arange(100), 2)
    strata = (groups < 20).astype(int)
    tiny, half, most = (some_patients(groups, strata, share, 0) for share in (0.01, 0.5, 0.75))
    assert set(tiny) < set(half) < set(most)
    assert np.bincount(strata[half]).tolist() == [80, 20]
    assert np.bincount(strata[tiny]).tolist() == [10, 10]
    assert set(np.bincount(groups[half])) == {0, 2}


def test_small_counts_get_an_exact_test():
    assert category_test([list("aaab"), list("abbb")]) == pytest.approx(34 / 70)  # Fisher's tea.
    assert category_test([list("aa"), list("bb"), list("cc")]) == pytest.approx(6 / 90, abs=0.01)
