import csv
import os
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from sonoselect.cohort.duplicates import SIGNATURE_BYTES, find_duplicates, signature


def field(rng, shape, sigma):
    noise = cv2.GaussianBlur(rng.standard_normal(shape, np.float32), (0, 0), sigma)
    return noise / noise.std()


def tissue(seed, shape=(300, 360)):
    rng = np.random.default_rng(seed)
    return np.uint8(np.clip(110 + 25 * field(rng, shape, 6) + 20 * field(rng, shape, 1.5), 0, 255))


def phantom(seed, side, grain, speckle):
    """The same wavy layers and dark ellipse every time, under speckle of its own."""
    y, x = np.mgrid[:side, :side] / side
    layers = 110 + 40 * np.sign(np.sin(25 * y + np.sin(9 * x)))
    anatomy = layers * np.where(np.hypot((x - 0.5) / 0.2, (y - 0.45) / 0.12) < 1, 0.25, 1)
    noise = field(np.random.default_rng(seed), (side, side), grain)
    return np.uint8(np.clip(anatomy * (1 + speckle * noise), 0, 255))


def annotated(scan):
    scan = cv2.putText(scan.copy(), "LEFT BREAST 2H", (20, 270), 0, 0.9, 255, 2)
    return cv2.drawMarker(scan, (150, 100), 255, cv2.MARKER_CROSS, 18, 2)


def on_screen(scan):
    fan = cv2.fillPoly(
        np.zeros_like(scan), [np.array([[120, 0], [240, 0], [359, 299], [0, 299]])], 1
    )
    screen = np.pad(scan * fan, ((90, 60), (130, 130)))
    screen[:40] = 70
    for y in range(25, 450, 30):
        cv2.putText(screen, "GAIN 54 dB", (5, y), 0, 0.6, 255, 1)
        cv2.putText(screen, "12 MHz", (520, y), 0, 0.6, 255, 1)
    return screen


def duplicates(scans):
    return [(i, j) for i, j, _ in find_duplicates(np.stack([signature(scan) for scan in scans]))]


EDITS = {
    "exact": lambda scan: scan,
    "recropped": lambda scan: scan[30:280, 60:],
    "halved": lambda scan: cv2.resize(scan, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
    "stretched": lambda scan: cv2.resize(scan, (224, 400)),
    "annotated": annotated,
    "recompressed": lambda scan: cv2.imdecode(cv2.imencode(".jpg", scan, [1, 25])[1], 0),
    "gain": lambda scan: np.uint8(255 * (scan / 255) ** 0.5),
    "all": lambda scan: cv2.resize(annotated(scan // 2)[10:, 25:-20], None, fx=1.4, fy=1.4),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_duplicate_is_found_among_other_scans(edit):
    scans = [tissue(seed) for seed in range(6)]
    assert duplicates([*scans, EDITS[edit](scans[2])]) == [(2, 6)]


def test_exact_duplicates_score_one_and_each_pairs_with_a_near_duplicate():
    scan = tissue(0)
    found = find_duplicates(np.stack([signature(s) for s in (scan, scan[20:, 20:], scan)]))
    assert [pair[:2] for pair in found] == [(0, 1), (0, 2), (1, 2)]
    assert found[0][2] == found[2][2] < found[1][2] == 1


def test_row_order_does_not_matter():
    scans = [tissue(seed)[shift:, shift:] for seed in range(2) for shift in range(0, 60, 5)]
    order = np.random.default_rng(0).permutation(len(scans))
    shuffled = {tuple(sorted(order[list(pair)])) for pair in duplicates([scans[k] for k in order])}
    assert shuffled == set(duplicates(scans))
    assert len(shuffled) >= len(scans) - 2


def test_a_shared_screen_is_not_a_duplicate_but_a_shared_scan_is():
    screens = [on_screen(annotated(tissue(seed))) for seed in range(12)]
    assert duplicates([*screens, on_screen(tissue(3))]) == [(3, 12)]


@pytest.mark.parametrize("kind", [(64, 1, 0.25), (96, 2, 0.1), (256, 1, 0.1), (400, 0.5, 0.25)])
def test_the_same_anatomy_under_other_speckle_is_not_a_duplicate(kind):
    assert duplicates([phantom(seed, *kind) for seed in range(15)]) == []


@pytest.mark.parametrize("shape", [(1, 1), (8, 8), (2, 500), (200, 200)])
def test_noise_and_blank_pictures_match_nothing(shape):
    rng = np.random.default_rng(0)
    noise = [rng.integers(0, 256, shape, dtype=np.uint8) for _ in range(20)]
    blank = [np.full(shape, shade, np.uint8) for shade in (0, 0, 128, 128, 255)]
    assert signature(noise[0]).shape == (SIGNATURE_BYTES,)
    assert duplicates(noise + blank) == []


def test_no_scans_and_one_scan():
    assert find_duplicates(np.empty((0, SIGNATURE_BYTES), np.uint8)) == []
    assert duplicates([tissue(0)]) == []


@pytest.mark.skipif(
    "SONOSELECT_TEST_DATA" not in os.environ, reason="SONOSELECT_TEST_DATA is unset"
)
def test_the_listed_duplicates_of_busi_are_found():
    folder = Path(os.environ["SONOSELECT_TEST_DATA"])
    with (folder / "busi_comment_list.csv").open(encoding="utf-8-sig") as file:
        rows = [row["Filename"][1:-1].split("&") for row in csv.DictReader(file, delimiter=";")]
    paths = sorted(folder.glob("Dataset_BUSI_with_GT/*/*).png"))
    edges = np.array(duplicates(cv2.imread(str(path), 0) for path in paths)).T
    graph = coo_array((np.ones(edges.shape[1]), edges), shape=(len(paths), len(paths)))
    group = dict(zip((path.stem for path in paths), connected_components(graph)[1], strict=True))
    found = {frozenset(p) for p in combinations(group, 2) if group[p[0]] == group[p[1]]}
    listed = {frozenset(pair) for row in rows for pair in combinations(row, 2)}
    assert len(found & listed) >= 0.75 * len(listed)
    assert len(found & listed) >= 0.9 * len(found)
