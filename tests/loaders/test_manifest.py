import datetime
from dataclasses import replace

import openpyxl
import pytest

from sonoselect import Note, Problem, Sample, SonoselectError
from sonoselect_plugins.loaders.manifest import Manifest


@pytest.fixture
def load(tmp_path):
    """The pictures are empty files, because a loader must not decode them."""
    (tmp_path / "Scans").mkdir()
    for name in ("a.png", "b.png", "Scans/C.png", "m.png", "n.png", "x, y.png"):
        (tmp_path / name).touch()

    def load(text, kind=Sample, **options):
        (path := tmp_path / "list.csv").write_text(text, encoding="utf-8")
        return [item for item in Manifest(**options).load(path) if isinstance(item, kind)]

    return load


def test_every_column(load, tmp_path):
    (sample,) = load(
        "image;mask;label;patient;lesion;birads;pixel_size_mm;scanner;site;fold;frame;marks;Age\n"
        "a.png;m.png;M;007;L1;BI-RADS 4A;0,075;Aplio;Oslo;2.0;3;n.png;57,5\n"
    )
    assert vars(replace(sample, columns={}, table_row={})) == vars(
        Sample(
            name="a",
            image=tmp_path / "a.png",
            masks=(tmp_path / "m.png",),
            label="malignant",
            patient="007",
            lesion="L1",
            birads="4a",
            pixel_size_mm=0.075,
            scanner="Aplio",
            site="Oslo",
            fold="2",
            frame=3,
            marks=tmp_path / "n.png",
            origin=f"{tmp_path / 'list.csv'}, line 2",
        )
    )
    assert (sample.cell("age"), sample.cell("birads")) == ("57.5", "4a")


def test_only_the_image_is_needed(load):
    (sample,) = load("image\na.png")
    assert (sample.label, sample.patient, sample.masks) == (None, None, ())


@pytest.mark.parametrize(
    "cell", ["Scans\\C.png", ".\\scans\\c.PNG", "{}/Scans/C.png", "{}/scans/c.png"]
)
def test_paths(load, tmp_path, cell):
    (sample,) = load("image\n" + cell.format(tmp_path))
    assert sample.image.samefile(tmp_path / "Scans/C.png")


@pytest.mark.parametrize("separator", [";", " | ", ", ", "&", "\n"])
def test_several_masks_in_a_cell(load, separator):
    (sample,) = load(f'image,mask\na.png,"m.png{separator}n.png"')
    assert [mask.name for mask in sample.masks] == ["m.png", "n.png"]


def test_a_masks_name_may_hold_a_comma(load):
    assert load('image,mask\na.png,"x, y.png"')[0].masks[0].name == "x, y.png"


def test_all_problems_show_at_once(load):
    rows = {
        "gone.png,,B,1,,": "gone.png",
        "a,,B,1,,": 'Did you mean "a.png"',
        "C:\\scans\\a.png,,B,1,,": "Windows",
        ",,B,1,,": "no image",
        "a.png,a.png,B,1,,": "same file",
        "a.png,m.png;gone.png,B,1,,": "gone.png",
        "a.png,,B,1-Mar,,": "date",
        "a.png,,B,Mar-21,,": "date",
        "a.png,,#VALUE!,1,,": "spreadsheet's error",
        "a.png,,B,#REF!,,": "spreadsheet's error",
        "a.png,,B,1.23E+11,,": "rounded",
        "a.png,,B,1,75,": "millimetres",
        "a.png,,B,1,0,075,": "header has 6 cells",
        "a.png,,B,1,,0": "counted 1",
    }
    text = "\n".join(["image,mask,label,patient,pixel_size_mm,frame", *rows, "b.png,,B,1,,"])
    assert [sample.name for sample in load(text)] == ["b"]
    for line, (problem, cause) in enumerate(
        zip(load(text, Problem), rows.values(), strict=True), 2
    ):
        assert problem.place.endswith(f"line {line}")
        assert cause in problem.message


