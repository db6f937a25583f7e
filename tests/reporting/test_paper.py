import re
import shlex
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.stats import mannwhitneyu
from studies import ROOT, experiment, read_rows, write_scans
from typer.testing import CliRunner

import sonoselect
from sonoselect.cli import application

PAGE = (ROOT / "docs" / "paper.md").read_text("utf-8")
HOSTILE = "=<img src=x onerror=alert(1)> & 5%_"


def clinical(row):
    number = int(row["patient"][-4:])
    age = 16 if number == 0 else 30 + number + 9 * (row["label"] == "malignant")
    menopause = "" if number == 1 else "post" if age > 50 else "pre"
    return row | {"Age": age, "Menopause": menopause, "Year": 2023 if number >= 35 else 2021}


def table(name, folder="manuscript"):
    return read_rows(Path(folder, "tables", f"{name}.csv"))


def everything(folder):
    return "".join(file.read_text("utf-8") for file in Path(folder).rglob("*.*"))


def test_the_page_leads_from_a_spreadsheet_to_every_table_that_it_names():
    rows = read_rows(write_scans(".", 50, change=clinical))
    Path("study.toml").write_text(re.search(r"```toml file=study.toml\n(.*?)```", PAGE, re.S)[1])
    running, writing = re.search(r"```sh\n(.*?)```", PAGE, re.S)[1].splitlines()
    quickly = " --jobs 1 --set tracking.enabled=false --set evaluation.resamples=200"
    said = CliRunner().invoke(
        application(), shlex.split(running + quickly)[1:], catch_exceptions=False
    )
    assert "sonoselect paper" in said.output
    for file in Path().glob("*.png"):
        file.unlink()
    CliRunner().invoke(application(), shlex.split(writing)[1:], catch_exceptions=False)

    for cell in re.findall(r"^\| (`.*?`) \|", PAGE, re.M):
        for name in re.findall(r"`(.*?)`", cell):
            assert table(name)
            assert Path("manuscript/tables", f"{name}.tex").exists()
    for figure in ("flow", "cv-decision-curves", "cv-learning-curve", "test-roc"):
        ElementTree.parse(f"manuscript/figures/{figure}.svg")
    assert not re.search(r"s0p\d{4}", everything("manuscript"))

    flow = {row["Stage"]: row["Scans"] for row in table("flow")}
    stages = ("Read", "Excluded: under 18", "Cross-validation", "External test set")
    assert [flow[stage] for stage in stages] == ["100", "2", "68", "30"]
    found = {row["Characteristic"]: row for row in table("characteristics")}
    trained = [row for row in rows[2::2] if row["Year"] == "2021"]
    ages = [[int(r["Age"]) for r in trained if r["label"] == c] for c in ("benign", "malignant")]
    age = found["Age, median (quartiles)"]
    assert age["Cross-validation: malignant"].startswith(f"{np.median(ages[1]):.1f} (")
    expected = mannwhitneyu(*ages, use_continuity=False, method="asymptotic").pvalue
    assert float(age["Cross-validation: p"]) == pytest.approx(expected)
    assert found["Menopause, missing"]["Cross-validation: all"] == "1"

    (compared,) = table("cv-comparisons")
    (own,) = read_rows("runs/shape/table.csv", split="cv", method="combined")
    assert (own["reference"], own["auc_difference_p"]) == ("clinical", compared["p"])
    assert float(own["auc_per_patient"]) > 0.5
    report = Path("runs/shape/report.html").read_text("utf-8")
    for words in ("Adjusted p", "Calibration intercept", "Per patient", "sonoselect paper"):
        assert words in report
    record = sonoselect.open_run("runs/shape").record
    for fold in record.folds[:-1]:
        (smaller,) = fold.smaller_fits
        assert set(smaller.train) < set(fold.train)
    assert table("cv-learning-curve")[-1]["AUC"] == own["auc"]

    methods = Path("manuscript/methods.txt").read_text("utf-8")
    assert all(words in methods for words in ("mrmr (keep = 5)", "Ding C", "Obuchowski NA"))
    assert not any(words in methods for words in ("Johnson", "DeLong", "Zwanenburg"))
    tripod = {row["Item"]: row["Where the run answers it"] for row in table("tripod-ai")}
    assert (len(tripod), tripod["17"], tripod["20a"]) == (52, "", "flow; flow.svg")
    assert [row["Item"] for row in table("clear")] == list(map(str, range(1, 59)))


