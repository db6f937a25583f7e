import csv
import datetime
import zipfile

import openpyxl
import pytest
import xlwt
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
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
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
        (b"\x89PNG\r\n\x1a\n\0\0\0\x81", "Save it as UTF-8 CSV"),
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


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.text("aZ éüßµ°±€ñ§¿", min_size=1), st.sampled_from(["utf-8", "utf-16", "cp1252"]))
def test_text_comes_back_in_each_of_excels_encodings(tmp_path_factory, text, encoding):
    cell = f"x{text}x"
    data = f"image,note\na.png,{cell}\n".encode(encoding)
    # Some Windows-1252 text, such as "ß°", is also valid UTF-8, and is then taken for that.
    if encoding != "cp1252" or "\ufffd" in data.decode(errors="replace"):
        assert read(tmp_path_factory.getbasetemp(), data).rows[0]["note"] == cell


def rewritten(path, *replacements):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in parts.items():
            for old, new in replacements:
                text = text.replace(old, new)
            archive.writestr(name, text)
    return path


STRICT = (
    ("schemas.openxmlformats.org/spreadsheetml/2006/", "purl.oclc.org/ooxml/spreadsheetml/"),
    ("schemas.openxmlformats.org/officeDocument/2006/", "purl.oclc.org/ooxml/officeDocument/"),
)


@pytest.mark.parametrize("dialect", [(), STRICT])
def test_merged_cells_formats_and_dates_in_both_kinds_of_xlsx(tmp_path, dialect):
    book = openpyxl.Workbook()
    day = datetime.date(2021, 3, 1)
    for row in (["Our study"], ["image", "patient", "day"], ["a", 7, day], ["b"], ["c", None, "x"]):
        book.active.append(row)
    book.active["B3"].number_format = '"P"000'
    book.active.merge_cells("A1:C1")
    book.active.merge_cells("B3:B4")
    book.save(path := tmp_path / "t.xlsx")
    rows = read_table(rewritten(path, *dialect)).rows
    assert [row["patient"] for row in rows] == ["P007", "P007", ""]
    assert (rows[0]["day"], ["day" in row.dates for row in rows]) == ("2021-03-01", [1, 0, 0])


@pytest.mark.parametrize("stored", ["<v />", "<v>0</v>"])
def test_formulas_without_saved_values_are_named(tmp_path, stored):
    path = workbook(tmp_path / "t.xlsx", data=[["image", "label"], ["a", 1], ['="b"', "=B2"]])
    rewritten(path, ("<v></v>", "<v />"), ("<v/>", "<v />"), ("<v />", stored))
    first, second = read_table(path).rows
    assert first["label"] == "1"
    with pytest.raises(SonoselectError, match="formulas in A3, B3 have no saved values"):
        second["label"]


def test_a_stray_cell_in_the_far_corner_is_refused_before_memory_runs_out(tmp_path):
    path = workbook(tmp_path / "t.xlsx", data=[["image"], ["a"]])
    rewritten(path, ('<row r="2"', '<row r="1000000"'), ('r="A2"', 'r="XFD1000000"'))
    with pytest.raises(SonoselectError, match="reaches XFD1000000"):
        read_table(path)


def test_an_ods_workbook(tmp_path):
    def cell(text, more=""):
        kind = 'office:value-type="string"'
        return f"<table:table-cell {kind} {more}><text:p>{text}</text:p></table:table-cell>"

    rows = [
        cell("image") + cell("patient"),
        cell("a") + cell("P1", 'table:number-rows-spanned="2"'),
        cell("b") + "<table:covered-table-cell/>",
        cell("c") + '<table:table-cell table:formula="of:=[.B2]"/>',
    ]
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(path := tmp_path / "t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="S">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    first, second, third = read_table(path).rows
    assert (first["patient"], second["patient"]) == ("P1", "P1")
    with pytest.raises(SonoselectError, match="formulas in B4"):
        third["patient"]


def test_an_xls_workbook(tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("S")
    for row, cells in enumerate([("image", "patient"), ("é.png",), ("b.png",)]):
        for column, text in enumerate(cells):
            sheet.write(row, column, text)
    sheet.write_merge(1, 2, 1, 1, 7)
    book.save(path := tmp_path / "t.xls")
    assert [tuple(row.cells.values()) for row in read_table(path).rows] == [
        ("é.png", "7"),
        ("b.png", "7"),
    ]
