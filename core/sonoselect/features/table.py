"""One extractor's results in memory."""

import numpy as np

from sonoselect.base.arrays import Array, Ints
from sonoselect.base.errors import PluginError, some
from sonoselect.base.extractor import Extractor
from sonoselect.features.cache import CacheFile, Entry
from sonoselect.features.extraction import Inspector

MOST_BYTES = 700_000_000  # Enough for the scans that a segmenter trains on.
ABSENT = -1


class FeatureTable:
    """A result for each sample, as far as it is `known`.

    A network's activations for a large set do not fit into memory. So a table that has a cache
    `file` holds at most `capacity` results, those that were wanted last.
    `trained_on` are the columns that a saved model expects. Results are put into that order.
    """

    def __init__(
        self,
        extractor: Extractor,
        rows: int,
        trained_on: tuple[str, ...] | None,
        file: CacheFile | None,
    ) -> None:
        self.extractor, self.names, self._trained_on = extractor, trained_on, trained_on
        self.file, self.capacity = file, rows
        self.known = np.zeros(rows, bool)
        self._values: Array = np.zeros((0, 0))
        self._places, self._count = np.full(rows, ABSENT), 0
        self._last_wanted, self._clock = np.zeros(rows, np.int64), 0

    def holds(self, rows: Ints) -> bool:
        return bool((self._places[rows] != ABSENT).all())

    def take(self, rows: Ints) -> Array:
        """The results of rows that it holds."""
        return self._values.take(self._places[rows], axis=0)

    def want(self, rows: Ints) -> None:
        """If these rows fit into memory together, those that are not there become unknown."""
        self._clock += 1
        self._last_wanted[rows] = self._clock
        if len(rows) <= self.capacity:
            self.known[rows] = self._places[rows] != ABSENT

    def put(self, row: int, entry: Entry, sample: str) -> None:
        if self._trained_on is not None and entry.names != self._trained_on:
            entry = self._as_trained(entry, self._trained_on)
        if not self._count:
            self._start(entry)
        if entry.values.shape != self._values.shape[1:] or entry.names != self.names:
            odd = sorted(set(entry.names or ()) ^ set(self.names or ()))
            raise PluginError(
                f'sample "{sample}": extractor "{self.extractor.name}": returned '
                f"{f'other names ({some(odd)})' if odd else 'another order or shape'} than for "
                "the scans before. Return the same names, in the same order, for every scan."
            )
        if self._places[row] == ABSENT:
            self._places[row] = self._free_place()
        self._values[self._places[row]], self.known[row] = entry.values, True

    def _start(self, first: Entry) -> None:
        # A first scan's whole numbers must not truncate the next one's fractions.
        whole = first.values.ndim == 1 and first.values.dtype.kind in "ib"
        self._values = np.zeros((1, *first.values.shape), float if whole else first.values.dtype)
        self.names = first.names
        # The engine takes an inspector's results all at once, and puts in some that no file has.
        if self.file and not isinstance(self.extractor, Inspector):
            self.capacity = min(self.capacity, max(MOST_BYTES // self._values.nbytes, 1))

    def _free_place(self) -> int:
        if self._count == self.capacity:
            held = np.flatnonzero(self._places != ABSENT)
            oldest = held[self._last_wanted[held].argmin()]
            place, self._places[oldest] = self._places[oldest], ABSENT
            return int(place)
        if self._count == len(self._values):
            larger = min(4 * self._count, self.capacity), *self._values.shape[1:]
            held, self._values = self._values, np.zeros(larger, self._values.dtype)
            self._values[: self._count] = held
        self._count += 1
        return self._count - 1

    def _as_trained(self, entry: Entry, names: tuple[str, ...]) -> Entry:
        position = {name: index for index, name in enumerate(entry.names or ())}
        if odd := sorted(set(position) ^ set(names)):
            raise PluginError(
                f'extractor "{self.extractor.name}": its columns are not those that the model was '
                f"trained on ({some(odd)}). Install the plugin as it was then, or train again."
            )
        return Entry(entry.values[[position[name] for name in names]], names)
