"""From a sample's files to the scan that components see."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import Field

from sonoselect.base.arrays import Array, Mask, Pixels
from sonoselect.base.component import Options
from sonoselect.base.errors import SonoselectError
from sonoselect.base.samples import Sample, Scan

MAX_RESAMPLED_PIXELS = 50_000_000


class Preprocess(Options):
    """Steps applied to every scan as it is read, in this order."""

    crop_screen: bool = False
    """Crop away the screen around the scan."""
    remove_marks: bool = False
    """Find burnt-in calipers, text and colour, and fill them from their surroundings."""
    marks: Path | None = None
    """A folder of corrected marker masks, `<sample>.png`, used in place of those found."""
    pixel_size_mm: float | None = Field(None, gt=0)
    """Resample to this pixel size, so that areas and distances mean the same on all scanners."""
    square: bool = False
    """Crop to a square that keeps the skin and the whole lesion; pad, if any scan has no mask."""
    skip_marked_lesions: bool = False
    """Leave out scans with marks inside the lesion."""

    def for_pixels(self) -> "Preprocess":
        """Less the settings that act on samples, which would split the cache for nothing."""
        return self.model_copy(update={"skip_marked_lesions": False, "marks": None})


@dataclass(frozen=True)
class Reader:
    """Reads scans.

    Where some scans have no mask, having one is the label, so `masks` is False and none is read.
    """

    steps: Preprocess
    masks: bool = True

    def read(self, sample: Sample) -> Scan:
        return self.prepare(sample, self.masks)

    def prepare(self, sample: Sample, with_mask: bool) -> Scan:
        """The scan; `with_mask` adds the outline for evaluation without moving a pixel."""
        from sonoselect.io.pictures import to_grey

        raw = read_raw(sample, with_mask)
        pixels, mask, marks = raw.pixels, raw.mask, raw.marks
        if self.steps.crop_screen:
            from sonoselect.io.screen import scan_area

            pixels, mask, marks = _crop(scan_area(pixels), pixels, mask, marks)
        image = to_grey(pixels)
        if self.steps.remove_marks:
            from sonoselect.io.marks import fill_marks, find_marks

            image = fill_marks(image, find_marks(pixels).pixels if marks is None else marks)
        image, mask, size = _resample(image, mask, raw.spacing_mm, self.steps.pixel_size_mm)
        if self.steps.square:
            image, mask = _square(Scan(image, mask), self.masks)
        return Scan(image, mask, size, sample.extras, sample.columns)


@dataclass(frozen=True, eq=False)
class RawScan:
    """The picture in colour, within the area that its file declares, before any chosen step."""

    pixels: Pixels
    mask: Mask | None
    marks: Mask | None
    spacing_mm: tuple[float, float] | None


def read_raw(sample: Sample, with_mask: bool = True) -> RawScan:
    from sonoselect.io.masks import read_drawn, read_mask
    from sonoselect.io.pictures import read_picture

    picture = read_picture(sample.image, sample.frame)
    pixels = picture.pixels
    shape = pixels.shape[0], pixels.shape[1]
    mask = read_mask(sample.masks, shape, sample.frame) if with_mask else None
    marks = None if sample.marks is None else read_drawn([sample.marks], shape, sample.frame)
    if picture.area is not None:
        pixels, mask, marks = _crop(picture.area, pixels, mask, marks)
    size = sample.pixel_size_mm
    return RawScan(pixels, mask, marks, picture.spacing_mm if size is None else (size, size))


def _crop(
    area: tuple[slice, slice], pixels: Pixels, mask: Mask | None, marks: Mask | None
) -> tuple[Pixels, Mask | None, Mask | None]:
    if mask is not None and np.count_nonzero(mask[area]) < np.count_nonzero(mask) / 2:
        raise SonoselectError(
            "most of the mask lies outside the scan's area on the screen. Check the mask, or "
            "crop the picture yourself and turn `preprocess.crop_screen` off."
        )
    return (
        pixels[area],
        None if mask is None else mask[area],
        None if marks is None else marks[area],
    )


def _resample(
    image: Pixels, mask: Mask | None, spacing: tuple[float, float] | None, wanted: float | None
) -> tuple[Pixels, Mask | None, float | None]:
    """Square pixels, of the wanted size or else the finer of the two."""
    if spacing is None:
        if wanted is not None:
            raise SonoselectError(
                "the pixel size is unknown, so it cannot be resampled. Add a `pixel_size_mm` "
                "column, or remove `preprocess.pixel_size_mm`."
            )
        return image, mask, None
    size = wanted or min(spacing)
    height, width = (
        max(round(n * mm / size), 1) for n, mm in zip(image.shape, spacing, strict=True)
    )
    if (height, width) == image.shape:
        return image, mask, size
    if height * width > MAX_RESAMPLED_PIXELS:
        raise SonoselectError(
            f"at {size} mm a pixel it would be {width} x {height} pixels, and the limit is "
            f"{MAX_RESAMPLED_PIXELS:,}. Check that pixel sizes are in millimetres."
        )
    import cv2

    def resize(pixels: Array) -> Pixels:
        method = cv2.INTER_AREA if height < len(pixels) else cv2.INTER_LINEAR
        return np.asarray(cv2.resize(pixels, (width, height), interpolation=method), np.uint8)

    if mask is not None:
        cover = resize(mask * np.uint8(255))
        mask = cover > cover.max() // 2  # A lesion smaller than the new pixel keeps one.
    return resize(image), mask, size


def _square(scan: Scan, use_mask: bool) -> tuple[Pixels, Mask | None]:
    """A square from the skin down, black where it reaches past the picture."""
    height, width = scan.image.shape
    side, centre = max(height, width), width // 2
    if use_mask and scan.mask is not None:
        rows, columns = scan.box()
        side = max(min(height, width), rows.stop, columns.stop - columns.start)
        centre = (columns.start + columns.stop) // 2
    left = min(max(centre - side // 2, 0), max(width - side, 0))

    def cut(pixels: Array) -> Array:
        part = pixels[:side, left : left + side]
        spare = side - part.shape[1]
        return np.pad(part, ((0, side - len(part)), (spare // 2, spare - spare // 2)))

    return cut(scan.image), None if scan.mask is None else cut(scan.mask)
