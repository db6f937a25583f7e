from pathlib import Path

import cv2
import nibabel
import nrrd
import numpy as np
import pytest
import tifffile
from drawings import LESION, OTHER, ROWS, SHAPE, read_mask
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from sonoselect import SonoselectError
from sonoselect.io.masks import read_lesion
from sonoselect.io.stored import Placement, Target

TISSUE = (ROWS > 8) & ~LESION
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


@pytest.mark.parametrize("kind", ["f8", "i8", "u8", "f4", "i4", "i1", "f2"])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_tiff_may_hold_any_number_type(kind, compression):
    tifffile.imwrite(path := Path("m.tif"), LESION.astype(kind), compression=compression)
    assert np.array_equal(read_mask([path], SHAPE), LESION)


@pytest.mark.parametrize(("tissue", "lesion"), [(1, 2), (2, 1), (1, 255), (255, 128), (1000, 1)])
@pytest.mark.parametrize("kind", ["u2", "f4"])
def test_a_label_map_needs_the_value_of_the_lesion(tissue, lesion, kind):
    labels = (LESION * lesion + TISSUE * tissue).astype(kind)
    with pytest.raises(SonoselectError, match=f"label map.*lesion_value={lesion}"):
        read_mask([labels], SHAPE)
    assert np.array_equal(read_mask([labels], SHAPE, lesion_value=lesion), LESION)


def test_a_coloured_label_map_is_named_by_colour_or_by_palette_number():
    image = Image.fromarray((LESION * 2 + TISSUE).astype(np.uint8))
    image.putpalette([0, 0, 0, 0, 255, 0, 255, 0, 0])
    image.save(path := Path("m.png"))
    for source in (path, np.asarray(image.convert("RGB"))):
        with pytest.raises(SonoselectError, match=r"label map.*#00ff00.*#ff0000"):
            read_mask([source], SHAPE)
        assert np.array_equal(read_mask([source], SHAPE, lesion_value="#FF0000"), LESION)
    assert np.array_equal(read_mask([path], SHAPE, lesion_value=2), LESION)


def test_among_label_maps_a_plain_mask_is_read_and_tissue_alone_is_no_lesion():
    assert np.array_equal(read_mask([FORMS["0/255"]], SHAPE, lesion_value=2), LESION)
    assert read_mask([(ROWS > 8).astype(np.uint8)], SHAPE, lesion_value=2) is None


@pytest.mark.parametrize("name", ["m.jpg", "m.png"])
@pytest.mark.parametrize("sigma", [0.5, 1.5])
def test_a_blurred_label_map_is_refused(name, sigma):
    labels = (LESION * 255 + (TISSUE & (ROWS < 70)) * 120).astype(np.uint8)
    Image.fromarray(cv2.GaussianBlur(labels, (0, 0), sigma)).save(name)
    with pytest.raises(SonoselectError, match="label map"):
        read_mask([Path(name)], SHAPE)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(arrays(bool, (5, 7)), max_size=3), st.integers(1, 255))
def test_masks_as_drawn_are_united(parts, ink):
    parts = [np.pad(part, 1) for part in parts]
    union = np.any([np.zeros((7, 9), bool), *parts], axis=0)
    found = read_mask([part * np.uint8(ink) for part in parts], (7, 9), masks_as_drawn=True)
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


@pytest.mark.parametrize("mask", [~LESION, painted([200, 0, 0], [255] * 3), np.ones(SHAPE)])
def test_an_inverted_mask_is_refused(mask):
    with pytest.raises(SonoselectError, match="inverted"):
        read_mask([mask], SHAPE)


def test_a_colour_on_white_is_a_label_map():
    mask = painted([255, 0, 0], [255] * 3)
    with pytest.raises(SonoselectError, match="lesion_value='#ff0000'"):
        read_mask([mask], SHAPE)
    assert np.array_equal(read_mask([mask], SHAPE, lesion_value="#ff0000"), LESION)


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


