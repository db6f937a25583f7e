"""Own class words, partial answers, segmenters and budgets, on records that are made by hand."""

import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from studies import read_rows

import sonoselect
from sonoselect.cli.display import show_summary
from sonoselect.config.schema import Evaluation, Tracking
from sonoselect.evaluation.record import (
    Answer,
    FoldRecord,
    MethodRecord,
    Record,
    SampleRecord,
    SegmenterAnswer,
)
from sonoselect.pipeline.outputs import EscalationRecord
from sonoselect.reporting.run import Run
from sonoselect.reporting.writing import write_results

SCANS = 120
ROWS = np.arange(SCANS)
TRUTH = ROWS // 2 % 3 == 2
BLANK = sonoselect.Scan(np.zeros((16, 16), np.uint8), np.eye(16, dtype=bool))


def guesses(seed, strength, classes=2):
    labels = ROWS // 2 % 3 if classes == 3 else TRUTH.astype(int)
    odds = np.exp(np.random.default_rng(seed).normal(strength * np.eye(classes)[labels]))
    return odds / odds.sum(axis=1, keepdims=True)


def finished(answers, classes=("benign", "malignant"), segmenters=None, **more):
    """A run of two folds, from each method's arrays over all scans."""
    labels = ROWS // 2 % 3 if len(classes) == 3 else TRUTH.astype(int)
    samples = [
        SampleRecord(
            **dict.fromkeys(("name", "content"), f"scan{row:03}"),
            **dict.fromkeys(("group", "lesion"), f"patient{row // 2}"),
            source="site",
            label=classes[labels[row]],
            birads=None if row < 10 else "2345"[row % 3 + TRUTH[row]],
            scanner=None,
            test=False,
            columns={"age": str(20 + row // 2), "side": "left" if row % 4 else ""},
            marks=("calipers",) if row % 5 < 2 else (),
        )
        for row in ROWS
    ]

    def part(values, rows):
        cut = {k: v[rows] if isinstance(v, np.ndarray) else v for k, v in values.items()}
        if "escalation" in cut:
            cut["escalation"] = EscalationRecord(**part(cut["escalation"], rows))
        return cut

    folds = [
        FoldRecord(
            split="cv",
            repeat=1,
            fold=str(number),
            train=np.setdiff1d(ROWS, rows),
            selector=[],
            test=rows,
            answers={
                name: Answer(**{"threshold": 0.2, "inner_auc": 0.7} | part(each, rows))
                for name, each in answers.items()
            },
            segmenters={
                name: SegmenterAnswer(contours=[[1, 1, 9, 1, 9, 9]] * len(rows), **part(each, rows))
                for name, each in (segmenters or {}).items()
            },
        )
        for number, rows in enumerate(np.split(ROWS, 2), 1)
    ]
    kinds = {n: "selector" if "candidates" in each else "classifier" for n, each in answers.items()}
    record = Record(
        **dict.fromkeys(("id", "fingerprint", "name", "data_digest"), "study"),
        classes=classes,
        parameters={},
        evaluation=Evaluation(resamples=200, **more.pop("evaluation", {})),
        tracking=Tracking(),
        versions={},
        notes=[],
        left_out=more.pop("left_out", []),
        methods=[
            MethodRecord(name=n, kind=kind, use=n, parameters={}) for n, kind in kinds.items()
        ],
        samples=samples,
        folds=folds,
        **more,
    )
    run = Run(Path("run"), record)
    write_results(run.folder, record, run.summary, lambda *_: BLANK)
    return run


def choosing(first, second, choice, **more):
    chosen = np.where(choice[:, None], second, first)
    selector = {"probabilities": chosen, "choice": choice.astype(int), "candidates": ("a", "b")}
    return {
        "a": {"probabilities": first},
        "b": {"probabilities": second, "inner_auc": 0.9},
        "pick": selector | more,
    }


@pytest.mark.parametrize("classes", [("other", "fibroadenoma"), ("low", "middle", "high")])
def test_only_the_cancer_question_speaks_of_cancer(classes, capsys):
    first, second = (guesses(seed, 1, len(classes)) for seed in (0, 1))
    run = finished(choosing(first, second, ROWS % 2 == 0), classes)
    show_summary(run.summary)
    files = [file.read_text() for file in run.folder.rglob("*.*")]
    said = re.sub(
        r"base64,[^\"]*", "", "".join([*files, capsys.readouterr().out, run._repr_html_()])
    )
    assert not re.findall(r"malignan|cancer|benign|biops|radiologist|bi-rads", said.lower())
    assert f"Missed {classes[-1]}" in said
    header = (run.folder / "table.csv").read_text().splitlines()[0].split(",")
    assert len(header) == len(set(header))


def test_several_classes_get_macro_and_per_class_auc():
    said, labels = guesses(0, 1, 3), ROWS // 2 % 3
    summary = finished({"a": {"probabilities": said}}, ("cyst", "fibroadenoma", "ductal")).summary
    macro = roc_auc_score(labels, said, multi_class="ovr")
    assert summary.metric("a", "auc_macro").value == pytest.approx(macro)
    assert summary.metric("a", "auc_cyst").value == pytest.approx(
        roc_auc_score(labels == 0, said[:, 0])
    )
    assert "sensitivity_abnormal" not in summary.splits["cv"].methods["a"].metrics


def test_figures_rest_on_answered_scans_and_pairs_on_shared_ones():
    first, second, has = guesses(0, 1), guesses(1, 2), ROWS % 5 > 1
    second[~has] = np.nan
    run = finished(choosing(first, second, has), evaluation={"pairs": [("a", "radiologists")]})
    split = run.summary.splits["cv"]
    scans = {name: each.scans for name, each in split.methods.items()}
    assert scans == {
        "a": 120,
        "b": 72,
        "pick": 120,
        "oracle": 72,
        "chance-oracle": 72,
        "radiologists": 110,
    }
    assert run.summary.metric("b").value == pytest.approx(roc_auc_score(TRUTH[has], second[has, 1]))
    right = (second[has, 1] >= 0.5) == TRUTH[has]
    assert run.summary.metric("b", "accuracy").value == pytest.approx(right.mean())
    views = np.ma.masked_invalid(second[:, 1]).reshape(-1, 2).mean(axis=1)
    per_lesion = roc_auc_score(TRUTH[::2][~views.mask], views.compressed())
    assert run.summary.metric("b", "auc_per_lesion").value == pytest.approx(per_lesion)
    against_best, against_readers = split.differences
    assert (against_best.reference, against_best.scans, against_best.auc.value) == ("b", 72, 0)
    assert "on the 72 scans that both answered" in split.verdict[0]
    rows = read_rows(run.folder / "predictions.csv", method="radiologists")
    assert [row["p_malignant"] for row in rows[:10]] == [""] * 10
    readers = roc_auc_score(TRUTH[10:], [float(row["p_malignant"]) for row in rows[10:]])
    gap = roc_auc_score(TRUTH[10:], first[10:, 1]) - readers
    assert against_readers.auc.value == pytest.approx(gap)
    rows = read_rows(run.folder / "predictions.csv", method="b")
    assert [row["p_benign"] != "" for row in rows] == has.tolist()
    page = (run.folder / "report.html").read_text()
    assert "b (72 scans)" in page
    assert not re.findall(r"\bnan\b", re.sub(r"base64,[^\"]*", "", page))


@pytest.mark.parametrize("answers", [ROWS < 0, TRUTH, ROWS == 3], ids=["none", "one class", "one"])
def test_a_classifier_with_too_few_answers_is_not_compared(answers):
    second = np.where(answers[:, None], guesses(1, 2), np.nan)
    run = finished({"a": {"probabilities": guesses(0, 1)}, "b": {"probabilities": second}})
    assert run.summary.splits["cv"].differences == []
    assert run.summary.splits["cv"].verdict[0].startswith("b cannot be compared with a")


def test_a_budget_is_set_against_the_mean_of_random_draws():
    cheap, costly = guesses(0, 0.5), guesses(1, 3)
    priority = abs(cheap[:, 1] - TRUTH)  # It knows where the cheap classifier is wrong.
    asked = np.concatenate([half > np.quantile(half, 0.7) for half in np.split(priority, 2)])
    escalation = {"cheap": ROWS * 0, "costly": ROWS * 0 + 1, "priority": priority, "asked": asked}
    run = finished(choosing(cheap, costly, asked, escalation=escalation))
    rng, draws = np.random.default_rng(0), []
    for _ in range(3000):
        mixed = np.where(rng.permutation(asked), costly[:, 1], cheap[:, 1])
        draws.append(np.mean(mixed[TRUTH, None] > mixed[~TRUTH]))
    at_random = run.summary.metric("pick", "auc_random_choice").value
    assert at_random == pytest.approx(np.mean(draws), abs=0.002)
    split = run.summary.splits["cv"]
    curve = {point.asked: (point.auc, point.random) for point in split.methods["pick"].cost_curve}
    assert curve[0.3] == pytest.approx((run.summary.metric("pick").value, at_random))
    assert curve[0] == pytest.approx((roc_auc_score(TRUTH, cheap[:, 1]),) * 2)
    assert curve[1] == pytest.approx((roc_auc_score(TRUTH, costly[:, 1]),) * 2)
    assert "on 30% of scans, and is better than random choice at the same cost" in split.verdict[-1]
    assert (run.folder / "figures" / "cv-cost.svg").exists()


def test_dice_is_over_scans_with_a_contour_and_split_by_marks(capsys):
    normal, marked, found = ROWS // 2 % 3 == 0, ROWS % 5 < 2, ROWS % 4 > 0
    dice = np.where(normal, np.nan, np.random.default_rng(0).random(SCANS))
    masks = {"dice": dice, "dice_from_box": dice**0.5, "confidence": ROWS / SCANS, "found": found}
    said = guesses(0, 1, 3)
    run = finished(
        {"a": {"probabilities": said}},
        ("normal", "benign", "malignant"),
        {"net": masks},
        no_lesion="normal",
    )
    split = run.summary.splits["cv"]
    own = split.segmenters["net"]
    assert {key: each.value for key, each in own.metrics.items()} == pytest.approx(
        {
            "dice": np.nanmean(dice),
            "dice_from_box": np.nanmean(dice**0.5),
            "dice_below_half": np.mean(dice[~normal] < 0.5),
            "lesion_found": found[~normal].mean(),
            "normal_called_empty": 1 - found[normal].mean(),
        }
    )
    assert own.metrics["dice"].low < np.nanmean(dice) < own.metrics["dice"].high
    with_calipers = own.subgroups["marks.calipers"]["with"].dice
    assert with_calipers.value == pytest.approx(np.nanmean(dice[marked]))
    without = split.methods["a"].subgroups["marks.calipers"]["without"].auc
    assert without.value == pytest.approx(roc_auc_score(TRUTH[~marked], said[~marked, 2]))
    (row,) = read_rows(run.folder / "table.csv", kind="segmenter")
    assert (float(row["dice"]), row["scans"]) == (own.metrics["dice"].value, "80")
    show_summary(run.summary)
    assert with_calipers.text() in capsys.readouterr().out


def test_subgroups_follow_named_columns_and_measurements_go_in_thirds():
    said = guesses(0, 1)
    run = finished({"a": {"probabilities": said}}, evaluation={"subgroups": ["age", "side"]})
    found = run.summary.splits["cv"].methods["a"].subgroups
    assert list(found["age"]) == ["20 to 39", "40 to 59", "60 to 79"]
    assert {value: each.scans for value, each in found["side"].items()} == {
        "left": 90,
        "unknown": 30,
    }
    young = found["age"]["20 to 39"]
    assert young.positives == TRUTH[:40].sum()
    assert young.sensitivity.value == pytest.approx(np.mean(said[:40, 1][TRUTH[:40]] >= 0.5))


@pytest.mark.parametrize(("spread", "constant"), [(0.002, True), (0.3, False)])
def test_a_selector_that_does_not_select_is_named(spread, constant):
    weight = 0.5 + spread * np.sin(ROWS)
    weights = np.column_stack([1 - weight, weight])
    run = finished(choosing(guesses(0, 1), guesses(1, 1), weight > 0.5, weights=weights))
    assert ("pick does not select" in " ".join(run.summary.splits["cv"].remarks)) == constant


def test_twin_classifiers_leave_no_room_for_selection():
    twin = {"probabilities": guesses(0, 1)}
    assert (
        "no room for selection" in finished({"a": twin, "b": twin}).summary.splits["cv"].remarks[0]
    )


def test_the_report_accounts_for_every_row():
    left_out = [sonoselect.LeftOut(f"x{n}", "pending" if n else "no mask") for n in range(4)]
    run = finished({"a": {"probabilities": guesses(0, 1)}}, left_out=left_out)
    text = " ".join(re.sub(r"<.*?>", " ", (run.folder / "report.html").read_text()).split())
    assert "Read 124 Left out: pending 3 Left out: no mask 1 Analysed 120" in text
    assert "x1, x2, x3" in text


def test_a_run_in_a_notebook():
    from xml.etree import ElementTree

    import pandas

    run = finished(choosing(guesses(0, 1), guesses(1, 1), ROWS % 2 == 0))
    assert repr(run) == "<Run study: 3 methods, 120 scans, in run>"
    assert "<table" in run._repr_html_()
    for frame, file in ((run.predictions(), "predictions.csv"), (run.metrics(), "table.csv")):
        stored = pandas.read_csv(run.folder / file, dtype={"fold": str})
        pandas.testing.assert_frame_equal(frame, stored, check_dtype=False)
    for chart in run.figures().values():
        assert ElementTree.fromstring(chart._repr_svg_()).tag.endswith("svg")
    curves = {line.get_color(): line for line in run.figure("roc").plot().axes[0].lines}
    x, y = curves[next(key.colour for key in run.figure().legend if key.name == "a")].get_data()
    assert np.trapezoid(y, x) == pytest.approx(run.summary.metric("a").value)
    with pytest.raises(sonoselect.SonoselectError, match='Did you mean "roc"'):
        run.figure("rok")
