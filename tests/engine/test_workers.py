"""Work that is spread over processes."""

import os
import time
from pathlib import Path

import pytest

from sonoselect import SonoselectError
from sonoselect.base import workers
from sonoselect.base.workers import spread


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(workers, "_affordable", lambda: 2)


def in_a_worker(then):
    """A function that holds this process up until a worker has taken an item."""
    parent = os.getpid()

    def work(item):
        if os.getpid() != parent:
            Path("joined").touch()
            return then(item)
        deadline = time.monotonic() + 60
        while not Path("joined").exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        return item, parent

    return work


def test_this_process_and_a_worker_share_the_items_and_keep_their_order():
    work = in_a_worker(lambda item: (item, os.getpid()))
    items, processes = zip(*spread(work, range(20), None, is_long=True), strict=True)
    assert items == tuple(range(20))
    assert len(set(processes)) == 2
    assert os.getpid() in processes


def test_a_worker_s_error_and_death_are_reported_and_later_work_goes_on():
    with pytest.raises(ZeroDivisionError):
        list(spread(in_a_worker(lambda item: item / 0), range(5), None, is_long=True))
    Path("joined").unlink()
    with pytest.raises(SonoselectError, match="a worker process died"):
        list(spread(in_a_worker(os._exit), range(5), None, is_long=True))
    Path("joined").unlink()
    work = in_a_worker(lambda item: (item, 0))
    assert [item for item, _ in spread(work, range(5), None, is_long=True)] == list(range(5))


def test_without_memory_for_a_worker_this_process_does_it_all(monkeypatch):
    monkeypatch.setattr(workers, "_affordable", lambda: 1)
    assert set(spread(lambda _: os.getpid(), range(5), None, is_long=True)) == {os.getpid()}
