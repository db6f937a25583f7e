"""Images and masks that a Python caller hands over, as samples."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sonoselect.base.arrays import Array
from sonoselect.base.errors import SonoselectError
from sonoselect.base.reading import NOTHING_STATED, Box, Reading
from sonoselect.base.samples import Sample
from sonoselect.io.documents import validate
from sonoselect.io.tables import column_key

Picture = Array | str | Path | Box


def as_source(picture: Any) -> Path | Array:
    """A caller's file name, array or Pillow image, whose palette indices are not greys."""
    if isinstance(picture, str | Path):
        return Path(picture)
    indexed = getattr(picture, "mode", "") in ("P", "PA", "CMYK", "YCbCr", "HSV")
    return np.asarray(picture.convert("RGBA") if indexed else picture)


def reading_from(statements: Mapping[str, Any] | None, prefix: str = "reading") -> Reading:
    """A caller's statements about images and masks. Their keys may start with the prefix."""
    if not statements:
        return NOTHING_STATED
    if not isinstance(statements, Mapping):
        raise SonoselectError(f'{prefix}: give keys and values, as in {{"lesion_value": 2}}.')
    table = {key.removeprefix(f"{prefix}."): value for key, value in statements.items()}
    return validate(Reading, table, "", prefix)


def samples_from(
    images: Any,
    masks: Any = None,
    pixel_size_mm: Any = None,
    columns: Any = None,
    extras: Any = None,
    reading: Mapping[str, Any] | None = None,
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

    stated = reading_from(reading)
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
            masks=() if mask is None else (mask if isinstance(mask, Box) else as_source(mask),),
            pixel_size_mm=size,
            columns={column_key(key): str(cell) for key, cell in (cells or {}).items()},
            extras=more or {},
            reading=stated,
        )
        for index, (image, mask, size, cells, more) in enumerate(given)
    ]


def _is_one(pictures: Any) -> bool:
    return isinstance(pictures, str | Path | Box) or getattr(pictures, "ndim", 0) == 2
