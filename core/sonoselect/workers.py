"""Work spread over processes, once it is long enough to pay for starting them."""

import os
import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle

T = TypeVar("T")
R = TypeVar("R")

WORTH_WORKERS_SECONDS = 4.0


def spread(function: Callable[[T], R], items: Sequence[T], jobs: int | None) -> Iterator[R]:
    """`function` of each item, in order.

    With `jobs` None, items are done here until the rest look slow enough to use every core.
    """
    done, spent = 0, 0.0
    while done < len(items):
        left = len(items) - done
        # The first item pays for imports, so it says nothing of the others.
        slow = done > 1 and spent / (done - 1) * left > WORTH_WORKERS_SECONDS
        if left > 1 and (slow if jobs is None else jobs > 1):
            yield from in_workers(function, items[done:], jobs)
            return
        start = time.perf_counter()
        result = function(items[done])
        spent += time.perf_counter() - start if done else 0
        done += 1
        yield result


def in_workers(function: Callable[[T], R], items: Sequence[T], jobs: int | None) -> Iterator[R]:
    """`function` of each item, in order, in worker processes."""
    from joblib import Parallel, delayed

    # Pickled here, because only this cloudpickle knows the plugins that were loaded from files.
    payload = cloudpickle.dumps(function)
    parallel = Parallel(n_jobs=jobs or -1, return_as="generator", batch_size=1)
    for result in parallel(delayed(_call)(payload, item, Path.cwd()) for item in items):
        yield pickle.loads(result)


def _call(payload: bytes, item: Any, folder: Path) -> bytes:
    os.chdir(folder)  # Workers are reused, and keep the folder that they started in.
    return bytes(cloudpickle.dumps(pickle.loads(payload)(item)))
