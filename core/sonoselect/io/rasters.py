"""Decoding of PNG, JPEG, BMP and TIFF, and the limits that hold for every format."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError

from sonoselect.base.arrays import Array
from sonoselect.base.errors import SonoselectError

MAX_PIXELS = 25_000_000
RASTER_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")
_FORMATS = ("PNG", "JPEG", "BMP", "TIFF")
_PLAIN_MODES = ("1", "L", "LA", "RGB", "RGBA", "I", "F", "I;16", "I;16B", "I;16L")
_TOO_LARGE = f"the limit is {MAX_PIXELS:,} pixels. Crop it or scale it down."


@contextmanager
def reading(source: Path | Array) -> Iterator[None]:
    """Put the file's name in front of whatever goes wrong inside."""
    name = source if isinstance(source, Path) else f"array of shape {source.shape}"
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
        raise SonoselectError("give one picture as height x width, or height x width x channels.")
    check_size(*array.shape[:2])
    return array


def count_pages(path: Path) -> int:
    with _opened(path) as image:
        return _pages(image)


def read_raster(path: Path, frame: int | None, *, still_fits_any_frame: bool = False) -> Array:
    """One page, upright, at its own depth: grey, grey and alpha, RGB or RGBA."""
    with _opened(path) as image:
        pages = _pages(image)
        if pages > 1:
            image.seek(frame_index(frame, pages))
        elif not still_fits_any_frame:
            frame_index(frame, 1)
        check_size(image.height, image.width)
        if image.mode in ("RGB", "RGBA") and ";16" in str(image.tile[0].args):
            return _deep_colour(path, image)
        image.load()
        if "exif" in image.info:  # Pillow turns a TIFF upright by itself.
            ImageOps.exif_transpose(image, in_place=True)
        if "transparency" in image.info and image.mode in ("P", "L", "RGB"):
            return np.asarray(image.convert("RGBA"))
        return np.asarray(image if image.mode in _PLAIN_MODES else image.convert("RGBA"))


@contextmanager
def _opened(path: Path) -> Iterator[ImageFile.ImageFile]:
    with path.open("rb") as file:
        try:
            with Image.open(file, formats=_FORMATS) as image:
                yield image
        except SonoselectError:
            raise
        except Image.DecompressionBombError:
            raise SonoselectError(f"it is too large: {_TOO_LARGE}") from None
        except UnidentifiedImageError:
            raise SonoselectError(
                "it is not a PNG, JPEG, BMP, TIFF or DICOM picture. Save it as PNG."
            ) from None
        except Exception as error:  # Pillow's decoders raise many kinds.
            raise SonoselectError(f"it is damaged ({error}). Copy or export it again.") from None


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
    turn = image.getexif().get(0x0112, 1)
    pixels = pixels.swapaxes(0, 1) if turn in (5, 6, 7, 8) else pixels
    return pixels[:: -1 if turn in (3, 4, 7, 8) else 1, :: -1 if turn in (2, 3, 6, 7) else 1]
