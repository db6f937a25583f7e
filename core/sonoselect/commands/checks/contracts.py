"""What is asked of every component that computes: the same answer however it is called."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from sonoselect.base.arrays import Array, Ints
from sonoselect.base.errors import PluginError
from sonoselect.base.workers import in_workers

Check = tuple[str, Callable[[], object] | None]
"""What is asked, and the test of it; None where it cannot be tried."""


def require(condition: object, fault: str) -> None:
    if not condition:
        raise PluginError(fault)


def require_close(first: Array, second: Array, fault: str) -> None:
    same = first.shape == second.shape and np.allclose(first, second, rtol=1e-5, atol=1e-6)
    require(same, fault)


@dataclass(frozen=True)
class Subject:
    """`start` does any fitting afresh, and returns a function from rows to their results."""

    start: Callable[[], Callable[[Ints], Array]]
    rows: Ints


def _results(subject: Subject, rows: Ints) -> Array:
    return subject.start()(rows)


def consistency(subject: Subject, answer: Callable[[Ints], Array], first: Array) -> Iterator[Check]:
    rows = subject.rows

    def repeatable() -> None:
        fault = "two tries gave different results. Draw random numbers only from `context.seed`, "
        require_close(
            first, _results(subject, rows), fault + "or in an extractor from a fixed seed."
        )

    def independent() -> None:
        fault = (
            "a scan's result changed with the rest of its batch. Take no mean, scale or random "
            "number over the batch; learn such things in `fit`."
        )
        require_close(first[::-1], answer(rows[::-1]), fault)
        for at in (0, len(rows) - 1):
            require_close(first[at : at + 1], answer(rows[at : at + 1]), fault)

    def portable() -> None:
        remedy = "Keep no lock, open file or state set up elsewhere in a global or an option."
        try:
            (there,) = in_workers(partial(_results, subject), [rows], 2)
        except Exception as error:
            raise PluginError(f"it failed in another process ({error}). {remedy}") from error
        require_close(first, there, f"it gave other results in another process. {remedy}")

    yield "the same seed gives the same answer", repeatable
    yield "a result does not depend on the batch", independent
    yield "it works in a worker process", portable
