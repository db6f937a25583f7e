"""The batch of scans that classifiers and selectors are handed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sonoselect.base.arrays import Array, Floats, Ints, Mask
from sonoselect.base.errors import PluginError
from sonoselect.base.extractor import Extractor, Perturbation
from sonoselect.base.samples import Sample, Scan
from sonoselect.features.extraction import View
from sonoselect.features.store import FeatureStore, Table


@dataclass(frozen=True, eq=False)
class Features:
    """Named columns: `values` is scans x features, and `names` are `<extractor>_<feature>`."""

    names: tuple[str, ...]
    values: Floats


class Scans:
    """Scans with no names, paths or labels. Pixels are read, and features computed, on demand."""

    def __init__(
        self, store: FeatureStore, view: View, rows: Ints, named: Callable[[str], Extractor]
    ) -> None:
        self._store, self._view, self._rows, self._named = store, view, rows, named

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> Scan:
        row = self._rows[index]
        return replace(self._view.scan(self._store.samples[row], self._store.ids[row]), columns={})

    def __iter__(self) -> Iterator[Scan]:
        return (self[index] for index in range(len(self)))

    def take(self, rows: Ints | Mask | Sequence[int]) -> "Scans":
        """Some of these scans."""
        return Scans(self._store, self._view, self._rows[np.asarray(rows)], self._named)

    def perturbed(self, perturbation: Perturbation) -> "Scans":
        """Changed copies of these scans, in the same order."""
        view = replace(self._view, perturbations=(*self._view.perturbations, perturbation))
        return Scans(self._store, view, self._rows, self._named)

    def reading(self, named: Callable[[str], Extractor]) -> "Scans":
        """The same scans for another method, whose extractors `named` looks up."""
        return Scans(self._store, self._view, self._rows, named)

    def prefetch(self, *extractors: str | Extractor) -> None:
        """Compute several extractors' features in one pass over the files."""
        self._store.fill(self._view, [self._resolve(each) for each in extractors], self._rows)

    def tensor(self, extractor: str | Extractor) -> Array:
        """One extractor's results, stacked along a new first axis."""
        values = self._table(extractor).values
        assert values is not None
        return values[self._rows]

    def features(self, *extractors: str | Extractor) -> Features:
        """These extractors' columns side by side."""
        self.prefetch(*extractors)
        names: list[str] = []
        blocks = []
        for extractor in extractors:
            prefix = extractor if isinstance(extractor, str) else extractor.name
            blocks.append(block := self.tensor(extractor))
            if block.ndim != 2:
                raise PluginError(
                    f'extractor "{prefix}" gives a tensor, not columns. Read it with scans.tensor.'
                )
            own = self._table(extractor).names or range(block.shape[1])
            names += [f"{prefix}_{name}" for name in own]
        return Features(tuple(names), np.hstack(blocks, dtype=float))

    def _resolve(self, extractor: str | Extractor) -> Extractor:
        return self._named(extractor) if isinstance(extractor, str) else extractor

    def _table(self, extractor: str | Extractor) -> Table:
        self.prefetch(extractor)
        return self._store.table(self._view, self._resolve(extractor))


def as_source(picture: Any) -> Path | Array:
    """A caller's file name, array or Pillow image, whose palette indices are not greys."""
    if isinstance(picture, str | Path):
        return Path(picture)
    indexed = getattr(picture, "mode", "") in ("P", "PA", "CMYK", "YCbCr", "HSV")
    return np.asarray(picture.convert("RGBA") if indexed else picture)


def as_sample(scan: Scan) -> Sample:
    return Sample(
        name=scan.id,
        image=scan.image,
        masks=() if scan.mask is None else (scan.mask,),
        pixel_size_mm=scan.pixel_size_mm,
        extras=scan.extras,
        columns=scan.columns,
    )


def sample_name(scans: Scans, index: int) -> str:
    """For the engine's messages. A name can be a label, so this is not part of `Scans`."""
    return scans._store.samples[int(scans._rows[index])].name
