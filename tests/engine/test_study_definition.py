"""Own classes, criteria, splits by column, overlap with the test set, and DataFrames."""

from collections import Counter
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image
from studies import experiment, read_rows, write_rows

import sonoselect
from sonoselect import Sample, SonoselectError
from sonoselect.cohort.assembly import assemble
from sonoselect.cohort.restating import restates_label
from sonoselect.config.study import load_study
from sonoselect.evaluation.preparation import prepare
from sonoselect.evaluation.provenance import start_record
from sonoselect.evaluation.splits import cross_validation

PLAIN = {"classifiers": {"c": {"use": "l1-logistic", "features": ["first-order"]}}, "selectors": {}}
MASK = np.hypot(*(np.indices((40, 40)) - 20)) < 9


def frame(count=24, seed=0, **columns):
    """One noise image for each patient. Each column's values repeat down the rows."""
    rng = np.random.default_rng(seed)
    cells = {"label": ["benign", "malignant"], "patient": [f"P{n:03}" for n in range(count)]}
    rows = [
        {"image": rng.integers(0, 255, (40, 40), np.uint8), "mask": MASK}
        | {key: values[n % len(values)] for key, values in (cells | columns).items() if values}
        for n in range(count)
    ]
    return pd.DataFrame(rows)


def on_disk(table, folder="scans"):
    Path(folder).mkdir(parents=True, exist_ok=True)
    table = table.copy()
    for column, end in (("image", ""), ("mask", "_mask")):
        names = [f"{folder}/{n}{end}.png" for n in table.index]
        for name, pixels in zip(names, table[column], strict=True):
            Image.fromarray(pixels).save(name)
        table[column] = names
    return table


def study(data, test=(), options=None, **tables):
    document = experiment(data=[options or {}], **PLAIN | tables)
    document["patients"] = {"group_copies": False} | tables.get("stated", {})
    document.pop("stated", None)
    return load_study(document, data=data, test=test, jobs=1)


def cohort(*arguments, **tables):
    return assemble(study(*arguments, **tables))


def reasons(found):
    return Counter(each.reason for each in found.findings.left_out)


def with_columns(*headers):
    classifier = {"use": "l1-logistic", "features": ["columns"]}
    return {"features": {"columns": {"variables": list(headers)}}, "classifiers": {"c": classifier}}


@pytest.mark.parametrize(
    ("classes", "cells"),
    [
        (["other", "ductal"], ["Other", " DUCTAL"]),
        (["B", "A"], ["B", "a"]),
        ([1, 0], [1, 0]),
        (["none", "ER+"], ["None", "er+"]),
        (["normal", "abnormal"], ["normal", "abnormal"]),
    ],
)
def test_own_words_need_nothing_but_classes(classes, cells):
    found = cohort(frame(label=cells), classes=classes)
    assert found.task == sonoselect.Task(tuple(map(str, classes)))
    assert list(found.labels) == [0, 1] * 12


def test_the_standard_words_keep_their_order_and_strictness():
    assert cohort(frame(label=[0, "M"]), classes=["Malignant", "benign"]).task.is_cancer
    for word, cause in (("2", "ambiguous"), ("pending", r"\[\[exclude\]\]")):
        with pytest.raises(SonoselectError, match=f"index 2: .*{cause}"):
            cohort(frame(label=["B", "M", word]))


def test_values_are_grouped_and_the_catch_all_says_what_it_took():
    data = frame(Histology=["IDC", "cyst", "Fibroadenoma", "lipoma"])
    options = {"columns": {"label": "Histology"}, "labels": {"idc": "ductal", "*": "other"}}
    found = cohort(data, options=options, classes=["other", "fibroadenoma", "ductal"])
    assert list(found.labels[:4]) == [2, 0, 1, 0]
    note = next(each for each in found.findings.notes if '"other" takes in' in each)
    assert "cyst (6)" in note
    assert "lipoma (6)" in note
    options["labels"] = {"idc": "lump", "fibroadenomma": "lump", "*": "other"}
    with pytest.raises(SonoselectError, match='Did you mean "fibroadenoma"'):
        cohort(data, options=options, classes=["other", "lump"])


def test_birads_as_the_label_reaches_no_method():
    data = frame(**{"BI-RADS": ["3", "BI-RADS 4A", "4c", "5"]})
    own = {"options": {"columns": {"label": "BI-RADS"}}, "classes": [3, 4]}
    found = cohort(data, **own)
    assert list(found.labels[:4]) == [0, 1, 1, -1]
    assert reasons(found) == {"5: not a class of this study": 6}
    assert not any(s.birads or s.cell("birads") or s.table_row for s in found.store.samples)
    for header in ("birads", "BI-RADS", "patient"):
        with pytest.raises(SonoselectError, match="cannot be a feature"):
            cohort(data, **own, **with_columns(header))


@pytest.mark.parametrize(
    "cells",
    [[0, 1], ["cyst", "IDC", "lipoma", "ILC"], ["", 1, "", 2, "", 3], ["no", "yes"] * 2 + ["", ""]],
)
def test_a_column_that_restates_the_label_is_no_feature(cells):
    with pytest.raises(SonoselectError, match='"x" restates the label'):
        cohort(frame(x=cells), **with_columns("x"))


