"""One extractor's results in memory."""

import numpy as np

from sonoselect.base.arrays import Array
from sonoselect.base.errors import PluginError, some
from sonoselect.base.extractor import Extractor
from sonoselect.features.cache import Entry


class FeatureTable:
    """A row for each sample, as far as it is `known`.

    `trained_on` are the columns that a saved model expects. Results are put into that order.
    """

    def __init__(self, extractor: Extractor, rows: int, trained_on: tuple[str, ...] | None) -> None:
        self.extractor, self.names, self._trained_on = extractor, trained_on, trained_on
        self.known = np.zeros(rows, bool)
        self.values: Array = np.zeros((rows, 0))

    def put(self, row: int, entry: Entry, sample: str) -> None:
        if self._trained_on is not None and entry.names != self._trained_on:
            entry = self._as_trained(entry, self._trained_on)
        if not self.values.size:
            # A first scan's whole numbers must not truncate the next one's fractions.
            whole = entry.values.ndim == 1 and entry.values.dtype.kind in "ib"
            dtype = np.dtype(float) if whole else entry.values.dtype
            self.values = np.zeros((len(self.known), *entry.values.shape), dtype)
            self.names = entry.names
        if entry.values.shape != self.values.shape[1:] or entry.names != self.names:
            odd = sorted(set(entry.names or ()) ^ set(self.names or ()))
            raise PluginError(
                f'sample "{sample}": extractor "{self.extractor.name}": returned '
                f"{f'other names ({some(odd)})' if odd else 'another order or shape'} than for "
                "the scans before. Return the same names, in the same order, for every scan."
            )
        self.values[row] = entry.values
        self.known[row] = True

    def _as_trained(self, entry: Entry, names: tuple[str, ...]) -> Entry:
        position = {name: index for index, name in enumerate(entry.names or ())}
        if odd := sorted(set(position) ^ set(names)):
            raise PluginError(
                f'extractor "{self.extractor.name}": its columns are not those that the model was '
                f"trained on ({some(odd)}). Install the plugin as it was then, or train again."
            )
        return Entry(entry.values[[position[name] for name in names]], names)
