"""Every pair of one run's methods, against scikit-learn's AUC."""

from itertools import combinations

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from studies import experiment, read_rows
from typer.testing import CliRunner

import sonoselect
from sonoselect.cli import application
from sonoselect.evaluation.comparison import every_pair


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return sonoselect.run(experiment(), out=tmp_path_factory.mktemp("compared") / "run")


def auc(run, method, left_out=()):
    rows = read_rows(run.folder / "predictions.csv", method=method)
    rows = [row for row in rows if row["sample"] not in left_out]
    labels = [row["label"] == "malignant" for row in rows]
    return roc_auc_score(labels, [float(row["p_malignant"]) for row in rows])


def test_one_folder_gives_every_pair_once_with_wider_intervals(run):
    rows = sonoselect.compare(run.folder)
    pairs = combinations(["radiologists", "shape", "surest", "texture"], 2)
    assert sorted(tuple(sorted((row.method, row.reference))) for row in rows) == list(pairs)
    for row in rows:
        if "radiologists" not in (row.method, row.reference):
            gap = auc(run, row.method) - auc(run, row.reference)
            assert row.difference.value == pytest.approx(gap)
            assert gap >= 0
    alone = run.record.model_copy(
        update={
            "methods": run.record.methods[:2],
            "samples": [each.model_copy(update={"birads": None}) for each in run.record.samples],
        }
    )
    (single,) = every_pair(alone)
    (same,) = (row for row in rows if {row.method, row.reference} == {"shape", "texture"})
    assert (
        same.difference.low < single.difference.low < single.difference.high < same.difference.high
    )
    said = CliRunner().invoke(application(), ["compare", str(run.folder)]).output
    assert all(row.difference.text(sign="+") in said for row in rows)


def test_a_method_that_skips_scans_is_compared_on_the_rest(run):
    folds, skipped = [], set()
    for fold in run.record.folds:
        probabilities = fold.answers["shape"].probabilities.copy()
        probabilities[:5] = np.nan
        skipped |= {run.record.samples[row].name for row in fold.test[:5]}
        shape = fold.answers["shape"].model_copy(update={"probabilities": probabilities})
        folds.append(fold.model_copy(update={"answers": fold.answers | {"shape": shape}}))
    rows = every_pair(run.record.model_copy(update={"folds": folds}), both_ways=True)
    rows = {(row.method, row.reference): row for row in rows}
    gap = auc(run, "texture", skipped) - auc(run, "shape", skipped)
    assert rows["texture", "shape"].difference.value == pytest.approx(gap)
    assert (rows["texture", "shape"].scans, rows["texture", "surest"].scans) == (65, 80)
