"""Ultrasound DICOM. Only pixels and geometry leave this module, never the text of a tag."""

import logging
import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sonoselect.base.arrays import Array
from sonoselect.base.errors import SonoselectError
from sonoselect.io.depth import inverted, to_8_bits
from sonoselect.io.rasters import RASTER_SUFFIXES, check_size, frame_index
from sonoselect.io.stored import Area, Geometry, Placement, Spacing, StoredImage

if TYPE_CHECKING:
    from pydicom import Dataset

DICOM_SUFFIXES = (".dcm", ".dicom")
# With no preamble, a file starts with a low tag of group 2 or 8, and then a type or a length.
_FIRST_ELEMENT = re.compile(rb"[\x02\x08]\x00[\x00-\x20]\x00(?:UL|UI|CS|OB|DA|.\x00\x00\x00)", re.S)

# Codes of the US Region Calibration module, DICOM PS3.3 C.8.5.5.
_FORMAT_2D = 1
_TISSUE, _COLOUR_FLOW = 1, 2
_CENTIMETRES = 3


def is_dicom(path: Path) -> bool:
    """Scanners name their files IM0001 or 1.2.840..., so an unknown suffix is looked into."""
    suffix = path.suffix.lower()
    if suffix in RASTER_SUFFIXES:
        return False
    with path.open("rb") as file:
        start = file.read(132)
    return suffix in DICOM_SUFFIXES or start[128:] == b"DICM" or bool(_FIRST_ELEMENT.match(start))


def count_frames(path: Path) -> int:
    with _discreetly():
        return _frames(_header(path))


def read_dicom(path: Path, frame: int | None) -> StoredImage:
    """One frame as grey or RGB."""
    with _discreetly():
        header = _header(path)
        check_size(header.Rows, header.Columns)
        values = _decode(path, header, frame_index(frame, _frames(header)))
        return StoredImage(*_as_displayed(values, header), _geometry(header))


@contextmanager
def _discreetly() -> Iterator[None]:
    """pydicom quotes the values of tags in its warnings, log records and exceptions."""

    def drop(record: logging.LogRecord) -> bool:
        return False

    logger = logging.getLogger("pydicom")
    logger.addFilter(drop)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except (SonoselectError, PermissionError):
        raise
    except Exception as error:
        raise SonoselectError(
            f"it is not a readable DICOM image ({type(error).__name__}). "
            "Export it again, uncompressed or as PNG."
        ) from None
    finally:
        logger.removeFilter(drop)


def _header(path: Path) -> "Dataset":
    import pydicom

    header = pydicom.dcmread(path, stop_before_pixels=True, force=True)
    if "SOPClassUID" not in header and "Rows" not in header and header.preamble is None:
        raise SonoselectError("it is not a DICOM file. Export it again, or save it as PNG.")
    if "Rows" not in header:
        raise SonoselectError(
            "this DICOM file holds no image; it may be a report or an index. Leave it out."
        )
    return header


def _frames(header: "Dataset") -> int:
    return int(header.get("NumberOfFrames") or 1)


def _decode(path: Path, header: "Dataset", index: int) -> Array:
    import pydicom
    from pydicom import uid
    from pydicom.pixels.decoders.base import get_decoder
    from pydicom.pixels.utils import pixel_array

    syntax = header.file_meta.get("TransferSyntaxUID")
    if syntax is None:
        is_implicit = header.original_encoding[0]
        syntax = uid.ImplicitVRLittleEndian if is_implicit else uid.ExplicitVRLittleEndian
    if syntax in uid.MPEGTransferSyntaxes or not (decoder := get_decoder(syntax)).is_available:
        raise SonoselectError(
            f"its compression ({syntax.name}) is not read. Export it uncompressed, or as PNG."
        )
    # Decoders of lossy formats differ by a grey level, so the same one is always chosen.
    plugin = "pillow" if "pillow" in decoder.available_plugins else ""
    if header.preamble is not None and header.file_meta and not syntax.is_deflated:
        return pixel_array(path, index=index, decoding_plugin=plugin)  # It reads that frame only.
    whole = pydicom.dcmread(path, force=True)
    whole.file_meta.TransferSyntaxUID = syntax
    return pixel_array(whole, index=index, decoding_plugin=plugin)


