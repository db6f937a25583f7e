"""Running extractors on a batch of samples, and checking what they return."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from sonoselect.base.arrays import Array
from sonoselect.base.errors import PluginError, SonoselectError, blame, some, suggest
from sonoselect.base.extractor import Extracted, Extractor, Perturbation
from sonoselect.base.samples import Sample, Scan
from sonoselect.features.cache import Entry
from sonoselect.io.digests import digest

NO_MASK = "needs a mask, and this scan has none or an empty one. Give it one."


class ReadsScans(Protocol):
    def read(self, sample: Sample) -> Scan: ...


@dataclass(frozen=True)
class View:
    """One way of turning samples into scans."""

    reader: ReadsScans
    perturbations: tuple[Perturbation, ...] = ()

    def __hash__(self) -> int:
        return hash((self.reader, len(self.perturbations)))  # A perturbation may hold lists.

    def scan(self, sample: Sample, scan_id: str) -> Scan:
        scan = _read_only(replace(self.reader.read(sample), id=scan_id))
        for perturbation in self.perturbations:
            # Seeded by pixels, so that a scan's file format makes no difference.
            rng = np.random.default_rng(int(digest(scan.image, perturbation), 16))
            scan = _read_only(perturbation.apply(scan, rng))
        return scan


def _read_only(scan: Scan) -> Scan:
    """One scan serves several extractors, so none may change it."""

    def lock(array: Array) -> Array:
        locked = np.ascontiguousarray(array).view()
        locked.flags.writeable = False
        return locked

    return replace(
        scan,
        image=lock(scan.image),
        mask=None if scan.mask is None else lock(scan.mask),
        extras={k: lock(v) if isinstance(v, np.ndarray) else v for k, v in scan.extras.items()},
    )


@dataclass(frozen=True)
class Job:
    """A sample, and the extractors (by index) that it still lacks."""

    row: int
    sample: Sample
    scan_id: str
    wanted: tuple[int, ...]


@dataclass(frozen=True)
class Outcome:
    """Entries by extractor and row, and a message for each row that failed."""

    entries: list[dict[int, Entry]]
    failures: dict[int, str]


def extract_jobs(view: View, extractors: Sequence[Extractor], jobs: Sequence[Job]) -> Outcome:
    """Read each scan once for all its extractors. One bad scan does not stop the others."""
    outcome = Outcome([{} for _ in extractors], {})
    scans = {}
    for job in jobs:
        try:
            with blame(f'sample "{job.sample.name}"'):
                scans[job.row] = view.scan(job.sample, job.scan_id)
        except SonoselectError as error:
            outcome.failures[job.row] = str(error)
    for index, extractor in enumerate(extractors):
        waiting = [[job for job in jobs if index in job.wanted and job.row in scans]]
        while waiting and (batch := waiting.pop()):
            try:
                with blame(f'sample "{batch[0].sample.name}": extractor "{extractor.name}"'):
                    entries = extract_checked(extractor, [scans[job.row] for job in batch])
                outcome.entries[index].update(zip((j.row for j in batch), entries, strict=True))
            except SonoselectError as error:
                if len(batch) > 1:
                    waiting.extend([job] for job in batch)
                else:
                    outcome.failures[batch[0].row] = str(error)
    return outcome


def extract_checked(extractor: Extractor, scans: Sequence[Scan]) -> list[Entry]:
    """The extractor's results on what it may see of each scan."""
    results = extractor.extract_batch([_restrict(scan, extractor) for scan in scans])
    if len(results) != len(scans):
        raise PluginError(f"returned {len(results)} results for {len(scans)} scans. Give one each.")
    return [_entry(result) for result in results]


def _restrict(scan: Scan, extractor: Extractor) -> Scan:
    if extractor.needs_mask() and scan.mask is None:
        raise SonoselectError(NO_MASK)
    for name in set(extractor.needs_columns()) - set(scan.columns):
        raise SonoselectError(f'needs the column "{name}". {suggest(name, scan.columns)}')
    return replace(
        scan,
        mask=scan.mask if extractor.needs_mask() else None,
        columns={name: scan.columns[name] for name in extractor.needs_columns()},
    )


def _entry(result: Extracted) -> Entry:
    try:
        if isinstance(result, Mapping):
            entry = Entry(np.fromiter(result.values(), float, len(result)), tuple(map(str, result)))
        else:
            entry = Entry(np.array(result))
        finite = np.isfinite(entry.values)
    except (TypeError, ValueError):
        finite = np.zeros(0, bool)
    if finite.ndim == 0 or finite.size == 0:
        raise PluginError(
            f"returned {result!r:.80}. Return a dict of single numbers by name, or an array."
        )
    if not finite.all():
        where = some(np.array(entry.names)[~finite].tolist()) if entry.names else "its array"
        raise PluginError(
            f"gave NaN or infinity in {where}. Return a defined value for such scans, or raise "
            "SonoselectError to refuse them."
        )
    return entry
