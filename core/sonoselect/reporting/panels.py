"""The parts of a figure, as data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sonoselect.base.arrays import Floats

Numbers = Floats | Sequence[float]
Line = Literal["solid", "dashed", "dashdot", "dotted"]


@dataclass(frozen=True)
class Key:
    """How a series looks, and its entry in the legend, if it has a name.

    Entries are listed by `group`. In the report, one that is not `shown` waits to be picked.
    """

    name: str = ""
    colour: str = "#b5bcc3"
    line: Line = "solid"
    group: str = ""
    shown: bool = True


@dataclass(frozen=True, eq=False)
class Series:
    """A line through the points, or a mark at each: "dots" are large and a "cloud" is small."""

    key: Key
    x: Numbers
    y: Numbers
    mark: Literal["line", "dots", "cloud"] = "line"


@dataclass(frozen=True, eq=False)
class Panel:
    """One pair of axes. A range that is not given follows the data.

    `x_names` name the positions 0, 1, ... from the left, and `y_names` those from the top.
    """

    x_label: str
    y_label: str
    series: list[Series]
    title: str = ""
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None
    x_names: Sequence[str] = ()
    y_names: Sequence[str] = ()
