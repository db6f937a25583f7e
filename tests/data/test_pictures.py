import struct
import subprocess
import sys
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from drawings import read_mask
from hypothesis import given, settings
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

from sonoselect import SonoselectError
from sonoselect.io.pictures import frame_count, read_picture, to_grey

GREY = np.random.default_rng(0).integers(0, 256, (24, 40), dtype=np.uint8)
COLOUR = np.random.default_rng(1).integers(0, 256, (24, 40, 3), dtype=np.uint8)
DEEP = {
    "times 257": lambda v: v.astype(np.uint16) * 257,
    "times 256": lambda v: v.astype(np.uint16) * 256,
    "12 bits shifted": lambda v: v.astype(np.uint16) * 16,
    "12 bits scaled": lambda v: np.rint(v / 255 * 4095).astype(np.uint16),
    "8 bits in 16": lambda v: v.astype(np.uint16),
}


@pytest.mark.parametrize(
    ("suffix", "mode"),
    [(s, m) for s in ("png", "TIF") for m in ("L", "LA", "P", "RGB", "RGBA")]
    + [("bmp", m) for m in ("L", "P", "RGB")],
)
def test_grey_is_the_same_in_every_lossless_form(tmp_path, suffix, mode):
    Image.fromarray(GREY).convert(mode).save(path := tmp_path / f"a.{suffix}")
    picture = read_picture(path)
    assert picture.pixels.dtype == np.uint8
    assert np.array_equal(picture.pixels, GREY)
    assert (picture.geometry.spacing_mm, picture.geometry.area, frame_count(path)) == (
        None,
        None,
        1,
    )


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("depth", DEEP)
@pytest.mark.parametrize("pixels", [GREY, COLOUR], ids=["grey", "colour"])
def test_deep_files_give_the_same_pixels(tmp_path, suffix, depth, pixels):
    stored = pixels if pixels.ndim == 2 else pixels[..., ::-1]
    cv2.imwrite(str(path := tmp_path / f"a.{suffix}"), DEEP[depth](stored))
    assert np.array_equal(read_picture(path).pixels, pixels)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2)))
def test_arrays_keep_their_values_however_dark(pixels):
    wide = pixels.astype(np.int64)
    forms = [wide, wide * 256, wide * 257, pixels / 255, (pixels / 255).astype(np.float32)]
    forms += [np.dstack([pixels] * 3), pixels[..., None], (wide * 257).astype(">u2")]
    for form in forms + ([pixels.astype(float)] if pixels.max() > 1 else []):
        assert np.array_equal(read_picture(form).pixels, pixels)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.full((4, 4), np.nan), "NaN"),
        (np.full((4, 4), -3), "from -3"),
        (np.full((4, 4), 256.5), "reach 256.5"),
        (np.zeros((3, 8, 8)), "height x width"),
        (np.zeros((0, 4)), "no pixels"),
        (np.zeros((4, 4), complex), "real numbers"),
    ],
)
def test_bad_arrays_are_refused(array, cause):
    with pytest.raises(SonoselectError, match=cause):
        read_picture(array)


def test_what_is_transparent_is_black(tmp_path):
    rgba = np.array([[[200, 200, 200, 255], [200, 200, 200, 128], [255, 0, 0, 0]]], np.uint8)
    Image.fromarray(rgba).save(path := tmp_path / "a.png")
    assert read_picture(path).pixels.tolist() == [[200, 100, 0]]
    Image.fromarray(np.array([[7, 9]], np.uint8)).convert("P").save(path, transparency=9)
    assert read_picture(path).pixels.tolist() == [[7, 0]]


def test_grey_is_luma():
    pixels = np.array([[[255, 0, 0], [0, 255, 0], [0, 0, 255], [77, 77, 77]]], np.uint8)
    assert to_grey(pixels).tolist() == [[76, 150, 29, 77]]


