"""One cached look at every picture: its size, its marks, and what it is a copy of."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sonoselect.base.arrays import Array, Floats, Ints, Mask
from sonoselect.base.extractor import Extractor
from sonoselect.base.samples import Sample, Scan
from sonoselect.features.cache import Entry, Shelf
from sonoselect.features.extraction import View
from sonoselect.features.store import FailedScans, FeatureStore
from sonoselect.io.digests import digest, reading_digest
from sonoselect.io.reading import read_raw

MARKS = ("calipers", "text", "colour")
FACTS = ("picture", "outline", "height", "width", "pixel_size", "area", "marked_lesion", *MARKS)
HEX_DIGITS = 13  # As many as a float holds exactly.


@dataclass(frozen=True)
class _RawReader:
    def read(self, sample: Sample) -> Scan:
        from sonoselect.io.pictures import to_grey

        raw = read_raw(sample)
        return Scan(to_grey(raw.pixels), extras={"raw": raw})


class _Facts(Extractor):
    name = "checking scans"

    def needs_mask(self) -> bool:
        return False

    def extract(self, scan: Scan) -> Mapping[str, float]:
        from sonoselect.io.marks import find_marks

        raw = scan.extras["raw"]
        marks = find_marks(raw.pixels)
        marked = marks.pixels if raw.marks is None else raw.marks
        return {
            "picture": int(digest(scan.image)[:HEX_DIGITS], 16),
            "outline": int(digest(raw.mask)[:HEX_DIGITS], 16),
            "height": scan.image.shape[0],
            "width": scan.image.shape[1],
            "pixel_size": min(raw.spacing_mm or [0]),
            "area": 0 if raw.mask is None else np.count_nonzero(raw.mask),
            "marked_lesion": raw.mask is not None and (marked & raw.mask).any(),
        } | {kind: getattr(marks, kind).any() for kind in MARKS}


class _Signature(Extractor):
    name = "checking scans"

    def needs_mask(self) -> bool:
        return False

    def extract(self, scan: Scan) -> Array:
        from sonoselect.cohort.duplicates import signature

        return signature(scan.image)


@dataclass(frozen=True, eq=False)
class Survey:
    """`facts` by name, for each row of the store, and the pairs of rows that are near copies."""

    facts: Mapping[str, Floats]
    copies: Ints
    failures: Mapping[int, str]
    readable: Mask


def survey(store: FeatureStore, near_copies: bool) -> Survey:
    view, facts, signature = View(_RawReader()), _Facts(), _Signature()
    rows = np.argsort(store.ids, kind="stable")
    shelf, key = Shelf(digest("copies", reading_digest())), digest(sorted(store.ids))
    known = dict(shelf.read([key])) if near_copies else {key: Entry(np.zeros((0, 2), np.intp))}
    failures: Mapping[int, str] = {}
    try:
        store.fill(view, [facts] if known else [facts, signature], rows)
    except FailedScans as error:
        failures = error.by_row

    if not known:
        from sonoselect.cohort.duplicates import find_copies

        table = store.table(view, signature)
        usable = np.flatnonzero(table.known[rows])
        found = [] if table.values is None else find_copies(table.values[rows[usable]])
        pairs = np.array([pair[:2] for pair in found], np.intp).reshape(-1, 2)
        known = {key: Entry(usable[pairs])}
        if not failures:
            shelf.write(known)
    table = store.table(view, facts)
    values = np.zeros((len(rows), len(FACTS))) if table.values is None else table.values
    store.forget(view)
    by_name = dict(zip(FACTS, values.T, strict=True))
    return Survey(by_name, rows[known[key].values], failures, table.known)
