"""Features of a list of samples: from memory, else from the cache, else extracted."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from sonoselect.base.arrays import Array, Ints
from sonoselect.base.errors import SonoselectError, blame, some
from sonoselect.base.extractor import Extractor, Perturbation
from sonoselect.base.samples import Sample, Scan
from sonoselect.base.workers import MANY_SCANS, Jobs, alone, spread
from sonoselect.features.cache import CacheFile
from sonoselect.features.extraction import Inspector, Job, extract_jobs
from sonoselect.features.predicted import PredictedMask
from sonoselect.features.reader import MaskUse, Reader
from sonoselect.features.table import FeatureTable
from sonoselect.io.digests import digest, sample_digest
from sonoselect.registry.code import options_digest, reading_digest

BATCH = 32
Progress = Callable[[str, int, int], None]


class FailedScans(SonoselectError):
    """Some scans could not be read or measured. All others were."""

    def __init__(self, message: str, by_row: Mapping[int, SonoselectError] | None = None) -> None:
        super().__init__(message)
        self.by_row = dict(by_row or {})

    @classmethod
    def of(cls, by_row: Mapping[int, SonoselectError]) -> "FailedScans":
        return cls(some([str(by_row[row]) for row in sorted(by_row)], 5, "\n"), by_row)


class FeatureStore:
    """Holds samples stripped of labels, and the features computed for them so far.

    `columns` are those that a saved model was trained on, for each of its extractors.
    """

    def __init__(
        self,
        samples: Sequence[Sample],
        *,
        jobs: Jobs = None,
        on_progress: Progress | None = None,
        use_cache: bool = True,
        columns: Sequence[tuple[Extractor, tuple[str, ...]]] = (),
    ) -> None:
        self.samples = [
            replace(s, label=None, patient=None, lesion=None, fold=None, table_row={})
            for s in samples
        ]
        self.ids = [sample_digest(sample) for sample in samples]
        self.jobs, self.on_progress, self.use_cache = jobs, on_progress, use_cache
        self.columns = columns
        self._views: list[View] = []

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"jobs": 1, "on_progress": None}

    @cached_property
    def image_ids(self) -> list[str]:
        """As `ids`, without the masks."""
        return [sample_digest(replace(sample, masks=())) for sample in self.samples]

    def drop_masks(self, rows: Iterable[int]) -> None:
        for row in rows:
            self.samples[row] = replace(self.samples[row], masks=())
            self.ids[row] = self.image_ids[row]

    def view(self, reader: Reader) -> "View":
        """The samples as this reader gives them. Their features stay in memory."""
        if reader.masks == "attached" and not any(p.needs_mask() for p in reader.preprocessors):
            reader = replace(reader, masks="shown")
        return _kept(self._views, View(self, reader))

    @cached_property
    def second_reading(self) -> "FeatureStore":
        """The same rows, with the second reader's masks."""
        samples = [replace(sample, masks=sample.second_masks) for sample in self.samples]
        return FeatureStore(samples, jobs=1, use_cache=self.use_cache, columns=self.columns)

    def progress(self, task: str, done: int, total: int) -> None:
        if self.on_progress and total > BATCH:
            self.on_progress(task, done, total)


