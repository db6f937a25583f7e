"""The samples that a study uses, checked and grouped before any training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sonoselect.base.arrays import Floats, Ints, Mask
from sonoselect.base.errors import some
from sonoselect.base.samples import LeftOut, Problem, Sample
from sonoselect.base.task import NORMAL, Task
from sonoselect.cohort.image_statistics import MarkFinders, image_statistics
from sonoselect.cohort.loading import Findings, load_samples
from sonoselect.cohort.patients import (
    chained,
    connect,
    doubtful_ids,
    group_names,
    same_patient,
    sets_by,
)
from sonoselect.config.study import Study
from sonoselect.features.store import FeatureStore


@dataclass(frozen=True, eq=False)
class Cohort:
    """Every loaded sample, with `used` listing those that take part.

    `used` is ordered by the pictures' content, so that neither file names nor the order of a
    table's rows can change a split. `patients` follows ids alone; `groups` joins duplicates too.
    `for_segmenters` are further rows, from which segmenters alone learn.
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
    experiment, findings, datasets = study.experiment, Findings(), study.datasets
    samples, owners = load_samples(datasets, findings, experiment.preprocess.marks)
    titles = [datasets[owner].loader.title for owner in owners]
    is_extra = np.array(owners, np.intp) >= len(study.data) + len(study.test)
    is_test = (np.array(owners, np.intp) >= len(study.data)) & ~is_extra
    _require_labels([samples[row] for row in np.flatnonzero(~is_extra)], findings)
    for rows in sets_by(None if title else o for title, o in zip(titles, owners, strict=True)):
        vouched = experiment.patients.one_per_scan or bool(is_test[rows[0]])
        _require_patients([samples[row] for row in rows], vouched, findings)
    if not thorough:
        findings.stop_on_problems()

    store = FeatureStore(samples, jobs=study.jobs, on_progress=study.registry.progress)
    finders = MarkFinders.of(study.registry)
    seen = image_statistics(store, finders, experiment.patients.group_copies)
    # Where all masks are automatic, an external scan's own is needed for its Dice alone.
    unneeded = {variant.masks for variant in study.plan.variants} == {"automatic"}
    for row, error in sorted({**seen.failures, **seen.bad_masks}.items()):
        if row in seen.bad_masks and is_test[row] and unneeded:
            findings.notes.append(f"No Dice is measured for {error}")
        else:
            findings.problems.append(Problem(samples[row].origin, str(error)))
    readable = seen.facts["width"] > 0
    pictures = [p if ok else None for p, ok in zip(seen.facts["picture"], readable, strict=True)]
    identical = sets_by(pictures)
    by_id = list(same_patient(samples, titles, owners))
    by_picture = [*chained(identical), *map(tuple, seen.duplicates.tolist())]
    patients = connect(len(samples), by_id)
    copies = [rows for rows in sets_by(connect(len(samples), by_picture).tolist()) if rows[1:]]
    _refuse_overlap(samples, is_test, sets_by(patients.tolist()), copies, findings)

    reasons = _reasons_to_leave_out(study, samples, is_test | is_extra, identical, seen.facts)
    teaches = is_extra & readable & _has_reference(samples, seen.facts, NORMAL)
    reasons = {row: reason for row, reason in reasons.items() if not is_extra[row]}
    reasons |= dict.fromkeys(
        np.flatnonzero(is_extra & ~teaches).tolist(), "no contour to learn from"
    )
    findings.left_out += [
        LeftOut(samples[row].name, reason, samples[row].source)
        for row, reason in sorted(reasons.items())
    ]
    order = np.lexsort((seen.facts["mask"], seen.facts["picture"]))
    used = np.array(
        [r for r in order if readable[r] and r not in reasons and not is_extra[r]], np.intp
    )
    present = {samples[row].label for row in used if not is_test[row]}
    classes = tuple(name for name in experiment.classes if name in present)
    if "malignant" not in classes or len(classes) < 2:
        message = f"has scans of {' and '.join(classes) or 'no class of the study'} only. "
        message += "A study needs malignant scans and others; check the labels and `classes`."
        findings.problems.append(Problem(some([each.source for each in study.data]), message))
    if not thorough:
        findings.stop_on_problems()

    joined = connect(len(samples), [*by_id, *by_picture])
    first_seen = {group: n for n, group in enumerate(dict.fromkeys(joined[order].tolist()))}
    groups = np.array([first_seen[group] for group in joined.tolist()], np.intp)
    findings.notes += [
        *doubtful_ids(samples, titles, owners),
        *_notes(samples, used, copies, seen.facts, finders.kinds),
    ]
    names = group_names(samples, titles, groups)
    return Cohort(
        samples,
        store,
        used,
        is_test,
        patients,
        groups,
        names,
        copies,
        seen.facts,
        finders.kinds,
        Task(classes, NORMAL if NORMAL in classes else None),
        findings,
        order[teaches[order]],
    )


