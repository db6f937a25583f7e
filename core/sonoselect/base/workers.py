"""Work spread over processes or a Dask cluster, once it is long enough to pay for that."""

import contextlib
import os
import pickle
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle

from sonoselect.base.errors import SonoselectError

T = TypeVar("T")
R = TypeVar("R")
Jobs = int | str | None
"""A number of processes, a Dask scheduler's address, or None to use all cores where it pays."""

WORTH_WORKERS_SECONDS = 4.0
CONNECT_SECONDS, WORKER_SECONDS = 10, 600
_one_task_a_process = threading.Lock()  # Thread limits and traced networks are per process.


def alone(jobs: Jobs) -> Jobs:
    """For work that uses every core itself: this process, or one task on each Dask worker."""
    return jobs if isinstance(jobs, str) else 1


def spread(
    function: Callable[[T], R], items: Sequence[T], jobs: Jobs, is_long: bool = False
) -> Iterator[R]:
    """`function` of each item, in order.

    Unless the work `is_long` for certain, the first items are timed here to see if workers pay.
    """
    done, spent = 0, 0.0
    while done < len(items):
        left = len(items) - done
        # The first item pays for imports, so it says nothing of the others.
        slow = done > 1 and spent / (done - 1) * left > WORTH_WORKERS_SECONDS
        pays = (slow or is_long) if jobs is None else isinstance(jobs, int) and jobs > 1
        if isinstance(jobs, str) or (left > 1 and pays):
            yield from in_workers(function, items[done:], jobs)
            return
        start = time.perf_counter()
        result = function(items[done])
        spent += time.perf_counter() - start if done else 0
        done += 1
        yield result


def in_workers(function: Callable[[T], R], items: Sequence[T], jobs: Jobs) -> Iterator[R]:
    """`function` of each item, in order, in other processes."""
    # Pickled here, because only this cloudpickle knows the plugins that were loaded from files.
    payload = cloudpickle.dumps(function)
    if isinstance(jobs, str):
        results = _on_cluster(payload, items, jobs)
    else:
        results = _on_this_machine(payload, items, jobs)
    return map(pickle.loads, results)


def _call(payload: bytes, item: Any, folder: Path) -> bytes:
    with _one_task_a_process, contextlib.chdir(folder):
        return bytes(cloudpickle.dumps(pickle.loads(payload)(item)))


def _on_this_machine(payload: bytes, items: Sequence[Any], jobs: int | None) -> Iterator[bytes]:
    from concurrent.futures import BrokenExecutor

    from joblib import Parallel, delayed

    parallel = Parallel(
        jobs or _affordable(),
        return_as="generator",
        batch_size=1,
        initializer=_start_worker,
        initargs=(os.getpid(),),
    )
    try:
        yield from parallel(delayed(_call)(payload, item, Path.cwd()) for item in items)
    except BrokenExecutor as error:
        raise SonoselectError(
            "a worker process died: it ran out of memory, or a plugin crashed. Run the same "
            "command with --jobs 1, which uses less memory and shows where a crash happens. "
            "Finished work is kept."
        ) from error


def _affordable() -> int:
    """A worker for each core, as far as memory allows: each may grow as large as this process."""
    import psutil
    from joblib import cpu_count

    room = psutil.virtual_memory().available // psutil.Process().memory_info().rss
    return int(max(min(cpu_count(), room), 1))


def _start_worker(parent: int) -> None:
    """Keep OpenCV to one thread, and leave with the parent even if it is killed without warning."""
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")  # joblib limits BLAS and OpenMP only.

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


def _on_cluster(payload: bytes, items: Sequence[Any], address: str) -> Iterator[bytes]:
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise SonoselectError(
            '--scheduler needs Dask. In the clone, run: pip install ".[dask]"'
        ) from error
    try:
        with Client(address, timeout=CONNECT_SECONDS, set_as_default=False) as client:
            client.wait_for_workers(1, WORKER_SECONDS)
            # A task, not scattered data, so that it is not lost with a worker.
            shared = client.submit(bytes, payload)
            futures = [client.submit(_call, shared, item, Path.cwd(), pure=False) for item in items]
            futures.reverse()
            while futures:
                yield futures.pop().result()
    except (OSError, KilledWorker) as error:
        raise SonoselectError(
            f"the Dask cluster at {address} failed: {error}. Check that the scheduler and a worker "
            "are running and see the same files, then run the same command again."
        ) from error
