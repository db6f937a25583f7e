"""Laying out panels as SVG.

The report draws its own because each curve must be an element that the reader can switch off, and
because importing Matplotlib takes longer than the rest of a small run's report.
"""

import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sonoselect.base.arrays import Floats
from sonoselect.reporting.pages import render
from sonoselect.reporting.panels import Key, Numbers, Panel, Series

LETTER, LINE = 7.0, 15  # The room for one, in pixels.
NAME_LETTERS = 50
LEFT, TOP, RIGHT, BOTTOM = 58, 24, 18, 46


@dataclass(frozen=True)
class _Axis:
    """Values from `low` to `high` lie on the pixels from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float
    names: Sequence[str]

    def pixels(self, values: Numbers) -> Floats:
        share = (np.asarray(values, float) - self.low) / (self.high - self.low)
        return np.asarray(np.round(self.start + share * (self.end - self.start), 1))

    def ticks(self) -> list[tuple[float, list[str]]]:
        if self.names:
            return list(
                zip(self.pixels(range(len(self.names))), map(_wrap, self.names), strict=True)
            )
        rough = (self.high - self.low) / 6
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
        values = step * np.arange(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return list(
            zip(self.pixels(values.tolist()), ([f"{each:g}"] for each in values), strict=True)
        )


def draw(title: str, panels: Sequence[Panel], legend: Mapping[Key, bool], with_legend: bool) -> str:
    numbers = {key: number for number, key in enumerate(legend)}
    across = min(len(panels), 2)
    width, height = (400, 360) if len(panels) == 1 else (230, 170)
    left = LEFT
    if names := [_wrap(name) for panel in panels for name in panel.y_names]:
        left = max(left, _width(names) + 16)
        height = len(names) * (LINE * max(map(len, names)) + 9)
    cell_width, cell_height = left + width + RIGHT, TOP + height + BOTTOM
    placed = []
    for index, panel in enumerate(panels):
        x0, y0 = index % across * cell_width + left, index // across * cell_height + TOP
        x = _axis([s.x for s in panel.series], panel.x_range, panel.x_names, x0, x0 + width)
        upwards = (y0, y0 + height) if panel.y_names else (y0 + height, y0)
        y = _axis([s.y for s in panel.series], panel.y_range, panel.y_names, *upwards)
        paths = [(each, _path(each, x, y), numbers.get(each.key)) for each in panel.series]
        placed.append((panel, (x0, y0, x0 + width, y0 + height), x.ticks(), y.ticks(), paths))
    right, bottom = across * cell_width, math.ceil(len(panels) / across) * cell_height
    entries, top = [], TOP
    for key, has_line in legend.items() if with_legend else ():
        entries.append((key, has_line, top, _wrap(key.name)))
        top += LINE * len(_wrap(key.name)) + 3
    legend_width = _width([lines for *_, lines in entries]) + 44 if entries else 0
    size = right + legend_width, max(bottom, top)
    return render(
        "chart",
        title=title,
        size=size,
        panels=placed,
        entries=entries,
        legend_left=right,
        line=LINE,
    )


def _axis(
    values: Sequence[Numbers],
    given: tuple[float, float] | None,
    names: Sequence[str],
    start: float,
    end: float,
) -> _Axis:
    if names:
        return _Axis(-0.5, len(names) - 0.5, start, end, names)
    finite = (joined := np.concatenate([[], *values]))[np.isfinite(joined)]
    low, high = given or ((finite.min(), finite.max()) if len(finite) else (0, 1))
    margin = 0.03 * (high - low) if high - low > 1e-4 * abs(high) else 0.05 * (abs(high) or 1)
    return _Axis(low - margin, high + margin, start, end, names)


def _path(series: Series, x: _Axis, y: _Axis) -> str:
    points = np.column_stack([x.pixels(series.x), y.pixels(series.y)])
    points = points[np.isfinite(points).all(axis=1)]
    if len(points) > 2 and series.mark == "line":
        # One point a pixel is enough, however many scans there are.
        moved = np.diff(points[:-1].round(), axis=0).any(axis=1)
        points = points[np.r_[True, moved, True]]
    pairs = [f"{across:g} {down:g}" for across, down in points.tolist()]
    if series.mark == "line" and pairs:
        return "M" + "L".join(pairs)
    return "".join(f"M{pair}h0" for pair in pairs)  # A line of no length is drawn as its round cap.


def _wrap(name: str) -> list[str]:
    return textwrap.wrap(name, NAME_LETTERS) or [""]


def _width(names: Sequence[Sequence[str]]) -> int:
    return math.ceil(LETTER * max(len(line) for lines in names for line in lines))
