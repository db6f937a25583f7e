"""Masks that are not one filled region: lines, boxes, specks and several findings."""

import itertools
from pathlib import Path

import cv2
import numpy as np
import pytest
from drawings import COLUMNS, LESION, OTHER, ROWS, SHAPE, dice, lesion_in, read_mask
from PIL import Image
from scipy.ndimage import binary_fill_holes
from studies import write_rows

import sonoselect
from sonoselect import Box, SonoselectError
from sonoselect.cohort.loading import Findings, load_samples
from sonoselect.config.study import load_data
from sonoselect.io.reading import read_scan

BOX = (ROWS >= 18) & (ROWS < 53) & (COLUMNS >= 16) & (COLUMNS < 75)


def arcs(spans, thickness):
    canvas = np.zeros(SHAPE, np.uint8)
    for start, end in spans:
        cv2.ellipse(canvas, (60, 48), (40, 28), 20, start, end, 255, thickness)
    return canvas


@pytest.mark.parametrize("thickness", [1, 2, 5, 15])
def test_a_closed_contour_of_any_thickness_means_its_inside(thickness):
    line = arcs([(0, 360)], thickness)
    assert np.array_equal(read_mask([line], SHAPE), binary_fill_holes(line))


@pytest.mark.parametrize("thickness", [1, 2, 4, 8])
@pytest.mark.parametrize(
    "spans",
    [
        [(0, 340)],
        [(0, 180)],
        [(0, 160), (180, 340)],
        [(start, start + 15) for start in range(0, 360, 36)],
        [(start, start + 1) for start in range(0, 360, 24)],
    ],
    ids=["gap", "half", "two arcs", "dashed", "dotted"],
)
def test_an_open_contour_is_refused_under_any_rule(spans, thickness):
    with pytest.raises(SonoselectError, match="open or dashed"):
        read_mask([arcs(spans, thickness)], SHAPE, several_findings="largest")


def test_a_straight_line_is_refused():
    line = cv2.line(np.zeros(SHAPE, np.uint8), (20, 30), (90, 50), 255, 2)
    with pytest.raises(SonoselectError, match="open or dashed"):
        read_mask([line], SHAPE)


@pytest.mark.parametrize("size", [(50, 30), (24, 16)])
@pytest.mark.parametrize("style", ["filled", "hollow", "thick", "smooth", "blurred", "jpeg"])
def test_a_box_is_known_at_any_angle(size, style):
    for degrees in (0, 3, 17, 30, 45, 72):
        corners = [np.rint(cv2.boxPoints(((60, 48), size, degrees))).astype(np.int32)]
        line_type = cv2.LINE_AA if style == "smooth" else cv2.LINE_8
        source = filled = cv2.fillPoly(np.zeros(SHAPE, np.uint8), corners, 255, line_type)
        if style in ("hollow", "thick"):
            source = cv2.polylines(0 * filled, corners, True, 255, 4 if style == "thick" else 1)
        elif style == "blurred":
            source = cv2.GaussianBlur(filled, (0, 0), 1)
        elif style == "jpeg":
            Image.fromarray(filled).save(source := Path("m.jpg"), quality=60)
        found = lesion_in([source])
        assert found.is_box, degrees
        assert dice(found.pixels, filled > 127) > 0.75


def test_no_rounded_or_spiculated_lesion_is_taken_for_a_box_or_a_line():
    rng = np.random.default_rng(0)
    for _ in range(300):
        turn = np.exp(1j * rng.uniform(0, np.pi))
        points = (COLUMNS - rng.uniform(60, 68) + 1j * (ROWS - rng.uniform(46, 50))) * turn
        points = points.real + 1j * points.imag * rng.uniform(1, 3)
        spikes = rng.choice([0, 0.1, 0.4]) * np.cos(rng.integers(5, 12) * np.angle(points))
        region = abs(points) < rng.uniform(14, 30) * (1 + spikes)
        assert dice(read_mask([region], SHAPE, several_findings="largest"), region) > 0.95


