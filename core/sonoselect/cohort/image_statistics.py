"""One cached look at every image: its size, its marks, and what it is a duplicate of."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sonoselect.base.arrays import Array, Floats, Ints
from sonoselect.base.errors import SonoselectError
from sonoselect.base.samples import Scan
from sonoselect.cohort.marks import MarkFinders, mark_facts
from sonoselect.features.cache import CacheFile, Entry
from sonoselect.features.extraction import Inspector
from sonoselect.features.reader import Reader
from sonoselect.features.store import FeatureStore, View
from sonoselect.io.digests import digest
from sonoselect.registry.code import code_digest, reading_digest

FACTS = ("picture", "mask", "height", "width", "pixel_size", "area", "box")
HEX_DIGITS = 13  # As many as a float holds exactly.


def annotation(facts: Mapping[str, Floats], row: int) -> str | None:
    """How a scan's lesion is annotated: "contour", "box" or "none". None if that is unreadable."""
    if not facts["width"][row] or facts["bad_mask"][row]:
        return None
    if facts["area"][row]:
        return "contour"
    return "box" if facts["box"][row] else "none"


class _Facts(Inspector):
    """The values of `FACTS`, and then what the finders measure."""

    model_config = {"arbitrary_types_allowed": True}

    finders: MarkFinders
    finders_code: list[str | None]

    def extract(self, scan: Scan) -> Floats:
        facts = {
            "picture": int(digest(scan.image)[:HEX_DIGITS], 16),
            "mask": int(digest(scan.mask)[:HEX_DIGITS], 16),
            "height": scan.image.shape[0],
            "width": scan.image.shape[1],
            "pixel_size": scan.pixel_size_mm or 0,
            "area": 0 if scan.mask is None else np.count_nonzero(scan.mask),
            "box": scan.given_box is not None,
        }
        return np.concatenate([[facts[name] for name in FACTS], self.finders.measure(scan)])


class _Signature(Inspector):
    def extract(self, scan: Scan) -> Array:
        from sonoselect.cohort.duplicates import signature

        return signature(scan.image)


@dataclass(frozen=True, eq=False)
class ImageStatistics:
    """`facts` by name, for each row of the store, and the pairs of rows that are near duplicates.

    An unreadable row's facts are all 0, which `annotation` and `cohort.marks` give as unknown.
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
            table.put(row, Entry(spare.take(np.array([row]))[0]), store.samples[row].name)

    if pairs is None:
        from sonoselect.cohort.duplicates import find_duplicates

        table = whole.table(signature)
        usable = np.flatnonzero(table.known[rows])
        found = find_duplicates(table.take(rows[usable])) if len(usable) else []
        pairs = Entry(usable[np.array([pair[:2] for pair in found], np.intp).reshape(-1, 2)])
        if not failures:
            file.write({key: pairs})
    values = np.zeros((len(rows), len(FACTS) + finders.measurement_size))
    if len(readable := np.flatnonzero(whole.table(facts).known)):
        values[readable] = whole.table(facts).take(readable)
    bad_masks = {row: error for row, error in errors.items() if row not in failures}
    by_name = dict(zip(FACTS, values[:, : len(FACTS)].T.copy(), strict=True))
    by_name["bad_mask"] = np.isin(np.arange(len(rows)), list(bad_masks)).astype(float)
    sources = (sample.source for sample in store.samples)
    layouts = list(zip(sources, by_name["height"], by_name["width"], strict=True))
    by_name |= mark_facts(values[:, len(FACTS) :], finders.kinds, layouts)
    return ImageStatistics(by_name, rows[pairs.values], failures, bad_masks)
