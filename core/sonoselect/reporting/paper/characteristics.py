"""The table of patient characteristics, by class and by set."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sonoselect.base.errors import SonoselectError
from sonoselect.cohort.patients import sets_by
from sonoselect.evaluation.record import Record
from sonoselect.evaluation.subgroups import MOST_NUMBERS, MOST_SUBGROUPS, OTHERS
from sonoselect.evaluation.summary import Estimate
from sonoselect.io.tables import column_key
from sonoselect.io.values import parse_number
from sonoselect.reporting.paper.table import Cell, PValue, Table
from sonoselect.reporting.tables import SPLITS

SMALLEST_EXPECTED, RANDOM_TABLES = 5, 10_000
NOTE = (
    "Counts are n (% of those with a value). A patient counts as {positive} if any of her scans "
    "is. A characteristic that differs between one patient's scans is counted by scan, and has no "
    "p-value. P-values are not adjusted: the Kruskal-Wallis test for numbers, and for categories "
    "the chi-squared test, or with small counts Fisher's exact or a Monte Carlo test."
)


@dataclass(frozen=True)
class _Case:
    """A patient or a scan, and its cell."""

    split: str
    label: str
    cell: str


class _Layout:
    """The table's columns: for each set, all and each class, and the tests."""

    def __init__(self, record: Record) -> None:
        self.classes, present = record.classes, {sample.test for sample in record.samples}
        self.splits = [split for split in SPLITS if (split == "test") in present]

    def header(self) -> list[str]:
        titles = ("all", *self.classes, "p")
        header = [f"{SPLITS[split]}: {title}" for split in self.splits for title in titles]
        return ["Characteristic", *header, *(["p between sets"] if self.splits[1:] else [])]

    def groups(self, cases: Sequence[_Case]) -> list[list[list[str]]]:
        """For each set, the cells of all its cases and then of each class."""
        return [
            [
                [each.cell for each in cases if each.split == split and label in (None, each.label)]
                for label in (None, *self.classes)
            ]
            for split in self.splits
        ]

    def row(
        self, title: str, cells: Sequence[Sequence[Cell]], tests: Sequence[float] = ()
    ) -> list[Cell]:
        """`tests` are those within each set, and last that between the sets."""
        p_values = list(map(PValue, tests or [math.nan] * (len(cells) + 1)))
        within = [cell for own, p in zip(cells, p_values, strict=False) for cell in (*own, p)]
        return [title, *within, *(p_values[-1:] if self.splits[1:] else [])]


def characteristics(record: Record) -> Table:
    layout, samples = _Layout(record), record.samples
    patients = sets_by((sample.test, sample.group) for sample in samples)
    scans = [[row] for row in range(len(samples))]

    def cases(units: Sequence[Sequence[int]], cells: Sequence[str]) -> list[_Case]:
        return [
            _Case(
                "test" if samples[rows[0]].test else "cv",
                max((samples[row].label for row in rows), key=record.classes.index),
                max(cells[row] for row in rows),  # A blank yields to the patient's other scans.
            )
            for rows in units
        ]

    rows = []
    for title, units in (("Patients", patients), ("Scans", scans)):
        groups = layout.groups(cases(units, [""] * len(samples)))
        rows.append(layout.row(title, [list(map(len, own)) for own in groups]))
    for name, cells in _columns(record).items():
        by_patient = all(len({cells[row] for row in own} - {""}) < 2 for own in patients)
        groups = layout.groups(cases(patients if by_patient else scans, cells))
        rows += _rows(layout, name if by_patient else f"{name} (by scan)", groups, by_patient)
    note = NOTE.format(positive=record.task.positive)
    if not record.evaluation.characteristics:
        note += ' To add your own columns, run with evaluation.characteristics = ["Age"].'
    return Table("Patient characteristics", layout.header(), rows, note)


def _columns(record: Record) -> dict[str, list[str]]:
    samples, named = record.samples, record.evaluation.characteristics
    columns = {name: [sample.columns.get(name, "") for sample in samples] for name in named}
    usual = {
        "BI-RADS": [sample.birads or "" for sample in samples] if record.task.is_cancer else [],
        "Scanner": [sample.scanner or "" for sample in samples],
        "Source": [sample.source for sample in samples],
    }
    taken = {column_key(name).replace("_", "") for name in named}
    for name, cells in usual.items():
        if len(set(cells)) > 1 and column_key(name).replace("_", "") not in taken:
            columns[name] = cells
    return columns


