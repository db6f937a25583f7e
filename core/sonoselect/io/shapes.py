"""Shapes that annotation tools save, and the pixels that they cover.

Coordinates are (x, y) from the image's top left corner, so the first pixel's centre is at
(0.5, 0.5). A pixel belongs to a shape if its centre does. Angles are clockwise, in degrees.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from sonoselect.base.arrays import Floats, Mask
from sonoselect.base.errors import SonoselectError

ANNOTATION_SUFFIXES = (".json", ".xml", ".roi", ".zip")
NAME_PARTS = 3
"""An image is looked up by its name and at most two folders above it."""
MAX_POINTS = 20_000
Size = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Shape:
    """`draw` gives its pixels in an image of so many rows and columns. A point or a line has none.

    `frame` counts from 1.
    """

    category: str
    draw: Callable[[Size], Mask] | None
    is_box: bool = False
    frame: int | None = None


@dataclass(frozen=True, eq=False)
class AnnotatedImage:
    """`name` is None in a file that is about one image, whatever that is called.

    `fault` says why its shapes cannot be used.
    """

    name: str | None
    size: Size | None
    shapes: list[Shape] = field(default_factory=list)
    fault: str = ""


def check_shape(found: Sequence[int], size: Size) -> None:
    if tuple(found) != tuple(size):
        turned = " One of the two is turned or transposed." if (*found[::-1],) == size else ""
        raise SonoselectError(
            f"the mask is {found[1]} x {found[0]} pixels (width x height) but its image is "
            f"{size[1]} x {size[0]}.{turned} Export the mask at the size of the image."
        )


def as_points(numbers: Any) -> Floats:
    return np.array(numbers, float).reshape(-1, 2)


def polygon_shape(category: str, points: Any, is_box: bool = False) -> Shape:
    return Shape(category, partial(fill, [points]), is_box)


def polyline_shape(category: str, points: Any) -> Shape:
    """A line that comes back to its start is a contour."""
    return polygon_shape(category, points) if is_closed(points) else Shape(category, None)


def is_closed(points: Any) -> bool:
    corners = as_points(points)
    if len(corners) < 4:
        return False
    length = np.linalg.norm(np.diff(corners, axis=0), axis=1).sum()
    return bool(np.linalg.norm(corners[0] - corners[-1]) <= 0.1 * length)


def rectangle(left: float, top: float, right: float, bottom: float) -> Floats:
    return as_points([left, top, right, top, right, bottom, left, bottom])


def ellipse(x: float, y: float, radius_x: float, radius_y: float) -> Floats:
    angles = np.linspace(0, 2 * np.pi, 360, endpoint=False)
    return np.column_stack([x + radius_x * np.cos(angles), y + radius_y * np.sin(angles)])


def rotated(points: Floats, degrees: float, pivot: Floats | None = None) -> Floats:
    """Turned about `pivot`, by default their centre."""
    centre = points.mean(axis=0) if pivot is None else pivot
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.asarray((points - centre) @ [[cos, sin], [-sin, cos]] + centre)


def check_points(points: Floats, size: Size) -> None:
    """Refuse coordinates that cannot be pixels of this image."""
    if len(points) > MAX_POINTS:
        raise SonoselectError(
            f"a shape has {len(points):,} points, and the limit is {MAX_POINTS:,}. Simplify it."
        )
    low, high = points.min(axis=0), points.max(axis=0)
    visible = np.minimum(high, size[::-1]) - np.maximum(low, 0)
    if not (visible >= (high - low) / 2).all() or not np.isfinite(points).all():
        raise SonoselectError(
            f"a shape from ({low[0]:g}, {low[1]:g}) to ({high[0]:g}, {high[1]:g}) lies mostly "
            f"outside the image of {size[1]} x {size[0]} pixels. Check that it is of this image."
        )
    if (high - low).min() < 1:
        raise SonoselectError("a shape is less than a pixel wide. Give coordinates in pixels.")


def fill(rings: Sequence[Any], size: Size) -> Mask:
    """The pixels inside an odd number of these polygons."""
    corners = [as_points(ring) for ring in rings]
    start = np.concatenate(corners)
    end = np.concatenate([np.roll(ring, -1, axis=0) for ring in corners])
    check_points(start, size)
    height, width = size
    # Each edge crosses the centre lines of some rows, and switches all that lies to its right.
    rows_at_ends = np.ceil(np.array([start[:, 1], end[:, 1]]) - 0.5).clip(0, height).astype(int)
    first, counts = rows_at_ends.min(axis=0), np.ptp(rows_at_ends, axis=0)
    edges = np.repeat(np.arange(len(start)), counts)
    rows = first[edges] + np.arange(len(edges)) - (np.cumsum(counts) - counts)[edges]
    (x0, y0), (x1, y1) = start[edges].T, end[edges].T
    crossings = x0 + (rows + 0.5 - y0) * (x1 - x0) / (y1 - y0)
    switches = np.zeros((height, width + 1), bool)
    np.logical_xor.at(switches, (rows, np.ceil(crossings - 0.5).clip(0, width).astype(int)), True)
    return np.logical_xor.accumulate(switches[:, :-1], axis=1)


def from_runs(counts: Sequence[int], size: Size) -> Mask:
    """Runs of background and lesion in turn, row by row."""
    if sum(counts) != size[0] * size[1]:
        raise SonoselectError("its run lengths do not add up to its size. Export it again.")
    return np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(size)


def pasted(patch: Mask, left: int, top: int, size: Size) -> Mask:
    height, width = patch.shape
    check_points(rectangle(left, top, left + width, top + height), size)
    whole = np.zeros(size, bool)
    visible = patch[max(-top, 0) : size[0] - top, max(-left, 0) : size[1] - left]
    whole[max(top, 0) : top + height, max(left, 0) : left + width] = visible
    return whole
