"""What `data check` says of marks and shortcuts, and its sheet. All scans are synthetic."""

import re
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from studies import experiment, read_rows, synthetic, write_experiment, write_rows, write_scans

import sonoselect
from sonoselect.base.scores import weighted_auc


def check(path, **options):
    return sonoselect.check_data(path, jobs=1, **options)


def draw_on(path, draw):
    picture = np.array(Image.open(path).convert("RGB"))
    draw(picture)
    Image.fromarray(picture).save(path)


def caliper(x, y):
    return lambda picture: cv2.drawMarker(picture, (x, y), (255,) * 3, cv2.MARKER_CROSS, 14)


def word(text, x, y):
    return lambda picture: cv2.putText(picture, text, (x, y), 0, 0.6, (255,) * 3, 2)


@pytest.fixture
def marked():
    """Sixteen scans, with each kind of finding planted on a known few."""
    rows = read_rows(write_scans("a", 8))
    files = [Path("a", row["image"]) for row in rows]
    for index in (0, 1, 2):
        draw_on(files[index], caliper(78, 78))
    draw_on(files[3], caliper(20, 30))
    draw_on(files[4], word("LEFT", 10, 150))
    draw_on(files[5], lambda picture: cv2.circle(picture, (140, 140), 6, (220, 0, 0), cv2.FILLED))
    shutil.copy(files[6], files[8])  # Malignant and benign.
    shutil.copy(files[10], files[11])
    rows[2]["mask"] = ""
    files[14].write_text("no image")
    Image.new("L", (50, 40)).save(Path("a", rows[15]["mask"]))
    rows[9]["patient"] = "<img src=x onerror=alert(1)>"
    return write_rows("a/scans.csv", rows)


def test_synthetic_scans_have_no_marks_and_no_shortcuts():
    notes = check(write_experiment(patients=40)).notes
    assert [note for note in notes if "synthetic. Their results" not in note] == []


def test_marks_are_counted_and_what_is_unknown_is_never_zero(marked):
    notes = " ".join(check(marked, out="out.csv").notes)
    assert "calipers on 4, text on 1, colour on 1 of 15 scans" in notes
    assert "inside the lesion on 2 of the 13 that have a mask" in notes
    columns = ("area", "annotation", "calipers", "marked_lesion")
    cells = [tuple(row[key] for key in columns) for row in read_rows("out.csv")]
    assert cells[0] == (str(synthetic(8)[0].masks[0].sum()), "contour", "1", "1")
    assert cells[2] == ("0", "none", "1", "")
    assert cells[3][2:] == ("1", "0")
    assert cells[14] == ("", "", "", "")
    assert cells[15] == ("", "", "0", "")


def test_without_any_mask_no_count_of_marked_lesions_is_given(marked):
    rows = [row | {"mask": ""} for row in read_rows(marked)]
    notes = " ".join(check(write_rows(marked, rows)).notes)
    assert "unknown how many lie inside a lesion" in notes
    assert "inside the lesion on" not in notes


def test_a_word_in_one_place_on_every_frame_is_furniture_and_a_typed_one_is_text():
    rows = read_rows(manifest := write_scans("a", 6))
    for row in rows:
        draw_on(Path("a", row["image"]), word("HILL", 100, 152))
    draw_on(Path("a", rows[3]["image"]), word("LEFT", 8, 50))
    check(manifest, out="out.csv")
    found = read_rows("out.csv")
    assert [index for index, row in enumerate(found) if row["text"] == "1"] == [3]
    assert {row["furniture"] for row in found} == {"1"}


def test_a_corrected_mask_overrules_the_marks_that_were_found(marked):
    check(marked, marks="found")
    assert len(list(Path("found").glob("*.png"))) == 6
    Image.new("L", (160, 160)).save("found/s0p0000a.png")
    Image.fromarray(synthetic(8)[7].masks[0]).save("found/s0p0003b.png")
    notes = check(marked, settings={"preprocess.marks": "found"}, out="out.csv").notes
    assert [row["marked_lesion"] for row in read_rows("out.csv")[:8:7]] == ["0", "1"]
    assert "calipers on 3, text on 1, colour on 1, other marks on 1 of" in " ".join(notes)


