"""Patients, duplicates and shortcuts."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from studies import cli, experiment, read_rows, synthetic, write_experiment, write_rows, write_scans

import sonoselect
from sonoselect import SonoselectError
from sonoselect.io.reading import read_scan


def test_a_copy_of_a_training_scan_in_test_data_is_refused():
    training, test = write_scans("a", 20), write_scans("b", 5, seed=1)
    shutil.copy("a/s0p0003a.png", "b/s1p0001b.png")
    with pytest.raises(
        SonoselectError, match='"s1p0001b" is a duplicate of training scan "s0p0003a"'
    ):
        sonoselect.run(experiment(), data=training, test=test)


def test_without_patient_ids_the_user_must_vouch_for_the_scans():
    manifest = write_scans("a", change=lambda r: {k: v for k, v in r.items() if k != "patient"})
    with pytest.raises(SonoselectError, match=r"--set patients\.one_per_scan=true"):
        sonoselect.run(experiment(), data=manifest)
    run = sonoselect.run(
        experiment(patients=2), data=manifest, settings={"patients.one_per_scan": True}
    )
    assert run.summary.splits["cv"].patients == 60


def test_copies_share_a_group_and_contradictions_are_left_out():
    manifest = write_scans("a", 20)
    shutil.copy("a/s0p0000a.png", "a/s0p0002a.png")
    shutil.copy("a/s0p0005a.png", "a/s0p0006a.png")
    run = sonoselect.run(experiment(), data=manifest)
    groups = {row["sample"]: row["group"] for row in read_rows(run.folder / "predictions.csv")}
    assert groups["s0p0000b"] == groups["s0p0002b"] != groups["s0p0004b"]
    assert [each.sample for each in run.summary.left_out] == ["s0p0005a", "s0p0006a"]
    assert len(groups) == 38


def test_check_lists_every_problem_at_once():
    rows = read_rows(manifest := write_scans("a", 10))
    rows[1]["label"], rows[3]["image"] = "maybe", "lost.png"
    Path("a/s0p0003a.png").write_text("no picture")
    Image.new("L", (50, 40), 0).save("a/s0p0004a_mask.png")
    said = cli(
        "data", "check", write_rows(manifest, rows), "--out", "c.csv", "--sheet", "s.html", code=1
    )
    for expected in (
        "line 3",
        "maybe",
        "line 5",
        "lost.png",
        "s0p0003a.png",
        "50 x 40",
        "160 x 160",
    ):
        assert expected in said
    assert "stop a run: 4" in said
    assert {"sample", "label", "group"} <= set(read_rows("c.csv")[0])
    assert "exists already" in cli("data", "check", manifest, "--out", "c.csv", code=1)


def test_a_scanner_that_tells_the_label_is_named_by_the_check_and_the_report():
    manifest = write_scans("a", change=lambda row: row | {"scanner": f"model {len(row['label'])}"})
    assert any("the scanner alone tells" in note for note in sonoselect.check_data(manifest).notes)
    report = sonoselect.run(experiment(), data=manifest).folder / "report.html"
    assert "the scanner alone tells" in report.read_text()


def test_marks_can_be_corrected_by_hand_and_marked_lesions_left_out():
    manifest = write_scans("a", 20)
    Path("marks").mkdir()
    for index, sample in enumerate(synthetic(20)):
        Image.fromarray(sample.masks[0] & (index < 3)).save(f"marks/{sample.name}.png")
    steps = {"marks": "marks", "skip_marked_lesions": True, "remove_marks": True}
    left_out = sonoselect.run(experiment(preprocess=steps), data=manifest).summary.left_out
    assert [each.sample for each in left_out] == ["s0p0000a", "s0p0000b", "s0p0001a"]


def test_maskless_scans_are_refused_before_training():
    manifest = write_scans(
        "a", change=lambda r: r | {"label": "normal"} if "3a" in r["image"] else r
    )
    assert len(sonoselect.run(experiment(), data=manifest).summary.left_out) == 3
    with pytest.raises(SonoselectError, match=r"classifiers\.texture: .*needs a mask"):
        sonoselect.run(experiment(classes=["normal", "benign", "malignant"]), data=manifest)


def test_resampling_makes_areas_comparable_and_the_square_keeps_the_lesion():
    sample, rows = synthetic(2)[0], []
    for zoom in (1, 2):
        wide = np.pad(sample.image, ((0, 0), (200, 0))), np.pad(sample.masks[0], ((0, 0), (200, 0)))
        for pixels, name in zip(wide, (f"{zoom}.png", f"{zoom}m.png"), strict=True):
            Image.fromarray(pixels.repeat(zoom, 0).repeat(zoom, 1)).save(name)
        rows.append({"image": f"{zoom}.png", "mask": f"{zoom}m.png", "pixel_size_mm": 0.2 / zoom})
    steps = {"preprocess": {"pixel_size_mm": 0.2, "square": True}}
    table = sonoselect.extract_features(write_rows("m.csv", rows), use=["shape"], settings=steps)
    assert list(table.values[:, table.names.index("shape_area")]) == [sample.masks[0].sum()] * 2


def test_one_lesion_in_every_lossless_format_gives_the_same_features():
    import nibabel
    import nrrd
    import pydicom

    sample = synthetic(2)[0]
    grey, mask = Image.fromarray(sample.image), sample.masks[0].astype(np.uint8)
    images = {"a.png": grey, "b.bmp": grey, "c.tif": grey, "d.png": grey.convert("RGB")}
    images |= {"e.png": grey.convert("RGBA"), "f.png": grey.convert("P")}
    images |= {"g.png": Image.fromarray(sample.image.astype(np.uint16) * 257)}
    masks = {"1.png": mask > 0, "2.png": mask, "3.bmp": mask * 255}
    masks |= {"4.png": mask[..., None] * np.uint8([200, 0, 30])}
    for name, picture in (images | {n: Image.fromarray(m) for n, m in masks.items()}).items():
        picture.save(name)
    dicom = pydicom.Dataset()
    dicom.SOPClassUID, dicom.PatientName = pydicom.uid.UltrasoundImageStorage, "Private^Name"
    dicom.set_pixel_data(255 - sample.image, "MONOCHROME1", 8)
    dicom.save_as("h.dcm", enforce_file_format=True)
    nibabel.save(nibabel.Nifti1Image(mask.T[..., None], np.diag([-1, -1, 1, 1])), "5.nii.gz")
    nrrd.write("6.nrrd", mask.T[..., None])
    pairs = [(i, "1.png") for i in [*images, "h.dcm"]] + [
        ("a.png", m) for m in [*masks, "5.nii.gz", "6.nrrd"]
    ]
    manifest = write_rows("m.csv", [{"image": i, "mask": m} for i, m in pairs])
    table = sonoselect.extract_features(manifest, out="features.csv")
    assert table.values.shape == (14, 127)
    assert (table.values == table.values[0]).all()
    assert "Private" not in Path("features.csv").read_text()


@pytest.mark.xdist_group("public sets")
def test_the_masks_of_busi_are_a_shortcut_and_those_of_busbra_are_not(real_data):
    sets = ("Dataset_BUSI_with_GT", "BUSBRA", "BrEaST")
    check = sonoselect.check_data(*(real_data / name for name in sets))
    assert not check.problems
    sizes = zip(check.cohort.facts["width"], check.cohort.facts["height"], strict=True)
    for sample, size in zip(check.cohort.samples, sizes, strict=True):
        with Image.open(sample.image) as image:
            assert image.size == size, "a public scan was stretched"
    assert [[row[1], *row[3:6]] for row in check.counts.rows[:3]] == [
        ["265", "44", "150", "71"],
        ["1875", "0", "1268", "607"],
        ["128", "4", "76", "48"],
    ]
    shortcuts = [note for note in check.notes if note.startswith("Shortcut")]
    assert any("in BUSI, the masks give the label away" in note for note in shortcuts)
    assert not any("BUS-BRA" in note for note in shortcuts)


def test_sites_never_split_an_id_within_one_table():
    manifest = write_scans("a", 12, change=lambda row: row | {"site": row["image"][-5]})
    check = sonoselect.check_data(manifest)
    assert len(set(check.cohort.groups)) == 12
    assert "several sites" in " ".join(check.notes)


def test_a_site_in_another_letter_case_is_the_same_fold():
    def site(row):
        return row | {"site": ["Oslo", "oslo ", "Rio"][int(row["patient"][-2:]) % 3]}

    run = sonoselect.run(experiment(protocol={"folds": "site"}), data=write_scans("a", 60, 0, site))
    assert [fold.fold for fold in run.record.folds] == ["Oslo", "Rio"]


def test_lost_zeros_are_noticed_across_tables():
    padded = write_scans("a", 8, 0, lambda row: row | {"patient": row["patient"][-3:]})
    bare = write_scans("b", 3, 1, lambda row: row | {"patient": row["patient"][-1]})
    assert "002 = 2" in " ".join(sonoselect.check_data(padded, bare).notes)


@pytest.mark.parametrize("blank", ["", "N/A"])
def test_a_gap_among_patient_ids_is_refused_by_its_line(blank):
    manifest = write_scans(
        "a", 8, 0, lambda r: r | {"patient": blank} if "0a." in r["image"] else r
    )
    (problem,) = sonoselect.check_data(manifest, settings={"patients.one_per_scan": True}).problems
    assert "line 2" in problem.place
    assert "patient is empty" in problem.message


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, "needs a mask"),
        ({"protocol.folds": "scanner"}, "have no scanner"),
        ({"preprocess.pixel_size_mm": 0.1}, "pixel size is unknown"),
    ],
)
def test_checking_an_experiment_finds_what_would_stop_its_run(settings, cause):
    rows = read_rows(write_scans("a", 8, change=lambda row: row | {"pixel_size_mm": ""}))
    rows[0]["mask"] = ""
    file = write_experiment(data=[{"path": str(write_rows("a/scans.csv", rows))}])
    assert cause in " ".join(map(str, sonoselect.check_data(file, settings=settings).problems))


def test_no_result_replaces_an_input_even_when_overwriting():
    before = (manifest := write_scans("a", 4)).read_bytes()
    for command in (sonoselect.check_data, sonoselect.extract_features):
        with pytest.raises(SonoselectError, match="also an input"):
            command(manifest, out="a/scans.csv", overwrite=True)
    assert manifest.read_bytes() == before


def test_a_corrected_mark_round_a_lesion_is_not_filled_in():
    box = np.zeros((60, 60), np.uint8)
    box[10:50, 10:50], box[12:48, 12:48] = 255, 0
    Image.fromarray(box).save("box.png")
    raw = read_scan(sonoselect.Sample(name="a", image=box, marks=Path("box.png")))
    assert np.array_equal(raw.marks, box > 0)


def test_a_fold_that_leaves_nothing_to_train_on_is_refused():
    manifest = write_scans("a", 8, change=lambda row: row | {"scanner": row["image"][-5]})
    with pytest.raises(SonoselectError, match='fold "a", no benign scan is left'):
        sonoselect.run(experiment(protocol={"folds": "scanner"}), data=manifest)


def test_checking_an_experiment_runs_its_own_extractors():
    manifest = write_scans(
        "a", 8, change=lambda r: r | {"age": "old" if "0a." in r["image"] else 50}
    )
    file = write_experiment(
        data=[{"path": str(manifest)}],
        features={"columns": {"numbers": ["age"]}},
        classifiers={"age": {"use": "l1-logistic", "features": ["columns"]}},
        selectors={},
    )
    (problem,) = sonoselect.check_data(file).problems
    assert "age" in problem.message


def test_compared_runs_resample_the_patients_of_both():
    sonoselect.run(experiment(), data=write_scans("a", 20), out="pairs")
    singles = write_scans("b", 20, change=lambda row: row | {"patient": row["image"]})
    sonoselect.run(experiment(), data=singles, out="singles")
    first, second = (
        {(row.run, row.method): row.auc for row in sonoselect.compare(*order)}
        for order in (("pairs", "singles"), ("singles", "pairs"))
    )
    assert first == second
