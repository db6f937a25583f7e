"""What the terminal shows. Nothing from a user's files is read as markup or as control codes."""

import logging
import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from typer import Exit

from sonoselect.base.errors import some
from sonoselect.base.samples import LeftOut
from sonoselect.cohort.patients import sets_by
from sonoselect.registry.catalogue import Registry
from sonoselect.registry.hooks import hookimpl

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

    from sonoselect.evaluation.summary import Summary
    from sonoselect.reporting.tables import Grid

LOG_SECONDS = 15


def say(text: str = "", error: bool = False) -> None:
    print(
        re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", text),
        file=sys.stderr if error else sys.stdout,
    )


def show_grid(grid: "Grid", text_columns: int = 1) -> None:
    """Never wrapped or cut, so that no figure is lost in a narrow terminal or a log."""
    widths = [max(map(len, column)) for column in zip(grid.header, *grid.rows, strict=True)]
    for row in (grid.header, ["-" * width for width in widths], *grid.rows):
        cells = [
            cell.ljust(width) if index < text_columns else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ]
        say("  ".join(cells).rstrip())


def show_findings(
    notes: Sequence[str], left_out: Sequence[LeftOut], shortcuts: Sequence[str] = ()
) -> None:
    for note in notes:
        say(note if note in shortcuts else f"Note: {note}")
    for rows in sets_by(each.reason for each in left_out):
        names = [left_out[row].sample for row in rows]
        say(f"Left out {len(rows)} ({left_out[rows[0]].reason}): {some(names)}")


def stop_on(failures: Sequence[str]) -> None:
    """List the scans that failed, after all others were written, and exit with 1 if any did."""
    for failure in failures:
        say(f"Error: {failure}", error=True)
    raise Exit(bool(failures))


def show_summary(summary: "Summary") -> None:
    from sonoselect.reporting.tables import SPLITS, leaderboard, mark_grids, segmenter_grid

    show_findings(summary.notes, summary.left_out, summary.shortcuts)
    for name, split in summary.splits.items():
        sources = ", ".join(row.source for row in summary.cohort if row.split == name)
        say(f"\n{SPLITS[name]} on {sources}: {split.scans} scans of {split.patients} patients\n")
        show_grid(leaderboard(split, intervals=False))
        if split.segmenters:
            for grid in (segmenter_grid(split, intervals=False), *mark_grids(split)):
                say()
                show_grid(grid, grid.text_columns)
        if sentences := [*split.verdict, *split.remarks]:
            say("\n" + "\n".join(sentences))


class _Bars:
    """Progress bars on a terminal, and now and then a line in a log."""

    def __init__(self) -> None:
        self._progress: Progress | None = None
        self._bars: dict[str, TaskID] = {}
        self._began: dict[str, tuple[float, int]] = {}
        self._logged = time.monotonic()

    @hookimpl
    def sonoselect_progress(self, task: str, done: int, total: int) -> None:
        if sys.stderr.isatty():
            return self._draw(task, done, total)
        now = time.monotonic()
        if not done or task not in self._began:
            self._began[task] = now, done
        began, first = self._began[task]
        if now - self._logged > LOG_SECONDS and done > first:
            self._logged, left = now, (now - began) / (done - first) * (total - done)
            say(f"{task} {done}" + (f" of {total}, {left:.0f} s left" if total else ""), error=True)
        return None

    def _draw(self, task: str, done: int, total: int) -> None:
        from rich import progress
        from rich.console import Console

        if self._progress is None:
            self._progress = progress.Progress(
                progress.TextColumn("{task.description}", markup=False),
                progress.BarColumn(),
                progress.MofNCompleteColumn(),
                progress.TimeRemainingColumn(elapsed_when_finished=True),
                console=Console(stderr=True),
                speed_estimate_period=24 * 3600,
                transient=True,
            )
            self._progress.start()
        if task not in self._bars:
            self._bars[task] = self._progress.add_task(task, total=total or None)
        elif not done:
            self._progress.reset(self._bars[task], total=total or None)
        self._progress.update(self._bars[task], completed=done)

    def stop(self) -> None:
        if self._progress is not None:
            self._progress.stop()


@contextmanager
def working(registry_file: Path | None) -> Iterator[Registry]:
    """The registry, with progress and warnings shown for as long as the work lasts."""
    registry = open_registry(registry_file)
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("Warning: %(message)s"))
    logging.getLogger("sonoselect").addHandler(handler)
    logging.getLogger("sonoselect").propagate = False
    registry.register(bars := _Bars())
    try:
        yield registry
    except KeyboardInterrupt:
        say("Interrupted. The same command goes on from here.", error=True)
        raise
    finally:
        bars.stop()


def open_registry(file: Path | None) -> Registry:
    return Registry() if file is None else Registry(file)
