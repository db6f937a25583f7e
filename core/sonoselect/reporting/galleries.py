"""The scans worth looking at: errors, disagreements, activation maps and the worst masks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sonoselect.base.arrays import Floats, Mask
from sonoselect.base.method import Heatmap
from sonoselect.base.samples import Scan
from sonoselect.evaluation.mask_quality import dice_scores
from sonoselect.evaluation.pooling import Pool
from sonoselect.evaluation.record import FoldRecord
from sonoselect.reporting.pictures import thumbnail

ONE_ROW, TWO_ROWS, SIDE = 5, 10, 208
ScanReader = Callable[[str, int], Scan]
"""A sample of the record, as a method saw it, with the reader's mask."""


@dataclass(frozen=True)
class Card:
    title: str
    picture: str
    lines: list[str]


@dataclass(frozen=True)
class Gallery:
    """`cards` show the first of `total` scans, in the `order` named. `key` explains them."""

    title: str
    cards: list[Card]
    total: int
    order: str
    key: str


def error_titles(pool: Pool) -> tuple[str, str]:
    """What false negatives and false positives are called."""
    if pool.task.is_cancer:
        return "Missed cancers", "False alarms"
    return f"Missed {pool.task.positive}", f"Wrongly called {pool.task.positive}"


class Galleries:
    """Galleries of the first repeat. A scan that is in several is read and drawn once."""

    def __init__(self, pool: Pool, read: ScanReader | None) -> None:
        self._pool, self._read = pool, read
        self._pictures: dict[tuple[int, str, str], str] = {}

    @cached_property
    def networks(self) -> list[str]:
        """The methods that have activation maps."""
        folds = self._pool.folds
        return [name for name in self._pool.methods if any(f.answers[name].heatmaps for f in folds)]

    def errors(self, name: str) -> Iterator[Gallery]:
        pool, column = self._pool, self._pool.columns[name]
        wrong = column.known & (column.predicted[0] != pool.labels)
        alarms = wrong & (column.predicted[0] == len(pool.classes) - 1)
        missed, false_alarms = error_titles(pool)
        for title, scans, most in (
            (missed, wrong & pool.positive, TWO_ROWS),
            (false_alarms, alarms, ONE_ROW),
            ("Other errors", wrong & ~pool.positive & ~alarms, ONE_ROW),
        ):
            truth = self._truth([name])
            yield self._gallery(f"{title} ({name})", scans, truth, "most wrong", name, [name], most)

    def all_wrong(self) -> Iterator[Gallery]:
        pool, names = self._pool, self._pool.classifiers
        if names[1:]:
            order = self._truth(names) - pool.positive
            first = pool.task.positive
            yield self._gallery(
                "Every classifier is wrong", pool.all_wrong()[0], order, first, names[0], names
            )

    def disagreements(self, best_first: Sequence[str]) -> Iterator[Gallery]:
        pool, names = self._pool, self._pool.classifiers
        choosers = [name for name in best_first if pool.columns[name].chosen is not None]
        viewer = next((name for name in choosers if name in self.networks), [*choosers, *names][0])
        columns = [pool.columns[name] for name in names]
        disputed = pool.shared(names) & (np.ptp([c.predicted[0] for c in columns], axis=0) > 0)
        gap = np.ptp([each.scores[0] for each in columns], axis=0)
        gap += np.isin(pool.rows, [row for f in pool.folds for row in f.answers[viewer].heatmaps])
        yield self._gallery(
            "The classifiers disagree", disputed, -gap, "widest gaps", viewer, names
        )

    def activation_maps(self) -> Iterator[Gallery]:
        """Where a network is right. Its maps for the other scans are among its errors."""
        pool = self._pool
        names = [name for name in pool.classifiers if name in self.networks]
        right = [pool.columns[name].predicted[0] == pool.labels for name in names]
        for name, own in zip(names, right, strict=True):
            title = f"Only {name} is right" if names[1:] else f"{name} is right"
            alone = own & (np.sum(right, axis=0) == 1)
            order = -self._truth([name]) - pool.positive
            first = pool.task.positive
            yield self._gallery(title, alone, order, first, name, names)

    def worst_masks(self, segmenter: str) -> Iterator[Gallery]:
        pool, dice = self._pool, dice_scores(self._pool, segmenter)[0]
        users = [each.name for each in pool.record.methods if segmenter in each.depends_on]
        viewer = [*users, *pool.methods][0]
        title = f"The worst masks of {segmenter}"
        yield self._gallery(
            title, np.isfinite(dice), dice, "lowest Dice", viewer, [], segmenter=segmenter
        )

    def _truth(self, names: Sequence[str]) -> Floats:
        """The mean probability that these methods gave to each scan's true class."""
        pool = self._pool
        said = np.mean([pool.columns[name].probabilities[0] for name in names], axis=0)
        return np.asarray(said[np.arange(len(said)), pool.labels])

    def _gallery(
        self,
        title: str,
        scans: Mask,
        order: Floats,
        first: str,
        viewer: str,
        quoted: Sequence[str],
        most: int = TWO_ROWS,
        segmenter: str = "",
    ) -> Gallery:
        """The scans lowest in `order`, as `viewer` saw them, with the `quoted` methods' answers."""
        indices = np.flatnonzero(scans)
        shown = indices[np.argsort(order[indices], kind="stable")][
            : most if self._read else 0
        ].tolist()
        cards = [self._card(index, viewer, quoted, segmenter) for index in shown]
        key = ["Each scan is named with its true class."]
        if quoted:
            key.append(f"P is the probability of {self._pool.task.positive}.")
        key.append("Green is the reader's contour.")
        if segmenter or self._segmenter(self._pool.folds[0], viewer):
            key.append("Magenta is the segmenter's contour, and Dice their overlap.")
        if viewer in self.networks:
            key.append(f"A glow is where {viewer} looks, and cyan the region that it proposes.")
        return Gallery(title, cards, len(indices), f"{first} first", " ".join(key))

    def _card(self, index: int, viewer: str, quoted: Sequence[str], segmenter: str) -> Card:
        pool, sample, row = self._pool, self._pool.samples[index], int(self._pool.rows[index])
        fold = next(each for each in pool.folds if row in each.test)
        lines = []
        for name in quoted:
            column = pool.columns[name]
            called, score = pool.classes[column.predicted[0, index]], column.scores[0, index]
            if column.known[index]:
                speaker = f"{name}:" if quoted[1:] else "Called"
                lines.append(f"{speaker} {called}, P={score:.3f}")
        if quoted and (chosen := pool.columns[viewer].chosen) is not None:
            lines.append(f"{viewer} chose {chosen[0, index]}")
        if segmenter := segmenter or self._segmenter(fold, viewer):
            answer, at = fold.segmenters[segmenter], _position(fold, row)
            dice = f"Dice {answer.dice[at]:.2f}, " if np.isfinite(answer.dice[at]) else ""
            found = f"confidence {answer.confidence[at]:.2f}" if answer.found[at] else "none found"
            lines.append(f"{dice}{found}".capitalize())
        if sample.birads and pool.task.is_cancer:
            lines.append(f"BI-RADS {sample.birads}")
        picture = self._picture(fold, row, viewer, segmenter)
        return Card(f"{sample.name}: {sample.label}", picture, lines)

    def _segmenter(self, fold: FoldRecord, method: str) -> str:
        variant = fold.answers[method].point or method
        record = next(each for each in self._pool.record.methods if each.name == variant)
        return next((name for name in record.depends_on if name in fold.segmenters), "")

    def _picture(self, fold: FoldRecord, row: int, viewer: str, segmenter: str) -> str:
        assert self._read is not None
        heat = fold.answers[viewer].heatmaps.get(row)
        if (key := (row, viewer if heat else "", segmenter)) not in self._pictures:
            scan, contour = self._read(viewer, row), None
            if segmenter and fold.segmenters[segmenter].found[at := _position(fold, row)]:
                contour = np.reshape(fold.segmenters[segmenter].contours[at], (-1, 2))
            heatmap = Heatmap(heat.values / 255, heat.box) if heat else None
            self._pictures[key] = thumbnail(scan.image, scan.mask, heatmap, SIDE, contour)
        return self._pictures[key]


def _position(fold: FoldRecord, row: int) -> int:
    return int(np.flatnonzero(fold.test == row)[0])
