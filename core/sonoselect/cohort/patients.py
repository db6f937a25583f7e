"""Which samples are one patient: by their ids, and by being copies of one picture."""

import itertools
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


def squeezed(name: str) -> str:
    """A name as it is compared: without case or spaces."""
    return "".join(name.casefold().split())


def chained(sets: Iterable[Sequence[int]]) -> Iterator[Link]:
    for rows in sets:
        yield from itertools.pairwise(rows)


def same_patient(
    samples: Sequence[Sample], titles: Sequence[str | None], owners: Sequence[int]
) -> Iterator[Link]:
    """Links between samples with one id, within a public set or across all of a user's data.

    Sites tell two patients apart only between data sets, and where all with that id name a site.
    """
    for rows in sets_by(_ids(samples, titles)):
        sites = [squeezed(samples[row].site or "") for row in rows]
        parts = (
            [*sets_by(sites), *sets_by(owners[row] for row in rows)]
            if all(sites)
            else [range(len(rows))]
        )
        yield from chained([rows[index] for index in indices] for indices in parts)


def doubtful_ids(
    samples: Sequence[Sample], titles: Sequence[str | None], owners: Sequence[int]
) -> Iterator[str]:
    """Notes on ids that may stand for more patients, or fewer, than they are taken for."""
    ids = _ids(samples, titles)
    in_table = sets_by(key and (key, owner) for key, owner in zip(ids, owners, strict=True))
    if roaming := [
        str(samples[rows[0]].patient)
        for rows in in_table
        if len({squeezed(samples[row].site or "") for row in rows} - {""}) > 1
    ]:
        yield (
            f"These ids occur at several sites in one table, and each is taken for one patient: "
            f"{some(roaming)}. If they are different people, put the site into the id."
        )
    numbers = sets_by((k[0], k[1].lstrip("0")) if k and k[1].isdigit() else None for k in ids)
    spellings = [dict.fromkeys(str(samples[row].patient) for row in rows) for rows in numbers]
    if padded := [" and ".join(names) for names in spellings if len(names) > 1]:
        yield (
            f"These are taken for different patients: {some(padded)}. "
            "If a spreadsheet dropped the zeros, put them back."
        )


def _ids(
    samples: Sequence[Sample], titles: Sequence[str | None]
) -> list[tuple[str | None, str] | None]:
    return [
        None if sample.patient is None else (title, squeezed(sample.patient))
        for sample, title in zip(samples, titles, strict=True)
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
