"""The hooks that a plugin may implement, each marked with `@sonoselect.hookimpl`.

A module that implements no hook for a kind of component offers the components that it defines.
"""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:  # A plugin meets these by their public names.
    import sonoselect

hookspec = pluggy.HookspecMarker("sonoselect")
hookimpl = pluggy.HookimplMarker("sonoselect")


@hookspec
def sonoselect_loaders() -> Iterable[type[sonoselect.Loader]]:
    """Offer loaders."""
    return ()


@hookspec
def sonoselect_preprocessors() -> Iterable[type[sonoselect.Preprocessor]]:
    """Offer preprocessors."""
    return ()


@hookspec
def sonoselect_segmenters() -> Iterable[type[sonoselect.Segmenter]]:
    """Offer segmenters."""
    return ()


@hookspec
def sonoselect_steps() -> Iterable[type[sonoselect.Step]]:
    """Offer feature steps."""
    return ()


@hookspec
def sonoselect_extractors() -> Iterable[type[sonoselect.Extractor]]:
    """Offer extractors."""
    return ()


@hookspec
def sonoselect_classifiers() -> Iterable[type[sonoselect.Classifier]]:
    """Offer classifiers."""
    return ()


@hookspec
def sonoselect_selectors() -> Iterable[type[sonoselect.Selector]]:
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
def sonoselect_run_started(record: sonoselect.Record) -> None:
    """The data is checked and split. The record has no folds yet."""


@hookspec
def sonoselect_fold_finished(record: sonoselect.Record, fold: sonoselect.FoldRecord) -> None:
    """A fold is finished, or was found finished on resuming. Called in the main process."""


@hookspec
def sonoselect_run_finished(run: sonoselect.Run) -> None:
    """The run folder is complete."""


@hookspec
def sonoselect_run_failed(record: sonoselect.Record, error: BaseException) -> None:
    """The run stopped, on an error or an interruption."""
