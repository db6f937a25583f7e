"""Decoding of PNG, JPEG, BMP and TIFF, and the limits that hold for every format."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError

from sonoselect.base.arrays import Array
from sonoselect.base.errors import SonoselectError
from sonoselect.base.reading import Box
from sonoselect.io.depth import inverted
from sonoselect.io.stored import StoredImage

if TYPE_CHECKING:
    from tifffile import TiffFile

MAX_PIXELS = 25_000_000
RASTER_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")
_FORMATS = ("PNG", "JPEG", "BMP", "TIFF")
_PLAIN_MODES = ("1", "L", "LA", "RGB", "RGBA", "I", "F", "I;16", "I;16B", "I;16L")
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PHOTOMETRIC, _WHITE_IS_ZERO = 262, 0
_ORIENTATION = 274
_TOO_LARGE = f"the limit is {MAX_PIXELS:,} pixels. Crop it or scale it down."


@contextmanager
def reading(source: Path | Array | Box) -> Iterator[None]:
    """Put the file's name in front of whatever goes wrong inside."""
    name = f"array of shape {source.shape}" if isinstance(source, np.ndarray) else source
    try:
        yield
    except SonoselectError as error:
        raise SonoselectError(f"{name}: {error}") from None
    except OSError as error:
        raise SonoselectError(f"{name}: {error.strerror or error}. Check the path.") from None


def check_size(height: int, width: int) -> None:
    if height * width > MAX_PIXELS:
        raise SonoselectError(f"it is {width} x {height} pixels, and {_TOO_LARGE}")
    if height * width == 0:
        raise SonoselectError("it has no pixels. Export it again.")


def frame_index(frame: int | None, count: int) -> int:
    """The index from 0 of a frame that is counted from 1."""
    if frame is None and count > 1:
        raise SonoselectError(
            f"it is a loop of {count} frames. "
            f"Add a `frame` column to the manifest, with a number from 1 to {count}."
        )
    if frame is not None and not 1 <= frame <= count:
        raise SonoselectError(f"it has no frame {frame}. Give a `frame` from 1 to {count}.")
    return (frame or 1) - 1


def with_channels(array: Array) -> Array:
    """A caller's array as height x width, or height x width x 2 to 4 channels."""
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.ndim != 2 and not (array.ndim == 3 and 2 <= array.shape[2] <= 4):
        raise SonoselectError("give one image as height x width, or height x width x channels.")
    check_size(*array.shape[:2])
    return array


def count_pages(path: Path) -> int:
    with _opened(path) as image:
        return _pages(image) if isinstance(image, Image.Image) else len(image.pages)


def read_raster(
    path: Path, frame: int | None, *, is_mask: bool = False, palette_numbers: bool = False
) -> StoredImage:
    """One page: grey, grey and alpha, RGB or RGBA. A mask of one page fits any frame."""
    with _opened(path) as image:
        pages = _pages(image) if isinstance(image, Image.Image) else len(image.pages)
        page = 0 if is_mask and pages == 1 else frame_index(frame, pages)
        if not isinstance(image, Image.Image):
            return StoredImage(_wide_tiff(image, page))
        if page:
            image.seek(page)
        check_size(image.height, image.width)
        # Its resolutions are no pixel shape: BUS-BRA's files, for one, hold their size there.
        return StoredImage(_values(path, image, palette_numbers))


def _values(path: Path, image: ImageFile.ImageFile, palette_numbers: bool) -> Array:
    if image.mode in ("RGB", "RGBA") and ";16" in str(image.tile[0].args):
        return _deep_colour(path, image)
    image.load()
    if "exif" in image.info:  # Pillow turns a TIFF upright by itself.
        ImageOps.exif_transpose(image, in_place=True)
    if palette_numbers and image.mode == "P":
        return np.asarray(image)
    if "transparency" in image.info and image.mode in ("P", "L", "RGB"):
        return np.asarray(image.convert("RGBA"))
    values = np.asarray(image if image.mode in _PLAIN_MODES else image.convert("RGBA"))
    # Pillow inverts such a TIFF only up to 8 bits.
    white_is_zero = getattr(image, "tag_v2", {}).get(_PHOTOMETRIC) == _WHITE_IS_ZERO
    return inverted(values) if white_is_zero and values.itemsize > 1 else values


@contextmanager
def _opened(path: Path) -> Iterator["ImageFile.ImageFile | TiffFile"]:
    with path.open("rb") as file:
        try:
            with _open(file) as image:
                yield image
        except SonoselectError:
            raise
        except Image.DecompressionBombError:
            raise SonoselectError(f"it is too large: {_TOO_LARGE}") from None
        except UnidentifiedImageError:
            raise SonoselectError(
                "it is not a PNG, JPEG, BMP, TIFF or DICOM image. Save it as PNG."
            ) from None
        except Exception as error:  # The decoders raise many kinds.
            raise SonoselectError(f"it is damaged ({error}). Copy or export it again.") from None


def _open(file: BinaryIO) -> "ImageFile.ImageFile | TiffFile":
    """Pillow knows more of TIFF's compressions, and tifffile more of its number types."""
    try:
        return Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:
        file.seek(0)
        if file.read(4) not in _TIFF_STARTS:
            raise
    from tifffile import TiffFile

    file.seek(0)
    return TiffFile(file)


def _wide_tiff(tiff: "TiffFile", index: int) -> Array:
    """A page of numbers that Pillow has no mode for, such as NumPy's float64 and int64."""
    page = tiff.pages[index].aspage()
    check_size(page.imagelength, page.size // page.imagelength)
    values = page.asarray()
    values = with_channels(np.moveaxis(values, 0, -1) if page.axes == "SYX" else values)
    values = _turned(values, page.tags.valueof(_ORIENTATION, 1))
    return inverted(values) if page.photometric == _WHITE_IS_ZERO else values


def _pages(image: Image.Image) -> int:
    # A camera's JPEG may carry a preview as a second picture.
    return 1 if image.format == "MPO" else int(getattr(image, "n_frames", 1))


def _deep_colour(path: Path, image: Image.Image) -> Array:
    """Pillow keeps only the high byte of 16-bit colour, which blackens 8- and 12-bit values."""
    import cv2

    page = image.tell()
    data = np.fromfile(path, np.uint8)
    _, pages = cv2.imdecodemulti(data, cv2.IMREAD_UNCHANGED, range=(page, page + 1))
    pixels: Array = pages[0][..., [2, 1, 0, 3][: pages[0].shape[2]]]
    if image.format == "TIFF":  # OpenCV has turned it upright.
        return pixels
    return _turned(pixels, image.getexif().get(_ORIENTATION, 1))


def _turned(pixels: Array, turn: int) -> Array:
    """Upright, by EXIF's code of the orientation."""
    pixels = pixels.swapaxes(0, 1) if turn in (5, 6, 7, 8) else pixels
    return pixels[:: -1 if turn in (3, 4, 7, 8) else 1, :: -1 if turn in (2, 3, 6, 7) else 1]
