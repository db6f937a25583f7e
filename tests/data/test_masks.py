import cv2
import nibabel
import nrrd
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from sonoselect import SonoselectError
from sonoselect.io.masks import read_mask

SHAPE = (96, 128)
ROWS, COLUMNS = np.indices(SHAPE)
# Off centre both ways, so that any flip shows.
LESION = ((ROWS - 35) / 18) ** 2 + ((COLUMNS - 45) / 30) ** 2 < 1
OTHER = (ROWS > 70) & (ROWS < 80) & (COLUMNS > 100) & (COLUMNS < 115)
VOXELS = LESION.T[..., None].astype(np.uint8)
SLICER = {"space": "left-posterior-superior", "space directions": np.eye(3)}


def painted(ink, ground):
    return np.where(LESION[..., None], ink, ground).astype(np.uint8).squeeze()


FORMS = {
    "1-bit": LESION,
    "0/1": painted([1], [0]),
    "0/255": painted([255], [0]),
    "16-bit 0/1": LESION.astype(np.uint16),
    "16-bit full": LESION.astype(np.uint16) * 65535,
    "blue": painted([0, 0, 255], [0, 0, 0]),
    "viridis": painted([253, 231, 37], [68, 1, 84]),
    "opaque RGBA": painted([255, 255, 255, 255], [0, 0, 0, 255]),
    "half-transparent ground": painted([255, 255, 255, 255], [0, 0, 0, 128]),
    "half-transparent ink": painted([255, 0, 0, 90], [0, 0, 0, 0]),
    "black in alpha": painted([0, 0, 0, 255], [0, 0, 0, 0]),
    "white in alpha": painted([255, 255, 255, 255], [255, 255, 255, 0]),
    "grey and alpha": painted([0, 255], [255, 0]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_lossless_form_gives_the_same_lesion(tmp_path, form):
    Image.fromarray(FORMS[form]).save(path := tmp_path / "m.png")
    for source in (path, FORMS[form]):
        mask = read_mask([source], SHAPE)
        assert mask.dtype == bool
        assert mask.tobytes() == LESION.tobytes()


def test_a_palette_is_looked_up(tmp_path):
    image = Image.fromarray(painted([0], [1]))
    image.putpalette([128, 0, 0, 0, 0, 0])
    image.save(path := tmp_path / "m.png")
    assert np.array_equal(read_mask([path], SHAPE), LESION)


@pytest.mark.parametrize("quality", [30, 75, 100])
@pytest.mark.parametrize("ink", [[255], [128], [255, 0, 0], [0, 255, 0]])
def test_jpeg_blur_is_undone(tmp_path, quality, ink):
    Image.fromarray(painted(ink, [0] * len(ink))).save(path := tmp_path / "m.jpg", quality=quality)
    Image.open(path).save(resaved := tmp_path / "m.png")
    allowed = 0.04 if len(ink) == 3 else 0.005
    for source in (path, resaved):
        assert (read_mask([source], SHAPE) != LESION).sum() <= allowed * LESION.sum()


def test_a_soft_edge_is_cut_at_half_height():
    soft = cv2.GaussianBlur(LESION.astype(np.float32), (0, 0), 1.5)
    assert (read_mask([soft], SHAPE) != (soft > 0.5)).sum() <= 4


@pytest.mark.parametrize(("first", "second"), [(1, 2), (1, 255), (60, 255), (1000, 1)])
def test_all_labels_of_a_label_map_are_lesion(first, second):
    assert np.array_equal(read_mask([LESION * first + OTHER * second], SHAPE), LESION | OTHER)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(arrays(bool, (5, 7)), max_size=3), st.integers(1, 255))
def test_masks_are_united(parts, ink):
    parts = [np.pad(part, 1) for part in parts]
    union = np.any([np.zeros((7, 9), bool), *parts], axis=0)
    found = read_mask([part * np.uint8(ink) for part in parts], (7, 9))
    assert np.array_equal(found, union) if union.any() else found is None


def test_an_untouched_transparent_layer_is_empty():
    assert read_mask([np.full((*SHAPE, 4), [255, 255, 255, 0], np.uint8)], SHAPE) is None


def test_a_size_mismatch_shows_both_sizes(tmp_path):
    Image.fromarray(LESION).save(path := tmp_path / "m.png")
    with pytest.raises(SonoselectError, match=r"m\.png.*128 x 96.*96 x 128.*transposed"):
        read_mask([path], SHAPE[::-1])


@pytest.mark.parametrize("brightness", [3, 20, 60])
@pytest.mark.parametrize("within", [np.ones(SHAPE), LESION], ids=["whole", "cut out"])
def test_a_scan_is_not_a_mask(brightness, within):
    speckle = np.random.default_rng(0).rayleigh(brightness, SHAPE).clip(0, 255)
    with pytest.raises(SonoselectError, match="shades of grey"):
        read_mask([(speckle * within).astype(np.uint8)], SHAPE)


@pytest.mark.parametrize("mask", [~LESION, painted([255, 0, 0], [255] * 3), np.ones(SHAPE)])
def test_an_inverted_mask_is_refused(mask):
    with pytest.raises(SonoselectError, match="inverted"):
        read_mask([mask], SHAPE)


def test_a_lesion_may_fill_a_tight_crop():
    tight = LESION[18:53, 16:75]
    assert np.array_equal(read_mask([tight], tight.shape), tight)


@pytest.mark.parametrize("suffix", ["nii", "nii.gz"])
@pytest.mark.parametrize("spacing", [1, 0.07])
@pytest.mark.parametrize("axes", ["LPS", "RAS", "LAS", "PLS", "ARS"])
def test_nifti_is_read_in_any_orientation(tmp_path, suffix, spacing, axes):
    saved = nibabel.Nifti1Image(VOXELS, np.diag([-spacing, -spacing, 1, 1]))
    codes = nibabel.orientations.axcodes2ornt
    turned = saved.as_reoriented(nibabel.orientations.ornt_transform(codes("LPS"), codes(axes)))
    turned.to_filename(path := tmp_path / f"m.{suffix}")
    assert np.array_equal(read_mask([path], SHAPE), LESION)


def test_nifti_with_a_placeholder_affine_is_in_voxel_order(tmp_path):
    nibabel.Nifti1Image(VOXELS[..., 0], np.eye(4)).to_filename(path := tmp_path / "m.nii")
    assert np.array_equal(read_mask([path], SHAPE), LESION)


@pytest.mark.parametrize(
    "header",
    [{}, SLICER, {"space": "right-anterior-superior", "space directions": np.diag([-1, -1, 1])}],
)
def test_nrrd_label_map(tmp_path, header):
    nrrd.write(str(path := tmp_path / "m.nrrd"), VOXELS, dict(header))
    assert np.array_equal(read_mask([path], SHAPE), LESION)


def segmentation(path, voxels, offset, depth=1, **fields):
    geometry = f"-1;0;0;0;0;-1;0;0;0;0;1;0;0;0;0;1;0;127;0;95;0;{depth - 1};"
    header = SLICER | {
        "space origin": np.array(offset, float),
        "Segmentation_ReferenceImageExtentOffset": " ".join(map(str, offset)),
        "Segmentation_ConversionParameters": "Crop to reference image geometry|0|Crop.&"
        f"Reference image geometry|{geometry}|Image geometry.&",
    }
    nrrd.write(str(path), voxels, header | {k.replace("_", " "): v for k, v in fields.items()})
    return path


def test_a_cropped_segmentation_goes_back_in_place(tmp_path):
    path = segmentation(tmp_path / "m.seg.nrrd", VOXELS[16:75, 18:53], (16, 18, 0))
    assert np.array_equal(read_mask([path], SHAPE), LESION)
    with pytest.raises(SonoselectError, match=r"128 x 96.*200 x 100"):
        read_mask([path], (100, 200))


def test_layers_of_a_segmentation_are_united(tmp_path):
    path = segmentation(
        tmp_path / "m.seg.nrrd",
        np.stack([VOXELS, OTHER.T[..., None].astype(np.uint8)]),
        (0, 0, 0),
        kinds=["list", "domain", "domain", "domain"],
        space_directions=np.vstack([np.full(3, np.nan), np.eye(3)]),
    )
    assert np.array_equal(read_mask([path], SHAPE), LESION | OTHER)


def test_a_segmentation_of_a_loop_is_read_by_frame(tmp_path):
    path = segmentation(tmp_path / "m.seg.nrrd", VOXELS, (0, 0, 4), depth=9)
    assert np.array_equal(read_mask([path], SHAPE, 5), LESION)
    assert read_mask([path], SHAPE, 4) is None
    with pytest.raises(SonoselectError, match="`frame` column"):
        read_mask([path], SHAPE)


def test_an_empty_segmentation_is_one_voxel(tmp_path):
    nrrd.write(str(path := tmp_path / "m.seg.nrrd"), np.zeros((1, 1, 1), np.uint8))
    assert read_mask([path], SHAPE) is None


def test_an_oversampled_segmentation_is_refused(tmp_path):
    path = tmp_path / "m.seg.nrrd"
    segmentation(path, VOXELS[:80, :60], (0, 0, 0), space_directions=np.eye(3) / 2)
    with pytest.raises(SonoselectError, match="reference volume"):
        read_mask([path], SHAPE)


def test_a_flat_mask_serves_any_frame(tmp_path):
    Image.fromarray(LESION).save(path := tmp_path / "m.png")
    assert np.array_equal(read_mask([path], SHAPE, 12), LESION)


@pytest.mark.parametrize("name", ["m.nii.gz", "m.nrrd", "m.png", "m.json"])
def test_a_bad_file_is_named(tmp_path, name):
    (path := tmp_path / name).write_text("nothing of the kind")
    with pytest.raises(SonoselectError, match=name):
        read_mask([path], SHAPE)


def test_a_bare_contour_means_its_inside():
    radii = np.hypot(*(np.indices((80, 80)) - 40))
    disc = radii < 30
    assert np.array_equal(read_mask([disc & (radii > 27)], disc.shape), disc)
    holed = disc & (radii > 8)
    assert np.array_equal(read_mask([holed], disc.shape), holed)


def test_reversed_slices_are_turned_back(tmp_path):
    loop = np.dstack([VOXELS, OTHER.T, OTHER.T]).astype(np.uint8)
    image = nibabel.Nifti1Image(loop, np.diag([-1.0, -1, 1, 1]))
    nibabel.save(image.as_reoriented([[0, 1], [1, 1], [2, -1]]), tmp_path / "a.nii")
    assert np.array_equal(read_mask([tmp_path / "a.nii"], SHAPE, 1), LESION)
