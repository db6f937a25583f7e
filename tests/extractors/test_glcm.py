import numpy as np
import pytest
from extractors.lesions import DEGENERATE, blob, ellipse, speckled
from mahotas.features import texture
from pydantic import ValidationError
from skimage.feature import graycomatrix, graycoprops

from sonoselect import Scan
from sonoselect_plugins.extractors.glcm import Glcm, count_pairs, quantise

ANGLES = {0: (0, 1), 45: (-1, 1), 90: (-1, 0), 135: (-1, -1)}
FLAT = {
    "contrast": 0,
    "correlation": 1,
    "energy": 1,
    "variance": 0,
    "max_probability": 1,
    "autocorrelation": 1,
    "homogeneity": 1,
}


def brute_force(scan, levels, y, x):
    """The statistics as averages over a list of pairs, with no matrix."""
    grey = {(r, c): int(scan.image[r, c]) for r, c in np.argwhere(scan.mask).tolist()}
    low, high = min(grey.values()), max(grey.values())
    level = {place: (v - low) * levels // (high - low + 1) + 1 for place, v in grey.items()}
    pairs = [(level[r, c], level[r + y, c + x]) for r, c in level if (r + y, c + x) in level]
    if not pairs:
        return FLAT
    i, j = np.transpose(pairs)
    p = np.unique(i * 1000 + j, return_counts=True)[1] / len(pairs)
    return {
        "contrast": np.mean((i - j) ** 2),
        "correlation": np.corrcoef(i, j)[0, 1] if i.std() and j.std() else 1,
        "energy": np.sum(p**2),
        "variance": i.var(),
        "max_probability": p.max(),
        "autocorrelation": np.mean(i * j),
        "homogeneity": np.mean(1 / (1 + abs(i - j))),
    }


def expected(scan, levels=(4, 16), distances=(1, 5)):
    return {
        f"{name}_l{count}_d{d}_a{angle}": value
        for count in levels
        for d in distances
        for angle, (y, x) in ANGLES.items()
        for name, value in brute_force(scan, count, d * y, d * x).items()
    }


def test_the_defaults_give_112_features_equal_to_brute_force():
    for seed, mask in enumerate([*map(blob, range(25)), *DEGENERATE.values()]):
        features = Glcm().extract(scan := speckled(mask, seed))
        assert len(features) == 112
        assert features == pytest.approx(expected(scan), abs=1e-9), seed


@pytest.mark.parametrize("levels", [[2], [3, 7], [12, 4, 6, 2], [255, 5]])
def test_other_levels_and_distances_equal_brute_force(levels):
    scan = Scan(np.random.default_rng(0).integers(0, 256, (25, 25), np.uint8), ellipse(9, 6, 30))
    features = Glcm(levels=levels, distances=[3, 2, 40]).extract(scan)
    assert features == pytest.approx(expected(scan, levels, [3, 2, 40]), abs=1e-8)


def test_stripes_by_hand():
    image = np.tile(np.array([10, 200], np.uint8), (4, 2))
    features = Glcm(levels=[4], distances=[1]).extract(Scan(image, image > 0))
    # Across the stripes, (1, 4) twice and (4, 1) once in each row.
    across = [9, -1, 5 / 9, 2, 2 / 3, 4, 1 / 4]
    along = [0, 1, 1 / 2, 9 / 4, 1 / 2, 17 / 2, 1]
    assert [features[f"{name}_l4_d1_a0"] for name in FLAT] == pytest.approx(across)
    assert [features[f"{name}_l4_d1_a90"] for name in FLAT] == pytest.approx(along)


def test_45_degrees_points_up_and_right():
    rows, columns = np.indices((20, 20))
    image = ((rows + columns) % 4 * 60).astype(np.uint8)
    features = Glcm().extract(Scan(image, rows >= 0))
    assert features["contrast_l4_d1_a45"] == pytest.approx(0, abs=1e-12)
    assert features["contrast_l4_d1_a135"] == pytest.approx(4)


@pytest.mark.parametrize("distance", [1, 5])
def test_counts_are_those_of_mahotas(distance):
    scan = speckled(ellipse(20, 12, 30))
    levels = quantise(scan.image, scan.mask, 16)
    ours = count_pairs(levels, 16, [(distance * y, distance * x) for y, x in ANGLES.values()])
    for counts, direction in zip(ours, (0, 3, 2, 1), strict=True):
        theirs = texture.cooccurence(levels, direction, symmetric=False, distance=distance)[1:, 1:]
        assert np.array_equal(counts, theirs.T if direction else theirs)


def test_the_box_agrees_with_scikit_image():
    scan = speckled(ellipse(20, 12, 30))
    features = Glcm(levels=[16], region="box").extract(scan)
    box = scan.image[scan.box()].astype(int)
    levels = (box - box.min()) * 16 // (np.ptp(box) + 1)
    for d in (1, 5):
        for angle, (y, x) in ANGLES.items():
            matrix = graycomatrix(levels, [d * np.hypot(y, x)], [-np.radians(angle)], 16)
            for ours in ("contrast", "correlation", "variance", "energy"):
                theirs = graycoprops(matrix, "ASM" if ours == "energy" else ours).item()
                assert features[f"{ours}_l16_d{d}_a{angle}"] == pytest.approx(theirs)


def test_position_brightness_and_surroundings_change_nothing():
    for seed in range(50):
        scan = speckled(blob(seed), seed)
        image = np.where(scan.mask, scan.image - scan.image.min(), 255).astype(np.uint8)
        moved = Scan(np.pad(image, (3, 1)), np.pad(scan.mask, (3, 1)))
        assert Glcm().extract(moved) == Glcm().extract(scan), seed


@pytest.mark.parametrize("grey", [0, 77, 255])
def test_a_flat_lesion(grey):
    mask = ellipse(10, 8)
    features = Glcm().extract(Scan(np.full(mask.shape, grey, np.uint8), mask))
    assert list(features.values()) == list(FLAT.values()) * 16


@pytest.mark.parametrize("options", [{"levels": [4, 4]}, {"distances": [1, 5, 1]}, {"levels": [1]}])
def test_useless_options_are_refused(options):
    with pytest.raises(ValidationError):
        Glcm(**options)


def test_no_value_depends_on_the_rest_of_the_batch():
    scans = [speckled(blob(seed), seed) for seed in range(40)]
    assert Glcm().extract_batch(scans) == [Glcm().extract(scan) for scan in scans]
