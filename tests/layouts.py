"""The smallest data set of each layout that the built-in loaders read."""

import openpyxl
from PIL import Image
from studies import synthetic, write_rows, write_scans


def _pair(folder, image, mask):
    sample = synthetic(2)[0]
    for name, pixels in ((image, sample.image), (mask, sample.masks[0])):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / name)
    return folder


def _workbook(path, row):
    book = openpyxl.Workbook()
    book.active.append(list(row))
    book.active.append(list(row.values()))
    book.save(path)


def busbra(folder):
    row = {
        "ID": "bus_0001-l",
        "Case": 1,
        "Pathology": "benign",
        "BIRADS": 2,
        "Device": "A",
        "Side": "left",
    }
    write_rows(folder / "bus_data.csv", [row])
    return _pair(folder, "Images/bus_0001-l.png", "Masks/mask_0001-l.png")


def breast(folder):
    row = {"CaseID": 1, "Image_filename": "case001.png", "Mask_tumor_filename": "case001_tumor.png"}
    row |= {"Mask_other_filename": "", "Pixel_size": 0.007, "BIRADS": 2, "Classification": "benign"}
    _workbook(folder / "BrEaST-Lesions-USG-clinical-data-Dec-15-2023.xlsx", row)
    _pair(folder / "BrEaST-Lesions_USG-images_and_masks", "case001.png", "case001_tumor.png")
    return folder


def udiat(folder):
    _workbook(folder / "DatasetB.xlsx", {"Image": 1, "Type": "Benign", "Diagnosis": "cyst"})
    return _pair(folder, "original/000001.png", "GT/000001.png")


def bus_uclm(folder):
    header = "Image;Resolution;Label;Doppler;Marks;Combined"
    (folder / "INFO.csv").write_text(f"{header}\nALWI_000.png;160x160;Benign;No;No;No\n")
    return _pair(folder, "images/ALWI_000.png", "masks/ALWI_000.png")


WRITERS = {
    "busbra": busbra,
    "breast": breast,
    "udiat": udiat,
    "bus-uclm": bus_uclm,
    "busi": lambda folder: _pair(folder, "benign/benign (1).png", "benign/benign (1)_mask.png"),
    "folders": lambda folder: _pair(folder, "benign/a.png", "benign/a_mask.png"),
    "manifest": lambda folder: write_scans(folder, 2),
}
