"""The extractors of radiological signs, on phantoms whose truth is drawn in."""

import math

import numpy as np
import pytest
from scipy import ndimage

from sonoselect import Scan
from sonoselect_plugins.descriptors import curves
from sonoselect_plugins.descriptors.redrawing import TOOLS, Redraw
from sonoselect_plugins.descriptors.region import normalised_region, snapped
from sonoselect_plugins.extractors.echo import Echo
from sonoselect_plugins.extractors.margin import Margin
from sonoselect_plugins.extractors.outline import Outline
from sonoselect_plugins.extractors.tracing import Tracing

Y, X = np.mgrid[-100:140, -120:120]
DISTANCE, ANGLE = np.hypot(X, Y), np.arctan2(Y, X)
DISC = DISTANCE <= 40
EXTRACTORS = [
    Tracing(),
    *(kind(snap=snap) for kind in (Outline, Margin, Echo) for snap in (False, True)),
]


def oval(a, b, degrees=0):
    turned = (X + 1j * Y) * np.exp(-1j * np.radians(degrees))
    return np.hypot(turned.real / a, turned.imag / b) <= 1


def flower(lobes, depth=0.2):
    return 40 * (1 + depth * np.cos(lobes * ANGLE)) >= DISTANCE


def phantom(mask=DISC, grey=None):
    grey = np.where(mask, 40.0, 140.0) if grey is None else grey
    speckle = np.random.default_rng(0).normal(0, 6, mask.shape)
    return Scan((grey + speckle).clip(0, 255).astype(np.uint8), mask)


def test_a_traced_ellipse_has_its_area_centre_axes_and_outward_normals():
    outline = curves.trace(phantom(oval(60, 30, 25)))
    centre, covariance = curves.moments(outline)
    assert curves.area(outline) == pytest.approx(math.pi * 60 * 30, rel=0.02)
    assert centre == pytest.approx(120 + 100j, abs=0.1)
    assert 2 * np.sqrt(np.linalg.eigvalsh(covariance)) == pytest.approx([30, 60], rel=0.02)
    assert ((outline - centre).conj() * curves.normals(outline)).real.min() > 0


@pytest.mark.parametrize("degrees", [0, 30, 75, 90])
def test_an_ellipse_is_oval_at_any_tilt(degrees):
    found = Outline().extract(phantom(oval(60, 30, degrees)))
    assert found["tilt"] == pytest.approx(degrees, abs=0.5)
    assert found["elongation"] == pytest.approx(math.log(2), abs=0.02)
    assert found["size"] == pytest.approx(math.log(math.sqrt(60 * 30) / 240), abs=0.02)
    assert (found["taller_than_wide"] > 0) == (degrees > 45)
    assert found["not_oval"] < 0.01
    assert found["detour_fine"] == pytest.approx(1, abs=0.002)
    assert found["lobes_fine"] == 0


@pytest.mark.parametrize(
    ("lobes", "sign"),
    [(3, "triangularity"), (4, "squareness"), (6, "lobulation"), (10, "microlobulation")],
)
def test_lobes_are_counted_and_named(lobes, sign):
    found = Outline().extract(phantom(flower(lobes)))
    waves = ("triangularity", "squareness", "lobulation", "microlobulation")
    assert found["lobes_fine"] == lobes
    assert max(waves, key=found.get) == sign


def test_a_notch_is_found_on_its_own_side():
    found = Outline().extract(phantom(DISC & (np.hypot(X, Y + 40) > 14)))
    assert found["concavity_anterior_fine"] > 10 * found["concavity_posterior_fine"]


def test_only_the_largest_part_counts():
    speck = np.hypot(X - 90, Y - 90) < 5
    assert Outline().extract(phantom(DISC | speck)) == pytest.approx(Outline().extract(phantom()))


def test_an_indistinct_sector_is_told_from_a_sharp_one():
    sharp = np.where(DISC, 40.0, 140.0)
    grey = np.where(Y > 0, ndimage.gaussian_filter(sharp, 8), sharp)
    found = Margin().extract(phantom(grey=grey))
    assert found["sharpness_anterior"] > 2 * found["sharpness_posterior"]
    assert found["abruptness_anterior"] > 1.5 * found["abruptness_posterior"]


def test_a_halo_is_found():
    halo = np.select([DISC, DISTANCE < 52], [40.0, 200.0], 120.0)
    assert Margin().extract(phantom(grey=halo))["halo_lateral"] > 0.3
    assert Margin().extract(phantom())["halo_lateral"] == pytest.approx(0, abs=0.03)


