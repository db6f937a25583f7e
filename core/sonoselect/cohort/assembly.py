"""The samples that a study uses, checked and grouped before any training."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sonoselect.base.arrays import Floats, Ints, Mask
from sonoselect.base.errors import SonoselectError, some
from sonoselect.base.samples import LeftOut, Problem, Sample
from sonoselect.base.task import Task
from sonoselect.cohort.columns import column_cells, reported_cells, unfit_features, with_only
from sonoselect.cohort.enrolment import Enrolled, enrol
from sonoselect.cohort.image_statistics import ImageStatistics, image_statistics
from sonoselect.cohort.labels import grouping_notes, no_lesion_class, task_of
from sonoselect.cohort.loading import Findings
from sonoselect.cohort.marks import MarkFinders, marks_notes
from sonoselect.cohort.overlap import shared_images
from sonoselect.cohort.patients import chained, connect, group_names, sets_by
from sonoselect.cohort.periods import SEEN_EARLIER, later_rows
from sonoselect.cohort.selection import excluded_files
from sonoselect.config.study import Study
from sonoselect.features.store import FeatureStore


@dataclass(frozen=True, eq=False)
class Cohort:
    """Every sample that the criteria on columns keep, with `used` listing those that take part.

    `used` is ordered by the images' content, so that neither file names nor the order of a
    table's rows can change a split. `patients` follows ids alone; `groups` joins duplicates too.
    `for_segmenters` are further rows, from which segmenters alone learn. `reported` are the
    cells that the results may hold, by header and row.
    """

    samples: Sequence[Sample]
    store: FeatureStore
    used: Ints
    is_test: Mask
    patients: Ints
    groups: Ints
    group_names: Sequence[str]
    copies: Sequence[Sequence[int]]
    facts: Mapping[str, Floats]
    mark_kinds: tuple[str, ...]
    task: Task
    findings: Findings
    for_segmenters: Ints
    reported: Mapping[str, Mapping[int, str]]

    @cached_property
    def training(self) -> Ints:
        return self.used[~self.is_test[self.used]]

    @cached_property
    def external(self) -> Ints:
        return self.used[self.is_test[self.used]]

    @cached_property
    def labels(self) -> Ints:
        """Indices into `classes`; -1 for a sample of another class."""
        index = {name: number for number, name in enumerate(self.task.classes)}
        return np.array([index.get(sample.label or "", -1) for sample in self.samples], np.intp)

    @cached_property
    def strata(self) -> Ints:
        sources = list(dict.fromkeys(sample.source for sample in self.samples))
        source = np.array([sources.index(sample.source) for sample in self.samples], np.intp)
        return source * len(self.task.classes) + self.labels

    @cached_property
    def positions(self) -> Ints:
        """Each used row's place among a record's samples."""
        positions = np.empty(len(self.samples), np.intp)
        positions[self.used] = np.arange(len(self.used))
        return positions

    @cached_property
    def has_reference(self) -> Mask:
        """The samples whose true mask is known: they have a contour, or show no lesion."""
        return _has_reference(self.samples, self.facts, self.task.no_lesion)

    @cached_property
    def shows_masks(self) -> bool:
        """Whether models may see masks: not where having one could tell the label."""
        return not self.task.no_lesion and bool(self.facts["area"][self.training].all())


def assemble(study: Study, thorough: bool = False) -> Cohort:
    """Load, check and group a study's data. `thorough` goes on past problems, to find them all."""
    experiment, findings = study.experiment, Findings()
    enrolled = enrol(study, findings)
    samples, is_test, is_extra = enrolled.samples, enrolled.is_test.copy(), enrolled.is_extra
    if not thorough:
        findings.stop_on_problems()

    asked = list(dict.fromkeys(key for each in study.plan.everything() for key in each.columns()))
    store = FeatureStore(
        [with_only(sample, asked) for sample in samples],
        jobs=study.jobs,
        on_progress=study.registry.progress,
    )
    finders = MarkFinders.of(study.registry)
    seen = image_statistics(store, finders, experiment.patients.group_copies)
    readable = seen.facts["width"] > 0
    no_lesion = no_lesion_class(experiment, samples, seen.facts)
    excluded = _excluded_for_files(study, enrolled, seen, no_lesion, findings)
    store.drop_masks(seen.bad_masks)

    images = [p if ok else None for p, ok in zip(seen.facts["picture"], readable, strict=True)]
    identical = sets_by(images)
    by_image = [*chained(identical), *map(tuple, seen.duplicates.tolist())]
    duplicates = [rows for rows in sets_by(connect(len(samples), by_image).tolist()) if rows[1:]]
    findings.problems += shared_images(samples, is_test, duplicates)
    order = np.lexsort((seen.facts["mask"], seen.facts["picture"]))
    joined = connect(len(samples), [*enumerate(enrolled.patients.tolist()), *by_image])
    first_seen = {group: n for n, group in enumerate(dict.fromkeys(joined[order].tolist()))}
    groups = np.array([first_seen[group] for group in joined.tolist()], np.intp)

    reasons = _reasons_to_leave_out(study, samples, is_test | is_extra, identical, seen.facts)
    reasons = {row: reason for row, reason in reasons.items() if not is_extra[row]} | excluded
    teaches = is_extra & readable & _has_reference(samples, seen.facts, no_lesion)
    idle = np.flatnonzero(is_extra & ~teaches).tolist()
    reasons = dict.fromkeys(idle, "no contour to learn from") | reasons
    used = np.array(
        [r for r in order if readable[r] and not (r in reasons or is_extra[r])], np.intp
    )
    with _as_problem("protocol.test_from", findings):
        is_test[used] |= (later := later_rows(experiment.protocol, samples, used))
        returning = later & np.isin(groups[used], groups[used[~later]])
        reasons |= dict.fromkeys(used[returning].tolist(), SEEN_EARLIER)
        used = used[~returning]
    findings.left_out += [
        LeftOut(samples[row].name, reason, samples[row].source)
        for row, reason in sorted(reasons.items())
    ]

    training = used[~is_test[used]]
    trained = [samples[row] for row in training]
    task = task_of(experiment, samples, trained, no_lesion, findings)
    unfit = unfit_features(trained, groups[training].tolist(), asked)
    findings.problems += [Problem(study.file, f"{why} Remove it there.") for why in unfit]
    reported = _named_cells(study, samples, used, groups, asked, findings)
    if not thorough:
        findings.stop_on_problems()

    findings.notes += grouping_notes([samples[row] for row in used], task)
    findings.notes += _notes(samples, duplicates)
    counted = np.flatnonzero(readable) if thorough else used  # A check's table has all scans.
    findings.notes += marks_notes(seen.facts, finders.kinds, counted)
    return Cohort(
        samples,
        store,
        used,
        is_test,
        enrolled.patients,
        groups,
        group_names(samples, enrolled.titles, groups),
        duplicates,
        seen.facts,
        finders.kinds,
        task,
        findings,
        order[teaches[order]],
        reported,
    )


