import math

import numpy as np
import pytest
import pywt
from extractors.lesions import DEGENERATE, blob, ellipse, speckled
from pydantic import ValidationError
from scipy import ndimage, spatial, stats
from skimage import measure

import sonoselect
from sonoselect import Scan, SonoselectError
from sonoselect_plugins.extractors.radiomics import Radiomics

# The four slices of IBSI's digital phantom (Alex Zwanenburg, CC BY 4.0), with 0 outside its mask.
PHANTOM = np.array(
    [
        [[1, 4, 4, 1, 1], [1, 4, 6, 1, 1], [4, 1, 6, 4, 1], [4, 4, 6, 4, 1]],
        [[1, 4, 4, 1, 1], [1, 1, 6, 1, 1], [0, 1, 3, 1, 1], [4, 4, 6, 1, 1]],
        [[1, 4, 4, 0, 0], [1, 1, 1, 1, 1], [1, 1, 0, 1, 1], [1, 1, 6, 1, 1]],
        [[1, 4, 4, 0, 0], [1, 1, 1, 1, 1], [1, 1, 1, 1, 1], [1, 1, 6, 1, 1]],
    ],
    np.uint8,
)
# IBSI's reference values, which have three significant digits.
DISTRIBUTION = """mean 2.15 var 3.05 skew 1.08 kurt -0.355 median 1 min 1 p10 1 p90 4 max 6 iqr 3
    range 5 mad 1.55 rmad 1.11 medad 1.15 cov 0.812 qcod 0.6"""
WHOLE = {
    "stat": f"{DISTRIBUTION} energy 567 rms 2.77",
    "ih": f"""{DISTRIBUTION} mode 1 entropy 1.27 uniformity 0.512 max_grad 8 max_grad_g 3
        min_grad -50 min_grad_g 1""",
}
AVERAGED = {
    "cm": """joint_max 0.519 joint_avg 2.14 joint_var 2.69 joint_entr 2.05 diff_avg 1.42
        diff_var 2.9 diff_entr 1.4 sum_avg 4.28 sum_var 5.47 sum_entr 1.6 energy 0.368 contrast 5.28
        dissimilarity 1.42 inv_diff 0.678 inv_diff_norm 0.851 inv_diff_mom 0.619
        inv_diff_mom_norm 0.899 inv_var 0.0567 corr -0.0121 auto_corr 5.09 clust_tend 5.47
        clust_shade 7 clust_prom 79.1 info_corr1 -0.155 info_corr2 0.487""",
    "rlm": """sre 0.641 lre 3.78 lgre 0.604 hgre 9.82 srlge 0.294 srhge 8.57 lrlge 3.14 lrhge 17.4
        glnu 5.2 glnu_norm 0.46 rlnu 6.12 rlnu_norm 0.492 r_perc 0.627 gl_var 3.35 rl_var 0.761
        rl_entr 2.17""",
    "szm": """sze 0.363 lze 43.9 lgze 0.371 hgze 16.4 szlge 0.0259 szhge 10.3 lzlge 40.4 lzhge 113
        glnu 1.41 glnu_norm 0.323 zsnu 1.49 zsnu_norm 0.333 z_perc 0.24 gl_var 3.97 zs_var 21
        zs_entr 1.93""",
    "dzm": """sde 0.946 lde 1.21 lgze 0.371 hgze 16.4 sdlge 0.367 sdhge 15.2 ldlge 0.386 ldhge 21.3
        glnu 1.41 glnu_norm 0.323 zdnu 3.79 zdnu_norm 0.898 z_perc 0.24 gl_var 3.97 zd_var 0.051
        zd_entr 1.73""",
    "ngt": "coarseness 0.121 contrast 0.925 busyness 2.99 complexity 10.4 strength 2.88",
    "ngl": """lde 0.158 hde 19.2 lgce 0.702 hgce 7.49 ldlge 0.0473 ldhge 3.06 hdlge 17.6 hdhge 49.5
        glnu 10.2 glnu_norm 0.562 dcnu 3.96 dcnu_norm 0.212 dc_perc 1 gl_var 2.7 dc_var 2.73
        dc_entr 2.71 dc_energy 0.17""",
}
MERGED = {
    "cm": """joint_max 0.512 joint_avg 2.14 joint_var 2.71 joint_entr 2.24 diff_avg 1.4
        diff_var 3.06 diff_entr 1.49 sum_avg 4.29 sum_var 5.66 sum_entr 1.79 energy 0.352
        contrast 5.19 dissimilarity 1.4 inv_diff 0.683 inv_diff_norm 0.854 inv_diff_mom 0.625
        inv_diff_mom_norm 0.901 inv_var 0.0553 corr 0.0173 auto_corr 5.14 clust_tend 5.66
        clust_shade 6.98 clust_prom 80.4 info_corr1 -0.0341 info_corr2 0.263""",
    "rlm": """sre 0.661 lre 3.51 lgre 0.609 hgre 9.74 srlge 0.311 srhge 8.67 lrlge 2.92 lrhge 16.1
        glnu 20.5 glnu_norm 0.456 rlnu 21.6 rlnu_norm 0.441 r_perc 0.627 gl_var 3.37 rl_var 0.778
        rl_entr 2.57""",
}
EVERYTHING = {"filters": ["original", "wavelet", "log"], "regions": ["lesion", "rim"]}