@dataclass(frozen=True, eq=False)
class View:
    """One way of turning the store's samples into scans, with any masks predicted for its rows."""

    store: FeatureStore
    reader: Reader
    predicted: Mapping[int, PredictedMask] = field(default_factory=dict)
    # Options hold lists, so components are not hashable; but they compare quickly.
    _tables: list[FeatureTable] = field(default_factory=list)
    _perturbed: list["View"] = field(default_factory=list)

    @property
    def perturbations(self) -> Sequence[Perturbation]:
        return self.reader.perturbations

    def sample(self, row: int) -> Sample:
        return self.store.samples[row]

    def scan(self, row: int) -> Scan:
        with blame(f'sample "{self.sample(row).name}"'):
            return self._job(row).read(self.reader)

    def perturbed(self, perturbation: Perturbation) -> "View":
        reader = replace(self.reader, perturbations=(*self.reader.perturbations, perturbation))
        return _kept(self._perturbed, View(self.store, reader, self.predicted))

    def second_reading(self) -> "View":
        masks: MaskUse = "shown" if self.reader.masks == "shown" else "attached"
        return self.store.second_reading.view(replace(self.reader, masks=masks))

    def values(self, extractor: Extractor, rows: Ints) -> Array:
        self.fill([extractor], rows)
        table = self.table(extractor)
        if table.holds(rows):
            return table.take(rows)
        like = table.take(rows[:0])
        values = np.empty_like(like, shape=(len(rows), *like.shape[1:]))
        for start in range(0, len(rows), table.capacity):
            self.fill([extractor], part := rows[start : start + table.capacity])
            values[start : start + len(part)] = table.take(part)
        return values

    def names(self, extractor: Extractor) -> tuple[str, ...] | None:
        return self.table(extractor).names

    def table(self, extractor: Extractor) -> FeatureTable:
        tables = self._home(extractor)._tables
        for table in tables:
            if table.extractor is extractor or table.extractor == extractor:
                return table
        trained_on = next((names for of, names in self.store.columns if of == extractor), None)
        file = self._home(extractor)._cache_file(extractor)
        tables.append(FeatureTable(extractor, len(self.store.samples), trained_on, file))
        return tables[-1]

    def fill(self, extractors: Sequence[Extractor], rows: Ints) -> None:
        """Make these features known for these rows, or raise `FailedScans`."""
        if failures := self.attempt(extractors, rows):
            raise FailedScans.of(failures)

    def attempt(self, extractors: Sequence[Extractor], rows: Ints) -> dict[int, SonoselectError]:
        """Compute these features where that is possible, and give the error of each other row."""
        passes: dict[tuple[bool, View], list[FeatureTable]] = {}
        for table in dict.fromkeys(map(self.table, extractors)):
            table.want(rows)
            if not table.known[rows].all():
                key = table.extractor.uses_all_cores, self._home(table.extractor)
                passes.setdefault(key, []).append(table)
        failures: dict[int, SonoselectError] = {}
        for in_main, view in sorted(passes, key=lambda key: key[0]):
            failures = view._extract(passes[in_main, view], np.unique(rows), in_main) | failures
        return failures

    def _home(self, extractor: Extractor) -> "View":
        """What does not depend on a mask is computed once, whatever masks the scans are given."""
        reader = self.reader
        sees_mask = extractor.needs_mask() or isinstance(extractor, Inspector)
        if sees_mask or reader.pixels_depend_on_mask or reader.perturbations:
            return self
        return self.store.view(replace(reader, masks="unread"))

    def _extract(
        self, tables: list[FeatureTable], rows: Ints, in_main: bool
    ) -> dict[int, SonoselectError]:
        extractors = [table.extractor for table in tables]
        for table in tables:
            rows_of: dict[str, list[int]] = {}
            for row in rows[~table.known[rows]]:
                rows_of.setdefault(self._key(table.extractor, row), []).append(row)
            for key, entry in table.file.read(list(rows_of)) if table.file else ():
                for row in rows_of[key]:
                    table.put(row, entry, self.sample(row).name)

        jobs = [
            self._job(int(row), wanted)
            for row in rows
            if (wanted := tuple(i for i, table in enumerate(tables) if not table.known[row]))
        ]
        batches = [jobs[start : start + BATCH] for start in range(0, len(jobs), BATCH)]
        work = partial(extract_jobs, self.reader, extractors)
        task = ", ".join(dict.fromkeys(extractor.name for extractor in extractors))
        workers = alone(self.store.jobs) if in_main else self.store.jobs
        failures: dict[int, SonoselectError] = {}
        self.store.progress(task, 0, len(jobs))
        outcomes = spread(work, batches, workers, is_long=len(jobs) >= MANY_SCANS)
        for number, outcome in enumerate(outcomes, 1):
            failures |= outcome.failures
            for table, entries in zip(tables, outcome.entries, strict=True):
                for row, entry in entries.items():
                    table.put(row, entry, self.sample(row).name)
                if file := table.file:
                    file.write({self._key(table.extractor, row): e for row, e in entries.items()})
            self.store.progress(task, min(number * BATCH, len(jobs)), len(jobs))
        return failures

    def _job(self, row: int, wanted: tuple[int, ...] = ()) -> Job:
        return Job(row, self.sample(row), self._id(row), self.predicted.get(row), wanted)

    def _id(self, row: int) -> str:
        own = (self.store.image_ids if self.reader.masks == "unread" else self.store.ids)[row]
        return digest(own, self.predicted[row].key) if row in self.predicted else own

    def _key(self, extractor: Extractor, row: int) -> str:
        cells = [self.sample(row).cell(name) for name in extractor.needs_columns()]
        return digest(self._id(row), cells) if cells else self._id(row)

    def _cache_file(self, extractor: Extractor) -> CacheFile | None:
        if not self.store.use_cache:
            return None
        reader = self.reader
        parts = [
            options_digest(p) for p in (extractor, *reader.preprocessors, *reader.perturbations)
        ]
        if None in parts:
            return None
        return CacheFile(digest(parts, extractor.files(), reader.masks, reading_digest()))


def _kept(views: list[View], new: View) -> View:
    """The view in the list that has the same reader, after adding this one if there is none."""
    for view in views:
        if view.reader == new.reader:
            return view
    views.append(new)
    return new
