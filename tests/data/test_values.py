import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sonoselect import BIRADS, SonoselectError, parse_birads, parse_label, parse_number


@pytest.mark.parametrize(
    ("label", "texts"),
    [
        ("malignant", ["Malignant", " MALIGNANT\xa0", "M", "m", "1", "1.0", "1,0"]),
        ("benign", ["Benign", "B", "0", "0.0"]),
        ("normal", ["Normal", "N"]),
        (None, ["", " ", "NA", "n/a"]),
    ],
)
def test_labels(label, texts):
    assert {parse_label(text) for text in texts} == {label}


@pytest.mark.parametrize("text", ["2", "-1", "yes", "TRUE", "not malignant", "benign?", "0.5"])
def test_other_labels_are_not_guessed(text):
    with pytest.raises(SonoselectError, match="labels = "):
        parse_label(text)


def test_own_words_come_first():
    words = {"1": "benign", "2": "malignant", "Cyst": "benign"}
    assert [parse_label(text, words) for text in ("1", "2.0", "CYST", "M")] == [
        *("benign", "malignant") * 2
    ]


def test_one_own_number_takes_the_meaning_from_the_others():
    with pytest.raises(SonoselectError, match="ambiguous"):
        parse_label("1", {"2": "malignant"})


@pytest.mark.parametrize(
    ("category", "texts"),
    [
        ("4a", ["4a", "4A", "4 a", "BI-RADS 4a", "birads_4A", "BIRADS: 4-a", "IVa", "4(a)"]),
        ("4", ["4", "4.0", "4,0", "BI-RADS US 4", "Category 4", "BR4"]),
        (None, ["", "n/a", "-"]),
    ],
)
def test_birads(category, texts):
    assert {parse_birads(text) for text in texts} == {category}


@pytest.mark.parametrize("text", ["7", "3a", "4d", "3-4", "4.5", "45", ">3", "-1", "4a/4b", "high"])
def test_bad_birads(text):
    with pytest.raises(SonoselectError, match="not a BI-RADS category"):
        parse_birads(text)


@settings(derandomize=True)
@given(st.floats(allow_nan=False, allow_infinity=False))
def test_numbers_come_back(number):
    assert parse_number(repr(number)) == number
    assert parse_number(f"{number:.17e}".replace(".", ",")) == number


@pytest.mark.parametrize("text", ["1,234", "1.234,5", "inf", "1e999", "1_0", "3 mm", "#DIV/0!"])
def test_bad_numbers_are_quoted(text):
    with pytest.raises(SonoselectError, match=text):
        parse_number(text)


@settings(derandomize=True)
@given(st.text(max_size=8))
def test_any_text_gives_a_value_or_our_error(text):
    for parse in (parse_label, parse_birads, parse_number):
        try:
            value = parse(text)
        except SonoselectError:
            continue
        assert parse is not parse_birads or value in (*BIRADS, None)
