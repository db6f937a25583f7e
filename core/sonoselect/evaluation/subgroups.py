"""Groups of scans, and one method's results in each."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from sonoselect.base.arrays import Floats, Mask
from sonoselect.evaluation.pooling import Column, Pool
from sonoselect.evaluation.resampling import Resamples
from sonoselect.evaluation.summary import Subgroup

MOST_SUBGROUPS = 50
MOST_NUMBERS = 10
UNKNOWN, OTHERS = "unknown", "all others"
MARKS = "marks."  # The start of the name of a family, which ends in the kind of mark.
Families = dict[str, dict[str, Mask]]
"""By column and then by value, the scans that have it."""


def subgroups_of(pool: Pool) -> Families:
    """By source, scanner, BI-RADS, burnt-in marks, and the columns that the experiment names."""
    samples, named = pool.samples, pool.record.evaluation.subgroups
    cells: dict[str, list[str | None]] = {
        "source": [sample.source for sample in samples],
        "scanner": [sample.scanner for sample in samples],
    }
    if pool.task.is_cancer or "birads" in named:
        cells["birads"] = [sample.birads for sample in samples]
    for kind in sorted({kind for sample in samples for kind in sample.marks or ()}):
        cells[MARKS + kind] = [
            None if sample.marks is None else "with" if kind in sample.marks else "without"
            for sample in samples
        ]
    families = {family: _by_value(values) for family, values in cells.items()}
    for column in (each for each in named if each not in cells):
        values = [sample.columns.get(column) for sample in samples]
        families[column] = _by_thirds(values) or _by_value(values)
    return {name: each for name, each in families.items() if len(each) > 1 or name in named}


def by_subgroup(
    pool: Pool, column: Column, families: Families, draws: Resamples
) -> dict[str, dict[str, Subgroup]]:
    right, called_positive = (
        column.predicted == pool.labels,
        column.predicted == len(pool.classes) - 1,
    )

    def results(among: Mask) -> Subgroup:
        return Subgroup(
            scans=among.sum(),
            positives=pool.positive[among].sum(),
            auc=draws.auc(column.scores, pool.positive, among).share(),
            accuracy=draws.ratio(right, among).share(),
            sensitivity=draws.ratio(called_positive, among & pool.positive).share(),
            specificity=draws.ratio(~called_positive, among & ~pool.positive).share(),
        )

    return {
        family: {value: results(scans & column.known) for value, scans in groups.items()}
        for family, groups in families.items()
    }


def _by_value(cells: Sequence[str | None]) -> dict[str, Mask]:
    values = [cell or UNKNOWN for cell in cells]
    if len(counts := Counter(values)) > MOST_SUBGROUPS:
        common = dict(counts.most_common(MOST_SUBGROUPS - 1))
        values = [value if value in common else OTHERS for value in values]
    array = np.array(values)
    return {value: array == value for value in sorted(set(values))}


def _by_thirds(cells: Sequence[str | None]) -> dict[str, Mask]:
    """For a measurement such as age. Empty for a column of words, or of a few codes."""
    try:
        numbers: Floats = np.array([float(cell or "nan") for cell in cells])
    except ValueError:
        return {}
    given = np.isfinite(numbers)
    if len(np.unique(numbers[given])) <= MOST_NUMBERS:
        return {}
    groups = {}
    for low, high in pairwise([-np.inf, *np.quantile(numbers[given], [1 / 3, 2 / 3, 1])]):
        if (scans := (numbers > low) & (numbers <= high)).any():
            groups[f"{numbers[scans].min():g} to {numbers[scans].max():g}"] = scans
    return groups if given.all() else groups | {UNKNOWN: ~given}
