"""The extractor against scatterers whose properties are known."""

from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError
from sonoselect_backscatter import Backscatter, simulate
from sonoselect_backscatter.oasbud import LINE_MM, SAMPLE_MM, SAMPLING_MHZ, b_mode, square_mask
from sonoselect_backscatter.simulate import TISSUE, Medium

from sonoselect import Scan, SonoselectError

# As the README states them.
TOLERANCES = {"slope": 0.4, "intercept": 2.5, "midband": 1.0, "coefficient": 1.0}
M_TOLERANCE = 0.15


@pytest.fixture(scope="module")
def phantom(tmp_path_factory):
    path = tmp_path_factory.mktemp("phantom") / "phantom.npz"
    simulate.phantom(np.random.default_rng(100)).write(path)
    return path


def scan_of(lesion, tissue=TISSUE, seed=0):
    rng = np.random.default_rng(seed)
    mask = simulate.contour(5, 0.05, rng)
    rf = simulate.echoes(mask, lesion, tissue, rng)
    extras = {"rf": rf, "sampling_mhz": SAMPLING_MHZ, "sample_mm": SAMPLE_MM, "line_mm": LINE_MM}
    return Scan(b_mode(rf), square_mask(mask), LINE_MM, extras)


def truth(lesion):
    frequency = np.linspace(4, 9, 201)
    known = lesion.backscatter(frequency)
    slope, intercept = np.polyfit(frequency, 10 * np.log10(known), 1)
    return {
        "slope": slope,
        "intercept": intercept,
        "midband": intercept + 6.5 * slope,
        "coefficient": 10 * np.log10(known.mean()),
    }


@pytest.mark.parametrize(
    ("lesion", "tissue"),
    [
        (Medium(3e-4, 20), TISSUE),
        (Medium(1e-3, 65), TISSUE),
        (Medium(1e-2, 45, density=0.05), TISSUE),
        (Medium(5e-4, 30, attenuation=1.5), Medium(3e-3, 40, attenuation=0.3)),
        (Medium(5e-4, 50, attenuation=0.2), Medium(3e-3, 40, attenuation=1.2)),
    ],
)
@pytest.mark.parametrize("seed", [0, 1])
def test_spectral_parameters_are_recovered(phantom, lesion, tissue, seed):
    features = Backscatter(
        phantom=phantom,
        lesion_attenuation=lesion.attenuation,
        tissue_attenuation=tissue.attenuation,
    ).extract(scan_of(lesion, tissue, seed))
    for name, value in truth(lesion).items():
        assert features[name] == pytest.approx(value, abs=TOLERANCES[name]), name


def test_without_compensation_they_are_not(phantom):
    lesion = Medium(1e-3, 30)
    as_phantom = Backscatter(phantom=phantom, lesion_attenuation=0.5, tissue_attenuation=0.5)
    error = as_phantom.extract(scan_of(lesion))["midband"] - truth(lesion)["midband"]
    # 0.3 dB/(cm MHz) too little, over about 1 cm and back, at 6.5 MHz.
    assert error == pytest.approx(-3.9, abs=1)


@pytest.mark.parametrize("seed", range(3))
def test_fully_developed_speckle_has_m_near_one(phantom, seed):
    lesion = replace(TISSUE, strength=TISSUE.strength / 10)
    features = Backscatter(phantom=phantom).extract(scan_of(lesion, seed=seed))
    assert features["nakagami_m_inside"] == pytest.approx(1, abs=M_TOLERANCE)
    assert features["nakagami_m_rim"] == pytest.approx(1, abs=M_TOLERANCE)
    contrast = features["nakagami_omega_inside"] - features["nakagami_omega_rim"]
    assert contrast == pytest.approx(-10, abs=1)


def test_sparse_scatterers_lower_m_only_where_they_are(phantom):
    extractor, sparse = Backscatter(phantom=phantom), Medium(1e-3, 40, density=0.03)
    inside = extractor.extract(scan_of(sparse))
    around = extractor.extract(scan_of(TISSUE, tissue=sparse))
    assert max(inside["nakagami_m_inside"], around["nakagami_m_rim"]) < 0.5
    assert min(inside["nakagami_m_rim"], around["nakagami_m_inside"]) > 1 - M_TOLERANCE


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("box", [np.s_[0, 0], np.s_[-1, -1], np.s_[100, :], np.s_[:, :]])
def test_degenerate_lesions_and_silence_give_finite_values(phantom, box):
    scan = scan_of(TISSUE)
    mask = np.zeros(scan.image.shape, bool)
    mask[box] = True
    silent = {**scan.extras, "rf": 0 * scan.extras["rf"]}
    scans = [replace(scan, mask=mask), replace(scan, mask=mask, extras=silent)]
    for features in Backscatter(phantom=phantom).extract_batch(scans):
        assert np.isfinite(list(features.values())).all()


def test_scans_that_it_cannot_measure_are_refused(phantom):
    scan = scan_of(TISSUE)
    spoiled = {
        "no RF data": replace(scan, extras={}),
        "same rate": replace(scan, extras={**scan.extras, "sampling_mhz": 20}),
        "preprocess.square": replace(scan, image=scan.image[:, :258], mask=scan.mask[:, :258]),
    }
    for message, each in spoiled.items():
        with pytest.raises(SonoselectError, match=message):
            Backscatter(phantom=phantom).extract(each)


def test_a_wrong_phantom_or_band_is_refused_before_any_work(phantom, tmp_path):
    np.savez(tmp_path / "bare.npz", rf=np.zeros((200, 4)))
    (tmp_path / "text.npz").write_text("0.5 dB")
    for name in ("bare.npz", "text.npz"):
        with pytest.raises(ValidationError, match="is not a phantom"):
            Backscatter(phantom=tmp_path / name)
    with pytest.raises(ValidationError, match="phantom's 1 to 15 MHz"):
        Backscatter(phantom=phantom, band_mhz=(4, 18))
