"""Work spread over processes or a Dask cluster, once it is long enough to pay for that."""

import contextlib
import os
import pickle
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle

from sonoselect.base.errors import SonoselectError

T = TypeVar("T")
R = TypeVar("R")
Jobs = int | str | None
"""A number of processes, a Dask scheduler's address, or None to use all cores where it pays."""

WORTH_WORKERS_SECONDS = 4.0
MANY_SCANS = 1000  # Any work on so many takes longer than starting workers.
GROWTH = 3  # A process at work may take this many times the memory that this one has before.
CONNECT_SECONDS, WORKER_SECONDS, IDLE_SECONDS = 10, 600, 300
THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
)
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
    """`function` of each item, in order, in other processes; with `jobs` None, in this one too."""
    workers = _affordable() - 1 if jobs is None else jobs
    if not workers:
        return map(function, items)
    # Pickled here, because only this cloudpickle knows the plugins that were loaded from files.
    payload = cloudpickle.dumps(function)
    if isinstance(workers, str):
        return map(pickle.loads, _on_cluster(payload, items, workers))
    return _on_this_machine(payload, items, workers, function if jobs is None else None)


def _call(payload: bytes, item: Any, folder: Path) -> bytes:
    with _one_task_a_process, contextlib.chdir(folder):
        return bytes(cloudpickle.dumps(pickle.loads(payload)(item)))


def _warm_up(payload: bytes) -> None:
    pickle.loads(payload)


def _on_this_machine(
    payload: bytes, items: Sequence[T], workers: int, here: Callable[[T], Any] | None
) -> Iterator[Any]:
    """Whoever is free takes the next item. With `here`, nothing waits for a worker to start."""
    results = deque(Future[Any]() for _ in items)
    waiting, folder = deque(zip(items, results, strict=True)), Path.cwd()
    pool = _pool(workers)

    def unclaimed() -> Iterator[tuple[T, Future[Any]]]:
        with contextlib.suppress(IndexError):
            while True:
                yield waiting.popleft()

    def feed() -> None:
        if here:
            with contextlib.suppress(BaseException):  # The first item meets the same error.
                pool.submit(_warm_up, payload).result()
        for item, result in unclaimed():
            try:
                result.set_result(pickle.loads(pool.submit(_call, payload, item, folder).result()))
            except BaseException as error:
                result.set_exception(error)

    for _ in range(min(workers, len(items))):
        threading.Thread(target=feed, daemon=True).start()
    try:
        while results:
            while here and not results[0].done() and (task := next(unclaimed(), None)):
                task[1].set_result(here(task[0]))
            value = results[0].result()
            results.popleft()
            yield value
    except BrokenExecutor as error:
        raise SonoselectError(
            "a worker process died: it ran out of memory, or a plugin crashed. Run the same "
            "command with --jobs 1, which uses less memory and shows where a crash happens. "
            "Finished work is kept."
        ) from error
    finally:
        waiting.clear()
        if results:
            pool.shutdown(kill_workers=True)


def _pool(workers: int) -> Any:
    """The last pool, if it has this size and still works."""
    try:
        _new_pool(workers).submit(int)
    except RuntimeError:
        _new_pool.cache_clear()
    return _new_pool(workers)


@lru_cache(maxsize=1)
def _new_pool(workers: int) -> Any:
    """Unlike the standard library's workers, loky's do not run the user's script again."""
    from joblib.externals.loky import ProcessPoolExecutor, cpu_count

    # It replaces a worker whose memory has grown, which loses no work.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
    threads = str(max(cpu_count() // (workers + 1), 1))
    return ProcessPoolExecutor(
        workers,
        timeout=IDLE_SECONDS,
        initializer=_leave_with,
        initargs=(os.getpid(),),
        env={name: os.environ.get(name, threads) for name in THREAD_LIMITS},
    )


def _affordable() -> int:
    """A process for each core, as far as memory allows."""
    import psutil
    from joblib import cpu_count

    room = psutil.virtual_memory().available // (GROWTH * psutil.Process().memory_info().rss)
    return int(max(min(cpu_count(), room), 1))


def _leave_with(parent: int) -> None:
    """Also if the parent is killed without warning."""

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
