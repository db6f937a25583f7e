"""A finished run, as Python callers and hooks get it."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from sonoselect.evaluation.folder import read_record
from sonoselect.evaluation.record import Record
from sonoselect.evaluation.scoring import summarise
from sonoselect.evaluation.summary import Summary


@dataclass(frozen=True, eq=False)
class Run:
    """A finished run: its folder, every fold's answers, and their `summary`.

    `links` are the addresses at which listeners, such as MLflow's, have just published it.
    """

    folder: Path
    record: Record
    links: dict[str, str] = field(default_factory=dict)

    @cached_property
    def summary(self) -> Summary:
        return summarise(self.record)


def open_run(folder: Path | str) -> Run:
    """A finished run, from its folder."""
    return Run(Path(folder), read_record(Path(folder)))
