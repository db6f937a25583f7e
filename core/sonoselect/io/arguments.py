"""Images and masks that a Python caller hands over, as samples."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sonoselect.base.arrays import Array
from sonoselect.base.errors import SonoselectError
from sonoselect.base.samples import Sample
from sonoselect.io.tables import column_key

Picture = Array | str | Path


def as_source(picture: Any) -> Path | Array:
    """A caller's file name, array or Pillow image, whose palette indices are not greys."""
    if isinstance(picture, str | Path):
        return Path(picture)
    indexed = getattr(picture, "mode", "") in ("P", "PA", "CMYK", "YCbCr", "HSV")
    return np.asarray(picture.convert("RGBA") if indexed else picture)


def samples_from(
    images: Any,
    masks: Any = None,
    pixel_size_mm: Any = None,
    columns: Any = None,
    extras: Any = None,
) -> list[Sample]:
    """One sample for each image, named by its position."""
    if _is_one(images):
        images, masks = [images], None if masks is None else [masks]
    elif isinstance(images, np.ndarray) and images.shape[2:] in ((3,), (4,)):
        raise SonoselectError("this looks like one colour image. Put it in a list.")
    elif _is_one(masks):
        masks = [masks]

    def each(values: Any, what: str) -> Sequence[Any]:
        if values is None or np.isscalar(values):
            return [values] * len(images)
        if len(values) != len(images):
            raise SonoselectError(
                f"{len(images)} images but {len(values)} {what}. Give one for each."
            )
        return list(values)

    given = zip(
        images,
        each(masks, "masks"),
        each(pixel_size_mm, "pixel sizes"),
        each(columns, "rows of columns"),
        each(extras, "extras"),
        strict=True,
    )
    return [
        Sample(
            name=str(index),
            image=as_source(image),
            masks=() if mask is None else (as_source(mask),),
            pixel_size_mm=size,
            columns={column_key(key): str(cell) for key, cell in (cells or {}).items()},
            extras=more or {},
        )
        for index, (image, mask, size, cells, more) in enumerate(given)
    ]


def _is_one(pictures: Any) -> bool:
    return isinstance(pictures, str | Path) or getattr(pictures, "ndim", 0) == 2
