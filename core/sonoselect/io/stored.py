"""An image as its file holds it."""

from dataclasses import dataclass, field
from pathlib import Path

from sonoselect.base.arrays import Array, Floats, Pixels

Spacing = tuple[float, float]
Area = tuple[slice, slice]


@dataclass(frozen=True, eq=False)
class Placement:
    """Where an image lies in the patient's LPS space: its first pixel, and unit steps to the next
    column and to the next row."""

    origin: Floats
    axes: Floats


@dataclass(frozen=True, eq=False)
class Geometry:
    """`spacing_mm` is the step from row to row and from column to column, and `aspect` the first
    over the second, which a file may state alone. `area` is the part that is declared to be scan.
    """

    spacing_mm: Spacing | None = None
    aspect: float = 1
    area: Area | None = None
    placement: Placement | None = None


@dataclass(frozen=True, eq=False)
class StoredImage:
    """`values` are upright, with 0 for black, at their own depth: `bits`, if the file states it."""

    values: Array
    bits: int | None = None
    geometry: Geometry = field(default_factory=Geometry)


@dataclass(frozen=True, eq=False)
class Target:
    """The image that masks were drawn on: its rows and columns, and its file if it has one.

    `frame` chooses from a mask that has several; a mask with one serves any frame.
    """

    shape: tuple[int, int]
    frame: int | None = None
    file: Path | None = None
    placement: Placement | None = None
    pixels: Pixels | None = None
