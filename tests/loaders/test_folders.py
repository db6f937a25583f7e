import pytest
from pydantic import ValidationError

from sonoselect import Note, Problem, Sample
from sonoselect_plugins.loaders.folders import Folders


def load(root, names, kind, **options):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return [item for item in Folders(**options).load(root) if isinstance(item, kind)]


def test_masks_join_their_images(tmp_path):
    names = [
        *("Benign/x.png", "Benign/x_mask.png", "Benign/X_Mask_1.PNG", "Benign/x_1.jpg"),
        *("Benign/x_1_mask.nii.gz", "malignant/p/y.dcm", "malignant/p/y.seg.nrrd", "normal/z.bmp"),
    ]
    samples = load(tmp_path, names, object)
    assert Folders.recognises(tmp_path)
    assert [(s.name, s.label, s.patient, [m.name for m in s.masks]) for s in samples] == [
        ("x", "benign", None, ["x_mask.png", "X_Mask_1.PNG"]),
        ("x_1", "benign", None, ["x_1_mask.nii.gz"]),
        ("y", "malignant", None, ["y.seg.nrrd"]),
        ("z", "normal", None, []),
    ]


def test_a_class_folder_inside_another_is_refused(tmp_path):
    (problem,) = load(tmp_path, ["benign/a.png", "benign/Malignant/b.png"], Problem)
    assert "inside the folder of benign" in problem.message


def test_unused_files_are_reported_but_litter_is_not(tmp_path):
    names = ["benign/x.png", "benign/x.avi", "cysts/y.png", "benign/._x.png", "benign/Thumbs.db"]
    outside, strays = load(tmp_path, names, Note)
    assert outside.message.endswith("(1): cysts.")
    assert strays.message.endswith("(1): benign/x.avi.")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("y_mask.png", "no image"),
        ("x.jpg", "same name"),
        ("mask_x.png", "may be a mask"),
        ("x_gt.png", "may be a mask"),
        ("masks/x.png", "beside their images"),
    ],
)
def test_a_mask_is_never_taken_for_a_scan(tmp_path, name, cause):
    (problem,) = load(tmp_path, ["benign/x.png", f"benign/{name}"], Problem)
    assert cause in problem.message


@pytest.mark.parametrize("pattern", [r"^(\d+)_", r"\d{3}", r"(?P<patient>\d+)_\w$"])
def test_the_patient_comes_from_the_name(tmp_path, pattern):
    names = ["benign/007_a.png", "benign/odd.png", "malignant/007_b.png"]
    assert [s.patient for s in load(tmp_path, names, Sample, patient_pattern=pattern)] == [
        "007"
    ] * 2
    (problem,) = load(tmp_path, names, Problem, patient_pattern=pattern)
    assert problem.place.endswith("odd.png")


def test_a_bad_pattern_is_refused():
    with pytest.raises(ValidationError, match="regular expression"):
        Folders(patient_pattern="(")


def test_a_manifest_beside_the_folders_comes_first(tmp_path):
    load(tmp_path, ["benign/x.png"], Sample)
    (tmp_path / "list.csv").write_text("image,patient\nbenign/x.png,1")
    assert not Folders.recognises(tmp_path)
