import csv
import os
from pathlib import Path

import cv2
import numpy as np
import pytest

from sonoselect_plugins.loaders.synthetic import simulate
from sonoselect_plugins.preprocessors.mark_kinds import sort_marks
from sonoselect_plugins.preprocessors.marks import fill_marks, find_marks

SHAPE = (300, 360)
needs_data = pytest.mark.skipif(
    "SONOSELECT_TEST_DATA" not in os.environ, reason="SONOSELECT_TEST_DATA is unset"
)


def tissue(seed=0, level=90):
    noise = np.random.default_rng(seed).standard_normal(SHAPE)
    speckle = cv2.GaussianBlur(noise, (0, 0), sigmaX=2.5, sigmaY=1)
    return np.uint8(np.clip(level * (1 + 0.2 * speckle / speckle.std()), 0, 255))


def burn(scan, ink, shade=230):
    return np.where(ink > 0, shade, scan).astype(np.uint8)


def blank():
    return np.zeros(SHAPE, np.uint8)


@pytest.mark.parametrize("marker", [cv2.MARKER_CROSS, cv2.MARKER_TILTED_CROSS])
@pytest.mark.parametrize(("size", "thickness"), [(10, 1), (16, 2), (24, 2)])
@pytest.mark.parametrize("shade", [180, 255])
def test_crosses_are_covered_and_little_else(marker, size, thickness, shade):
    ink = blank()
    for place in (80, 100), (250, 170):
        cv2.drawMarker(ink, place, 1, marker, size, thickness)
    marks = find_marks(burn(tissue(), ink, shade))
    assert marks.calipers.any()
    assert not marks.text.any()
    assert marks.pixels[ink > 0].all()
    assert marks.pixels.mean() < 0.02


def test_dots_between_crosses_are_covered():
    ink = blank()
    for place in (60, 100), (260, 180):
        cv2.drawMarker(ink, place, 1, cv2.MARKER_CROSS, 16, 2)
    for x, y in np.linspace((60, 100), (260, 180), 36).astype(int):
        ink[y : y + 2, x : x + 2] = 1
    assert find_marks(burn(tissue(), ink)).pixels[ink > 0].all()


@pytest.mark.parametrize("shade", [10, 220])
def test_a_light_or_dark_star_is_a_caliper(shade):
    ink = cv2.drawMarker(blank(), (100, 100), 1, cv2.MARKER_STAR, 10, 1)
    marks = find_marks(burn(tissue(), ink, shade))
    assert marks.calipers[ink > 0].all()


@pytest.mark.parametrize("words", ["LEFT BREAST", "RT AXILLA", "left 10 o'clock"])
def test_words_are_text_even_with_a_cross_among_their_letters(words):
    ink = cv2.putText(blank(), words, (40, 250), cv2.FONT_HERSHEY_SIMPLEX, 0.7, 255, 2) > 127
    marks = find_marks(burn(tissue(), ink))
    assert marks.text[ink].mean() > 0.9
    assert not marks.calipers.any()


@pytest.mark.parametrize("level", [30, 90, 220])
def test_tissue_and_calcifications_are_not_marks(level):
    for seed in range(5):
        scan = cv2.circle(tissue(seed, level), (100, 100), 2, 255, cv2.FILLED)
        cv2.line(scan, (0, 40), (359, 60), 255, 3)
        assert not find_marks(cv2.GaussianBlur(scan, (0, 0), 0.7)).pixels.any()


@pytest.mark.parametrize("tint", [(1, 1, 1), (0.75, 0.85, 1), (1, 0.8, 0.5)])
def test_doppler_is_colour_but_a_tint_is_not(tint):
    picture = np.uint8(tissue(level=140)[..., None] * np.array(tint))
    assert not find_marks(picture).pixels.any()
    flow = blank() > 0
    flow[100:120, 100:160] = True
    picture[100:120, 100:130], picture[100:120, 130:160] = (220, 20, 10), (10, 40, 230)
    np.testing.assert_array_equal(find_marks(picture).colour, flow)


@pytest.mark.parametrize("shape", [(1, 1), (8, 8), (3, 200), (11, 11, 3), (200, 200)])
def test_tiny_flat_and_noisy_pictures(shape):
    assert not find_marks(np.full(shape, 255, np.uint8)).pixels.any()
    noise = np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)
    assert find_marks(noise).pixels.shape == shape[:2]


def test_filling_restores_a_ramp_and_changes_nothing_else():
    ramp = np.uint8(np.broadcast_to(np.linspace(40, 160, SHAPE[1]), SHAPE))
    pixels = cv2.drawMarker(blank(), (100, 100), 1, cv2.MARKER_CROSS, 20, 3) > 0
    pixels[:4, :30] = True
    marked = burn(ramp, pixels, 255)
    filled = fill_marks(marked, pixels)
    assert abs(filled.astype(int) - ramp).max() <= 4
    np.testing.assert_array_equal(filled[~pixels], ramp[~pixels])
    assert (marked[pixels] == 255).all()


