"""One cached look at every image: its size, its marks, and what it is a duplicate of."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sonoselect.base.arrays import Array, Floats, Ints, Mask
from sonoselect.base.errors import SonoselectError
from sonoselect.base.preprocessor import Preprocessor
from sonoselect.base.samples import Scan
from sonoselect.features.cache import CacheFile, Entry
from sonoselect.features.extraction import Inspector
from sonoselect.features.reader import Reader
from sonoselect.features.store import FeatureStore, View
from sonoselect.io.digests import digest
from sonoselect.registry.catalogue import Registry
from sonoselect.registry.code import code_digest, reading_digest

FACTS = ("picture", "mask", "height", "width", "pixel_size", "area", "box", "marked_lesion")
HEX_DIGITS = 13  # As many as a float holds exactly.


class MarkFinders(tuple[type[Preprocessor], ...]):
    """The preprocessors that can find burnt-in marks."""

    @classmethod
    def of(cls, registry: Registry) -> "MarkFinders":
        return cls(each for each in registry.all(Preprocessor) if each.mark_kinds)

    @property
    def kinds(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(kind for each in self for kind in each.mark_kinds))

    def find(self, scan: Scan) -> dict[str, Mask]:
        return {kind: found for each in self for kind, found in each.find_marks(scan).items()}


class _Facts(Inspector):
    model_config = {"arbitrary_types_allowed": True}

    finders: MarkFinders
    finders_code: list[str | None]

    def extract(self, scan: Scan) -> Mapping[str, float]:
        marks = self.finders.find(scan)
        marked = marks.values() if scan.marks is None else [scan.marks]
        return {
            "picture": int(digest(scan.image)[:HEX_DIGITS], 16),
            "mask": int(digest(scan.mask)[:HEX_DIGITS], 16),
            "height": scan.image.shape[0],
            "width": scan.image.shape[1],
            "pixel_size": scan.pixel_size_mm or 0,
            "area": 0 if scan.mask is None else np.count_nonzero(scan.mask),
            "box": scan.given_box is not None,
            "marked_lesion": scan.mask is not None
            and any(each[scan.mask].any() for each in marked),
        } | {kind: bool(np.any(marks.get(kind, 0))) for kind in self.finders.kinds}


class _Signature(Inspector):
    def extract(self, scan: Scan) -> Array:
        from sonoselect.cohort.duplicates import signature

        return signature(scan.image)


@dataclass(frozen=True, eq=False)
class ImageStatistics:
    """`facts` by name, for each row of the store, and the pairs of rows that are near duplicates.

    `bad_masks` are the errors of rows whose image can be read although their mask cannot.
    """

    facts: Mapping[str, Floats]
    duplicates: Ints
    failures: Mapping[int, SonoselectError]
    bad_masks: Mapping[int, SonoselectError]


def image_statistics(
    store: FeatureStore, finders: MarkFinders, near_duplicates: bool
) -> ImageStatistics:
    facts = _Facts(finders=finders, finders_code=list(map(code_digest, finders)))
    signature, rows = _Signature(), np.argsort(store.image_ids, kind="stable")
    file = CacheFile(digest("duplicates", reading_digest(), code_digest(_Signature)))
    key, no_pairs = digest(sorted(store.image_ids)), Entry(np.zeros((0, 2), np.intp))
    pairs = dict(file.read([key])).get(key) if near_duplicates else no_pairs
    wanted = [facts] if pairs else [facts, signature]
    # These views are not kept by the store, since signatures take much memory.
    whole, bare = View(store, Reader()), View(store, Reader(masks="unread"))
    errors = whole.attempt(wanted, rows)
    failures = bare.attempt(wanted, np.array(list(errors), np.intp))
    for table, spare in ((whole.table(each), bare.table(each)) for each in wanted):
        for row in errors.keys() - failures.keys():
            table.put(row, Entry(spare.values[row], spare.names), store.samples[row].name)

    if pairs is None:
        from sonoselect.cohort.duplicates import find_copies

        table = whole.table(signature)
        usable = np.flatnonzero(table.known[rows])
        found = find_copies(table.values[rows[usable]]) if len(usable) else []
        pairs = Entry(usable[np.array([pair[:2] for pair in found], np.intp).reshape(-1, 2)])
        if not failures:
            file.write({key: pairs})
    names, values = (*FACTS, *finders.kinds), whole.table(facts).values
    columns = values.T if values.size else np.zeros((len(names), len(rows)))
    bad_masks = {row: error for row, error in errors.items() if row not in failures}
    by_name = dict(zip(names, columns, strict=True))
    return ImageStatistics(by_name, rows[pairs.values], failures, bad_masks)
