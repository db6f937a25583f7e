import os
from collections import Counter
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from drawings import read_mask
from PIL import Image

from sonoselect import LeftOut, Note, Problem, Sample, SonoselectError
from sonoselect.io.pictures import read_picture
from sonoselect_plugins.loaders.breast import TABLE, Breast
from sonoselect_plugins.loaders.bus_uclm import BusUclm
from sonoselect_plugins.loaders.busbra import BusBra
from sonoselect_plugins.loaders.busi import Busi
from sonoselect_plugins.loaders.udiat import Udiat

PICTURES = "BrEaST-Lesions_USG-images_and_masks"
# Text is a file's content, a list is a sheet, and None is a picture.
LAYOUTS = {
    BusBra: {
        "bus_data.csv": "ID,Case,Histology,Pathology,BIRADS,Device,Side\n"
        "bus_0001-l,1,cyst,benign,2,GE,left\nbus_0002-s,2,carcinoma,malignant,5,GE,single",
        "5-fold-cv.csv": "ID,kFold,valid_1\nbus_0002-s,4,0\nbus_0001-l,3,1",
        "10-fold-cv.csv": "ID,kFold,valid_1\nbus_0001-l,9,1\nbus_0002-s,10,0",
        **dict.fromkeys(("Images/bus_0001-l.png", "Images/bus_0002-s.png")),
        **dict.fromkeys(("Masks/mask_0001-l.png", "Masks/mask_0002-s.png")),
    },
    Breast: {
        TABLE: [
            "CaseID Image_filename Mask_tumor_filename Pixel_size BIRADS Classification".split(),  # noqa: SIM905
            [1, "case001.png", "case001_tumor.png", 0.008, 2, "benign"],
            [2, "case002.png", "case002_tumor.png", 0.007, "4c", "malignant"],
        ],
        **{f"{PICTURES}/case00{n}{end}.png": None for n in "12" for end in ("", "_tumor")},
    },
    Busi: {f"{c}/{c} (1){end}.png": None for c in ("benign", "malignant") for end in ("", "_mask")},
    Udiat: {
        "DatasetB.xlsx": [
            ["Image", "Type", "Diagnosis", None, "Legend"],
            [1, "Benign", "CYST", None, "CYST", "Cyst"],
            [2, "Malignant", "IDC"],
            [None, None, None, None, "IDC", "Invasive ductal carcinoma"],
        ],
        **{f"{folder}/00000{n}.png": None for folder in ("original", "GT") for n in "12"},
    },
    BusUclm: {
        "INFO.csv": "\ufeffImage;Resolution;Label;Doppler;Marks;Combined\n"
        "ALWI_000.png;856x606;Benign;No;Yes;No\nALWI_001.png;856x606;Malignant;No;No;No",
        **{f"{folder}/ALWI_00{n}.png": None for folder in ("images", "masks") for n in "01"},
    },
}


def build(root, loader):
    for name, content in LAYOUTS[loader].items():
        (path := root / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, list):
            book = openpyxl.Workbook()
            for row in content:
                book.active.append(row)
            book.save(path)
        else:
            path.write_text(content or "", encoding="utf-8")
    return root


def of(kind, loader, path):
    return [item for item in loader.load(path) if isinstance(item, kind)]


@pytest.mark.parametrize(
    ("loader", "patients"),
    [(BusBra, ["1", "2"]), (Breast, ["1", "2"]), (BusUclm, ["ALWI"] * 2), (Busi, []), (Udiat, [])],
)
def test_a_set_is_read_from_its_folder_or_the_one_above(tmp_path, loader, patients):
    for path in (build(tmp_path / "set", loader), tmp_path):
        assert [other for other in LAYOUTS if other.recognises(path)] == [loader]
        samples = of(Sample, loader(), path)
        assert [(s.label, len(s.masks)) for s in samples] == [("benign", 1), ("malignant", 1)]
        assert [s.patient for s in samples if s.patient] == patients
        assert patients or "no patient ids" in of(Note, loader(), path)[0].message
        assert not of(Problem | LeftOut, loader(), path)


@pytest.mark.parametrize("loader", LAYOUTS)
def test_a_missing_mask_is_one_problem(tmp_path, loader):
    mask = of(Sample, loader(), build(tmp_path, loader))[0].masks[0]
    mask.unlink()
    (problem,) = of(Problem, loader(), tmp_path)
    assert mask.name in problem.message
    assert len(of(Sample, loader(), tmp_path)) == 1