def test_a_run_records_the_marks_of_each_sample():
    manifest = write_scans("a", 12)
    draw_on("a/s0p0002a.png", caliper(78, 78))
    record = sonoselect.run(experiment(selectors={}), data=manifest, jobs=1).record
    assert {s.name: s.marks for s in record.samples if s.marks != ()} == {"s0p0002a": ("calipers",)}


def test_the_filters_of_the_sheet_show_the_scans_that_the_csv_names(marked, page):
    check(marked, out="out.csv", sheet="sheet.html")
    rows = read_rows("out.csv")
    tab = page.context.browser.new_page(java_script_enabled=False)
    requests = []
    tab.on("request", lambda request: requests.append(request.url))
    tab.goto(address := Path("sheet.html").absolute().as_uri())

    def visible():
        return tab.locator(".scan:visible summary b").all_inner_texts()

    assert sorted(visible()) == sorted(row["sample"] for row in rows)
    assert visible()[:6] == [rows[index]["sample"] for index in (14, 15, 6, 8, 0, 1)]
    columns = ["problem", "labels_conflict", "marked_lesion", "copy_of", "left_out"]
    for column in (*columns, "calipers", "text", "colour"):
        found = [row for row in rows if row[column] not in ("", "0")]
        tab.check(f"[value={column}]")
        assert sorted(visible()) == sorted(row["sample"] for row in found) != []
        labels = [row["label"] for row in found]
        counts = tab.locator(".filters tr:has(:checked) td").all_inner_texts()[1:]
        assert list(map(int, counts)) == [len(found), *map(labels.count, ("benign", "malignant"))]

    tab.check("[value=copy_of]")
    frames = [each.locator("b").all_inner_texts() for each in tab.locator(".set:visible").all()]
    assert frames == [["s0p0003a", "s0p0004a"], ["s0p0005a", "s0p0005b"]]
    tab.check("[value=colour]")
    picture, path = tab.locator(".scan:visible summary img"), tab.get_by_text("s0p0002b.png")
    small = picture.bounding_box()["height"]
    assert not path.is_visible()
    picture.click()
    assert picture.bounding_box()["height"] > 2 * small
    assert path.inner_text() == str(Path("a/s0p0002b.png").absolute())
    picture.screenshot(path="shown.png")
    shown = np.array(Image.open("shown.png").convert("RGB")).astype(int)
    for colour in (220, 0, 0), (80, 255, 80):  # The Doppler colour itself, and the mask.
        assert (abs(shown - colour).max(axis=2) < 90).any()
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert "<img src=x" not in Path("sheet.html").read_text()


def test_a_long_sheet_keeps_the_pressing_scans_and_counts_all(marked, monkeypatch):
    monkeypatch.setattr("sonoselect.reporting.data_sheet.MOST_SCANS", 6)
    sheet = check(marked).sheet()
    assert sheet.count('<details class="scan') == 6
    assert "Only the 6 most pressing of the 16 scans" in sheet
    assert "Calipers</label></td><td>4</td>" in sheet


# A column that restates every label is refused, so these scans get the other class's cells.
EXCEPTIONS = ("s0p0000a.png", "s0p0002b.png")


def shortcuts_with(columns, use, patients=30):
    """`columns` gives the cells of a scan from whether it is malignant, and a random number."""
    rng = np.random.default_rng(0)

    def change(row):
        malignant = (row["label"] == "malignant") != (row["image"] in EXCEPTIONS)
        return row | {name: cell(malignant, rng.random()) for name, cell in columns.items()}

    file = write_experiment(
        data=[{"path": str(write_scans("a", patients, change=change))}],
        features={"columns": {"variables": list(use)}},
        classifiers={"clinical": {"use": "l1-logistic", "features": ["columns"]}},
        selectors={},
    )
    return check(file).shortcuts