@pytest.mark.parametrize("marked", [False, True])
def test_nothing_to_fill_or_nothing_to_fill_from(marked):
    np.testing.assert_array_equal(fill_marks(tissue(), np.full(SHAPE, marked)), tissue())


def kinds(picture):
    return {kind for kind, found in sort_marks(picture, find_marks(picture)).items() if found.any()}


def tinted(seed=0):
    return np.uint8(tissue(seed, 120)[..., None] * np.array((0.88, 0.92, 1)))


@pytest.mark.parametrize("zoom", [1, 2])
def test_raw_speckle_has_no_marks(zoom):
    rng = np.random.default_rng(7)
    for number in range(40):
        scan = cv2.resize(simulate(number % 2 > 0, rng)[0], None, fx=zoom, fy=zoom)
        assert not find_marks(scan).pixels.any()


def test_white_marks_on_raw_speckle_are_found():
    rng = np.random.default_rng(8)
    for _ in range(5):
        scan = simulate(False, rng)[0]
        assert kinds(cv2.drawMarker(scan.copy(), (70, 40), 255, cv2.MARKER_CROSS, 14)) == {
            "calipers"
        }
        assert kinds(cv2.putText(scan, "LEFT", (20, 140), 0, 0.7, 255, 2)) == {"text"}


@pytest.mark.parametrize("marker", [cv2.MARKER_CROSS, cv2.MARKER_TILTED_CROSS])
@pytest.mark.parametrize(("size", "opening"), [(8, 0), (14, 1), (24, 3)])
@pytest.mark.parametrize("colour", [(240, 240, 80), (0, 160, 0), (0, 255, 255)])
def test_coloured_calipers_are_calipers_even_with_an_open_middle(marker, size, opening, colour):
    ink = blank()
    for x, y in (80, 100), (250, 170):
        cv2.drawMarker(ink, (x, y), 1, marker, size)
        ink[y - opening : y + opening + 1, x - opening : x + opening + 1] = opening == 0
    for x, y in np.linspace((80, 100), (250, 170), 24).astype(int)[2:-2]:
        ink[y, x] = 1
    picture = tinted()
    picture[ink > 0] = colour
    assert kinds(picture) == {"calipers"}
    assert kinds(cv2.circle(picture, (150, 220), 9, (200, 10, 10), cv2.FILLED)) == {
        "calipers",
        "colour",
    }


def test_a_coloured_word_with_a_cross_among_its_letters_is_text():
    ink = cv2.putText(blank(), "RT AXILLA", (40, 250), cv2.FONT_HERSHEY_SIMPLEX, 0.7, 255, 2) > 127
    picture = tinted()
    picture[ink] = 255, 255, 0
    assert kinds(picture) == {"text"}


@pytest.mark.parametrize("background", [tinted(), np.dstack([tissue()] * 3)], ids=["tint", "grey"])
def test_a_logo_a_body_marker_and_a_tick_are_furniture(background):
    picture = cv2.putText(background.copy(), "GE", (120, 22), 0, 0.6, (250, 200, 20), 2)
    picture[230:, 290:] = 135, 130, 165
    cv2.line(picture, (305, 280), (330, 255), (140, 240, 140), 4)
    picture[140:153, 355] = 70, 130, 200
    assert kinds(picture) == {"furniture"}


def kinds_in_file(path):
    return kinds(cv2.cvtColor(cv2.imread(str(path)), cv2.COLOR_BGR2RGB))


def has_calipers(path):
    return "calipers" in kinds_in_file(path)


def test_the_marks_of_bus_uclm_are_those_that_its_table_flags(real_data):
    with (real_data / "BUS-UCLM/INFO.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file, delimiter=";"))[:60]
    found = [kinds_in_file(real_data / "BUS-UCLM/images" / row["Image"]) for row in rows]
    flagged = np.array([row["Marks"] == "Yes" for row in rows])
    marked = np.array([bool(each - {"furniture"}) for each in found])
    assert marked[flagged].mean() >= 0.9
    assert flagged[marked].mean() >= 0.9
    assert sum("calipers" in each for each in found) >= flagged.sum() / 3
    assert np.mean(["text" in each for each in found]) < 0.05


@needs_data
def test_the_listed_measurements_of_busi_are_found():
    folder = Path(os.environ["SONOSELECT_TEST_DATA"])
    paths = {path.stem: path for path in folder.glob("Dataset_BUSI_with_GT/*/*).png")}
    with (folder / "busi_comment_list.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file, delimiter=";"))
    listed = np.array(["measurement" in row["Annotation"] for row in rows])
    found = np.array(
        [any(has_calipers(paths[n]) for n in row["Filename"][1:-1].split("&")) for row in rows]
    )
    assert found[listed].mean() >= 0.9
    assert listed[found].mean() >= 0.9


@needs_data
def test_the_unmarked_scans_of_breast_have_no_calipers():
    paths = sorted(Path(os.environ["SONOSELECT_TEST_DATA"]).glob("BrEaST/*/case???.png"))[::2]
    assert np.mean([has_calipers(path) for path in paths]) < 0.05
