import math

import mahotas
import numpy as np
import pytest
from extractors.lesions import DEGENERATE, blob, ellipse, speckled
from mahotas.features.lbp import lbp_transform
from pydantic import ValidationError
from scipy import stats

from sonoselect import Scan
from sonoselect_plugins.extractors.embedding import Embedding
from sonoselect_plugins.extractors.first_order import FirstOrder
from sonoselect_plugins.extractors.glcm import quantise
from sonoselect_plugins.extractors.haralick import Haralick
from sonoselect_plugins.extractors.lbp import Lbp
from sonoselect_plugins.extractors.zernike import Zernike
from sonoselect_plugins.networks.frozen import Activations

COUNTS = {Haralick(): 13, Lbp(): 36, Zernike(): 23, FirstOrder(): 13}
each_extractor = pytest.mark.parametrize("extractor", COUNTS, ids=lambda each: each.name)


def flat(mask, grey=90):
    return Scan(np.full(mask.shape, grey, np.uint8), mask)


@each_extractor
@pytest.mark.filterwarnings("error")
def test_any_lesion_gives_the_same_names_and_finite_values(extractor):
    names = list(extractor.extract(speckled(ellipse(9, 6))))
    assert len(names) == COUNTS[extractor]
    for seed, mask in enumerate([*DEGENERATE.values(), *map(blob, range(30))]):
        for scan in (speckled(mask, seed), flat(mask, 0), flat(mask, 255)):
            features = extractor.extract(scan)
            assert list(features) == names
            assert np.isfinite(list(features.values())).all(), seed


@each_extractor
def test_moving_a_lesion_changes_nothing(extractor):
    scan = speckled(ellipse(14, 9, 20))
    moved = Scan(np.pad(scan.image, (11, 4)), np.pad(scan.mask, (11, 4)))
    assert extractor.extract(moved) == extractor.extract(scan)


@pytest.mark.parametrize("distance", [1, 3])
def test_haralick_is_that_of_mahotas_within_the_mask(distance):
    scan = speckled(ellipse(20, 12, 30))
    theirs = mahotas.features.haralick(
        quantise(scan.image, scan.mask, 32),
        ignore_zeros=True,
        return_mean=True,
        use_x_minus_y_variance=True,
        distance=distance,
    )
    assert list(Haralick(distance=distance).extract(scan).values()) == pytest.approx(theirs)


def test_haralick_of_one_row_uses_the_one_direction_that_has_pairs():
    image = np.array([[0, 255] * 4], np.uint8)
    features = Haralick(levels=2).extract(Scan(image, image >= 0))
    expected = {"contrast": 1, "correlation": -1, "energy": 0.5, "entropy": 1, "sum_average": 3}
    assert {name: features[name] for name in expected} == pytest.approx(expected)


def test_haralick_of_a_lesion_with_no_pair_is_that_of_a_flat_one():
    features = Haralick().extract(speckled(DEGENERATE["far specks"]))
    assert features == Haralick().extract(flat(ellipse(5, 5)))
    assert (features["energy"], features["contrast"], features["correlation"]) == (1, 0, 1)


def test_lbp_counts_the_patterns_of_mahotas_within_the_mask():
    scan = speckled(np.pad(ellipse(20, 12, 30), 2))
    codes = lbp_transform(scan.image, 2, 8)[scan.mask]
    features = Lbp().extract(scan)
    assert sum(features.values()) == pytest.approx(1)
    for name, share in features.items():
        assert share == pytest.approx(np.mean(codes == int(name, 2)), abs=0.005), name


def test_lbp_of_a_dark_spot_by_hand():
    image = np.full((9, 9), 200, np.uint8)
    image[4, 4] = 10
    assert Lbp().extract(Scan(image, image == 10))["11111111"] == 1


@pytest.mark.parametrize(("radius", "points"), [(1, 8), (2, 8), (3, 12), (5, 7)])
def test_lbp_of_a_flat_lesion_has_no_brighter_neighbour(radius, points):
    lbp = Lbp(radius=radius, points=points)
    for grey in range(0, 256, 3):
        assert lbp.extract(flat(DEGENERATE["whole frame"], grey))["0" * points] == 1, grey


def test_zernike_ignores_size_and_turn_but_not_form():
    def moments(mask):
        return Zernike().extract(flat(mask))

    assert max(moments(ellipse(60, 60)).values()) < 0.06
    assert moments(ellipse(90, 45, 35)) == pytest.approx(moments(ellipse(60, 30)), abs=0.02)
    # Over an ellipse in the unit disc, the mean of x^2 - y^2 is (1 - (b / a)^2) / 4.
    assert moments(ellipse(90, 45))["n2_m2"] == pytest.approx(3 / math.pi * 0.75 / 4, rel=0.02)


def test_first_order_is_that_of_scipy():
    scan = speckled(ellipse(20, 12), 3)
    greys = scan.image[scan.mask].astype(float)
    shares = np.unique(greys, return_counts=True)[1] / len(greys)
    expected = [
        *(greys.mean(), greys.std(), stats.skew(greys), stats.kurtosis(greys)),
        *np.percentile(greys, [0, 10, 25, 50, 75, 90, 100]),
        *(stats.entropy(shares, base=2), np.sum(shares**2)),
    ]
    assert list(FirstOrder().extract(scan).values()) == pytest.approx(expected)


def test_first_order_of_a_flat_lesion():
    features = FirstOrder().extract(flat(ellipse(5, 4), 90))
    assert list(features.values()) == [90, 0, 0, 0, *[90] * 7, 0, 1]


def test_embedding_asks_for_the_pooled_middle_stages(monkeypatch):
    monkeypatch.setattr(Activations, "extract_batch", lambda self, scans: [self] * len(scans))
    asked = Embedding(size=64).extract(flat(ellipse(5, 4)))
    assert (asked.network, asked.pooled, asked.size) == ("efficientnetv2m", True, 64)
    assert asked.stages == ["stage4", "stage5", "stage6"]
    assert Embedding(network="vgg16").stages == ["stage4", "last"]
    assert Embedding().needs_mask()
    assert not Embedding(region="whole").needs_mask()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"network": "vgg16", "stages": ["stage6"]}, 'no stage "stage6". Did you mean "stage4"'),
        ({"network": "resnet"}, "efficientnetv2m"),
    ],
)
def test_embedding_refuses_what_the_network_lacks(options, message):
    with pytest.raises(ValidationError, match=message):
        Embedding(**options)