def test_a_named_column_that_gives_the_label_away_is_a_shortcut():
    leaks = {
        "course": lambda malignant, luck: ["I", "II"][luck > 0.5] if malignant else "",
        "dose": lambda malignant, luck: f"{luck + 2 * malignant:.3f}",
        "gaps": lambda malignant, luck: f"{luck - 2 * malignant:.3f}" if luck > 0.35 else "NA",
        "nodes": lambda malignant, luck: round(1000 * luck) if malignant else "",
        "clinic": lambda malignant, luck: 2 if malignant else (1, 3)[luck > 0.5],
    }
    harmless = {
        "age": lambda malignant, luck: round(40 + 30 * luck + 8 * malignant) if luck > 0.1 else "",
        "side": lambda _, luck: ["left", "right"][luck > 0.5],
        "ticket": lambda _, luck: f"t{luck}",
    }
    unread = {"ward": lambda malignant, _: "AB"[malignant]}
    found = shortcuts_with(leaks | harmless | unread, use=leaks | harmless)
    assert sorted(re.search(r'column "(\w+)"', each)[1] for each in found) == sorted(leaks)
    assert all("tells malignant scans" in each for each in found)


def test_a_fact_that_tells_every_label_is_named_in_a_small_study_too():
    rows = read_rows(write_scans("a", 14))
    rows = [row | {"scanner": f"model {len(row['label'])}"} for row in rows]
    (found,) = check(write_rows("a/scans.csv", rows)).shortcuts
    assert "the scanner alone tells malignant scans with AUC 1.000" in found


def test_counts_and_shortcuts_are_in_the_words_of_the_data():
    def change(row):
        label = ("cyst", "IDC", "fibroadenoma")[min(int(row["patient"][-2:]) % 4, 2)]
        return row | {"label": label, "site": "north" if label == "cyst" else "south"}

    found = check(write_scans("a", 24, change=change), sheet="sheet.html")
    assert not found.problems
    counts = dict(zip(found.counts.header, found.counts.rows[0], strict=True))
    assert [counts[name] for name in ("cyst", "IDC", "fibroadenoma")] == ["12", "12", "24"]
    (shortcut,) = found.shortcuts
    assert "the site alone tells cyst scans" in shortcut
    assert "malignant" not in Path("sheet.html").read_text().lower()


def test_masks_for_one_class_only_are_a_shortcut():
    rows = read_rows(write_scans("a", 26))
    rows = [row | {"mask": ""} if row["label"] == "benign" else row for row in rows]
    (found,) = check(write_rows("a/scans.csv", rows)).shortcuts
    assert "the kind of annotation (contour, box or none) alone tells malignant" in found


def test_a_feature_just_past_the_limit_is_found_and_its_auc_is_that_of_all_scans():
    rng, rows, areas = np.random.default_rng(3), [], []
    for number in range(130):
        radius = 14 + rng.normal(3.2 * (number % 2))
        mask = np.hypot(*np.mgrid[-24:24, -24:24]) < radius
        Image.fromarray(mask).save(f"{number}m.png")
        Image.fromarray(rng.integers(0, 200, mask.shape, np.uint8)).save(f"{number}.png")
        rows.append({"image": f"{number}.png", "mask": f"{number}m.png", "label": number % 2})
        areas.append(mask.sum())
    by_area = weighted_auc(np.array(areas), np.arange(130) % 2 > 0, np.ones((1, 130)))[0]
    assert 0.98 < by_area < 0.995
    settings = {"patients": {"one_per_scan": True, "group_copies": False}}
    found = check(write_rows("m.csv", rows), settings=settings).shortcuts
    (of_masks,) = (each for each in found if "the masks give" in each)
    assert float(re.search(r"AUC ([\d.]+)\.", of_masks)[1]) == pytest.approx(by_area, abs=0.003)