def test_the_coefficients_are_the_saved_models_and_evaluate_gets_its_tables():
    forest = {"use": "sklearn", "estimator": "DecisionTreeClassifier", "features": ["shape"]}
    forest["feature_steps"] = [{"use": "univariate", "keep": 2}]
    classifiers = {"shape": {"use": "l1-logistic", "features": ["shape"]}, "tree": forest}
    study = experiment(20, classifiers=classifiers, selectors={})
    study["sweep"] = {"classifiers.shape.C": [0.3, 3.0]}
    study["protocol"] = {"folds": 2, "inner_folds": 2}
    sonoselect.paper(sonoselect.run(study, out="run", jobs=1))
    sonoselect.train(study, out="model.zip", jobs=1)
    settings = {"tracking.enabled": False, "evaluation.resamples": 100}
    outside = write_scans("new", 12, seed=1)
    sonoselect.evaluate("model.zip", outside, out="outside", settings=settings, jobs=1)
    page = sonoselect.paper("outside")

    ours, saved = (table("coefficients", f"{run}/paper") for run in ("run", "outside"))
    assert ours
    assert [row["Coefficient"] for row in ours] == [row["Coefficient"] for row in saved]
    assert float(ours[0]["Odds ratio"]) == pytest.approx(np.exp(float(ours[0]["Coefficient"])))
    assert "per interquartile range" in page.read_text("utf-8")
    assert "cross-validation" not in everything("outside/paper").lower()
    selected = read_rows("run/paper/tables/feature-selection.csv", Method="tree")
    assert sum(int(row["Folds that selected it"]) for row in selected) == 2 * 2


def test_an_old_run_gets_its_tables_and_nothing_is_replaced_unasked():
    shutil.copytree(ROOT / "tests/stored/1/run", "run")
    page = sonoselect.paper("run", out="manuscript")
    assert "no fit of shape and echo on all training data" in page.read_text("utf-8")
    assert table("cv-comparisons")[0]["p"]
    with pytest.raises(sonoselect.SonoselectError, match="--overwrite"):
        sonoselect.paper("run", out="manuscript")
    (own := Path("manuscript/tables/mine.csv")).write_text("mine")
    (stale := Path("manuscript/tables/test-performance.csv")).write_text("of another run")
    sonoselect.paper("run", out="manuscript", overwrite=True)
    assert own.exists()
    assert not stale.exists()
    with pytest.raises(sonoselect.SonoselectError, match="not the folder of a finished run"):
        sonoselect.paper("manuscript")


def test_own_words_stay_text_and_bring_no_cancer_with_them():
    def relabelled(row):
        number = int(row["patient"][-4:])
        return row | {"label": ("cyst", "other", "ductal")[number % 3], "Side": HOSTILE}

    study = experiment(selectors={}, classes=["cyst", "other", "ductal"])
    del study["classifiers"]["texture"]
    study["data"] = [{"path": str(write_scans("scans", 24, change=relabelled))}]
    study["exclude"] = [{"column": "patient", "values": ["s0p0000"], "reason": HOSTILE}]
    study["evaluation"]["characteristics"] = ["Side"]
    page = sonoselect.paper(sonoselect.run(study, out="run", jobs=1), out="manuscript")
    assert not re.search("malignant|BI-RADS|biops|cancer", everything("manuscript"), re.I)
    assert "s0p0000" not in everything("manuscript")
    assert "<img" not in page.read_text("utf-8")
    assert HOSTILE in "".join(ElementTree.parse("manuscript/figures/flow.svg").getroot().itertext())
    assert r"\& 5\%\_" in Path("manuscript/tables/flow.tex").read_text("utf-8")
    assert table("cv-classes")[0]["AUC, cyst"]
    assert not any(row["Odds ratio"] for row in table("coefficients"))
