import numpy as np
import pytest
from pydantic import ValidationError

from sonoselect import Scan, SonoselectError, make_scans
from sonoselect_plugins.extractors.columns import Columns


def row(**cells):
    return Scan(np.zeros((2, 2), np.uint8), columns=cells)


def test_headers_are_matched_as_the_loaders_spell_them():
    columns = Columns(numbers=["Age (years)"], categories={"Breast side": ["left", "right"]})
    assert columns.needs_columns() == ["age_years", "breast_side"]
    assert not columns.needs_mask()
    assert columns.extract(row(age_years="47,5", breast_side=" Right")) == {
        "age_years": 47.5,
        "breast_side_left": 0,
        "breast_side_right": 1,
    }


@pytest.mark.parametrize("cell", ["", "NA", "-"])
def test_a_blank_number_can_have_a_stand_in(cell):
    columns = Columns(numbers=["age"], blanks={"Age": 0})
    assert columns.extract(row(age=cell)) == {"age": 0, "age_blank": 1}
    assert columns.extract(row(age="0")) == {"age": 0, "age_blank": 0}


@pytest.mark.parametrize(
    ("values", "cell", "expected"),
    [
        (["ER+", "ER-"], "er-", [0, 1]),
        (["micro", "none"], "None", [0, 1]),
        (["micro", "none"], "", [0, 0]),
        ([1, 2, 3], "2", [0, 1, 0]),
    ],
)
def test_categories(values, cell, expected):
    assert list(Columns(categories={"x": values}).extract(row(x=cell)).values()) == expected


def test_cells_that_fit_no_rule_are_refused_by_column():
    with pytest.raises(SonoselectError, match=r'side: "lefft" is not listed.*Did you mean "left"'):
        Columns(categories={"side": ["left", "right"]}).extract(row(side="lefft"))
    with pytest.raises(SonoselectError, match=r'side: "left" is not a number.*`categories`'):
        Columns(numbers=["side"]).extract(row(side="left"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "name some columns"),
        ({"numbers": ["age", "Age"]}, '"age" is listed twice'),
        ({"numbers": ["age"], "blanks": {"size": 1}}, '`blanks` has "size"'),
        ({"categories": {"side": []}}, 'no values for "side"'),
        ({"categories": {"side": ["left", "Left"]}}, '"side_left" is listed twice'),
    ],
)
def test_contradictory_options_are_refused(options, message):
    with pytest.raises(ValidationError, match=message):
        Columns(**options)


def test_blanks_and_categories_are_learnt_from_training_rows_alone():
    columns = Columns(variables=["Age (y)", "Family history", "BI-RADS"])
    cells = [("40", "yes", "3"), ("", "No", "4"), ("50", "no", "3"), ("90", "", "3")]
    cells += [("", "aunt", "4a"), ("1000", "YES", "4")]
    rows = [row(age_y=age, family_history=family, bi_rads=birads) for age, family, birads in cells]
    scans, encoder = make_scans(rows, {"columns": columns}), columns.encoder()
    model = encoder.fit(scans.take(range(4)), None, None)
    new = encoder.transform(model, scans.take([4, 5]).features(), scans.take([4, 5]))
    assert dict(zip(new.names, new.values.T.tolist(), strict=True)) == {
        "columns_age_y": [50, 1000],
        "columns_family_history_no": [0, 0],
        "columns_family_history_yes": [0, 1],
        "columns_bi_rads_3": [0, 0],
        "columns_bi_rads_4": [0, 1],
        "columns_age_y_blank": [1, 0],
    }


def test_a_typing_error_among_measurements_is_named():
    columns = Columns(variables=["age"])
    scans = make_scans([row(age=str(age)) for age in (*range(30, 50), "4O")], {"columns": columns})
    with pytest.raises(SonoselectError, match='age: "4O" is not a number'):
        columns.encoder().fit(scans, None, None)