@contextmanager
def _as_problem(place: str, findings: Findings) -> Iterator[None]:
    try:
        yield
    except SonoselectError as error:
        findings.problems.append(Problem(place, str(error)))


def _excluded_for_files(
    study: Study,
    enrolled: Enrolled,
    seen: ImageStatistics,
    no_lesion: str | None,
    findings: Findings,
) -> dict[int, str]:
    """The rows that criteria exclude for their files. Other unreadable files are problems."""
    samples, errors = enrolled.samples, {**seen.failures, **seen.bad_masks}
    lesions = [row for row, sample in enumerate(samples) if sample.label != no_lesion]
    excluded = excluded_files(study.experiment, list(errors), lesions, seen.facts)
    dispensable = _dispensable_masks(study, enrolled, seen) - excluded.keys()
    if dispensable:
        findings.notes.append(
            f"{len(dispensable)} scans are taken to have no mask, since theirs cannot be read: "
            + some([str(errors[row]) for row in sorted(dispensable)], 3, " ")
        )
    for row in sorted(errors.keys() - excluded.keys() - dispensable):
        findings.problems.append(Problem(samples[row].origin, str(errors[row])))
    return excluded


def _dispensable_masks(study: Study, enrolled: Enrolled, seen: ImageStatistics) -> set[int]:
    """Where all masks are automatic, a scan needs none of its own, so a bad one stops nothing.

    If most training masks are bad, there is something that the user must state.
    """
    if {variant.masks for variant in study.plan.variants} != {"automatic"}:
        return set()
    external = {row for row in seen.bad_masks if enrolled.is_test[row]}
    good = np.count_nonzero(seen.facts["area"][~enrolled.is_test])
    return set(seen.bad_masks) if len(seen.bad_masks) - len(external) <= good else external


def _named_cells(
    study: Study,
    samples: Sequence[Sample],
    used: Ints,
    groups: Ints,
    features: Sequence[str],
    findings: Findings,
) -> dict[str, dict[int, str]]:
    """Check the cells of the columns that the experiment names, and give those for its results."""
    chosen, reported = [samples[row] for row in used], {}
    for key in features:
        if any(key in sample.columns for sample in chosen):
            with _as_problem("", findings):
                column_cells(chosen, key)
    for key in ("subgroups", "characteristics"):
        for header in getattr(study.experiment.evaluation, key):
            with _as_problem(f"{study.file}: evaluation.{key}", findings):
                cells = reported_cells(chosen, groups[used].tolist(), header)
                reported[header] = dict(zip(used.tolist(), cells, strict=True))
    return reported


def _has_reference(
    samples: Sequence[Sample], facts: Mapping[str, Floats], no_lesion: str | None
) -> Mask:
    is_normal = np.array([no_lesion is not None and s.label == no_lesion for s in samples], bool)
    return np.asarray(is_normal | (facts["area"] > 0))


def _reasons_to_leave_out(
    study: Study,
    samples: Sequence[Sample],
    is_test: Mask,
    identical: Sequence[Sequence[int]],
    facts: Mapping[str, Floats],
) -> dict[int, str]:
    reasons = {}
    if study.experiment.preprocess.skip_marked_lesions:
        marked = np.flatnonzero(facts["marked_lesion"]).tolist()
        reasons = dict.fromkeys(marked, "marks inside the lesion")
    for rows in identical:
        lesions = {(samples[row].lesion, facts["mask"][row]) for row in rows}
        apart = all(len({lesion[k] for lesion in lesions} - {None}) == len(rows) for k in (0, 1))
        if len({samples[row].label for row in rows} - {None}) > 1 and not apart:
            reasons |= dict.fromkeys(rows, "the same image has another label too")
    trained = {sample.label for sample, test in zip(samples, is_test, strict=True) if not test}
    for row, sample in enumerate(samples):
        if sample.label not in trained.intersection(study.experiment.classes):
            reasons[row] = f"{sample.label or 'no label'}: not a class of this study"
    return reasons


def _notes(samples: Sequence[Sample], copies: Sequence[Sequence[int]]) -> list[str]:
    notes = []
    if copies:
        mixed = sum(len({samples[row].label for row in rows}) > 1 for rows in copies)
        notes.append(
            f"{sum(map(len, copies))} scans are duplicates of {len(copies)} images; each set "
            f"counts as one patient."
            + (f" In {mixed} of the sets the labels differ." if mixed else "")
        )
    return notes