@pytest.mark.parametrize("suffix", ["png", "tif", "jpg"])
def test_exif_turns_image_and_mask_alike(tmp_path, suffix):
    upright = np.zeros((32, 48), np.uint8)
    upright[:8, :16] = 255
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(upright)).save(path := tmp_path / f"a.{suffix}", exif=exif)
    assert np.array_equal(read_picture(path).pixels > 127, upright > 0)
    assert np.array_equal(read_mask([path], (32, 48), masks_as_drawn=True), upright > 0)


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_turns_deep_colour_like_any_other(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(COLOUR).save(plain := tmp_path / "plain.png", exif=exif)
    data = cv2.imencode(".png", DEEP["8 bits in 16"](COLOUR[..., ::-1]))[1].tobytes()
    deep = tmp_path / "deep.png"
    deep.write_bytes(data[:33] + chunk(b"eXIf", exif.tobytes()[6:]) + data[33:])
    assert np.array_equal(read_picture(deep).pixels, read_picture(plain).pixels)


def test_a_loop_needs_a_frame_counted_from_one(tmp_path):
    first, *rest = [Image.fromarray(GREY // n) for n in (1, 2, 3)]
    first.save(path := tmp_path / "loop.tif", save_all=True, append_images=rest)
    assert frame_count(path) == 3
    assert np.array_equal(read_picture(path, 2).pixels, GREY // 2)
    with pytest.raises(SonoselectError, match=r"loop\.tif.*3 frames.*`frame` column"):
        read_picture(path)
    for frame in (0, 4):
        with pytest.raises(SonoselectError, match="from 1 to 3"):
            read_picture(path, frame)


@pytest.mark.parametrize("side", [6_000, 60_000])
def test_a_huge_picture_is_refused_from_its_header(tmp_path, side):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0))
    (path := tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b""))
    with pytest.raises(SonoselectError, match="limit is 25,000,000 pixels"):
        read_picture(path)


def test_bad_files_are_named(tmp_path):
    path = tmp_path / "a.png"
    with pytest.raises(SonoselectError, match=r"a\.png: No such file"):
        read_picture(path)
    Image.fromarray(GREY).save(path)
    for content, cause in [(path.read_bytes()[:300], "damaged"), (b"", "not a PNG")]:
        path.write_bytes(content)
        with pytest.raises(SonoselectError, match=rf"a\.png: it is {cause}"):
            read_picture(path)


def test_a_png_needs_no_heavy_library(tmp_path):
    Image.fromarray(GREY).save(path := tmp_path / "a.png")
    code = (
        "import sys, pathlib; from sonoselect.io import download, masks, pictures, tables;"
        "pictures.read_picture(pathlib.Path(sys.argv[1]));"
        "assert not {'pydicom', 'nibabel', 'nrrd', 'openpyxl', 'pooch', 'cv2'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, path], check=True)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    "stored",
    [
        255 - GREY,
        65535 - GREY.astype("u2") * 257,
        4095 - GREY.astype("u2") * 16,
        (1 - GREY / 255).astype("f4"),
        1 - GREY / 255,
    ],
    ids=["8", "16", "12", "float32", "float64"],
)
def test_a_tiff_in_which_zero_is_white_is_read_as_shown(stored, order):
    tifffile.imwrite(path := Path("a.tif"), stored, photometric="miniswhite", byteorder=order)
    assert np.array_equal(read_picture(path).pixels, GREY)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_resolutions_for_printing_do_not_stretch_a_scan(name):
    Image.fromarray(GREY).save(name, dpi=(254, 127))
    assert read_picture(Path(name)).geometry.aspect == 1


@pytest.mark.parametrize(("scale", "hot"), [(16, 4096), (16, 65535), (1, 300), (1 / 255, 1.5)])
def test_a_hot_pixel_is_white_and_changes_no_other(scale, hot):
    grey = np.tile(GREY, (3, 3))
    values = grey.astype(type(scale)) * scale
    values[0, 0], grey[0, 0] = hot, 255
    assert np.array_equal(read_picture(values).pixels, grey)
