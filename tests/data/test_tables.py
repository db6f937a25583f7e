import csv

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sonoselect import SonoselectError, read_table
from sonoselect.io import tables

CLEAN = "image,patient,size\na.png,007,1\nb.png,Zoë,2\n"
CELLS = [
    {"image": "a.png", "patient": "007", "size": "1"},
    {"image": "b.png", "patient": "Zoë", "size": "2"},
]


def read(folder, text, **options):
    (path := folder / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_table(path, **options)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("expect", [(), ("image", "patient")])
@pytest.mark.parametrize(
    "text",
    [
        *(CLEAN.replace(",", separator) for separator in (",", ";", "\t", "|", " , ")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\n\n", ",,\n", "\n,,\n")),
        "\ufeff" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Our study,,\n\n" + CLEAN,
        "Scans, as of May\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("image,patient", '" Image ","PATIENT\xa0"'),
        CLEAN.replace("007", '="007"'),
        CLEAN.replace("b.png", "\ufeffImage,patient,size\nb.png"),
        CLEAN.replace("size\n", "size,\n"),
    ],
)
def test_ways_of_saving_give_the_same_cells(tmp_path, text, expect):
    rows = read(tmp_path, text, expect=expect).rows
    assert [{key: row[key] for key in row.cells} for row in rows] == CELLS


def test_rows_know_their_line(tmp_path):
    table = read(tmp_path, 'Title\n\nimage,note\na,"two\nlines"\n\nb,\n', expect=["image"])
    assert [row.line for row in table.rows] == [4, 7]
    assert table.rows[1].place.endswith("t.csv, line 7")


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.lists(st.text("a0,;|'\"é", min_size=1), min_size=3, max_size=3), max_size=4),
    st.sampled_from(",;\t"),
)
def test_what_the_csv_module_writes_comes_back(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([["x", "y", "z"], *rows])
    assert [[row[key] for key in "xyz"] for row in read_table(path, expect={"x"}).rows] == rows


@pytest.mark.parametrize("row", ["c.png,3,0,5", "c.png,3", "c.png,0,5,"])
def test_a_ragged_row_is_not_read_but_the_others_are(tmp_path, row):
    first, _, ragged = read(tmp_path, CLEAN + row).rows
    assert first["patient"] == "007"
    with pytest.raises(SonoselectError, match="header has 3 cells"):
        ragged["image"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        (CLEAN.encode("cp1252"), "UTF-8 CSV or as xlsx"),
        (CLEAN.encode("utf-16"), "UTF-8 CSV or as xlsx"),
        ("image,Label,label\na,b,c", "line 1: columns 2 and 3"),
        (CLEAN.replace(",1", ',"1'), "line 2: a quotation mark is not closed"),
    ],
)
def test_the_cause_is_named(tmp_path, text, cause):
    with pytest.raises(SonoselectError, match=rf"t\.csv.*{cause}"):
        read(tmp_path, text)


def test_the_row_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROWS", 2)
    assert len(read(tmp_path, CLEAN).rows) == 2
    with pytest.raises(SonoselectError, match="limit of 2 rows"):
        read(tmp_path, CLEAN + "c,d,e\n" * 99)
    with pytest.raises(SonoselectError, match="limit of 2 rows"):
        read_table(workbook(tmp_path / "t.xlsx", data=[["image"], *[["a"]] * 3]))


@pytest.mark.parametrize(
    ("value", "form", "shown"),
    [
        (7, "000", "007"),
        (7, '"P"000', "P007"),
        ("007", "@", "007"),
        (7.0, "General", "7"),
        (123456789012, "General", "123456789012"),
        (0.0078125, "0.00", "0.0078125"),
    ],
)
def test_numbers_in_a_workbook(tmp_path, value, form, shown):
    book = openpyxl.Workbook()
    book.active["B3"], book.active["B4"] = "Patient", value
    book.active["B4"].number_format = form
    book.save(path := tmp_path / "t.xlsx")
    (row,) = read_table(path).rows
    assert (row["patient"], row.line) == (shown, 4)


def test_the_sheet_is_found_or_asked_for(tmp_path):
    data, expect = [["image", "label"], ["a", "b"]], ("image", "label")
    path = workbook(tmp_path / "t.xlsx", legend=[["image", "The file"]], data=data)
    assert read_table(path, expect=expect).rows[0]["image"] == "a"
    workbook(path, train=data, test=[*data, ["c", "d"]])
    assert len(read_table(path, expect=expect, sheet="Test").rows) == 2
    with pytest.raises(SonoselectError, match="sheets train, test"):
        read_table(path, expect=expect)
    with pytest.raises(SonoselectError, match='Did you mean "train"'):
        read_table(path, sheet="trian")
