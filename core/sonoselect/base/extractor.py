"""Extractors compute whatever does not depend on the fold."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from sonoselect.base.arrays import Array
from sonoselect.base.component import Component, Options
from sonoselect.base.samples import Scan

if TYPE_CHECKING:
    from sonoselect.base.step import Step

Extracted = Mapping[str, float] | Array


class Extractor(Component):
    """Turns a scan into named numbers or a tensor. It never sees a label, and is cached."""

    kind = "extractor"
    uses_all_cores: ClassVar[bool] = False
    """Whether it has threads of its own, as a network does, and so runs in the main process."""
    screens: ClassVar[str | None] = None
    """What it measures, such as "masks", if it is quick enough to run on all data by default:
    in `sonoselect features`, and in the search for shortcuts."""

    def needs_mask(self) -> bool:
        """Whether it reads the mask. If not, its scans come without one."""
        return True

    def needs_columns(self) -> Sequence[str]:
        """The manifest's columns that it reads from `scan.columns`."""
        return ()

    def needs_extras(self) -> Sequence[str]:
        """The keys of `scan.extras` that it reads. Its classifiers skip the scans that lack one."""
        return ()

    def encoder(self) -> "Step | None":
        """A step that is fitted on its columns in each fold. With one, it may return NaN."""
        return None

    def describe(self, column: str) -> str | None:
        """What one of its columns measures, in words that a radiologist knows."""
        return None

    def files(self) -> Sequence[Path]:
        """Files that it reads, beside those in its options and in its own package."""
        return ()

    @abstractmethod
    def extract(self, scan: Scan) -> Extracted:
        """The same names, or the same shape, for every scan, and only finite values."""

    def extract_batch(self, scans: Sequence[Scan]) -> Sequence[Extracted]:
        """Override this where several scans at once are quicker."""
        return [self.extract(scan) for scan in scans]


class Perturbation(Options):
    """A repeatable change to a scan, for `Scans.perturbed`. Features of the copies are cached."""

    seed: int = 0

    @abstractmethod
    def apply(self, scan: Scan, rng: np.random.Generator) -> Scan:
        """The changed copy. `rng` depends on the scan's content and on `seed`."""
