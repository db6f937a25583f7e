"""The hooks that a plugin may implement, each marked with `@sonoselect.hookimpl`.

A module that implements none of the first four offers the components that it defines.
"""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from sonoselect.base.extractor import Extractor
    from sonoselect.base.loader import Loader
    from sonoselect.base.method import Classifier, Selector
    from sonoselect.commands.run import Run
    from sonoselect.evaluation.record import FoldRecord, Record

hookspec = pluggy.HookspecMarker("sonoselect")
hookimpl = pluggy.HookimplMarker("sonoselect")


@hookspec
def sonoselect_loaders() -> Iterable[type[Loader]]:
    """Offer loaders."""
    return ()


@hookspec
def sonoselect_extractors() -> Iterable[type[Extractor]]:
    """Offer extractors."""
    return ()


@hookspec
def sonoselect_classifiers() -> Iterable[type[Classifier]]:
    """Offer classifiers."""
    return ()


@hookspec
def sonoselect_selectors() -> Iterable[type[Selector]]:
    """Offer selectors."""
    return ()


@hookspec
def sonoselect_presets() -> Iterable[Path]:
    """Offer experiment files, which are then run by their stems."""
    return ()


@hookspec
def sonoselect_progress(task: str, done: int, total: int) -> None:
    """A long task has got further."""


@hookspec
def sonoselect_run_started(record: Record) -> None:
    """The data is checked and split. The record has no folds yet."""


@hookspec
def sonoselect_fold_finished(record: Record, fold: FoldRecord) -> None:
    """A fold is finished, or was found finished on resuming. Called in the main process."""


@hookspec
def sonoselect_run_finished(run: Run) -> None:
    """The run folder is complete."""


@hookspec
def sonoselect_run_failed(record: Record, error: BaseException) -> None:
    """The run stopped, on an error or an interruption."""
