import os
from pathlib import Path

import cv2
import numpy as np
import pydicom
import pytest
from pydicom.data import get_testdata_file

from sonoselect_plugins.preprocessors.screen import scan_area

TOP, LEFT, HEIGHT, WIDTH = 90, 150, 300, 360


def tissue():
    speckle = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(HEIGHT, WIDTH)), (0, 0), 1.2)
    return np.uint8(np.clip(100 + 25 * speckle / speckle.std(), 0, 255))


def fading(scan):
    return np.uint8(scan * np.interp(np.arange(HEIGHT), (100, 200), (1, 0))[:, None])


def screenshot(scan, background=0):
    screen = np.full((480, 640), background, np.uint8)
    screen[:50] = 70
    screen[100:300, 590:606] = np.linspace(255, 0, 200)[:, None]
    screen[TOP : TOP + HEIGHT : 20, 525:532] = 255
    cv2.putText(screen, "GENERAL HOSPITAL  ID 0042  L12-5", (10, 32), 0, 0.7, 255, 2)
    cv2.putText(screen, "D1 1.24 cm   D2 0.80 cm", (LEFT, 430), 0, 0.7, 255, 2)
    for y in range(100, 300, 18):
        cv2.putText(screen, "GAIN 54", (10, y), 0, 0.55, 230, 2)
    screen[TOP : TOP + HEIGHT, LEFT : LEFT + WIDTH] = scan
    return screen


def edges(picture):
    rows, columns = scan_area(picture)
    return rows.start, rows.stop, columns.start, columns.stop


def near(*expected, within=2):
    return pytest.approx(expected or (TOP, TOP + HEIGHT, LEFT, LEFT + WIDTH), abs=within)


@pytest.mark.parametrize("background", [0, 16, 45, 255])
def test_the_screen_is_cropped_away(background):
    screen = screenshot(tissue(), background)
    assert edges(screen) == near()
    assert edges(np.dstack([screen] * 3)) == edges(screen)


def test_a_compressed_or_noisy_screenshot():
    screen = screenshot(tissue(), 16)
    assert edges(cv2.imdecode(cv2.imencode(".jpg", screen, [1, 70])[1], 0)) == near(within=8)
    noise = np.random.default_rng(0).normal(0, 1, screen.shape).round()
    assert edges(np.uint8(np.clip(screen + noise, 0, 255))) == near(within=8)


def test_two_views_side_by_side_are_both_kept():
    scan = tissue()
    scan[:, 170:190] = 0
    assert edges(screenshot(scan)) == near()


def test_a_scan_that_fades_out_is_kept_down_to_the_writing():
    top, bottom, left, right = edges(screenshot(fading(tissue())))
    assert (top, left, right) == near(TOP, LEFT, LEFT + WIDTH)
    assert TOP + HEIGHT <= bottom < 425


@pytest.mark.parametrize("dark", [np.s_[:0], np.s_[120:], np.s_[:, :100], np.s_[30:, 90:270]])
def test_a_cropped_scan_stays_whole_whatever_its_shadows(dark):
    scan = tissue()
    scan[dark] = 0
    assert edges(scan) == (0, HEIGHT, 0, WIDTH)


@pytest.mark.parametrize("shape", [(1, 1), (8, 8), (40, 900), (200, 200, 3)])
def test_a_blank_picture_stays_whole(shape):
    assert edges(np.zeros(shape, np.uint8)) == (0, shape[0], 0, shape[1])


def test_a_real_screen():
    picture = pydicom.dcmread(get_testdata_file("examples_rgb_color.dcm")).pixel_array
    assert edges(picture)[:2] == near(53, 169, within=4)


@pytest.mark.skipif(
    "SONOSELECT_TEST_DATA" not in os.environ, reason="SONOSELECT_TEST_DATA is unset"
)
@pytest.mark.parametrize(
    "pattern", ["BUSBRA/Images/*0-?.png", "BrEaST/*/case??1.png", "Dataset_BUSI*/m*/*).png"]
)
def test_public_scans_stay_whole(pattern):
    scans = [cv2.imread(str(p), 0) for p in Path(os.environ["SONOSELECT_TEST_DATA"]).glob(pattern)]
    assert min(scan[scan_area(scan)].size / scan.size for scan in scans) > 0.9
