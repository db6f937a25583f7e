"""Running extractors on a batch of samples, and checking what they return."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sonoselect.base.errors import MissingMask, PluginError, SonoselectError, blame, some, suggest
from sonoselect.base.extractor import Extracted, Extractor
from sonoselect.base.samples import Sample, Scan
from sonoselect.features.cache import Entry
from sonoselect.features.predicted import PredictedMask
from sonoselect.features.reader import Reader


class Inspector(Extractor):
    """The engine's own extractors, which see all of a scan, with or without a mask."""

    name = "checking scans"

    def needs_mask(self) -> bool:
        return False


@dataclass(frozen=True)
class Job:
    """A sample, and the extractors (by index) that it still lacks."""

    row: int
    sample: Sample
    scan_id: str
    predicted: PredictedMask | None
    wanted: tuple[int, ...]

    def read(self, reader: Reader) -> Scan:
        segmentation = self.predicted.unpacked() if self.predicted else None
        return replace(reader.read(self.sample, segmentation), id=self.scan_id)


@dataclass(frozen=True)
class Outcome:
    """Entries by extractor and row, and the error of each row that failed."""

    entries: list[dict[int, Entry]]
    failures: dict[int, SonoselectError]


def extract_jobs(reader: Reader, extractors: Sequence[Extractor], jobs: Sequence[Job]) -> Outcome:
    """Read each scan once for all its extractors. One bad scan does not stop the others."""
    outcome = Outcome([{} for _ in extractors], {})
    scans = {}
    for job in jobs:
        try:
            with blame(f'sample "{job.sample.name}"'):
                scans[job.row] = job.read(reader)
        except SonoselectError as error:
            outcome.failures[job.row] = error
    for index, extractor in enumerate(extractors):
        waiting = [[job for job in jobs if index in job.wanted and job.row in scans]]
        while waiting and (batch := waiting.pop()):
            try:
                with blame(f'sample "{batch[0].sample.name}": extractor "{extractor.name}"'):
                    seen = [_restricted(scans[job.row], job.sample, extractor) for job in batch]
                    entries = _extract_checked(extractor, seen)
                outcome.entries[index].update(zip((j.row for j in batch), entries, strict=True))
            except SonoselectError as error:
                if len(batch) > 1:
                    waiting.extend([job] for job in batch)
                else:
                    outcome.failures[batch[0].row] = error
    return outcome


def _extract_checked(extractor: Extractor, scans: Sequence[Scan]) -> list[Entry]:
    results = extractor.extract_batch(scans)
    if len(results) != len(scans):
        raise PluginError(f"returned {len(results)} results for {len(scans)} scans. Give one each.")
    blanks_allowed = extractor.encoder() is not None
    return [_entry(result, blanks_allowed) for result in results]


def _restricted(scan: Scan, sample: Sample, extractor: Extractor) -> Scan:
    """What the extractor may see of a scan."""
    if isinstance(extractor, Inspector):
        return scan
    if not extractor.needs_mask():
        scan = replace(scan, mask=None, given_box=None, segmentation=None)
    elif scan.mask is None:
        raise MissingMask.of(scan.given_box is not None)
    cells = {}
    for name in extractor.needs_columns():
        if (cell := sample.cell(name)) is None:
            raise SonoselectError(f'needs the column "{name}". {suggest(name, sample.columns)}')
        cells[name] = cell
    return replace(scan, columns=cells)


def _entry(result: Extracted, blanks_allowed: bool) -> Entry:
    try:
        if isinstance(result, Mapping):
            entry = Entry(np.fromiter(result.values(), float, len(result)), tuple(map(str, result)))
        else:
            entry = Entry(np.array(result))
        finite = ~np.isinf(entry.values) if blanks_allowed else np.isfinite(entry.values)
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