def _has_reference(
    samples: Sequence[Sample], facts: Mapping[str, Floats], no_lesion: str | None
) -> Mask:
    is_normal = np.array([no_lesion is not None and s.label == no_lesion for s in samples], bool)
    return np.asarray(is_normal | (facts["area"] > 0))


def _require_labels(samples: Sequence[Sample], findings: Findings) -> None:
    for rows in sets_by(sample.source for sample in samples):
        unlabelled = [samples[row] for row in rows if samples[row].label is None]
        if len(unlabelled) == len(rows):
            message = "no scan has a label. Add a `label` column, or name yours in `columns`."
            findings.problems.append(Problem(unlabelled[0].source, message))
        else:
            message = "has no label. Fill it in, or remove the row."
            findings.problems += [Problem(sample.origin, message) for sample in unlabelled]


def _require_patients(samples: Sequence[Sample], vouched: bool, findings: Findings) -> None:
    """One of the user's data sets names all of its patients, or none if that is `vouched` for."""
    unknown = [sample for sample in samples if sample.patient is None]
    if len(unknown) < len(samples):
        message = "its patient is empty. Give every row its patient, also below a merged cell."
        findings.problems += [Problem(sample.origin, message) for sample in unknown]
    elif not vouched:
        message = (
            "has no patient ids, so one patient's scans could fall on both sides of a split. Add "
            "a `patient` column; or, if each scan is of a different patient, say so with "
            "--set patients.one_per_scan=true."
        )
        findings.problems.append(Problem(samples[0].source, message))


def _refuse_overlap(
    samples: Sequence[Sample],
    is_test: Mask,
    patients: Sequence[Sequence[int]],
    copies: Sequence[Sequence[int]],
    findings: Findings,
) -> None:
    remedies = (
        (patients, "is the same patient as", "or add a `site` column if they are two people"),
        (copies, "is a copy of", "or, if it only looks alike, --set patients.group_copies=false"),
    )
    for sets, relation, remedy in remedies:
        for rows in sets:
            trained = [samples[row] for row in rows if not is_test[row]]
            for tested in (samples[row] for row in rows if is_test[row] and trained):
                who = f' (patient "{tested.patient}")' if sets is patients else ""
                message = (
                    f'test scan "{tested.name}"{who} {relation} training scan "{trained[0].name}". '
                    f"Remove one of them, {remedy}."
                )
                findings.problems.append(Problem(tested.origin, message))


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
            reasons |= dict.fromkeys(rows, "the same picture has another label too")
    trained = {sample.label for sample, test in zip(samples, is_test, strict=True) if not test}
    for row, sample in enumerate(samples):
        if sample.label not in trained.intersection(study.experiment.classes):
            reasons[row] = f"{sample.label or 'no label'}: not a class of this study"
    return reasons


def _notes(
    samples: Sequence[Sample],
    used: Ints,
    copies: Sequence[Sequence[int]],
    facts: Mapping[str, Floats],
    mark_kinds: Sequence[str],
) -> list[str]:
    notes = []
    if copies:
        mixed = sum(len({samples[row].label for row in rows}) > 1 for rows in copies)
        notes.append(
            f"{sum(map(len, copies))} scans are copies of {len(copies)} pictures; each set counts "
            f"as one patient." + (f" In {mixed} of the sets the labels differ." if mixed else "")
        )
    counts = [f"{kind} on {n}" for kind in mark_kinds if (n := int(facts[kind][used].sum()))]
    if counts:
        notes.append(
            f"Burnt-in marks were found: {', '.join(counts)} scans; inside the lesion on "
            f"{int(facts['marked_lesion'][used].sum())}. `preprocess.remove_marks` fills them."
        )
    return notes
