"""No patient on both sides of a split. What ids cannot show, the user must state."""

import re
from collections.abc import Iterator, Sequence

from sonoselect.base.arrays import Mask
from sonoselect.base.samples import Problem, Sample
from sonoselect.cohort.patients import id_parts, sets_by
from sonoselect.config.schema import Patients

SEPARATE = "--set patients.separate_test=true"


def missing_ids(
    samples: Sequence[Sample], own: Sequence[int], is_test: Mask, stated: Patients
) -> Iterator[Problem]:
    """The `own` rows are the user's. Each of their data sets names all its patients, or none."""
    trained = [samples[row] for row in own if not is_test[row]]
    for members in sets_by((samples[row].source, is_test[row]) for row in own):
        dataset, tested = [samples[own[each]] for each in members], is_test[own[members[0]]]
        unknown = [sample for sample in dataset if sample.patient is None]
        if len(unknown) < len(dataset):
            message = "its patient is empty. Give every row its patient."
            yield from (Problem(sample.origin, message) for sample in unknown)
        elif not tested and not stated.one_per_scan:
            yield Problem(
                dataset[0].source,
                "has no patient ids, so one patient's scans could fall on both sides of a split. "
                "Add a `patient` column; or, if each scan is of a different patient, say so with "
                "--set patients.one_per_scan=true.",
            )
        elif tested and trained:
            yield from _unchecked(dataset, trained, stated.one_per_scan or stated.separate_test)


def _unchecked(test: list[Sample], trained: list[Sample], is_stated: bool) -> Iterator[Problem]:
    # A bare number may just as well be an age.
    ids = {id_parts(s.patient) for s in trained if s.patient and not s.patient.isdecimal()}
    found = (key for s in test for key, cell in s.columns.items() if cell and id_parts(cell) in ids)
    if key := next(found, None):
        yield Problem(
            test[0].source,
            f'has no `patient` column, but its column "{key}" holds the ids of training patients. '
            f'Name it under [[test]], as in columns = {{ patient = "{key}" }}, and remove them.',
        )
    elif not is_stated:
        yield Problem(
            test[0].source,
            "has no patient ids, so its patients may be in the training data. Add a `patient` "
            'column, or name yours under [[test]], as in columns = { patient = "Case" }; or, if '
            f"no patient is in both, say so with {SEPARATE}.",
        )


def shared_patients(
    samples: Sequence[Sample], is_test: Mask, patients: Sequence[Sequence[int]]
) -> Iterator[Problem]:
    for tested, trained in _across(samples, is_test, patients):
        remedy = f"if no patient is in both sets, say so with {SEPARATE}"
        if tested.site and trained.site and tested.site.casefold() != trained.site.casefold():
            remedy = (
                "if `site` is the hospital, and each has ids of its own, say so with "
                "--set patients.ids_per_site=true"
            )
        spelt = f' (patient "{trained.patient}")' if trained.patient != tested.patient else ""
        yield Problem(
            tested.origin,
            f'test scan "{tested.name}" (patient "{tested.patient}") is the same patient as '
            f'training scan "{trained.name}"{spelt}. Remove one of them; or, {remedy}.',
        )


def shared_numbers(samples: Sequence[Sample], own: Sequence[int], is_test: Mask) -> list[Problem]:
    """One table may have lost the prefix of its ids, as when "P"000 was only a cell's format."""
    ids = [(row, samples[row].patient or "") for row in own]
    found = [(row, re.fullmatch(r"(\D*)0*(\d+)", name)) for row, name in ids]
    parts = {(bool(is_test[row]), bool(m[1]), m[2]): samples[row] for row, m in found if m}
    for (tested, has_prefix, number), sample in parts.items():
        if tested and (other := parts.get((False, not has_prefix, number))):
            message = (
                f'its patient "{sample.patient}" may be the training patient "{other.patient}". '
                f"Write the ids alike; or, if no patient is in both sets, say so with {SEPARATE}."
            )
            return [Problem(sample.origin, message)]
    return []


def shared_images(
    samples: Sequence[Sample], is_test: Mask, duplicates: Sequence[Sequence[int]]
) -> Iterator[Problem]:
    for tested, trained in _across(samples, is_test, duplicates):
        yield Problem(
            tested.origin,
            f'test scan "{tested.name}" is a duplicate of training scan "{trained.name}". Remove '
            "one of them, or, if it only looks alike, --set patients.group_copies=false.",
        )


def _across(
    samples: Sequence[Sample], is_test: Mask, sets: Sequence[Sequence[int]]
) -> Iterator[tuple[Sample, Sample]]:
    """Each test sample that shares a set with a training sample, and the first such."""
    for rows in sets:
        if trained := [row for row in rows if not is_test[row]]:
            yield from ((samples[row], samples[trained[0]]) for row in rows if is_test[row])
