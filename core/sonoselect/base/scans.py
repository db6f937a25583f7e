"""The batch of scans that classifiers, selectors and segmenters are handed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Protocol

import numpy as np

from sonoselect.base.arrays import Array, Floats, Ints, Mask
from sonoselect.base.errors import PluginError, some
from sonoselect.base.extractor import Extractor, Perturbation
from sonoselect.base.samples import Sample, Scan

Need = str | Extractor


@dataclass(frozen=True, eq=False)
class Features:
    """Named columns: `values` is scans x features, and `names` are `<extractor>_<feature>`."""

    names: tuple[str, ...]
    values: Floats


class Source(Protocol):
    """Where scans and their features come from, by row."""

    @property
    def perturbations(self) -> Sequence[Perturbation]: ...
    def sample(self, row: int) -> Sample: ...
    def scan(self, row: int) -> Scan: ...
    def perturbed(self, perturbation: Perturbation) -> "Source": ...
    def second_reading(self) -> "Source": ...
    def fill(self, extractors: Sequence[Extractor], rows: Ints) -> None: ...
    def values(self, extractor: Extractor, rows: Ints) -> Array: ...
    def names(self, extractor: Extractor) -> tuple[str, ...] | None: ...


@dataclass(frozen=True, eq=False, repr=False)
class Scans:
    """Scans with no names, paths or labels. Pixels are read, and features computed, on demand."""

    _source: Source
    _rows: Ints
    _named: Callable[[str], Extractor]
    _needs: Sequence[Need] = ()
    # Fitted feature steps, each with the one extractor whose columns it gets, or None for all.
    _steps: Sequence[tuple[Need | None, Callable[[Features, "Scans"], Features]]] = ()

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> Scan:
        return replace(self._source.scan(self._rows[index]), columns={})

    def __iter__(self) -> Iterator[Scan]:
        return (self[index] for index in range(len(self)))

    def take(self, rows: Ints | Mask | Sequence[int]) -> "Scans":
        """Some of these scans."""
        return replace(self, _rows=self._rows[np.asarray(rows)])

    def perturbed(self, perturbation: Perturbation) -> "Scans":
        """Augmented copies of these scans, in the same order."""
        return replace(self, _source=self._source.perturbed(perturbation))

    def read_twice(self) -> tuple["Scans", "Scans"]:
        """The scans that have a second reader's mask: as they are, and with that mask."""
        both = self.take(np.array([bool(each.second_masks) for each in samples_of(self)], bool))
        return both, replace(both, _source=self._source.second_reading())

    def perturbed_like(self, copies: "Scans") -> "Scans":
        return reduce(Scans.perturbed, copies._source.perturbations, self)

    def reading(self, named: Callable[[str], Extractor]) -> "Scans":
        """The same scans for another method, whose extractors `named` looks up."""
        return Scans(self._source, self._rows, named)

    def prefetch(self, *extractors: Need) -> None:
        """Compute several extractors' features in one pass over the files."""
        self._source.fill([self._resolve(each) for each in extractors], self._rows)

    def tensor(self, extractor: Need) -> Array:
        """One extractor's results, stacked along a new first axis."""
        return self._source.values(self._resolve(extractor), self._rows)

    def features(self, *extractors: Need) -> Features:
        """These extractors' columns side by side, after any feature steps; by default `needs()`."""
        extractors = extractors or tuple(self._needs)
        self.prefetch(*extractors)
        blocks = [self._after_steps(self._block(each), each) for each in extractors]
        names = tuple(name for block in blocks for name in block.names)
        values = np.hstack([block.values for block in blocks], dtype=float)
        return self._after_steps(Features(names, values), None)

    def column(self, name: str) -> list[str]:
        """Each scan's cell in a column from `needs_columns()`; "" where it is blank."""
        return [self._source.sample(row).cell(name) or "" for row in self._rows]

    def _resolve(self, extractor: Need) -> Extractor:
        return self._named(extractor) if isinstance(extractor, str) else extractor

    def _block(self, extractor: Need) -> Features:
        prefix = extractor if isinstance(extractor, str) else extractor.name
        values, names = self.tensor(extractor), self._source.names(self._resolve(extractor))
        if values.ndim != 2:
            raise PluginError(
                f'extractor "{prefix}" gives a tensor, not columns. Read it with scans.tensor.'
            )
        return Features(tuple(f"{prefix}_{n}" for n in names or range(values.shape[1])), values)

    def _after_steps(self, features: Features, scope: Need | None) -> Features:
        for transform in (step for of, step in self._steps if of == scope):
            features = transform(features, self)
            if features.values.shape != (len(self), len(features.names)) or not features.names:
                raise PluginError(
                    f"a feature step gave {len(features.names)} names for values of shape "
                    f"{features.values.shape}. Return a row for each of the {len(self)} scans, "
                    "and at least one column, each with its name."
                )
            if len(bad := np.flatnonzero(~np.isfinite(features.values).all(axis=0))):
                names = some([features.names[column] for column in bad])
                raise PluginError(f"a feature step left NaN or infinity in {names}. Replace it.")
        return features


def samples_of(scans: Scans) -> list[Sample]:
    """For the engine alone. A sample's name can be its label, so this is not part of `Scans`."""
    return [scans._source.sample(row) for row in scans._rows]