def test_chance_and_measurements_are_not_taken_for_the_label():
    rng = np.random.default_rng(0)

    def restates(labels, cells):
        blank = Sample(name="", image=MASK)
        pairs = zip(labels, cells, strict=True)
        samples = [replace(blank, label=str(a), columns={"x": str(b)}) for a, b in pairs]
        return restates_label(samples, range(len(samples)), "x")

    drawn = (rng.integers(0, [[2], [levels]], (2, 12)) for levels in rng.integers(2, 9, 300))
    assert not any(restates(labels, [f"v{n}" for n in cells]) for labels, cells in drawn)
    labels = np.arange(100) % 2
    assert not restates(labels, 40 + 20 * labels + rng.integers(0, 9, 100))


def test_only_named_cells_reach_methods_and_records():
    columns = {"Age (y)": [41, None, 63], "Density": ["a", "A", "b"], "Secret": ["hidden"]}
    tables = with_columns("Age (y)") | {"evaluation": {"subgroups": ["Density"]}}

    def record(**changed):
        setup = prepare(made := study(frame(**columns | changed), **tables))
        assert {key for s in setup.cohort.store.samples for key in s.columns} == {"age_y"}
        return start_record(made, setup)

    first = record()
    assert Counter(s.columns["Density"] for s in first.samples) == {"A": 16, "b": 8}
    assert "hidden" not in first.model_dump_json()
    assert first.fingerprint == record(Secret=["other"]).fingerprint


@pytest.mark.parametrize("header", ["patient", "image", "Akte", "Surname"])
def test_identities_never_reach_a_record(header):
    data = frame(Akte=range(700000, 700024), Surname=[f"Doe {c}" for c in map(chr, range(97, 121))])
    with pytest.raises(SonoselectError, match="identifies patients"):
        cohort(data, evaluation={"characteristics": [header]})


def test_every_row_of_a_messy_workbook_is_accounted_for():
    table = on_disk(frame(40, Age=[50, None, 17, 60, 70], label=None))
    table["Pathology"] = (
        ["benign", "malignant"] * 17 + ["pending", "B3", "Pending ", None] * 1 + ["B", "M"]
    )
    table.loc[34, "image"] = "not yet exported.png"
    table.loc[[0, 1], "mask"], table.loc[3, "mask"] = None, "lost.png"
    Image.new("L", (40, 40)).save(table.loc[4, "mask"])
    Path(table.loc[5, "image"]).write_text("damaged")
    table.loc[6, "image"] = "gone.png"
    book = openpyxl.Workbook()
    for row in [list(table), *table.astype(object).where(table.notna(), None).values.tolist()]:
        book.active.append(row)
    book.save("study.xlsx")
    exclude = [
        {"column": "Pathology", "values": ["pending", "B3", ""], "reason": "no final pathology"},
        {"column": "Age", "max": 17, "reason": "under 18"},
        {"when": "no mask"},
        {"when": "unreadable", "reason": "bad file"},
    ]
    found = cohort("study.xlsx", exclude=exclude)
    assert reasons(found) == {"no final pathology": 4, "under 18": 7, "no mask": 4, "bad file": 2}
    assert len(found.used) == 40 - 17
    for index in (0, 3):
        with pytest.raises(SonoselectError, match=r"study\.xlsx, row"):
            cohort("study.xlsx", exclude=exclude[:index] + exclude[index + 1 :])


def test_inclusion_by_value_and_its_misspellings():
    data = frame(birads=["3", "4a", "BI-RADS 4B", "5", "2"], Status=["complete"])
    found = cohort(data, include=[{"column": "birads", "values": [3, 4]}])
    assert {found.samples[row].birads for row in found.used} == {"3", "4a", "4b"}
    for criterion in ({"column": "Statsu"}, {"values": ["complet"]}):
        with pytest.raises(SonoselectError, match=r"exclude\.0: .*Did you mean"):
            cohort(data, exclude=[{"column": "Status", "values": ["x"]} | criterion])


def test_one_fold_for_each_value_of_any_column():
    made = study(frame(Operator=["Ann", "Bo", "ann", "Cy", "Bo"]), protocol={"folds": "Operator"})
    splits = cross_validation(assemble(made), made.experiment.protocol, 0)
    assert {each.fold: len(each.test) for each in splits} == {"Ann": 10, "Bo": 9, "Cy": 5}


@pytest.mark.parametrize("start", [date(2022, 1, 1), 2022])
@pytest.mark.parametrize(
    "days",
    [("2021-12-31", "2022-01-01"), ("31/12/2021", "02/01/2022"), (20211231, 20220101)],
)
def test_later_scans_are_the_external_test_set(days, start):
    data = frame(Exam=[days[0]] * 16 + [days[1]] * 8)
    data.loc[16, "patient"] = "P000"
    found = cohort(data, protocol={"test_column": "Exam", "test_from": start})
    assert (sorted(found.training), sorted(found.external)) == ([*range(16)], [*range(17, 24)])
    assert [each.sample for each in found.findings.left_out] == ["16"]


