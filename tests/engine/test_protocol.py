"""Splits, and that no test label or patient leaks."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from studies import experiment, malignancy, read_rows, write_rows, write_scans

import sonoselect
from sonoselect import SonoselectError
from sonoselect.base.partition import partition
from sonoselect.pipeline.thresholds import threshold_for

FLIP = {"benign": "malignant", "malignant": "benign"}


@given(st.integers(0, 10_000), st.integers(2, 8), st.integers(1, 4))
@settings(max_examples=40, derandomize=True, deadline=None)
def test_parts_keep_patients_whole_and_strata_even(seed, count, views):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(120), rng.integers(1, views + 1, 120))
    strata = rng.integers(4, size=120)[groups]
    part = partition(groups, strata, count, seed)
    assert len(set(zip(groups, part, strict=True))) == 120
    for stratum in range(4):
        assert np.ptp(np.bincount(part[strata == stratum], minlength=count)) <= views


class Spy(sonoselect.Classifier):
    """Answers 1 for any scan that it was trained on."""

    name = "spy"

    def fit(self, scans, labels, context):
        return {scan.id for scan in scans}

    def predict_proba(self, model, scans):
        return np.eye(2)[[int(scan.id in model) for scan in scans]]


class Witness(sonoselect.Selector):
    name = "witness"

    def fit(self, scans, probabilities, labels, context):
        assert not probabilities[:, 0, 1].any(), "the classifier had seen these scans"

    def select(self, model, scans, probabilities):
        return sonoselect.Selection(choice=np.zeros(len(scans), int))


@pytest.mark.parametrize("selector_data", ["holdout", "cross-fit"])
def test_nothing_is_judged_on_scans_that_it_was_trained_on(selector_data):
    registry = sonoselect.Registry()
    registry.register(Spy)
    registry.register(Witness)
    study = experiment(
        24,
        classifiers={"a": {"use": "spy"}, "b": {"use": "spy"}},
        selectors={"witness": {}},
        protocol={"folds": 4, "repeats": 2, "selector_data": selector_data},
    )
    run = sonoselect.run(study, registry=registry, jobs=1)
    assert not malignancy(run.folder / "predictions.csv").any()
    for fold in run.record.folds:
        development = np.setdiff1d(fold.train, fold.selector)
        sides = [
            {run.record.samples[r].group for r in rows}
            for rows in (development, fold.selector, fold.test)
        ]
        assert sum(map(len, sides)) == len(set.union(*sides)) == 24
        assert len(sides[1]) == (9 if selector_data == "holdout" else 0)
    rows = read_rows(run.folder / "predictions.csv", method="a")
    assert set(Counter((row["sample"], row["repeat"]) for row in rows).values()) == {1}
    assert [r["fold"] for r in rows[:48]] != [r["fold"] for r in rows[48:]]


def test_test_labels_and_file_names_change_no_prediction():
    def disguised(row):
        name = row["image"][::-1].removeprefix("gnp.")
        return row | {"label": FLIP[row["label"]], "birads": "2", "image": f"{name}.png"}

    study = experiment(selectors={"stacking": {}, "ola": {}})
    plain = sonoselect.run(study, test=write_scans("plain", 10, seed=1))
    changed = sonoselect.run(study, test=write_scans("changed", 10, 1, disguised))
    first, second = (run.folder / "predictions.csv" for run in (plain, changed))
    expected = {
        (r["method"], r["sample"][::-1]): r["p_malignant"] for r in read_rows(first, split="test")
    }
    for row in read_rows(second, split="test"):
        assert (
            row["method"] in ("oracle", "radiologists")  # These two read the labels and BI-RADS.
            or row["p_malignant"] == expected[row["method"], row["sample"]]
        )
    assert read_rows(first, split="cv") == read_rows(second, split="cv")


def test_shuffled_labels_leave_all_but_the_oracle_at_chance():
    rng = np.random.default_rng(0)
    labels = {}
    manifest = write_scans(
        "scans",
        150,
        change=lambda r: r | {"label": labels.setdefault(r["patient"], rng.choice([*FLIP]))},
    )
    summary = sonoselect.run(
        experiment(selectors={"stacking": {}, "knora-u": {}}), data=manifest
    ).summary
    for method in ("texture", "shape", "stacking", "knora-u"):
        assert abs(summary.metric(method).value - 0.5) < 0.12
    assert summary.metric("oracle").low > 0.6


def test_the_seed_alone_decides_the_predictions():
    manifest = write_scans("scans")
    backwards = write_rows("scans/backwards.csv", read_rows(manifest)[::-1])
    tries = [(manifest, 0, 1), (backwards, 0, 2), (manifest, 1, 1)]
    runs = [sonoselect.run(experiment(seed=s), data=d, jobs=j) for d, s, j in tries]
    first, same, other = (malignancy(run.folder / "predictions.csv") for run in runs)
    assert np.array_equal(first, same)
    assert not np.allclose(first, other)


def test_official_folds_are_followed_unless_they_split_a_patient():
    manifest, study = write_scans("scans"), experiment(protocol={"folds": "official"})
    rows = read_rows(manifest)
    folder = sonoselect.run(study, data=manifest).folder
    found = {row["sample"]: row["fold"] for row in read_rows(folder / "predictions.csv")}
    assert found == {row["image"].removesuffix(".png"): row["fold"] for row in rows}
    rows[0]["fold"] = "2"
    with pytest.raises(SonoselectError, match=r'split 1 patients: "s0p0000" \(folds 1 and 2\)'):
        sonoselect.run(study, data=write_rows(manifest, rows))


def test_a_scanner_can_be_left_out():
    record = sonoselect.run(experiment(protocol={"folds": "scanner"})).record
    assert [fold.fold for fold in record.folds] == ["A", "B"]
    for fold in record.folds:
        assert {record.samples[row].scanner for row in fold.test} == {fold.fold}
        assert fold.fold not in {record.samples[row].scanner for row in fold.train}


def test_a_sweep_reports_the_point_chosen_on_training_data():
    run = sonoselect.run(experiment(sweep={"classifiers.texture.C": [1e-5, 0.5]}))
    methods = run.summary.splits["cv"].methods
    useless, useful = (f"texture[classifiers.texture.C={c}]" for c in ("1e-05", "0.5"))
    assert methods["texture"].points == {useful: 3}
    assert methods["texture"].metrics["auc"] == methods[useful].metrics["auc"]
    assert methods[useless].metrics["auc"].value == 0.5
    assert [n for n, m in methods.items() if n.startswith("shape") or not m.exploratory][:3] == [
        *("texture", "shape", "surest")
    ]


def test_the_threshold_holds_its_sensitivity_on_new_scans():
    rng = np.random.default_rng(0)
    reached = [1 - threshold_for(rng.random(59), 0.95) for _ in range(2000)]
    assert np.mean(reached) == pytest.approx(0.95, abs=0.003)


def test_own_classes_with_imputation_leak_no_label():
    rng, labels = np.random.default_rng(0), {}

    def shuffled(row):
        label = labels.setdefault(row["patient"], rng.choice(["cyst", "fibroadenoma"]))
        age = "" if rng.random() < 0.3 else rng.integers(20, 80)
        return row | {"label": label, "Age (y)": age, "Clinic": f"room {rng.integers(30)}"}

    study = experiment(
        classes=["cyst", "fibroadenoma"],
        features={"columns": {"variables": ["Age (y)", "Clinic"]}},
        classifiers={
            name: {"use": "l1-logistic", "features": features}
            for name, features in (("clinical", ["columns"]), ("both", ["columns", "shape"]))
        },
        selectors={"stacking": {}},
    )
    data, test = write_scans("a", 150, 0, shuffled), write_scans("b", 6, 1, shuffled)
    other = {"cyst": "fibroadenoma", "fibroadenoma": "cyst"}
    flipped = write_rows("b/f.csv", [r | {"label": other[r["label"]]} for r in read_rows(test)])
    first, second = (sonoselect.run(study, data=data, test=t, jobs=1) for t in (test, flipped))
    for name, answer in first.record.folds[-1].answers.items():
        assert abs(first.summary.metric(name).value - 0.5) < 0.12
        again = second.record.folds[-1].answers[name]
        assert np.array_equal(answer.probabilities, again.probabilities)
        assert answer.threshold == again.threshold


def test_a_network_sets_its_threshold_before_the_refit_and_answers_after_it():
    class Staged(sonoselect.Classifier):
        name = "staged"

        def is_slow(self):
            return True

        def fit(self, scans, labels, context):
            return 0.25

        def refit(self, model, scans, labels, context):
            return model + 0.5

        def predict_proba(self, model, scans):
            return np.tile([1 - model, model], (len(scans), 1))

    (registry := sonoselect.Registry()).register(Staged)
    study = experiment(20, classifiers={"staged": {}}, selectors={})
    for fold in sonoselect.run(study, registry=registry).record.folds:
        assert fold.answers["staged"].threshold == 0.25
        assert (fold.answers["staged"].probabilities[:, 1] == 0.75).all()


def test_selectors_that_differ_only_in_their_answer_share_their_fits():
    fitted = []

    class Fixed(sonoselect.Selector):
        name = "fixed"
        answer_options = ("index",)
        index: int = 0
        note: str = ""

        def fit(self, scans, probabilities, labels, context):
            fitted.append((self.index, self.note))

        def select(self, model, scans, probabilities):
            return sonoselect.Selection(choice=np.full(len(scans), self.index))

    (registry := sonoselect.Registry()).register(Fixed)
    options = {"first": {}, "twin": {"index": 1}, "apart": {"index": 1, "note": "x"}}
    selectors = {name: {"use": "fixed"} | own for name, own in options.items()}
    run = sonoselect.run(experiment(20, selectors=selectors), registry=registry, jobs=1)
    assert set(fitted) == {(0, ""), (1, "x")}
    for answers in (fold.answers for fold in run.record.folds):
        assert np.array_equal(answers["twin"].probabilities, answers["shape"].probabilities)
        assert answers["twin"].threshold == answers["apart"].threshold != answers["first"].threshold
