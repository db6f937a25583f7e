import logging
import shutil
import traceback
from pathlib import Path

import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.dataset import Dataset

from sonoselect import Sample, SonoselectError
from sonoselect.io.pictures import frame_count, is_picture, read_picture
from sonoselect.io.reading import read_scan

EXAMPLES = Path(pydicom.__file__).parent / "data" / "test_files"
GREY = np.random.default_rng(0).integers(0, 256, (24, 40), dtype=np.uint8)


def write(path, pixels=GREY, kind="MONOCHROME2", bits=8, syntax=None, **tags):
    data = Dataset()
    data.SOPClassUID = uid.UltrasoundImageStorage
    data.PatientName, data.PatientID = "Secret^Name", "SECRET123"
    data.set_pixel_data(pixels, kind, bits)
    data.update(tags)
    if syntax == uid.RLELossless:
        data.compress(syntax)
    elif syntax:
        data.file_meta.TransferSyntaxUID = syntax
    data.save_as(path, enforce_file_format=True)
    return path


def region(left, top, right, bottom, dx=0.01, dy=0.02, form=1, kind=1):
    item = Dataset()
    item.RegionSpatialFormat, item.RegionDataType = form, kind
    item.RegionLocationMinX0, item.RegionLocationMinY0 = left, top
    item.RegionLocationMaxX1, item.RegionLocationMaxY1 = right, bottom
    item.PhysicalUnitsXDirection = item.PhysicalUnitsYDirection = 3
    item.PhysicalDeltaX, item.PhysicalDeltaY = dx, dy
    return item


@pytest.mark.parametrize(
    ("pixels", "kind", "bits"),
    [
        (GREY, "MONOCHROME2", 8),
        (255 - GREY, "MONOCHROME1", 8),
        (GREY.astype("u2"), "MONOCHROME2", 8),
        (GREY.astype("u2"), "MONOCHROME2", 16),
        (GREY.astype("u2") * 4, "MONOCHROME2", 10),
        (GREY.astype("u2") * 16, "MONOCHROME2", 12),
        (4095 - GREY.astype("u2") * 16, "MONOCHROME1", 12),
        (GREY.astype("u2") * 257, "MONOCHROME2", 16),
        (GREY.astype("i2") * 16 - 2048, "MONOCHROME2", 12),
        (np.dstack([GREY] * 3), "RGB", 8),
        (np.dstack([GREY, *[np.full_like(GREY, 128)] * 2]), "YBR_FULL", 8),
    ],
)
def test_every_encoding_gives_the_same_pixels(tmp_path, pixels, kind, bits):
    assert np.array_equal(read_picture(write(tmp_path / "a.dcm", pixels, kind, bits)).pixels, GREY)