def test_dates_that_could_start_with_the_day_or_the_month_are_refused():
    protocol = {"test_column": "Exam", "test_from": date(2022, 1, 15)}
    with pytest.raises(SonoselectError, match="day or the month"):
        cohort(frame(Exam=["01/02/2022", "02/01/2022"]), protocol=protocol)


def test_three_cancers_do_not_fill_eight_folds():
    found = assemble(made := study(frame(label=["M"] * 3 + ["B"] * 21), protocol={"folds": 8}))
    splits = cross_validation(found, made.experiment.protocol, 0)
    assert [found.labels[split.test].sum() for split in splits] == [1, 1, 1]
    assert '"malignant" has too few patients for 8 folds: 3' in found.findings.notes[-1]
    found = assemble(study(frame(label=["M"] * 2 + ["B"] * 22)))
    with pytest.raises(SonoselectError, match='"malignant" has too few patients for 8 folds: 2'):
        cross_validation(found, made.experiment.protocol, 0)


@pytest.mark.parametrize(
    ("columns", "statement"),
    [
        ({"patient": ["P-000", "Q1"]}, "separate_test"),
        ({"patient": ["p_0", "Q1"]}, "separate_test"),
        ({"patient": ["7", "900"]}, "separate_test"),
        ({"patient": None}, "separate_test"),
        ({"Site": ["Right LIQ"]}, "ids_per_site"),
    ],
)
def test_a_possible_overlap_with_the_test_set_needs_a_statement(columns, statement):
    training, test = frame(Site=["Left UOQ"]), frame(4, 1, **columns)
    with pytest.raises(SonoselectError, match=f"patients.{statement}=true"):
        cohort(training, test)
    found = cohort(training, test, stated={statement: True})
    assert not set(found.groups[found.training]) & set(found.groups[found.external])


def test_no_statement_hides_training_ids_under_another_header():
    test = frame(4, 1, patient=None, **{"Case ID": ["P001"]})
    with pytest.raises(SonoselectError, match='"case_id" holds the ids of training patients'):
        cohort(frame(), test, stated={"one_per_scan": True})


def test_spellings_of_one_id_stay_in_one_fold():
    ids = ["P-01", "p01", "1-11", "11-1", "007", "7"]
    assert list(cohort(frame(6, patient=ids)).patients) == [0, 0, 2, 3, 4, 5]


def test_class_folders_have_the_users_names():
    for seed, name in enumerate(("Other", "ductal")):
        on_disk(frame(3, seed), f"sorted/{name}")
    found = cohort("sorted", classes=["other", "ductal"], stated={"one_per_scan": True})
    assert sorted(sample.label for sample in found.samples) == ["ductal"] * 3 + ["other"] * 3


def test_a_named_class_has_no_lesion():
    data = frame(label=["clear", "lump"], mask=[None, MASK])
    found = cohort(
        data, classes=["clear", "lump"], no_lesion="clear", exclude=[{"when": "no mask"}]
    )
    assert (found.task.no_lesion, len(found.used)) == ("clear", 24)


def test_a_dataframe_of_arrays_or_paths_gives_the_features_of_its_manifest():
    paths = on_disk(arrays := frame(4))
    paths.to_csv("scans.csv", index=False)
    tables = [
        sonoselect.extract_features(d, use="shape", jobs=1) for d in (arrays, paths, "scans.csv")
    ]
    assert all(np.array_equal(each.values, tables[0].values) for each in tables)
    assert not sonoselect.check_data(arrays, jobs=1).problems
    for misuse in (paths["image"], np.zeros((2, 2)), {"image": []}):
        with pytest.raises(SonoselectError, match="pandas DataFrame with the columns"):
            sonoselect.run(experiment(), data=misuse)
    with pytest.raises(SonoselectError, match="experiment cannot be of type DataFrame"):
        sonoselect.run(paths)


def test_a_model_reads_new_scans_as_it_was_trained_and_in_the_standard_ways():
    standard = on_disk(frame(label=["gut", "böse"]))
    headers = {"image": "Bild", "mask": "Kontur", "label": "Befund", "patient": "Akte"}
    german = standard.rename(columns=headers)
    options = {"columns": headers, "labels": {"gut": "benign", "böse": "malignant"}}
    document = experiment(data=[options], **PLAIN)
    model = sonoselect.train(document, data=german, out="model.zip", jobs=1).model

    def answers(data, out=None):
        applied = sonoselect.predict(model, data, out=out, jobs=1)
        assert not applied.failures
        return list(applied.predictions.malignancy)

    expected = answers(german, "answers.csv")
    assert [row["label"] for row in read_rows("answers.csv")[:2]] == ["benign", "malignant"]
    bare = write_rows("bare.csv", german[["Bild", "Kontur"]].to_dict("records"))
    for data in (bare, standard.assign(label="pending"), "scans"):
        assert answers(data) == expected
