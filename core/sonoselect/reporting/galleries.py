"""The scans worth looking at: where classifiers disagree, and where networks go wrong."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from sonoselect.base.arrays import Ints, Mask
from sonoselect.base.method import Heatmap
from sonoselect.base.samples import Scan
from sonoselect.evaluation.pooling import Pool
from sonoselect.reporting.pictures import thumbnail

MOST_SCANS = 12
ScanReader = Callable[[str, int], Scan]
"""A sample of the record, as a method saw it, with its outline."""


@dataclass(frozen=True)
class Card:
    title: str
    picture: str
    lines: list[str]


@dataclass(frozen=True)
class Gallery:
    title: str
    cards: list[Card]


def galleries(pool: Pool, read: ScanReader) -> list[Gallery]:
    maps: dict[str, dict[int, Heatmap]] = {}
    for method in (each.name for each in pool.record.methods if not each.exploratory):
        for fold in pool.folds:
            for row, heat in fold.answers[method].heatmaps.items():
                maps.setdefault(method, {})[row] = Heatmap(heat.values / 255, heat.box)

    def card(index: int, looker: str) -> Card:
        row, sample = int(pool.rows[index]), pool.samples[index]
        scan = read(looker, row)
        lines = [f"{name}: {pool.columns[name].scores[0, index]:.2f}" for name in pool.classifiers]
        if (chosen := pool.columns[looker].chosen) is not None:
            lines.append(f"{looker} chose {chosen[0, index]}")
        picture = thumbnail(scan.image, scan.mask, maps.get(looker, {}).get(row))
        return Card(f"{sample.name}: {sample.label}", picture, lines)

    return [
        Gallery(f"{title} ({len(rows)} scans)", [card(row, looker) for row in rows[:MOST_SCANS]])
        for title, looker, rows in (*_disputes(pool, maps), *_network_errors(pool, maps))
        if len(rows)
    ]


Pick = tuple[str, str, Ints]


def _disputes(pool: Pool, maps: dict[str, dict[int, Heatmap]]) -> Iterator[Pick]:
    choosers = [m.name for m in pool.record.methods if pool.columns[m.name].chosen is not None]
    if len(pool.classifiers) < 2 or (not choosers and set(pool.classifiers) <= set(maps)):
        return
    looker = next((name for name in choosers if name in maps), (choosers or pool.classifiers)[0])
    columns = [pool.columns[name] for name in pool.classifiers]
    disputed = np.flatnonzero(np.ptp([each.predicted[0] for each in columns], axis=0))
    gap = np.ptp([each.scores[0] for each in columns], axis=0)
    gap += np.isin(pool.rows, list(maps.get(looker, ())))
    yield "The classifiers disagree", looker, disputed[np.argsort(-gap[disputed], kind="stable")]


def _network_errors(pool: Pool, maps: dict[str, dict[int, Heatmap]]) -> Iterator[Pick]:
    networks = [name for name in pool.classifiers if name in maps]
    right: list[Mask] = [pool.columns[name].predicted[0] == pool.labels for name in networks]
    count = np.sum(right, axis=0)
    for name, own in zip(networks, right, strict=True):
        title = f"Only {name} is right" if len(networks) > 1 else f"{name} is right"
        yield title, name, np.flatnonzero(own & (count == 1))
    if networks:
        title = "No network is right" if len(networks) > 1 else f"{networks[0]} is wrong"
        yield title, networks[0], np.flatnonzero(count == 0)