@pytest.mark.parametrize("discretisation", [{"bin_width": 1}, {"bins": 6}], ids=str)
@pytest.mark.parametrize(
    ("images", "directions", "reference"),
    [
        ([np.vstack(PHANTOM)], "averaged", WHOLE),
        (PHANTOM, "averaged", AVERAGED),
        (PHANTOM, "merged", MERGED),
    ],
    ids=["all voxels", "2D, averaged", "2D, slice-merged"],
)
def test_it_gives_the_reference_values_of_the_ibsi_phantom(
    images, directions, reference, discretisation
):
    extractor = Radiomics(directions=directions, **discretisation)
    slices = [extractor.extract(Scan(image, image > 0)) for image in images]
    for family, text in reference.items():
        words = text.split()
        expected = {f"{family}_{t}": float(v) for t, v in zip(words[::2], words[1::2], strict=True)}
        names = [name for name in slices[0] if name.startswith(f"{family}_")]
        means = {name: float(f"{np.mean([each[name] for each in slices]):.3g}") for name in names}
        assert means == expected


@pytest.mark.parametrize("seed", range(12))
def test_morphology_and_intensity_agree_with_scikit_image_and_scipy(seed):
    mask = np.pad(blob(seed) | (seed == 0), 1)
    scan = speckled(mask, seed)
    features, greys = Radiomics().extract(scan), scan.image[mask].astype(float)
    contours = measure.find_contours(mask.astype(float), 0.5, fully_connected="high")
    corners = np.concatenate(contours)
    hull = spatial.ConvexHull(corners)
    area = abs(sum(c[:-1, 0] @ c[1:, 1] - c[1:, 0] @ c[:-1, 1] for c in contours)) / 2
    perimeter = sum(np.hypot(*np.diff(contour, axis=0).T).sum() for contour in contours)
    shift = np.subtract(ndimage.center_of_mass(scan.image * mask), ndimage.center_of_mass(mask))
    expected = {
        "morph_area": area,
        "morph_perimeter": perimeter,
        "morph_diam": spatial.distance.pdist(corners).max(),
        "morph_area_dens_conv_hull": area / hull.volume,
        "morph_perimeter_dens_conv_hull": perimeter / hull.area,
        "morph_area_dens_aabb": area / np.ptp(corners, axis=0).prod(),
        "morph_com": np.hypot(*shift),
        "stat_p10": np.percentile(greys, 10),
        "stat_iqr": stats.iqr(greys),
        "stat_skew": stats.skew(greys),
        "stat_kurt": stats.kurtosis(greys),
    }
    assert {name: features[name] for name in expected} == pytest.approx(expected)


def test_the_morphology_of_a_tilted_ellipse_follows_from_its_axes():
    features = Radiomics(families=["morphology"]).extract(speckled(ellipse(90, 45, 30)))
    expected = {
        "area": math.pi * 90 * 45,
        "pca_maj_axis": 180,
        "pca_min_axis": 90,
        "pca_elongation": 0.5,
        "area_dens_aee": 1,
        "area_dens_ombb": math.pi / 4,
    }
    assert {tag: features[f"morph_{tag}"] for tag in expected} == pytest.approx(expected, rel=0.015)


@pytest.mark.parametrize("corner", [0, 20], ids=["at the edge", "inside"])
def test_filters_and_the_rim_agree_with_the_whole_image(corner):
    image = np.random.default_rng(0).integers(0, 256, (64, 64), np.uint8)
    mask = np.zeros(image.shape, bool)
    mask[corner : corner + 15, corner : corner + 15] = ellipse(4, 3, 20)
    extractor = Radiomics(**EVERYTHING, families=["intensity"], rim_width=5, wavelet="db2")
    features = extractor.extract(Scan(image, mask))

    pixels = image.astype(float)
    low, (down, across, both) = pywt.swt2(np.pad(pixels, 8, "symmetric"), "db2", 1)[0]
    bands = {"LL": low, "LH": down, "HL": across, "HH": both}
    images = {f"wavelet_{band}_": each[8:-8, 8:-8] for band, each in bands.items()}
    images |= {"": pixels, "log_4_": ndimage.gaussian_laplace(pixels, 4)}
    rim = ~mask & (ndimage.distance_transform_edt(~mask) <= 5)
    for place, region in {"": mask, "rim_": rim}.items():
        for prefix, whole in images.items():
            assert features[f"{place}{prefix}stat_var"] == pytest.approx(whole[region].var())


def test_fixed_bins_start_where_they_are_told():
    scan = Scan(np.array([[30, 39, 40, 75]], np.uint8), np.ones((1, 4), bool))
    from_lowest, from_black = (
        Radiomics(bin_width=20, bin_start=start).extract(scan) for start in (None, 0)
    )
    assert from_lowest["ih_mean"] == np.mean([1, 1, 1, 3])
    assert from_black["ih_mean"] == np.mean([2, 2, 3, 4])


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", DEGENERATE)
def test_any_mask_gives_finite_values(name):
    mask = DEGENERATE[name]
    extractor = Radiomics(filters=["original", "log"], log_sigmas=[1])
    for scan in (speckled(mask), Scan(np.zeros(mask.shape, np.uint8), mask)):
        values = list(extractor.extract(scan).values())
        assert len(values) == 19 + 2 * 136
        assert np.isfinite(values).all()


def test_mistakes_are_named():
    with pytest.raises(SonoselectError, match="fills the whole scan"):
        Radiomics(regions=["rim"]).extract(speckled(np.ones((5, 5), bool)))
    with pytest.raises(ValidationError, match='Did you mean "haar"'):
        Radiomics(wavelet="har")
    with pytest.raises(ValidationError, match="goes with `bin_width`"):
        Radiomics(bin_start=0)


def test_it_passes_the_plugin_checks():
    sonoselect.check_plugin("radiomics")
