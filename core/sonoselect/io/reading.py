"""From a sample's files to a scan, before any preprocessor."""

import math
from dataclasses import replace
from pathlib import Path

from sonoselect.base.errors import SonoselectError
from sonoselect.base.samples import Sample, Scan
from sonoselect.io.stored import Geometry, Target

MAX_ASPECT = 10


def read_scan(sample: Sample, with_mask: bool = True) -> Scan:
    """The scan with square pixels, within the area that its file declares.

    Without `with_mask`, no mask or annotation file is opened.
    """
    from sonoselect.io.masks import read_lesion, read_marks
    from sonoselect.io.pictures import picture_of, to_grey
    from sonoselect.io.rasters import reading

    picture = picture_of(sample)
    image, geometry = to_grey(picture.pixels), picture.geometry
    file = sample.image if isinstance(sample.image, Path) else None
    target = Target((image.shape[0], image.shape[1]), sample.frame, file, geometry.placement, image)
    lesion = read_lesion(sample.masks, target, sample.reading) if with_mask else None
    scan = Scan(
        image,
        lesion.pixels if lesion and not lesion.is_box else None,
        given_box=lesion.pixels if lesion and lesion.is_box else None,
        extras=sample.extras,
        columns=sample.columns,
        colour=picture.pixels if picture.pixels.ndim == 3 else None,
        marks=None if sample.marks is None else read_marks(sample.marks, target),
    )
    if geometry.area is not None:
        scan = scan.cropped(*geometry.area)
    with reading(sample.image):
        scan = _with_square_pixels(scan, geometry.aspect)
    return replace(scan, pixel_size_mm=_pixel_size(geometry, sample.pixel_size_mm))


def _with_square_pixels(scan: Scan, aspect: float) -> Scan:
    """The longer side of the pixels is divided, so that no detail is lost."""
    if not 1 / MAX_ASPECT <= aspect <= MAX_ASPECT:
        raise SonoselectError(
            f"it states that its pixels are {aspect:.3g} times as high as wide, and the limit is "
            f"{MAX_ASPECT} either way. Correct its header, or export it with square pixels."
        )
    height, width = scan.image.shape
    return scan.resized(round(height * max(aspect, 1)), round(width / min(aspect, 1)))


def _pixel_size(geometry: Geometry, stated: float | None) -> float | None:
    """The side of the square pixels. A stated size is a pixel's width, unless it is the height
    that the file gives."""
    spacing = geometry.spacing_mm
    if stated is None:
        return min(spacing) if spacing else None
    is_height = spacing is not None and math.isclose(stated, spacing[0], rel_tol=0.01)
    width = stated / geometry.aspect if is_height else stated
    return width * min(geometry.aspect, 1)