def test_bits_stored_decides_even_for_a_dark_picture(tmp_path):
    path = write(tmp_path / "a.dcm", (GREY // 16).astype("u2") * 16, bits=12)
    assert np.array_equal(read_picture(path).pixels, GREY // 16)


@pytest.mark.parametrize(
    "syntax", [uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian, uid.RLELossless]
)
def test_one_frame_of_a_loop(tmp_path, syntax):
    path = write(tmp_path / "a.dcm", np.stack([GREY, GREY // 2, GREY // 3]), syntax=syntax)
    assert frame_count(path) == 3
    assert np.array_equal(read_picture(path, 2).pixels, GREY // 2)
    with pytest.raises(SonoselectError, match="`frame` column"):
        read_picture(path)


def test_other_frames_are_not_decoded(tmp_path):
    path = write(tmp_path / "a.dcm", np.stack([GREY] * 3))
    path.write_bytes(path.read_bytes()[: -GREY.size])
    assert np.array_equal(read_picture(path, 1).pixels, GREY)


def test_the_palette_example():
    data = pydicom.dcmread(path := EXAMPLES / "examples_palette.dcm")
    tables = [data[f"{c}PaletteColorLookupTableData"].value for c in ("Red", "Green", "Blue")]
    expected = np.dstack([np.frombuffer(table, "<u2")[data.pixel_array] >> 8 for table in tables])
    picture = read_picture(path)
    assert np.array_equal(picture.pixels, expected)
    assert picture.geometry.spacing_mm == pytest.approx((0.26229, 0.26229), abs=1e-5)
    assert picture.geometry.area == (slice(60, 350), slice(120, 800))


def test_the_loop_example_was_scaled_down_after_its_regions_were_written():
    path = EXAMPLES / "examples_ybr_color.dcm"
    picture = read_picture(path, 30)
    assert frame_count(path) == 30
    assert np.array_equal(picture.pixels, pydicom.dcmread(path).pixel_array[29])
    assert (picture.geometry.spacing_mm, picture.geometry.area) == (None, None)


@pytest.mark.parametrize("name", ["rgb_color", "jpeg2k"])
def test_power_doppler_examples_are_red(name):
    red, _, blue = read_picture(EXAMPLES / f"examples_{name}.dcm").pixels.mean(axis=(0, 1))
    assert red > blue + 5


@pytest.mark.parametrize("name", ["IM0001", "1.2.840.113.77"])
def test_any_name_will_do(tmp_path, name):
    shutil.copy(write(tmp_path / "a.dcm"), path := tmp_path / name)
    assert is_picture(path)
    assert np.array_equal(read_picture(path).pixels, GREY)


@pytest.mark.parametrize(
    ("regions", "spacing", "area"),
    [
        ([], (0.3, 0.4), None),
        ([region(0, 20, 39, 23, form=3, kind=3), region(4, 2, 30, 15)], (0.2, 0.1), (2, 16, 4, 31)),
        ([region(8, 4, 9, 9, dx=1, kind=2), region(4, 2, 30, 15)], (0.2, 0.1), (2, 16, 4, 31)),
        ([region(0, 2, 19, 20), region(20, 2, 39, 20)], (0.2, 0.1), (2, 21, 0, 40)),
        ([region(0, 2, 19, 20), region(20, 2, 39, 20, dx=0.02)], None, (2, 21, 0, 40)),
        ([region(0, 0, 0, 0, dx=0)], (0.3, 0.4), None),
    ],
    ids=["none", "spectrum", "colour box", "split screen", "two zooms", "blanked"],
)
def test_geometry(tmp_path, regions, spacing, area):
    path = write(tmp_path / "a.dcm", SequenceOfUltrasoundRegions=regions, PixelSpacing=[0.3, 0.4])
    picture = read_picture(path)
    assert picture.pixels.shape == GREY.shape
    assert picture.geometry.spacing_mm == pytest.approx(spacing)
    assert picture.geometry.area == (area and (slice(*area[:2]), slice(*area[2:])))


def test_a_huge_picture_is_refused_from_its_header(tmp_path):
    with pytest.raises(SonoselectError, match="limit"):
        read_picture(write(tmp_path / "a.dcm", Rows=9000, Columns=9000))


def test_no_tag_reaches_a_message(tmp_path, caplog, recwarn):
    path = write(tmp_path / "a.dcm")
    path.write_bytes(path.read_bytes().replace(b"MONOCHROME2", b"Secret^Name"))
    with caplog.at_level(logging.DEBUG), pytest.raises(SonoselectError, match=r"a\.dcm") as caught:
        read_picture(path)
    said = "".join(traceback.format_exception(caught.value)) + caplog.text
    assert "secret" not in (said + str([w.message for w in recwarn])).lower()


def test_a_report_is_not_a_picture():
    with pytest.raises(SonoselectError, match="holds no image"):
        read_picture(EXAMPLES / "rtplan.dcm")


def test_one_negative_pixel_does_not_flatten_a_signed_picture(tmp_path):
    pixels = GREY.astype("i2") * 16
    pixels[0, 0] = -1
    read = read_picture(write(tmp_path / "a.dcm", pixels, bits=16)).pixels
    assert np.array_equal(read[1:], GREY[1:])


@pytest.mark.parametrize("name", ["a.dcm", "IM0001"])
@pytest.mark.parametrize("form", ["meta", "implicit", "explicit"])
def test_a_file_needs_no_preamble(name, form):
    path = write(Path(name), np.stack([GREY // 2, GREY]))
    if form == "meta":
        path.write_bytes(path.read_bytes()[132:])
    else:
        bare = Dataset(pydicom.dcmread(path))
        bare.save_as(path, implicit_vr=form == "implicit", little_endian=True)
    assert b"DICM" not in path.read_bytes()[:132]
    assert is_picture(path)
    assert np.array_equal(read_picture(path, 2).pixels, GREY)


@pytest.mark.parametrize(
    ("compressed", "plain"),
    [("SC_rgb_jpeg_gdcm", "SC_rgb_rle"), ("MR_small_jpeg_ls_lossless", "MR_small")],
)
def test_lossless_jpeg_gives_the_plain_pixels(compressed, plain):
    found, expected = (read_picture(EXAMPLES / f"{name}.dcm") for name in (compressed, plain))
    assert np.array_equal(found.pixels, expected.pixels)


@pytest.mark.parametrize(
    ("tags", "stated", "shape", "size"),
    [
        ({"PixelAspectRatio": [2, 1]}, None, (48, 40), None),
        ({"PixelAspectRatio": [2, 3]}, None, (24, 60), None),
        ({"PixelAspectRatio": [2, 1]}, 0.3, (48, 40), 0.3),
        ({"PixelAspectRatio": [0, 0]}, None, (24, 40), None),
        ({"PixelSpacing": [0.2, 0.1]}, None, (48, 40), 0.1),
        ({"PixelSpacing": [0.2, 0.1]}, 0.1, (48, 40), 0.1),
        ({"PixelSpacing": [0.2, 0.1]}, 0.2, (48, 40), 0.1),
        ({"PixelSpacing": [0.1, 0.2]}, 0.1, (24, 80), 0.1),
        ({"PixelSpacing": [0.1, 0.1]}, 0.3, (24, 40), 0.3),
    ],
)
def test_pixels_become_square(tags, stated, shape, size):
    scan = read_scan(Sample(name="a", image=write(Path("a.dcm"), **tags), pixel_size_mm=stated))
    assert (scan.image.shape, scan.pixel_size_mm) == (shape, pytest.approx(size))


def test_an_absurd_aspect_ratio_is_refused():
    with pytest.raises(SonoselectError, match=r"a\.dcm.*limit"):
        read_scan(Sample(name="a", image=write(Path("a.dcm"), PixelAspectRatio=[9999, 1])))