def _rows(
    layout: _Layout, name: str, groups: list[list[list[str]]], independent: bool
) -> Iterator[list[Cell]]:
    given = [[[cell for cell in cells if cell] for cells in own] for own in groups]
    counts = Counter(cell for own in given for cell in own[0])
    numbers = _as_numbers(list(counts))
    compared = [*(own[1:] for own in given), [own[0] for own in given]]
    if numbers:
        values = [[[numbers[cell] for cell in cells] for cells in own] for own in given]
        tests = [rank_test([[numbers[c] for c in cells] for cells in each]) for each in compared]
        decimals = _decimals(numbers.values())
        medians = [[_median(each, decimals) for each in own] for own in values]
        means = [[_mean(each, decimals) for each in own] for own in values]
        yield layout.row(f"{name}, median (quartiles)", medians, tests if independent else ())
        yield layout.row(f"{name}, mean ± SD", means)
    else:
        common = sorted(dict(counts.most_common(MOST_SUBGROUPS)))
        tests = list(map(category_test, compared)) if independent else []
        yield layout.row(name, [[None] * len(own) for own in given], tests)
        levels = [(value, {value}) for value in common] + [(OTHERS, set(counts) - set(common))]
        for title, wanted in (level for level in levels if level[1]):
            shares = [[_share(cells, wanted) for cells in own] for own in given]
            yield layout.row(f"{name}: {title}", shares)
    missing = [[cells.count("") for cells in own] for own in groups]
    if np.any(missing):
        yield layout.row(f"{name}, missing", missing)


def _as_numbers(cells: Sequence[str]) -> dict[str, float]:
    """Empty for a column of words, or of a few codes."""
    try:
        numbers = {cell: value for cell in cells if (value := parse_number(cell)) is not None}
    except SonoselectError:
        return {}
    return numbers if len(numbers) == len(cells) > MOST_NUMBERS else {}


def _decimals(values: Collection[float]) -> int:
    """For a whole column: enough to give its typical value three digits, and at least one."""
    typical = float(np.median([abs(value) for value in values if value] or [1]))
    return max(2 - math.floor(math.log10(typical)), 1)


def _median(values: Sequence[float], decimals: int) -> str:
    if not values:
        return ""
    median, low, high = np.quantile(values, [0.5, 0.25, 0.75])
    return Estimate(value=median, low=low, high=high).text(decimals)


def _mean(values: Sequence[float], decimals: int) -> str:
    if len(values) < 2:
        return ""
    return f"{np.mean(values):.{decimals}f} ± {np.std(values, ddof=1):.{decimals}f}"


def _share(cells: Sequence[str], wanted: set[str]) -> str:
    count = sum(cell in wanted for cell in cells)
    return f"{count} ({count / len(cells):.1%})" if cells else ""


def rank_test(groups: Sequence[Sequence[float]]) -> float:
    from scipy.stats import kruskal

    filled = [each for each in groups if each]
    if len(filled) < 2 or np.ptp(np.concatenate(filled)) == 0:
        return math.nan
    return float(kruskal(*filled).pvalue)


def category_test(groups: Sequence[Sequence[str]]) -> float:
    from scipy.stats import chi2_contingency, fisher_exact, random_table

    counts = [Counter(each) for each in groups if each]
    values = sorted({value for each in counts for value in each})
    if len(counts) < 2 or not 2 <= len(values) <= MOST_SUBGROUPS:
        return math.nan
    table = np.array([[each[value] for value in values] for each in counts])
    statistic, p_value, _, expected = chi2_contingency(table, correction=False)
    if expected.min() >= SMALLEST_EXPECTED:
        return float(p_value)
    if table.shape == (2, 2):
        return float(fisher_exact(table).pvalue)
    drawn = random_table(table.sum(axis=1), table.sum(axis=0), seed=0).rvs(RANDOM_TABLES)
    as_extreme = ((drawn - expected) ** 2 / expected).sum(axis=(1, 2)) >= statistic - 1e-9
    return float((as_extreme.sum() + 1) / (RANDOM_TABLES + 1))