def test_other_spellings_are_read_and_said(load):
    text = "Study\nFile name,Class,Patient ID,BI-RADS,Pixel size (mm)\na.png,B,P1,3,0.1 mm"
    (s,) = load(text)
    assert (s.label, s.patient, s.birads, s.pixel_size_mm) == ("benign", "P1", "3", 0.1)
    assert any('"Patient ID" is read as `patient`' in note.message for note in load(text, Note))


def test_a_diagnosis_is_the_label_only_if_it_holds_labels(load):
    assert load("image,Diagnosis\na.png,Benign")[0].label == "benign"
    assert load("image,Diagnosis\na.png,cyst")[0].label is None


@pytest.mark.parametrize(
    ("header", "ours"),
    [
        ("patinet", "patient"),
        ("lable", "label"),
        ("Pixel size (cm)", "pixel_size_mm"),
        ("mask1", "mask"),
    ],
)
def test_a_doubtful_header_is_asked_about(load, header, ours):
    text = f"image,{header}\na.png,1"
    (problem,) = load(text, Problem)
    assert f'columns = {{ {ours} = "{header}" }}' in problem.message
    assert not load(text, Problem, columns={ours: ""})


@pytest.mark.parametrize(
    ("text", "columns", "cause"),
    [
        ("a.png,B\nb.png,M", {}, "no column `image`"),
        ("image,MRN,Patient ID\na.png,1,2", {}, "could be the patient"),
        ("image,Akte\na.png,1", {"patient": "Akten"}, 'Did you mean "Akte"'),
    ],
)
def test_headers_are_not_guessed(load, text, columns, cause):
    with pytest.raises(SonoselectError, match=cause):
        load(text, columns=columns)


def test_own_columns_and_labels(load):
    (sample,) = load(
        "Bild,Befund,Akte,patient\na.png,Bösartig,9,Doe",
        columns={"image": "bild", "label": "Befund", "patient": "Akte"},
        labels={"bösartig": "malignant"},
    )
    assert (sample.label, sample.patient, sample.columns) == ("malignant", "9", {"patient": "Doe"})


def test_no_column_is_withheld_for_its_header(load):
    (sample,) = load(
        "image,label,BI-RADS,patient,Age (y),Age at diagnosis,Family history of cancer,"
        "Prior biopsy\na.png,M,4A,1,50,49,yes,NA"
    )
    assert sample.columns == {
        "bi_rads": "4a",
        "age_y": "50",
        "age_at_diagnosis": "49",
        "family_history_of_cancer": "yes",
        "prior_biopsy": "",
    }


def test_ids_that_became_dates_are_refused_by_their_cells(load, tmp_path):
    book = openpyxl.Workbook()
    day = datetime.date(2021, 3, 1)
    for row in (["image", "patient", "Exam"], ["a.png", "3-1", day], ["b.png", day, day]):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    sample, problem = Manifest().load(tmp_path / "t.xlsx")
    assert sample.cell("exam") == "2021-03-01"
    assert "patient in cell B3 into the date" in problem.message
    assert "date" in load("image,patient\na.png,3-1\nb.png,3/1/2021", Problem)[0].message
    assert not load("image,patient\na.png,2021-03-01\nb.png,MAR-01", Problem)


def test_spellings_of_one_patient_are_joined_but_zeros_count(load):
    text = "image,patient\n" + "\n".join(f"a.png,{p}" for p in ("P 1", "p1", "007", "7", "7.0"))
    assert [sample.patient for sample in load(text)] == ["P 1", "P 1", "007", "7", "7"]
    assert "P 1 = p1" in load(text, Note)[-1].message


def test_a_folder_with_one_manifest(load, tmp_path):
    (tmp_path / "scores.csv").write_text("epoch,loss\n1,2")
    assert not Manifest.recognises(tmp_path)
    book = openpyxl.Workbook()
    book.active.append(["image"])
    book.active.append(["b.png"])
    book.save(tmp_path / "scans.xlsx")
    (tmp_path / "~$scans.xlsx").touch()
    assert Manifest.recognises(tmp_path)
    assert [sample.name for sample in Manifest().load(tmp_path)] == ["b"]
    load("image\na.png")
    with pytest.raises(SonoselectError, match=r"list\.csv, scans\.xlsx"):
        list(Manifest().load(tmp_path))
