"""Which samples are one patient: by their ids, and by being copies of one picture."""

import itertools
from collections.abc import Hashable, Iterable, Iterator, Sequence

import numpy as np

from sonoselect.arrays import Ints
from sonoselect.data.samples import Sample

Link = tuple[int, int]


def sets_by(keys: Iterable[Hashable | None]) -> list[list[int]]:
    """The rows that share each key. None is no key."""
    rows: dict[Hashable, list[int]] = {}
    for row, key in enumerate(keys):
        if key is not None:
            rows.setdefault(key, []).append(row)
    return list(rows.values())


def chained(sets: Iterable[Sequence[int]]) -> Iterator[Link]:
    for rows in sets:
        yield from itertools.pairwise(rows)


def same_patient(samples: Sequence[Sample], titles: Sequence[str | None]) -> Iterator[Link]:
    """Links between samples with one id, within a public set or across all of a user's data.

    Sites tell two patients apart only where every sample with that id names its site.
    """
    ids = (
        None if sample.patient is None else (title, "".join(sample.patient.casefold().split()))
        for sample, title in zip(samples, titles, strict=True)
    )
    for rows in sets_by(ids):
        sites = [(samples[row].site or "").casefold() for row in rows]
        by_site = sets_by(sites) if all(sites) else [range(len(rows))]
        yield from chained([rows[index] for index in indices] for indices in by_site)


def connect(count: int, links: Iterable[Link]) -> Ints:
    """For each row, the lowest row that it is linked to, however indirectly."""
    parent = list(range(count))

    def root(row: int) -> int:
        while parent[row] != row:
            parent[row] = parent[parent[row]]
            row = parent[row]
        return row

    for first, second in links:
        low, high = sorted((root(first), root(second)))
        parent[high] = low
    return np.array([root(row) for row in range(count)], np.intp)


def group_names(samples: Sequence[Sample], titles: Sequence[str | None], groups: Ints) -> list[str]:
    """Each sample's group, called after its first patient id, or else its first sample."""

    def name(row: int) -> tuple[bool, str]:
        sample = samples[row]
        if sample.patient is None:
            return True, sample.name
        return False, "/".join(filter(None, [titles[row] or sample.site, sample.patient]))

    names, taken = [""] * len(samples), set[str]()
    for rows in sets_by(groups.tolist()):
        chosen = min(map(name, rows))[1]
        while chosen in taken:
            chosen += "+"
        taken.add(chosen)
        for row in rows:
            names[row] = chosen
    return names
