"""The columns that an experiment names: for criteria, folds, subgroups and features."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from sonoselect.base.errors import SonoselectError, blame, suggest
from sonoselect.base.samples import Problem, Sample
from sonoselect.cohort.restating import restates_label
from sonoselect.io.tables import column_key
from sonoselect.io.values import is_blank, plain, refuse_error

FIELDS = ("label", "patient", "lesion", "birads", "scanner", "site", "fold")
# A column identifies people if nearly all have a value of their own that is no measurement.
OWN_VALUES, FEWEST_PATIENTS = 0.9, 8
_MEASUREMENT = re.compile(r"[<>≤≥~+-]?\s*\d{0,4}([.,]\d+)?\s*([^\W\d_]{1,6}|%)?")


def lookup(item: Sample | Problem, key: str) -> str | None:
    """A cell of a sample or of a faulty row; None if its data set has no such column."""
    if key in item.table_row:
        return item.table_row[key]
    if isinstance(item, Problem):
        return {"sample": item.sample, "source": item.source}.get(key)
    if key in FIELDS:
        return getattr(item, key) or item.columns.get(key)
    return item.name if key == "sample" else item.cell(key)


def is_birads(header: str) -> bool:
    return "birads" in column_key(header).replace("_", "")


def no_column(header: str, samples: Sequence[Sample]) -> str:
    known = {key for sample in samples for key in (*sample.table_row, *sample.columns)}
    known |= {key for key in FIELDS if any(getattr(sample, key) for sample in samples)}
    return f'the data has no column "{header}". {suggest(column_key(header), {*known, "source"})}'


def column_cells(samples: Sequence[Sample], header: str) -> list[str]:
    """Each sample's cell, with "" for a blank and one spelling for each value."""
    key = column_key(header)
    found = [lookup(sample, key) for sample in samples]
    if samples and all(cell is None for cell in found):
        raise SonoselectError(no_column(header, samples))
    cells, spellings = [cell or "" for cell in found], dict[str, str]()
    for sample, cell in zip(samples, cells, strict=True):
        if cell.startswith("#"):
            with blame(sample.origin):
                refuse_error(cell, header)
    for cell in sorted(set(cells)):
        is_empty = is_blank(cell) and plain(cell) != "none"  # "None" is a finding.
        spellings.setdefault(plain(cell).replace(" ", ""), "" if is_empty else cell)
    return [spellings[plain(cell).replace(" ", "")] for cell in cells]


def identifies(samples: Sequence[Sample], patients: Sequence[int], header: str) -> bool:
    """Whether a column tells who a patient is, and so must not reach a run's record."""
    key = column_key(header)
    if key in ("sample", "patient", "lesion"):
        return True
    harmless = ("label", "birads", "fold", *{sample.label_column for sample in samples})
    if key not in harmless and any(_is_withheld(sample, key) for sample in samples):
        return True
    filled = [(p, c) for p, c in zip(patients, column_cells(samples, header), strict=True) if c]
    count = len({patient for patient, _ in filled})
    others = {cell for _, cell in filled if not _MEASUREMENT.fullmatch(cell)}
    return count >= FEWEST_PATIENTS and len(others) >= OWN_VALUES * count


def reported_cells(samples: Sequence[Sample], patients: Sequence[int], header: str) -> list[str]:
    """A column for subgroups or for the table of patient characteristics."""
    cells = column_cells(samples, header)
    if identifies(samples, patients, header):
        raise SonoselectError(
            f'the column "{header}" identifies patients or files, so it cannot go into the '
            "results. Choose a column of categories or measurements."
        )
    return cells


def _is_withheld(sample: Sample, key: str) -> bool:
    return bool(sample.table_row.get(key)) and not sample.cell(key) and key not in sample.columns


def unfit_features(
    samples: Sequence[Sample], patients: Sequence[int], keys: Sequence[str]
) -> Iterator[str]:
    """Why any of these columns may not be a feature, judged on these training samples.

    A BI-RADS category is a reader's prediction, however good.
    """
    for key in keys:
        if any(key == sample.label_column or _is_withheld(sample, key) for sample in samples):
            yield f'the column "{key}" holds the label, an id or a file, so it cannot be a feature.'
        elif not is_birads(key) and restates_label(samples, patients, key):
            yield f'the column "{key}" restates the label, so it cannot be a feature.'


def with_only(sample: Sample, keys: Sequence[str]) -> Sample:
    """A sample for the methods: of its table, it keeps the cells that they have asked for."""
    columns = {key: sample.columns[key] for key in keys if key in sample.columns}
    return replace(sample, columns=columns, table_row={})
