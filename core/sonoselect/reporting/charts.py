"""A figure, which draws itself as SVG or with Matplotlib."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sonoselect.reporting.panels import Key, Panel
from sonoselect.reporting.svg import draw


@dataclass(frozen=True, eq=False, repr=False)
class Chart:
    """A figure. A notebook shows it, `svg` is its file, and `plot` draws it with Matplotlib."""

    title: str
    panels: list[Panel]
    caption: str = ""

    def __repr__(self) -> str:
        return f"<Chart: {self.title}>"

    def _repr_svg_(self) -> str:
        return self.svg

    @cached_property
    def legend(self) -> dict[Key, bool]:
        """Each named key, and whether it has a line."""
        named = [each for panel in self.panels for each in panel.series if each.key.name]
        lines = {each.key for each in named if each.mark == "line"}
        groups = list(dict.fromkeys(each.key.group for each in named))
        keys = sorted((each.key for each in named), key=lambda key: groups.index(key.group))
        return {key: key in lines for key in keys}

    @cached_property
    def svg(self) -> str:
        """With every series, and the legend."""
        return draw(self.title, self.panels, self.legend, with_legend=True)

    @cached_property
    def bare_svg(self) -> str:
        """For a page that adds a legend of its own."""
        return draw(self.title, self.panels, self.legend, with_legend=False)

    def plot(self) -> Any:
        """As a Matplotlib figure, to restyle or to save in another format."""
        from matplotlib import pyplot

        count = len(self.panels)
        with pyplot.rc_context({"text.parse_math": False}):
            figure: Any = pyplot.figure(figsize=(3 + 4 * count, 4), layout="constrained")
            handles: dict[Key, Any] = {}
            for number, panel in enumerate(self.panels, 1):
                handles |= _plot(panel, figure.add_subplot(1, count, number))
            if self.legend:
                names = [key.name for key in self.legend]
                figure.legend([handles[k] for k in self.legend], names, loc="outside right upper")
        return figure


def _plot(panel: Panel, axes: Any) -> dict[Key, Any]:
    handles: dict[Key, Any] = {}
    for each in panel.series:
        marks = {"linestyle": "none", "marker": "o" if each.mark == "dots" else "."}
        style = {"linestyle": each.key.line} if each.mark == "line" else marks
        (line,) = axes.plot(each.x, each.y, color=each.key.colour, **style)
        handles.setdefault(each.key, line)
    axes.set(xlabel=panel.x_label, ylabel=panel.y_label, title=panel.title)
    if panel.x_names:
        axes.set_xticks(range(len(panel.x_names)), panel.x_names)
    if panel.y_names:
        axes.set_yticks(range(len(panel.y_names)), panel.y_names)
        axes.invert_yaxis()
    return handles