@pytest.mark.parametrize(("stripes", "expected"), [(DISTANCE * 0.7, 1), (ANGLE * 40, -1)])
def test_tissue_that_wraps_the_lesion_is_told_from_tissue_that_radiates(stripes, expected):
    found = Margin().extract(phantom(grey=np.where(DISC, 40, 140 + 40 * np.sin(stripes))))
    assert found["parallel_beyond_lateral"] == pytest.approx(expected, abs=0.15)


@pytest.mark.parametrize(("behind", "sign"), [(60.0, -1), (140.0, 0), (220.0, 1)])
def test_shadow_and_enhancement(behind, sign):
    grey = np.select([DISC, (Y > 0) & (abs(X) < 40)], [40.0, behind], 140.0)
    found = Echo().extract(phantom(grey=grey))["enhancement_far"]
    assert np.sign(round(found, 1)) == sign


@pytest.mark.parametrize("extractor", [Outline(), Margin(), Echo()], ids=repr)
def test_zoom_gain_and_mirroring_change_little(extractor):
    texture = ndimage.gaussian_filter(np.random.default_rng(1).normal(0, 150, DISC.shape), 3)
    mask = flower(5) | oval(55, 20, 20)
    scan = phantom(mask, np.where(mask, 50, 130) + texture)
    doubled = Scan(*(each.repeat(2, 0).repeat(2, 1) for each in (scan.image, mask)))
    brighter = Scan((scan.image * 1.2 + 15).round().astype(np.uint8), mask)
    mirrored = Scan(scan.image[:, ::-1].copy(), mask[:, ::-1].copy())
    for changed in (doubled, brighter, mirrored):
        expected = extractor.extract(scan)
        assert extractor.extract(changed) == pytest.approx(expected, rel=0.2, abs=0.06)


def test_snapping_finds_the_lobes_that_a_loose_circle_misses():
    lesion = flower(5, 0.12)
    region = normalised_region(Scan(phantom(lesion).image, DISTANCE <= 46))
    edge = region.in_scan(snapped(region)) - (120 + 100j)
    assert np.abs(np.abs(edge) - 40 * (1 + 0.12 * np.cos(5 * np.angle(edge)))).mean() < 1.2


def test_tracing_measures_how_loose_an_outline_is():
    tight, loose = (Tracing().extract(Scan(phantom().image, r >= DISTANCE)) for r in (40, 50))
    assert tight["looseness"] == pytest.approx(0, abs=0.03)
    assert loose["looseness"] == pytest.approx(math.log(50 / 40), abs=0.03)
    assert loose["edge_offset"] == pytest.approx(-10 / 50, abs=0.04)


@pytest.mark.parametrize("tool", TOOLS)
def test_a_redrawn_outline_is_another_outline_of_the_same_lesion(tool):
    scan = phantom(flower(7))
    copy = Redraw(tool=tool).apply(scan, np.random.default_rng(0))
    assert 0.55 < (copy.mask & scan.mask).sum() / (copy.mask | scan.mask).sum() < 0.95
    assert copy.image is scan.image


def awkward_masks():
    for shape, part in {
        (12, 12): np.s_[5, 5],
        (9, 9): np.s_[0, 0],
        (1, 1): np.s_[:],
        (1, 300): np.s_[:],
        (40, 3): np.s_[:, 1],
        (30, 30): np.s_[:],
        (20, 50): np.s_[12:, 30:],
    }.items():
        mask = np.zeros(shape, bool)
        mask[part] = True
        yield mask
    yield np.eye(25, dtype=bool)
    yield np.random.default_rng(0).random((30, 30)) < 0.4


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("mask", list(awkward_masks()), ids=lambda mask: str(mask.shape))
@pytest.mark.parametrize("greys", [1, 256])
def test_tiny_flat_and_border_lesions_give_finite_values(mask, greys):
    rng = np.random.default_rng(0)
    scan = Scan(rng.integers(greys, size=mask.shape).astype(np.uint8), mask)
    for extractor in EXTRACTORS:
        assert np.isfinite(list(extractor.extract(scan).values())).all()
    for tool in TOOLS:
        assert Redraw(tool=tool, rescan=True).apply(scan, rng).mask.any()


@pytest.mark.parametrize("extractor", [Outline(), Margin(), Echo(), Tracing()], ids=repr)
def test_every_column_has_a_description_of_its_own(extractor):
    descriptions = [extractor.describe(column) for column in extractor.extract(phantom())]
    assert all(descriptions)
    assert len(set(descriptions)) == len(descriptions)
    assert extractor.describe("no_such_column") is None
