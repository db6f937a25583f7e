"""Probabilities and features from elsewhere, and classifiers that cannot answer every scan."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from studies import experiment, malignancy, read_rows, write_rows, write_scans

import sonoselect
from sonoselect import SonoselectError

SHAPE = {"use": "l1-logistic", "features": ["shape"]}


def scores(rows, file, skill=lambda row: 1.0, seed=0, **more):
    """A table of probabilities that follow the label as strongly as `skill` says."""
    rng, lines = np.random.default_rng(seed), []
    for row in rows:
        logit = skill(row) * (1 if row["label"] == "malignant" else -1) + rng.normal()
        cells = {key: cell(row) for key, cell in more.items()}
        lines.append({"sample": row["sample"], "p_malignant": 1 / (1 + np.exp(-logit))} | cells)
    return {"use": "imported", "file": str(write_rows(file, lines))}


def test_two_tables_each_right_on_one_half_are_beaten_by_a_selector():
    def half(row):
        return int(row.get("sample", row.get("image"))[5:7]) // 2 % 2

    manifest = write_scans("scans", 60, change=lambda row: row | {"Probe": "AB"[half(row)]})
    folds = sonoselect.splits(experiment(), data=manifest, out="folds.csv")
    assert [row["sample"] for row in read_rows("folds.csv")] == [row["sample"] for row in folds]
    study = experiment(
        protocol={"folds": 3, "selector_data": "cross-fit"},
        features={"columns": {"variables": ["Probe"]}},
        classifiers={
            name: scores(
                folds,
                f"{name}.csv",
                lambda r, n=n: 3.0 * (half(r) == n),
                n,
                fold=lambda r: int(r["fold"]) - 1,
            )
            for n, name in enumerate("ab")
        },
        selectors={"ola": {"features": ["columns"], "k": 15}},
    )
    run = sonoselect.run(study, data=manifest, jobs=1)
    tested = {r["sample"]: r["fold"] for r in read_rows(run.folder / "predictions.csv", method="a")}
    assert tested == {row["sample"]: row["fold"] for row in folds}
    a, b, ola = (run.summary.metric(name).value for name in ("a", "b", "ola"))
    assert ola > max(a, b) + 0.05


def test_other_folds_and_predictions_that_look_in_sample_need_the_users_word():
    rows = sonoselect.splits(experiment(16))
    tables = {
        "disagrees with this experiment": scores(rows, "a.csv", fold=lambda r: r["sample"][-1]),
        "own training scans": scores(rows, "b.csv", lambda row: 9),
    }
    for cause, table in tables.items():
        study = experiment(16, classifiers={"net": table}, selectors={})
        with pytest.raises(SonoselectError, match=f"{cause}.*out_of_sample = true"):
            sonoselect.run(study)
    stated = sonoselect.run(study, settings={"classifiers.net.out_of_sample": True}, jobs=1)
    assert stated.summary.metric("net").value == 1


def test_missing_and_surplus_rows_are_named_and_selectors_choose_among_answers():
    rows = sonoselect.splits(experiment(24))
    given = [*rows[::2], {"sample": "stranger.png", "label": "benign"}]
    classifiers = {"shape": SHAPE, "net": scores(given, "net.csv")}
    selectors = {name: {} for name in ("random", "mean", "stacking", "knora-u")}
    run = sonoselect.run(experiment(24, classifiers=classifiers, selectors=selectors), jobs=1)
    notes = " ".join(run.summary.notes)
    assert "no row for 24 scans" in notes
    assert "stranger.png" in notes
    for fold in run.record.folds:
        said = {name: answer.probabilities[:, 1] for name, answer in fold.answers.items()}
        has = np.isin([run.record.samples[r].name for r in fold.test], [r["sample"] for r in given])
        assert np.array_equal(np.isfinite(said["net"]), has)
        assert said["mean"] == pytest.approx(np.nanmean([said["shape"], said["net"]], axis=0))
        assert np.array_equal(said["random"][~has], said["shape"][~has])
        assert all(np.isfinite(said[name]).all() for name in selectors)
    table = read_rows("net.csv")[:-1]
    expected = roc_auc_score(
        [r["label"] for r in given[:-1]], [float(r["p_malignant"]) for r in table]
    )
    assert run.summary.metric("net").value == pytest.approx(expected)


def test_a_saved_model_holds_no_table_and_asks_for_that_of_new_scans():
    rows = sonoselect.splits(experiment(16))
    study = experiment(16, classifiers={"shape": SHAPE, "net": scores(rows, "net.csv")})
    sonoselect.train(study, out="model.zip", jobs=1)
    assert b"s0p00" not in Path("model.zip").read_bytes()
    manifest = write_scans("new", 2, seed=1)
    with pytest.raises(SonoselectError, match=r"--set classifiers\.net\.file=FILE"):
        sonoselect.predict("model.zip", manifest)
    table = write_rows(
        "new.csv", [{"sample": r["image"], "p_malignant": "0,25"} for r in read_rows(manifest)]
    )
    sonoselect.predict(
        "model.zip", manifest, out="out.csv", settings={"classifiers.net.file": table}
    )
    assert malignancy("out.csv", method="net").tolist() == [0.25] * 4


def test_imported_features_skip_what_is_no_feature_and_refuse_a_restated_label():
    rows, rng = sonoselect.splits(experiment(20)), np.random.default_rng(0)
    lines = [
        {"Image": f"C:\\scans\\{row['sample']}.png", "diagnostics_Versions": "3.1", "label": sick}
        | {"original_volume": "" if n % 9 == 0 else 2 * sick + rng.normal(), "comment": "fine"}
        for n, row in enumerate(rows)
        for sick in [int(row["label"] == "malignant")]
    ]
    study = experiment(
        20,
        features={"pyradiomics": {"use": "imported", "file": str(write_rows("f.csv", lines))}},
        classifiers={"l1-logistic": {"features": ["pyradiomics"]}},
        selectors={},
    )
    method = sonoselect.run(study, jobs=1).summary.splits["cv"].methods["l1-logistic"]
    assert next(iter(method.kept)) == "pyradiomics_original_volume"
    assert all("volume" in name for name in method.kept)
    write_rows("f.csv", [line | {"outcome": 5 * line["label"]} for line in lines])
    with pytest.raises(SonoselectError, match="outcome restates the label"):
        sonoselect.run(study)


def test_a_sweep_over_tables_is_refused_and_not_read_as_one_table():
    rows = sonoselect.splits(experiment(8))
    first, second = (scores(rows, file) for file in ("a.csv", "b.csv"))
    sweep = {"classifiers.net.file": [first["file"], second["file"]]}
    with pytest.raises(SonoselectError, match='two imported tables have the name "net"'):
        sonoselect.run(experiment(8, classifiers={"net": first}, selectors={}, sweep=sweep))
