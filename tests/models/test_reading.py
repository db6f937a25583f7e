"""A saved or served model reads new files as it read those that it was trained on."""

import base64
import json
from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pandas as pd
import pydicom
import pytest
from mlflow.exceptions import MlflowException
from PIL import Image
from pycocotools import mask as coco_api
from studies import experiment, synthetic, write_rows, write_scans

import sonoselect
from sonoselect import SonoselectError
from sonoselect.models.serving import Served

SAMPLES = synthetic(10)
DARK, MASK = SAMPLES[0].image // 5, SAMPLES[0].masks[0]


def deep(grey):
    return grey.astype(np.uint16) * 64 + 1


def label_map(mask, lesion=2):
    return np.where(mask, lesion, np.indices(mask.shape)[0] > 4).astype(np.uint8)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Trained on 14-bit images with label maps."""
    folder, rows = tmp_path_factory.mktemp("deep"), []
    for each in SAMPLES:
        rows.append({"image": f"{each.name}.png", "mask": f"{each.name}_mask.png"})
        Image.fromarray(deep(each.image)).save(folder / rows[-1]["image"])
        Image.fromarray(label_map(each.masks[0])).save(folder / rows[-1]["mask"])
        rows[-1] |= {"label": each.label, "patient": each.patient}
    study = experiment(
        data=[{"path": str(write_rows(folder / "m.csv", rows)), "lesion_value": 2}],
        classifiers={"echo": {"use": "l1-logistic", "features": ["first-order", "shape"]}},
        selectors={},
        protocol={"inner_folds": 2},
    )
    sonoselect.train(study, out=folder / "m.zip", jobs=1)
    return sonoselect.load(folder / "m.zip")


@pytest.fixture
def expected(model):
    return pytest.approx(model.predict([DARK], [MASK]).malignancy[0], rel=1e-9, abs=0)


def test_a_scan_alone_is_read_as_in_the_training_set(model):
    def seen(**reading):
        answer = model.predict([deep(DARK)], [label_map(MASK)], reading=reading)
        return answer.scans(model.fitted("echo"))[0]

    assert np.array_equal(seen().image, DARK)
    assert np.array_equal(seen().mask, MASK)
    assert np.array_equal(seen(bit_depth=16).image, DARK // 4)


def test_one_image_takes_statements_of_its_own(model, expected):
    Image.fromarray(deep(DARK)).save("a.png")
    Image.fromarray(label_map(MASK, 7)).save("m.png")
    result = sonoselect.predict(model, "a.png", masks="m.png", settings={"data.0.lesion_value": 7})
    assert result.predictions.malignancy[0] == expected
    with pytest.raises(SonoselectError, match='Did you mean "lesion_value"'):
        model.predict(["a.png"], ["m.png"], reading={"lesion_valu": 7})


def test_a_new_site_is_read_as_the_training_set(model):
    manifest = write_scans("site", 5, seed=1)
    for each in synthetic(5, 1):
        Image.fromarray(label_map(each.masks[0])).save(f"site/{each.name}_mask.png")
    settings = {"tracking.enabled": False, "evaluation.resamples": 100}
    run = sonoselect.evaluate(model, manifest, out="run", settings=settings, jobs=1)
    assert len(run.record.samples) == 10


def test_a_box_is_never_measured_as_a_contour(model):
    box = np.zeros_like(MASK)
    box[30:80, 30:90] = True
    for given in (box, sonoselect.Box(30, 30, 90, 80)):
        with pytest.raises(SonoselectError, match="is a box"):
            model.predict([DARK], [given])


def encoded(name):
    return base64.b64encode(Path(name).read_bytes()).decode()


def test_a_served_model_takes_dicom_volumes_and_annotation_files(model, expected):
    dicom = pydicom.Dataset()
    dicom.SOPClassUID = pydicom.uid.UltrasoundMultiFrameImageStorage
    dicom.set_pixel_data(np.stack([deep(DARK // 2), deep(DARK)]), "MONOCHROME2", 16)
    dicom.save_as("a.dcm", enforce_file_format=True)
    voxels = label_map(MASK).T
    nibabel.Nifti1Image(voxels, np.diag([-1, -1, 1, 1])).to_filename("m.nii")
    nibabel.Nifti1Image(voxels[:, ::-1], None).to_filename("m.nii.gz")
    nrrd.write("m.nrrd", voxels, {"space dimension": 2, "space directions": np.eye(2)})
    runs = coco_api.encode(np.asfortranarray(MASK, np.uint8))
    lesion = {"image_id": 0, "segmentation": runs | {"counts": runs["counts"].decode()}}
    for file, names in (("one.json", ["x.png"]), ("two.json", ["x.png", "y.png"])):
        images = [{"id": n, "file_name": name} for n, name in enumerate(names)]
        Path(file).write_text(json.dumps({"images": images, "annotations": [lesion]}))
    more = {
        "m.nii": {},
        "m.nii.gz": {"reading": '{"mask_orientation": "upside-down"}'},
        "m.nrrd": {},
        "one.json": {},
        "two.json": {"image_name": "../x.dcm"},
    }
    image = {"image": encoded("a.dcm"), "frame": 2}
    rows = [image | {"mask": encoded(name)} | cells for name, cells in more.items()]
    answers = Served(model).predict(pd.DataFrame(rows))
    assert list(answers["p_malignant"]) == list(answers["p_malignant_echo"]) == [expected] * 5
    with pytest.raises(MlflowException, match="mask_orientation"):
        Served(model).predict(pd.DataFrame([image | {"mask": encoded("m.nii.gz")}]))


def test_a_served_model_gives_null_where_a_method_has_no_answer():
    rows = [
        {"sample": s.name, "p_malignant": 0.2 + 0.6 * (s.label == "malignant")} for s in SAMPLES
    ]
    classifiers = {
        "shape": {"use": "l1-logistic", "features": ["shape"]},
        "reader": {"use": "imported", "file": str(write_rows("reader.csv", rows[2:]))},
    }
    study = experiment(10, classifiers=classifiers, protocol={"inner_folds": 2})
    model = sonoselect.train(study, out="m.zip", jobs=1).model
    Image.fromarray(DARK).save("a.png")
    Image.fromarray(MASK).save("m.png")
    row = {"image": encoded("a.png"), "mask": encoded("m.png"), "pixel_size_mm": 0.2}
    answers = Served(model).predict(pd.DataFrame([row])).to_dict("records")
    (answer,) = json.loads(json.dumps(answers, allow_nan=False))
    assert answer["p_malignant_reader"] is None
    assert answer["p_malignant"] == answer["p_malignant_shape"]


def test_a_served_model_names_its_columns_by_its_own_positive_class():
    words = {"benign": "other", "malignant": "ductal"}
    manifest = write_scans("own", 10, change=lambda row: row | {"label": words[row["label"]]})
    study = experiment(classes=["other", "ductal"], protocol={"inner_folds": 2})
    model = sonoselect.train(study, data=manifest, out="m.zip", jobs=1).model
    stem = f"own/{SAMPLES[0].name}"
    row = {"image": encoded(f"{stem}.png"), "mask": encoded(f"{stem}_mask.png")}
    columns = Served(model).predict(pd.DataFrame([row | {"pixel_size_mm": 0.2}])).columns
    assert {"p_other", "p_ductal", "p_ductal_shape"} <= set(columns)
    assert not any("malignant" in name for name in columns)
