"""Ultrasound DICOM. Only pixels and geometry leave this module, never the text of a tag."""

import logging
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sonoselect.base.arrays import Array, Pixels
from sonoselect.base.errors import SonoselectError
from sonoselect.io.depth import to_8_bits
from sonoselect.io.rasters import RASTER_SUFFIXES, check_size, frame_index

if TYPE_CHECKING:
    from pydicom import Dataset

DICOM_SUFFIXES = (".dcm", ".dicom")
Spacing = tuple[float, float]
Area = tuple[slice, slice]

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
        return suffix in DICOM_SUFFIXES or file.read(132)[128:] == b"DICM"


def count_frames(path: Path) -> int:
    with _discreetly():
        return _frames(_header(path))


def read_dicom(path: Path, frame: int | None) -> tuple[Pixels, Spacing | None, Area | None]:
    """One frame as grey or RGB, its spacing in millimetres, and its scan area."""
    with _discreetly():
        header = _header(path)
        check_size(header.Rows, header.Columns)
        values = _decode(path, header, frame_index(frame, _frames(header)))
        regions = _scan_regions(header)
        return _as_displayed(values, header), _spacing(header, regions), _area(header, regions)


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
            f"it is not a readable DICOM picture ({type(error).__name__}). "
            "Export it again, uncompressed or as PNG."
        ) from None
    finally:
        logger.removeFilter(drop)


def _header(path: Path) -> "Dataset":
    import pydicom

    header = pydicom.dcmread(path, stop_before_pixels=True)
    if "Rows" not in header:
        raise SonoselectError(
            "this DICOM file holds no picture; it may be a report or an index. Leave it out."
        )
    return header


def _frames(header: "Dataset") -> int:
    return int(header.get("NumberOfFrames") or 1)


def _decode(path: Path, header: "Dataset", index: int) -> Array:
    import pydicom
    from pydicom.pixels.decoders.base import get_decoder
    from pydicom.pixels.utils import pixel_array

    syntax = header.file_meta.TransferSyntaxUID
    if not (decoder := get_decoder(syntax)).is_available:
        raise SonoselectError(
            f"its compression ({decoder.UID.name}) needs a further decoder. "
            'Run `pip install "pylibjpeg[all]"`, or export it uncompressed.'
        )
    # Given a path, pydicom reads that frame only; a deflated file has to be read whole.
    return pixel_array(pydicom.dcmread(path) if syntax.is_deflated else path, index=index)


def _as_displayed(values: Array, header: "Dataset") -> Pixels:
    from pydicom.pixels.processing import apply_color_lut

    if header.PhotometricInterpretation == "PALETTE COLOR":
        return to_8_bits(apply_color_lut(values, header)[..., :3])
    bits = int(header.BitsStored)
    if values.dtype.kind == "i":
        # Most signed files count from 0, and filtering may leave a few pixels just below it.
        signed = np.mean(values < 0) > 0.01
        values = values.astype(np.int32) + (1 << (bits - 1)) if signed else values.clip(0)
    if header.PhotometricInterpretation != "MONOCHROME1":
        return to_8_bits(values, bits)
    return np.invert(to_8_bits(values, bits))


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
    if "PixelSpacing" in header and header["PixelSpacing"].VM == 2:
        return _positive(*header.PixelSpacing)
    return None


def _positive(row: float, column: float) -> Spacing | None:
    return (float(row), float(column)) if 0 < row < math.inf and 0 < column < math.inf else None