def _as_displayed(values: Array, header: "Dataset") -> tuple[Array, int | None]:
    """The values with 0 for black, and their depth if the file states it."""
    from pydicom.pixels.processing import apply_color_lut

    if header.PhotometricInterpretation == "PALETTE COLOR":
        return to_8_bits(apply_color_lut(values, header)[..., :3]), 8
    stored = int(header.BitsStored)
    # A file that says 16 bits often says only how wide its words are.
    bits = stored if 8 <= stored < 16 else None
    if values.dtype.kind == "i":
        # Most signed files count from 0, and filtering may leave a few pixels just below it.
        signed = np.mean(values < 0) > 0.01
        values = values.astype(np.int32) + (1 << (stored - 1)) if signed else values.clip(0)
    if header.PhotometricInterpretation == "MONOCHROME1":
        values = inverted(values, bits)
    return values, bits


def _geometry(header: "Dataset") -> Geometry:
    regions = _scan_regions(header)
    spacing = _spacing(header, regions)
    height, width = spacing or _pair(header, "PixelAspectRatio") or (1, 1)
    return Geometry(spacing, height / width, _area(header, regions), _placement(header))


def _placement(header: "Dataset") -> Placement:
    """ITK takes a missing position as the origin, and a missing orientation as the axes."""
    origin = _numbers(header, "ImagePositionPatient", 3) or [0, 0, 0]
    axes = _numbers(header, "ImageOrientationPatient", 6) or [1, 0, 0, 0, 1, 0]
    return Placement(np.array(origin, float), np.array(axes, float).reshape(2, 3))


def _numbers(header: "Dataset", tag: str, count: int) -> list[float]:
    """A tag's numbers, or none if it is absent or has been blanked."""
    if tag not in header or count != header[tag].VM:
        return []
    return [float(number or 0) for number in header[tag].value]


def _pair(header: "Dataset", tag: str) -> Spacing | None:
    numbers = _numbers(header, tag, 2)
    return _positive(*numbers) if numbers else None


def _scan_regions(header: "Dataset") -> list["Dataset"]:
    """The B-mode regions. Colour flow counts only where there is no other."""
    flat = [
        region
        for region in header.get("SequenceOfUltrasoundRegions") or ()
        if region.get("RegionSpatialFormat") == _FORMAT_2D and not _is_stale(region, header)
    ]
    tissue = [region for region in flat if region.get("RegionDataType") == _TISSUE]
    flow = [region for region in flat if region.get("RegionDataType") == _COLOUR_FLOW]
    return tissue or flow


def _corners(region: "Dataset") -> tuple[int, int, int, int]:
    top, bottom, left, right = (
        int(region.get(f"RegionLocation{corner}") or 0)
        for corner in ("MinY0", "MaxY1", "MinX0", "MaxX1")
    )
    return top, bottom + 1, left, right + 1


def _is_stale(region: "Dataset", header: "Dataset") -> bool:
    """A region that overruns the picture both ways is left from before it was scaled down."""
    _, bottom, _, right = _corners(region)
    return bool(bottom > 1.1 * header.Rows and right > 1.1 * header.Columns)


def _area(header: "Dataset", regions: list["Dataset"]) -> Area | None:
    """The box around all regions, since the lesion may be in either half of a split screen."""
    if not regions:
        return None
    tops, bottoms, lefts, rights = zip(*map(_corners, regions), strict=True)
    rows = slice(min(tops), min(max(bottoms), header.Rows))
    columns = slice(min(lefts), min(max(rights), header.Columns))
    return (
        (rows, columns) if min(rows.stop - rows.start, columns.stop - columns.start) > 1 else None
    )


def _spacing(header: "Dataset", regions: list["Dataset"]) -> Spacing | None:
    steps = [
        _positive(10 * abs(r.get("PhysicalDeltaY") or 0), 10 * abs(r.get("PhysicalDeltaX") or 0))
        for r in regions
        if r.get("PhysicalUnitsXDirection") == r.get("PhysicalUnitsYDirection") == _CENTIMETRES
    ]
    if known := [step for step in steps if step]:
        # Halves of a split screen at two zooms have no one spacing.
        return known[0] if np.allclose(known, known[0], rtol=0.01) else None
    return _pair(header, "PixelSpacing")


def _positive(row: float, column: float) -> Spacing | None:
    return (float(row), float(column)) if 0 < row < math.inf and 0 < column < math.inf else None
