import numpy as np
import pytest
from pydantic import ValidationError

from sonoselect import Scan, SonoselectError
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
def test_a_blank_number_is_refused_unless_it_has_a_stand_in(cell):
    with pytest.raises(SonoselectError, match=r"age is blank.*blanks = \{ age"):
        Columns(numbers=["age"]).extract(row(age=cell))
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
