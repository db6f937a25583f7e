import pytest
from extractors.lesions import ellipse, speckled

from sonoselect_plugins.extractors.embedding import Embedding
from sonoselect_plugins.extractors.first_order import FirstOrder
from sonoselect_plugins.extractors.glcm import Glcm
from sonoselect_plugins.extractors.haralick import Haralick
from sonoselect_plugins.extractors.lbp import Lbp
from sonoselect_plugins.extractors.radiomics import Radiomics
from sonoselect_plugins.extractors.shape import Shape
from sonoselect_plugins.extractors.zernike import Zernike

RADIOMICS = Radiomics(
    regions=["lesion", "rim"], filters=["original", "wavelet", "log"], log_sigmas=[1.5]
)


@pytest.mark.parametrize(
    "extractor",
    [Shape(), Glcm(), FirstOrder(), Haralick(), Lbp(), Lbp(points=5), Zernike(), RADIOMICS],
    ids=lambda extractor: extractor.name,
)
def test_every_column_has_words_of_its_own(extractor):
    columns = extractor.extract(speckled(ellipse(9, 6)))
    descriptions = [extractor.describe(column) for column in columns]
    assert all(each.startswith("the ") and "_" not in each for each in descriptions)
    assert max(len(each.partition(" (")[0]) for each in descriptions) < 90
    assert extractor.describe("no_such_column") is None
    if extractor is not RADIOMICS:  # GLSZM and GLDZM have six features in common.
        assert len(set(descriptions)) == len(columns)


def test_the_words_follow_the_column():
    assert Glcm().describe("contrast_l16_d5_a90") == (
        "the contrast between nearby echoes (vertical, 5 pixels apart, 16 grey levels)"
    )
    assert RADIOMICS.describe("rim_wavelet_LH_szm_szhge") == (
        "the share of small, bright even patches around the lesion (in horizontal detail)"
    )
    assert "dark spots" in Lbp().describe("11111111")
    assert "no clinical name" in Embedding().describe("17")