@pytest.mark.parametrize(
    ("orientation", "voxels"),
    [
        ("as-stored", LESION.T),
        ("upside-down", LESION[::-1].T),
        ("mirrored", LESION[:, ::-1].T),
        ("turned-180", LESION[::-1, ::-1].T),
        ("transposed", LESION),
    ],
)
def test_an_orientation_that_no_header_settles_must_be_stated(orientation, voxels):
    voxels = voxels.astype(np.uint8)
    nibabel.Nifti1Image(voxels, None).to_filename("no-codes.nii")
    nibabel.Nifti1Image(voxels, np.eye(4)).to_filename("placeholder.nii")
    nrrd.write("bare.nrrd", voxels)
    for path in map(Path, ("no-codes.nii", "placeholder.nii", "bare.nrrd")):
        with pytest.raises(SonoselectError, match="mask_orientation"):
            read_mask([path], SHAPE)
        assert np.array_equal(read_mask([path], SHAPE, mask_orientation=orientation), LESION)

    # What a script saved from NumPy is read as stored, but only where the image bears that out.
    speckle = np.random.default_rng(0).rayleigh(np.where(LESION, 25, 50)).astype(np.uint8)
    for path in map(Path, ("placeholder.nii", "bare.nrrd")):
        if orientation == "as-stored":
            assert np.array_equal(read_lesion([path], Target(SHAPE, pixels=speckle)).pixels, LESION)
        else:
            with pytest.raises(SonoselectError, match="mask_orientation"):
                read_lesion([path], Target(SHAPE, pixels=speckle))


@pytest.mark.parametrize("axes", [[[1, 0, 0], [0, 1, 0]], [[0, 1, 0], [0, 0, -1]]])
def test_a_reorientation_is_undone_by_the_position_of_the_image(axes):
    place = Placement(np.array([-40.0, 25, 7]), np.array(axes, float))
    affine = np.eye(4)
    affine[:3] = np.column_stack([*(0.1 * place.axes), np.cross(*place.axes), place.origin])
    saved = nibabel.Nifti1Image(VOXELS, np.diag([-1, -1, 1, 1]) @ affine)
    flips = [[0, -1], [1, -1], [2, 1]]
    for image in (saved, saved.as_reoriented(flips)):
        image.to_filename(path := Path("m.nii"))
        assert np.array_equal(read_lesion([path], Target(SHAPE, placement=place)).pixels, LESION)
    with pytest.raises(SonoselectError, match="mask_orientation"):
        read_mask([path], SHAPE)


def test_an_nrrd_header_cannot_name_another_file():
    nrrd.write("m.nhdr", VOXELS, dict(SLICER))
    with pytest.raises(SonoselectError, match="another file"):
        read_mask([Path("m.nhdr").rename("m.nrrd")], SHAPE)


@pytest.mark.parametrize(
    "header",
    [SLICER, {"space": "right-anterior-superior", "space directions": np.diag([-1, -1, 1])}],
)
def test_nrrd_label_map(tmp_path, header):
    nrrd.write(str(path := tmp_path / "m.nrrd"), VOXELS, dict(header))
    assert np.array_equal(read_mask([path], SHAPE), LESION)
    assert np.array_equal(read_mask([path], SHAPE, mask_orientation="upside-down"), LESION)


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


def test_layers_of_a_segmentation_are_labels_of_their_own(tmp_path):
    path = segmentation(
        tmp_path / "m.seg.nrrd",
        np.stack([VOXELS, (ROWS > 8).T[..., None].astype(np.uint8)]),
        (0, 0, 0),
        kinds=["list", "domain", "domain", "domain"],
        space_directions=np.vstack([np.full(3, np.nan), np.eye(3)]),
    )
    with pytest.raises(SonoselectError, match="label map"):
        read_mask([path], SHAPE)
    assert np.array_equal(read_mask([path], SHAPE, lesion_value=1), LESION)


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


def test_reversed_slices_are_turned_back(tmp_path):
    loop = np.dstack([VOXELS, OTHER.T, OTHER.T]).astype(np.uint8)
    image = nibabel.Nifti1Image(loop, np.diag([-1.0, -1, 1, 1]))
    nibabel.save(image.as_reoriented([[0, 1], [1, 1], [2, -1]]), tmp_path / "a.nii")
    assert np.array_equal(read_mask([tmp_path / "a.nii"], SHAPE, 1), LESION)
