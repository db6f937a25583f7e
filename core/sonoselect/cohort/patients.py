"""Which samples are one patient: by their ids, and by being duplicates of one image."""

import itertools
import re
import unicodedata
from collections.abc import Hashable, Iterable, Iterator, Sequence

import numpy as np

from sonoselect.base.arrays import Ints
from sonoselect.base.errors import some
from sonoselect.base.samples import Sample

Link = tuple[int, int]


def sets_by(keys: Iterable[Hashable | None]) -> list[list[int]]:
    """The rows that share each key. None is no key."""
    rows: dict[Hashable, list[int]] = {}
    for row, key in enumerate(keys):
        if key is not None:
            rows.setdefault(key, []).append(row)
    return list(rows.values())


def id_parts(name: str) -> tuple[str, ...]:
    """An id without case or punctuation: P-007 is P007, but 1-11 is not 11-1."""
    text = unicodedata.normalize("NFKC", name).casefold()
    text = re.sub(r"(?<!\d)[\W_]+|[\W_]+(?!\d)|\s+", "", text)
    return tuple(re.findall(r"\d+|[^\W\d_]+", text)) or (name,)


def _unpadded(parts: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(part.lstrip("0") if part.isdecimal() else part for part in parts)


def chained(sets: Iterable[Sequence[int]]) -> Iterator[Link]:
    for rows in sets:
        yield from itertools.pairwise(rows)


def same_patient(
    samples: Sequence[Sample], scopes: Sequence[Hashable], owners: Sequence[int]
) -> Iterator[Link]:
    """Links between samples of one scope that have one id. `owners` number the data sets.

    Between data sets, which other people or programs may have written, neither leading zeros nor
    the marks between digits count.
    """
    ids = _ids(samples, scopes)
    yield from chained(sets_by(ids))
    unpadded = (key and (key[0], _unpadded(key[1])) for key in ids)
    unbroken = (key and (key[0], "".join(key[1])) for key in ids)
    for rows in (*sets_by(unpadded), *sets_by(unbroken)):
        if len({owners[row] for row in rows}) > 1:
            yield from itertools.pairwise(rows)


def site_scopes(samples: Sequence[Sample], titles: Sequence[str | None]) -> list[Hashable]:
    """Each sample's site, where all samples with its id name one."""
    sites = ["".join((sample.site or "").casefold().split()) for sample in samples]
    ids = [key and (key[0], _unpadded(key[1])) for key in _ids(samples, titles)]
    unsure = {key for key, site in zip(ids, sites, strict=True) if not site}
    return ["" if key in unsure else site for key, site in zip(ids, sites, strict=True)]


def doubtful_ids(
    samples: Sequence[Sample], titles: Sequence[str | None], patients: Ints
) -> Iterator[str]:
    """Notes on ids that may stand for more patients, or fewer, than they are taken for."""
    members = [[samples[row] for row in rows] for rows in sets_by(patients.tolist())]
    if roaming := [
        str(scans[0].patient)
        for scans in members
        if len({(scan.site or "").casefold() for scan in scans} - {""}) > 1
    ]:
        yield (
            f"These ids occur at several sites, and each is taken for one patient: "
            f"{some(roaming)}. If each hospital has ids of its own, say so with "
            "--set patients.ids_per_site=true."
        )
    spellings = (dict.fromkeys(str(scan.patient) for scan in scans) for scans in members)
    if joined := [" = ".join(names) for names in spellings if len(names) > 1]:
        yield f"These ids are taken for one patient: {some(joined)}."
    numbers = sets_by(key and (key[0], _unpadded(key[1])) for key in _ids(samples, titles))
    apart = ({patients[row]: str(samples[row].patient) for row in rows} for rows in numbers)
    if padded := [" and ".join(each.values()) for each in apart if len({*each.values()}) > 1]:
        yield (
            f"These are taken for different patients: {some(padded)}. "
            "If a spreadsheet dropped the zeros, put them back."
        )


def _ids(
    samples: Sequence[Sample], scopes: Sequence[Hashable]
) -> list[tuple[Hashable, tuple[str, ...]] | None]:
    return [
        None if sample.patient is None else (scope, id_parts(sample.patient))
        for sample, scope in zip(samples, scopes, strict=True)
    ]


def connect(count: int, links: Iterable[Link]) -> Ints:
    """For each row, the lowest row that it is linked to, however indirectly."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    first, second = np.array(list(links), np.intp).reshape(-1, 2).T
    graph = coo_array((np.ones(len(first), bool), (first, second)), (count, count))
    component = connected_components(graph, directed=False)[1]
    return np.asarray(np.unique(component, return_index=True)[1][component], np.intp)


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
