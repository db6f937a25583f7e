"""Listening to a run, and logging it. A store that fails costs the run nothing but a warning."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sonoselect.base.errors import SonoselectError
from sonoselect.evaluation.record import FoldRecord, Record
from sonoselect.registry.hooks import hookimpl
from sonoselect.reporting.galleries import ScanReader
from sonoselect.reporting.run import Run, open_run
from sonoselect.reporting.tracking.client import import_mlflow
from sonoselect.reporting.tracking.location import (
    is_on_disk,
    is_server,
    reaching,
    tracking_uri,
    without_secrets,
)
from sonoselect.reporting.tracking.logbook import Logbook
from sonoselect.reporting.tracking.pseudonyms import key_file
from sonoselect.reporting.tracking.sharing import Sharing
from sonoselect.reporting.tracking.ui import LOCAL_ADDRESS
from sonoselect.reporting.tracking.views import view_route

# A store that has already held up the run for longer than this, and failed, is not tried again.
SECOND_TRY_SECONDS = 1
log = logging.getLogger("sonoselect")


class Tracker:
    """`read` gives the scans, for a report that shows them beside pseudonyms."""

    def __init__(self, read: ScanReader | None = None) -> None:
        self._read = read
        self._logbook: Logbook | None = None
        self._failure: SonoselectError | None = None
        self._waited = 0.0
        # A server takes many calls for each fold, so it is told while the next fold is fitted.
        self._beside = None if is_on_disk(tracking_uri()) else ThreadPoolExecutor(1)

    @hookimpl
    def sonoselect_run_started(self, record: Record) -> None:
        if self._beside:
            import_mlflow()  # Here, since imports in two threads can block each other.
        self._do(lambda: self._start(record))

    @hookimpl
    def sonoselect_fold_finished(self, fold: FoldRecord) -> None:
        self._do(lambda: self._started().log_fold(fold))

    @hookimpl
    def sonoselect_run_finished(self, run: Run) -> None:
        self._wait()
        if self._failure is None or self._waited < SECOND_TRY_SECONDS:
            self._failure = None
            self._attempt(lambda: self.complete(run))
        if self._failure:
            message = "%s The results are safe; later, run: sonoselect log %s"
            log.warning(message, self._failure, run.folder)

    @hookimpl
    def sonoselect_run_failed(self, error: BaseException) -> None:
        self._wait(cancel=True)
        if self._logbook:
            self._attempt(lambda: self._started().fail(error))

    def complete(self, run: Run) -> None:
        logbook = self._start(run.record)
        logbook.complete(run, self._read)
        uri = tracking_uri()
        address = without_secrets(uri).rstrip("/") if is_server(uri) else LOCAL_ADDRESS
        run.links["MLflow"] = f"{address}/{view_route(logbook.store.experiment)}"

    def _start(self, record: Record) -> Logbook:
        self._logbook = Logbook(record)
        self._logbook.start()
        return self._logbook

    def _started(self) -> Logbook:
        assert self._logbook is not None  # If starting failed, no later step is attempted.
        return self._logbook

    def _do(self, step: Callable[[], object]) -> None:
        if self._beside:
            self._beside.submit(self._attempt, step)
        else:
            self._attempt(step)

    def _attempt(self, step: Callable[[], object]) -> None:
        """After one failure, steps are skipped. They are made up for when the run has finished."""
        try:
            if self._failure is None:
                with reaching("the run"):
                    step()
        except SonoselectError as error:
            self._failure = error

    def _wait(self, cancel: bool = False) -> None:
        if self._beside:
            began = time.monotonic()
            self._beside.shutdown(cancel_futures=cancel)
            self._waited = time.monotonic() - began


def log_run(folder: Path | str) -> str:
    """Log what MLflow lacks of a finished run, and return the address of its ranking."""
    run = open_run(folder)
    with reaching("the run"):
        Tracker().complete(run)
    return run.links["MLflow"]


def pseudonyms(folder: Path | str) -> dict[str, str]:
    """The name behind each pseudonym that a tracking server gets for a finished run."""
    run = open_run(folder)
    if not key_file().exists():
        raise SonoselectError(
            f"{key_file()} does not exist, so no pseudonyms were made here. Set "
            "SONOSELECT_KEY_FILE to the key of the machine that logged the run."
        )
    sharing = Sharing(run.record)
    sharing.record(run.record)
    sharing.pseudonyms("folder", str(run.folder.absolute()))
    return sharing.pseudonyms.names
