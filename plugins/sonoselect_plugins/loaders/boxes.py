"""Boxes around lesions, from a manifest's columns."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from sonoselect import Box, Row, SonoselectError, Table, column_key, is_blank, parse_number, suggest

BoxPart = Literal["left", "top", "right", "bottom", "width", "height", "xywh", "xyxy"]
Headers = Mapping[BoxPart, str]
CORNERS: tuple[BoxPart, ...] = ("left", "top", "right", "bottom")
EXTENT: tuple[BoxPart, ...] = ("left", "top", "width", "height")
LAYOUTS: tuple[tuple[BoxPart, ...], ...] = (CORNERS, EXTENT, ("xyxy",), ("xywh",))
# Corners come first, because beside them `width` and `height` are the image's.
SPELLINGS = (
    (CORNERS, ("xmin", "ymin", "xmax", "ymax")),
    (CORNERS, ("x1", "y1", "x2", "y2")),
    (CORNERS, ("x0", "y0", "x1", "y1")),
    (CORNERS, CORNERS),
    (EXTENT, ("x", "y", "w", "h")),
    (EXTENT, ("x", "y", "width", "height")),
    (EXTENT, EXTENT),
)


@dataclass(frozen=True)
class BoxColumns:
    """The key of the column for each part of a box. It is empty if the table has no boxes."""

    keys: Mapping[BoxPart, str]

    @classmethod
    def of(
        cls, table: Table, named: Headers | None, trained: Sequence[Headers | None]
    ) -> "BoxColumns":
        """The columns that the user has `named`; else those that a saved model was `trained`
        with, if the table has them; else four whose headers are evident."""
        for headers in trained:
            keys = set(map(column_key, (headers or {}).values()))
            if named is None and keys <= table.headers.keys():
                named = headers
        if named is None:
            return cls(_evident(table))
        layout = next((parts for parts in LAYOUTS if set(parts) == set(named)), ())
        if named and not layout:
            raise SonoselectError(
                "`box` must name left, top, right and bottom; or left, top, width and height; or "
                "one column of four numbers, as xyxy or xywh."
            )
        for header in named.values():
            if column_key(header) not in table.headers:
                hint = suggest(header, table.headers.values())
                raise SonoselectError(f'{table.path}: `box` names no column "{header}". {hint}')
        return cls({part: column_key(named[part]) for part in layout})

    def read(self, row: Row) -> tuple[Box, ...]:
        """The row's box, if it has one."""
        cells = [row[key] for key in self.keys.values()]
        if all(map(is_blank, cells)):
            return ()
        texts = re.split(r"[\s,;]+", cells[0].strip("[]() ")) if len(cells) == 1 else cells
        numbers = [number for number in map(parse_number, texts) if number is not None]
        if len(numbers) != 4:
            raise SonoselectError(f'its box "{" ".join(cells)}" is not four numbers. Correct it.')
        left, top, right, bottom = numbers
        if self.keys.keys() & {"width", "xywh"}:
            right, bottom = left + right, top + bottom
        if min(right - left, bottom - top) <= 1:
            raise SonoselectError(
                f'its box "{" ".join(cells)}" has no area. Give pixels from the top left corner '
                "of the image, and say with `box` which column is which."
            )
        return (Box(left, top, right, bottom),)


def _evident(table: Table) -> dict[BoxPart, str]:
    by_letters = {key.replace("_", ""): key for key in table.headers}
    for prefix in ("bbox", "box", "roi", ""):
        for parts, words in SPELLINGS:
            if all(prefix + word in by_letters for word in words):
                return {p: by_letters[prefix + w] for p, w in zip(parts, words, strict=True)}
    return {}