def test_no_small_ellipse_is_taken_for_a_box():
    for width in np.arange(3, 14, 0.5):
        for height, shift in itertools.product(np.arange(3, width + 0.1, 0.5), (0, 0.5)):
            region = np.hypot((ROWS - 40 - shift) / height, (COLUMNS - 40 - shift) / width) < 1
            is_rectangle = region[np.ix_(region.any(axis=1), region.any(axis=0))].mean() > 0.9
            assert is_rectangle or not lesion_in([region]).is_box, (width, height, shift)


def test_a_box_reaches_the_scan_as_a_box_unless_it_is_to_be_taken_as_drawn():
    image = np.zeros(SHAPE, np.uint8)
    for source in (BOX, Box(16, 18, 75, 53)):
        scan = read_scan(sonoselect.Sample(name="a", image=image, masks=(source,)))
        assert scan.mask is None
        assert np.array_equal(scan.given_box, BOX)
    assert np.array_equal(read_mask([BOX], SHAPE, masks_as_drawn=True), BOX)


def test_a_contour_counts_and_the_box_around_it_does_not():
    assert np.array_equal(read_mask([BOX, LESION], SHAPE), LESION)


def test_specks_are_dropped_and_holes_filled():
    untidy = LESION & (np.hypot(ROWS - 35, COLUMNS - 45) > 4)
    untidy[80:85, 100:105] = untidy[3, 120] = untidy[90, 5:8] = untidy[70, 70] = True
    assert np.array_equal(read_mask([untidy], SHAPE), LESION)
    assert np.array_equal(read_mask([untidy], SHAPE, keep_specks=True), untidy)


@pytest.mark.parametrize("sources", [[LESION | OTHER], [OTHER, LESION]], ids=["one", "two files"])
def test_several_findings_need_a_rule(sources):
    with pytest.raises(SonoselectError, match=r"2 separate findings.*several_findings"):
        read_mask(sources, SHAPE)
    assert np.array_equal(read_mask(sources, SHAPE, several_findings="largest"), LESION)
    assert np.array_equal(read_mask(sources, SHAPE, several_findings="central"), OTHER)


def test_two_boxes_that_overlap_do_not_make_a_contour():
    with pytest.raises(SonoselectError, match="2 separate findings"):
        lesion_in([BOX, np.roll(BOX, (20, 20), (0, 1))])


def test_the_parts_of_one_lesion_in_two_files_are_joined():
    assert np.array_equal(read_mask([LESION & (ROWS < 35), LESION & (ROWS >= 35)], SHAPE), LESION)


def test_all_extractors_measure_the_region_that_the_rule_chooses():
    speckle = np.random.default_rng(0).integers(0, 256, SHAPE, dtype=np.uint8)
    holed = LESION & (np.hypot(ROWS - 35, COLUMNS - 45) > 3)
    for name, pixels in {"a": speckle, "two": holed | OTHER, "one": LESION, "b": OTHER}.items():
        Image.fromarray(pixels).save(f"{name}.png")
    rows = [{"image": "a.png", "mask": f"{name}.png"} for name in ("two", "one", "b")]
    for rule, twin in (("largest", 1), ("central", 2)):
        table = sonoselect.extract_features(
            write_rows("m.csv", rows),
            use=["shape", "glcm"],
            settings={"data.0.several_findings": rule},
        )
        assert np.array_equal(table.values[0], table.values[twin])


@pytest.mark.parametrize("name", ["BrEaST", "Dataset_BUSI_with_GT", "BUS-UCLM"])
def test_real_contours_are_read_as_contours(real_data, name):
    samples, _ = load_samples(load_data([real_data / name], None, None, 1).data, Findings())
    for sample in [each for each in samples if each.label != "normal"][::4]:
        shape = Image.open(sample.masks[0]).size[::-1]
        assert read_mask(sample.masks, shape, **sample.reading.stated()).any()