@pytest.mark.parametrize("loader", [BusBra, Breast, Udiat, BusUclm])
def test_an_unlisted_image_is_left_out(tmp_path, loader):
    of(Sample, loader(), build(tmp_path, loader))[0].image.with_name("more.png").touch()
    assert [item.sample for item in of(LeftOut, loader(), tmp_path)] == ["more"]


@pytest.mark.parametrize("loader", LAYOUTS)
def test_other_paths_are_declined(tmp_path, loader):
    (tmp_path / "file.csv").touch()
    for path in (tmp_path, tmp_path / "file.csv", tmp_path / "gone", tmp_path / ("x" * 999)):
        assert not loader.recognises(path)
        with pytest.raises(SonoselectError, match="give the folder"):
            list(loader().load(path))


def test_official_folds(tmp_path):
    build(tmp_path, BusBra)
    assert [s.fold for s in of(Sample, BusBra(), tmp_path)] == ["3", "4"]
    assert [s.fold for s in of(Sample, BusBra(official_folds=10), tmp_path)] == ["9", "10"]


def test_breast_gives_millimetres_also_when_unpacked_one_level_deeper(tmp_path):
    (build(tmp_path, Breast) / f"{PICTURES}-Dec-15-2023").mkdir()
    (tmp_path / PICTURES).rename(tmp_path / f"{PICTURES}-Dec-15-2023" / PICTURES)
    assert [s.pixel_size_mm for s in of(Sample, Breast(), tmp_path)] == pytest.approx([0.08, 0.07])


def real(name):
    if not (folder := os.environ.get("SONOSELECT_TEST_DATA")):
        pytest.skip("SONOSELECT_TEST_DATA does not name a folder of public sets")
    return Path(folder) / name


@pytest.mark.parametrize(
    ("loader", "name", "counts"),
    [
        (BusBra, "BUSBRA", {"benign": 1268, "malignant": 607}),
        (Breast, "BrEaST", {"benign": 76, "malignant": 48, "normal": 4}),
        (Busi, "Dataset_BUSI_with_GT", {"benign": 150, "malignant": 71, "normal": 44}),
    ],
)
def test_real_sets(loader, name, counts):
    items = list(loader().load(real(name)))
    samples = [item for item in items if isinstance(item, Sample)]
    assert all(isinstance(item, Sample | Note) for item in items)
    assert Counter(sample.label for sample in samples) == counts
    for sample in samples[:: len(samples) // 20]:
        shape = read_picture(sample.image).pixels.shape[:2]
        drawn = [np.asarray(Image.open(mask).convert("L")) > 127 for mask in sample.masks]
        mask = read_mask(sample.masks, shape, masks_as_drawn=True)
        assert mask is None if sample.label == "normal" else (mask == np.any(drawn, axis=0)).all()
        with pytest.raises(SonoselectError, match="shades of grey"):
            read_mask([sample.image], shape)


@pytest.mark.parametrize("folds", [5, 10])
def test_real_busbra_folds_keep_patients_apart(folds):
    samples = of(Sample, BusBra(official_folds=folds), real("BUSBRA"))
    assert len({s.patient for s in samples}) == len({(s.patient, s.fold) for s in samples}) == 1064
    assert len({s.fold for s in samples}) == folds


def test_uclm_is_read_as_it_unzips_and_its_cropped_images_are_left_out(tmp_path):
    root = tmp_path / "BUS-UCLM Breast ultrasound lesion segmentation dataset" / "BUS-UCLM"
    for file in build(root, BusUclm).glob("*/*.png"):
        Image.new("L", (30, 20) if file.match("images/*1.png") else (40, 30)).save(file)
    for path in (tmp_path, root.parent, root):
        assert BusUclm.recognises(path)
        sample, left_out = BusUclm().load(path)
        assert (sample.name, left_out.sample) == ("ALWI_000", "ALWI_001")


@pytest.mark.parametrize(
    ("loader", "column", "labels"),
    [
        (BusBra, "Histology", {"cyst": "a", "*": "b"}),
        (Breast, "BIRADS", {"2": "a", "4": "b"}),
        (Udiat, "Diagnosis", {"cyst": "a", "IDC": "b"}),
        (BusUclm, "Marks", {"yes": "a", "no": "b"}),
    ],
)
def test_any_column_of_a_public_set_is_the_label(tmp_path, loader, column, labels):
    chosen = loader(columns={"label": column}, labels=labels).for_classes(["a", "b"])
    samples = of(Sample, chosen, build(tmp_path, loader))
    assert [sample.label for sample in samples] == ["a", "b"]
    assert not any(sample.cell(column.lower()) for sample in samples)
