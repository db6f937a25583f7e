"""What we need of an MLflow store. `direct.py` and `client.py` provide it."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from sonoselect.base.errors import SonoselectError

RUNNING, FINISHED, FAILED, KILLED = "RUNNING", "FINISHED", "FAILED", "KILLED"
DESCRIPTION, PARENT = "mlflow.note.content", "mlflow.parentRunId"
CONTEXT = "mlflow.data.context"
EXPERIMENT_KIND = {"mlflow.experimentKind": "custom_model_development"}  # Opens on the runs table.
LONGEST_KEY, LONGEST_VALUE = 250, 6000
# MLflow's keys cannot hold these, and they may be all that tells two classes or subgroups apart.
SIGNS = str.maketrans({"+": "_plus", "<": "lt_", ">": "gt_", "=": "eq_", "≤": "le_", "≥": "ge_"})


class Point(NamedTuple):
    key: str
    value: float
    step: int = 0


@dataclass(frozen=True)
class Dataset:
    """`source` and `profile` are JSON."""

    name: str
    digest: str
    context: str
    source: str
    profile: str


@dataclass(frozen=True)
class Logged:
    """A run that is in the store. `started` is in milliseconds."""

    id: str
    status: str
    started: int
    tags: Mapping[str, str]
    parameters: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Entry:
    """What to add to a run. Adding it twice changes nothing, and the status is set last."""

    status: str
    tags: Mapping[str, str] = field(default_factory=dict)
    parameters: Mapping[str, str] = field(default_factory=dict)
    points: Sequence[Point] = ()
    datasets: Sequence[Dataset] = ()
    files: Mapping[str, bytes] = field(default_factory=dict)


class Store(Protocol):
    """One experiment. `is_local` says that its runs and their files stay on this machine."""

    experiment: str
    is_local: bool

    def batch(self) -> AbstractContextManager[object]:
        """All other calls are made inside this."""

    def tag_experiment(self, tags: Mapping[str, str]) -> None: ...

    def tagged(self, key: str, value: str) -> list[Logged]:
        """The runs that have this tag and are not deleted."""

    def running(self) -> list[Logged]: ...

    def create(self, name: str, tags: Mapping[str, str]) -> Logged: ...

    def add(self, run: Logged, entry: Entry) -> None: ...


def require_active(name: str, lifecycle_stage: str) -> None:
    if lifecycle_stage == "deleted":
        raise SonoselectError(
            f'its experiment "{name}" was deleted. Restore it, or use another `name`'
        )


def valid_key(name: str) -> str:
    return re.sub(r"[^\w. -]", "_", name.translate(SIGNS))[:LONGEST_KEY]


def as_texts(values: Mapping[str, Any]) -> dict[str, str]:
    """Tags or parameters, within MLflow's limits."""
    return {valid_key(key): str(value)[:LONGEST_VALUE] for key, value in values.items()}


def as_points(points: Iterable[Point]) -> list[Point]:
    """Those that are defined, under names that MLflow takes."""
    return [Point(valid_key(k), float(v), step) for k, v, step in points if math.isfinite(v)]
