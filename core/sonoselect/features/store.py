"""Features of a list of samples: from memory, else from the cache, else extracted."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from sonoselect.base.arrays import Array, Ints, Mask
from sonoselect.base.errors import PluginError, SonoselectError, some
from sonoselect.base.extractor import Extractor
from sonoselect.base.samples import Sample
from sonoselect.base.workers import Jobs, alone, spread
from sonoselect.features.cache import Entry, Shelf
from sonoselect.features.extraction import Job, View, extract_jobs
from sonoselect.io.digests import digest, options_digest, reading_digest, sample_digest

BATCH = 32
Progress = Callable[[str, int, int], None]


class FailedScans(SonoselectError):
    """Some scans could not be read or measured. All others were."""

    def __init__(self, message: str, by_row: Mapping[int, str] | None = None) -> None:
        super().__init__(message)
        self.by_row = dict(by_row or {})


@dataclass(eq=False)
class Table:
    """One extractor's results, as far as they are known."""

    known: Mask
    values: Array | None = None
    names: tuple[str, ...] | None = None


class FeatureStore:
    """Holds samples stripped of labels, and the features computed for them so far."""

    def __init__(
        self,
        samples: Sequence[Sample],
        *,
        jobs: Jobs = None,
        on_progress: Progress | None = None,
        use_cache: bool = True,
    ) -> None:
        self.samples = [
            replace(sample, label=None, birads=None, patient=None, lesion=None, fold=None)
            for sample in samples
        ]
        self.ids = [sample_digest(sample) for sample in samples]
        self.jobs, self.on_progress, self.use_cache = jobs, on_progress, use_cache
        self._tables: dict[View, list[tuple[Extractor, Table]]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"jobs": 1, "on_progress": None}

    def table(self, view: View, extractor: Extractor) -> Table:
        # Options hold lists, so extractors are not hashable; but they compare quickly.
        tables = self._tables.setdefault(view, [])
        for known, table in tables:
            if known is extractor or (type(known) is type(extractor) and known == extractor):
                return table
        tables.append((extractor, Table(np.zeros(len(self.samples), bool))))
        return tables[-1][1]

    def forget(self, view: View) -> None:
        """Free the memory of one view's features."""
        self._tables.pop(view, None)

    def fill(self, view: View, extractors: Sequence[Extractor], rows: Ints) -> None:
        """Make these features known for these rows, or raise `FailedScans`."""
        distinct = {id(self.table(view, extractor)): extractor for extractor in extractors}
        lacking = [e for e in distinct.values() if not self.table(view, e).known[rows].all()]
        failures: dict[int, str] = {}
        for in_main in (False, True):
            if group := [e for e in lacking if e.uses_all_cores == in_main]:
                failures = self._fill(view, group, np.unique(rows), in_main) | failures
        if failures:
            raise FailedScans(some([failures[row] for row in sorted(failures)], 5, "\n"), failures)

    def _fill(
        self, view: View, extractors: list[Extractor], rows: Ints, in_main: bool
    ) -> dict[int, str]:
        tables = [self.table(view, extractor) for extractor in extractors]
        shelves = [self._shelf(view, extractor) for extractor in extractors]
        for extractor, table, shelf in zip(extractors, tables, shelves, strict=True):
            rows_of: dict[str, list[int]] = {}
            for row in rows[~table.known[rows]]:
                rows_of.setdefault(self._key(extractor, row), []).append(row)
            for key, entry in shelf.read(list(rows_of)) if shelf else ():
                for row in rows_of[key]:
                    self._put(extractor, table, row, entry)

        jobs = [
            Job(int(row), self.samples[row], self.ids[row], wanted)
            for row in rows
            if (wanted := tuple(i for i, table in enumerate(tables) if not table.known[row]))
        ]
        batches = [jobs[start : start + BATCH] for start in range(0, len(jobs), BATCH)]
        work = partial(extract_jobs, view, extractors)
        task = ", ".join(dict.fromkeys(extractor.name for extractor in extractors))
        failures: dict[int, str] = {}
        workers = alone(self.jobs) if in_main else self.jobs
        self._report(task, 0, len(jobs))
        for number, outcome in enumerate(spread(work, batches, workers), 1):
            failures |= outcome.failures
            for extractor, table, shelf, entries in zip(
                extractors, tables, shelves, outcome.entries, strict=True
            ):
                for row, entry in entries.items():
                    self._put(extractor, table, row, entry)
                if shelf:
                    shelf.write({self._key(extractor, row): e for row, e in entries.items()})
            self._report(task, min(number * BATCH, len(jobs)), len(jobs))
        return failures

    def _report(self, task: str, done: int, total: int) -> None:
        if self.on_progress and total > BATCH:
            self.on_progress(task, done, total)

    def _shelf(self, view: View, extractor: Extractor) -> Shelf | None:
        if not self.use_cache:
            return None
        parts = [options_digest(part) for part in (extractor, *view.perturbations)]
        if None in parts:
            return None
        return Shelf(digest(parts, extractor.files(), repr(view.reader), reading_digest()))

    def _key(self, extractor: Extractor, row: int) -> str:
        cells = [self.samples[row].columns.get(name) for name in extractor.needs_columns()]
        return digest(self.ids[row], cells) if cells else self.ids[row]

    def _put(self, extractor: Extractor, table: Table, row: int, entry: Entry) -> None:
        if table.values is None:
            dtype = entry.values.dtype if entry.values.ndim > 1 else _widened(entry.values)
            table.values = np.zeros((len(self.samples), *entry.values.shape), dtype)
            table.names = entry.names
        if entry.values.shape != table.values.shape[1:] or entry.names != table.names:
            odd = sorted(set(entry.names or ()) ^ set(table.names or ()))
            raise PluginError(
                f'sample "{self.samples[row].name}": extractor "{extractor.name}": returned '
                f"{f'other names ({some(odd)})' if odd else 'another order or shape'} than for "
                "the scans before. Return the same names, in the same order, for every scan."
            )
        table.values[row] = entry.values
        table.known[row] = True


def _widened(values: Array) -> np.dtype[Any]:
    """A first scan's whole numbers must not truncate the next one's fractions."""
    return np.dtype(float) if values.dtype.kind in "ib" else values.dtype
