"""Where a run answers the items of two reporting guidelines.

The items and their answers are in `checklists.toml`. An answer is listed only if this run has it.
"""

import tomllib
from collections.abc import Collection
from importlib.resources import files

from sonoselect.reporting.paper.table import Table
from sonoselect.reporting.tables import SPLITS

NOTE = (
    "The run gives material for an item; whether the manuscript meets it is for its authors to "
    "say. A blank is theirs alone. Topics are shortened: see {source}"
)


def checklists(available: Collection[str]) -> dict[str, Table]:
    """`available` are the names of the tables, figures and paragraphs that were written."""
    text = files(__package__).joinpath("checklists.toml").read_text("utf-8")

    def found(places: list[str]) -> str:
        names = (prefix + place for place in places for prefix in ("", *(f"{s}-" for s in SPLITS)))
        return "; ".join(name for name in names if name in available)

    return {
        name: Table(
            f"{each['title']} checklist",
            ["Item", "Topic", "Where the run answers it"],
            [[number, topic, found(places)] for number, topic, *places in each["items"]],
            NOTE.format(source=each["source"]),
            text_columns=3,
        )
        for name, each in tomllib.loads(text).items()
    }
