"""Everything that is wrong with, or worth knowing about, a data set."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sonoselect.base.errors import SonoselectError
from sonoselect.base.samples import LABELS, LeftOut, Problem
from sonoselect.base.workers import Jobs
from sonoselect.cohort.assembly import Cohort, assemble
from sonoselect.cohort.image_statistics import MarkFinders
from sonoselect.cohort.loading import marks_file
from sonoselect.cohort.patients import sets_by
from sonoselect.cohort.shortcuts import find_shortcuts, screening_extractors
from sonoselect.config.study import DataLike, PathLike, Study, load_data
from sonoselect.evaluation.preparation import prepare
from sonoselect.evaluation.splits import cross_validation
from sonoselect.io.files import csv_text, write_png, write_whole
from sonoselect.io.guard import Guard
from sonoselect.io.pictures import read_picture
from sonoselect.io.reading import read_scan
from sonoselect.pipeline.batches import Batch
from sonoselect.pipeline.measuring import measuring
from sonoselect.registry.catalogue import Registry
from sonoselect.reporting.galleries import Card
from sonoselect.reporting.pages import render
from sonoselect.reporting.pictures import thumbnail
from sonoselect.reporting.tables import Grid

SHEET_SCANS = 2000


@dataclass(frozen=True, eq=False)
class DataCheck:
    """`problems` would stop a run. `notes` include shortcuts. `copies` are sets of samples."""

    problems: list[Problem]
    notes: list[str]
    left_out: list[LeftOut]
    copies: list[list[str]]
    counts: Grid
    cohort: Cohort
    shortcuts: list[str]
    finders: MarkFinders

    def csv(self) -> str:
        """A row for each sample."""
        cohort, facts = self.cohort, self.cohort.facts
        copy_of = {name: names[0] for names in self.copies for name in names}
        reasons = {each.sample: each.reason for each in self.left_out}
        problems = {each.place: each.message for each in self.problems}
        given = ("source", "label", "patient", "birads", "scanner", "site")
        measured = ("width", "height", "area", *cohort.mark_kinds, "marked_lesion")
        return csv_text(
            ["sample", *given, "group", *measured, "copy_of", "left_out", "problem"],
            (
                [sample.name, *(getattr(sample, key) for key in given), cohort.group_names[row]]
                + [int(facts[key][row]) for key in measured]
                + [copy_of.get(sample.name), reasons.get(sample.name), problems.get(sample.origin)]
                for row, sample in enumerate(cohort.samples)
            ),
        )

    def sheet(self) -> str:
        """A page with the findings, each scan's outline, the copies, and marks before and after."""
        cohort = self.cohort
        readable = np.flatnonzero(cohort.facts["width"])
        step = -(-len(readable) // SHEET_SCANS) or 1
        cards = {int(row): self._cards(row) for row in readable[::step]}
        copies = [
            [(cards.get(row) or self._cards(row))[0] for row in rows]
            for rows in cohort.copies[:200]
        ]
        return render(
            "sheet",
            check=self,
            step=step,
            outlines=[each[0] for each in cards.values()],
            marked=[card for each in cards.values() for card in each[1:]],
            copies=copies,
        )

    def save_marks(self, folder: Path) -> None:
        """Write the marker masks found, to be corrected and given as `preprocess.marks`."""
        facts = self.cohort.facts
        for row in np.flatnonzero(np.any([facts[kind] for kind in self.finders.kinds], axis=0)):
            sample = self.cohort.samples[int(row)]
            scan = read_scan(sample, with_mask=False)
            shape = read_picture(sample.image, sample.frame).pixels.shape[:2]
            found = np.logical_or.reduce(list(self.finders.find(scan).values()))
            write_png(marks_file(folder, sample), scan.moved(found, shape) * np.uint8(255))

    def _cards(self, row: int) -> list[Card]:
        sample, facts = self.cohort.samples[row], self.cohort.facts
        kinds = [kind for kind in self.finders.kinds if facts[kind][row]]
        scan = read_scan(sample, with_mask=bool(facts["area"][row]))
        card = Card(sample.name, thumbnail(scan.image, scan.mask), [sample.label or "no label"])
        if not kinds and scan.marks is None:
            return [card]
        filled = self.finders[0]().apply(scan).image
        both = thumbnail(np.hstack([scan.image, filled]), side=540)
        return [card, replace(card, picture=both, lines=[", ".join(kinds)])]


def check_data(
    *paths: DataLike,
    settings: Mapping[str, Any] | None = None,
    out: PathLike | None = None,
    sheet: PathLike | None = None,
    marks: PathLike | None = None,
    jobs: Jobs = None,
    registry: Registry | PathLike | None = None,
    overwrite: bool = False,
) -> DataCheck:
    """Check data sets, or an experiment file's, without stopping at the first problem.

    `out` is a CSV file with a row for each sample, `sheet` an HTML contact sheet, and `marks` a
    folder for the marker masks that were found.
    """
    study = load_data(paths, settings, registry, jobs)
    if not study.plan.variants and "classes" not in (settings or {}):
        every_class = study.experiment.model_copy(update={"classes": list(LABELS)})
        study = replace(study, experiment=every_class)
    guard = Guard(tuple(study.inputs()), overwrite)
    _check_outputs(guard, out, sheet, marks)
    cohort = assemble(study, thorough=True)
    _check_outputs(guard.reading(cohort.samples), out, sheet, marks)
    findings, shortcuts = cohort.findings, []
    if not findings.problems:
        findings.problems += _obstacles(study, cohort)
    if len(cohort.used):
        own = [] if findings.problems else [e for v in study.plan.variants for e in v.extractors()]
        shortcuts = find_shortcuts(cohort, screening_extractors(study.registry, own))
    check = DataCheck(
        findings.problems,
        [*findings.notes, *shortcuts],
        findings.left_out,
        [[cohort.samples[row].name for row in rows] for rows in cohort.copies],
        _counts(cohort),
        cohort,
        shortcuts,
        MarkFinders.of(study.registry),
    )
    if out:
        write_whole(Path(out), check.csv())
    if sheet:
        write_whole(Path(sheet), check.sheet())
    if marks:
        check.save_marks(Path(marks))
    return check


def _check_outputs(
    guard: Guard, out: PathLike | None, sheet: PathLike | None, marks: PathLike | None
) -> None:
    guard.file(out)
    guard.file(sheet)
    guard.folder(marks, "*.png")


def _obstacles(study: Study, cohort: Cohort) -> Iterator[Problem]:
    """What sound data can still lack for this experiment's methods, folds and preprocessors."""
    pipeline = measuring({}, study.builder.preprocessors, cohort.shows_masks)
    if study.plan.variants:
        errors = []
        try:
            cross_validation(cohort, study.experiment.protocol, study.experiment.seed)
        except SonoselectError as error:
            errors.append(error)
        try:
            pipeline = prepare(study, cohort).pipeline
        except SonoselectError as error:
            errors.append(error)
        yield from (Problem("", str(error)) for error in errors)
    if any(each.preprocessors or each.named for each in pipeline.plan.variants):
        failures = pipeline.extract(Batch(cohort.store, cohort.used), networks=False)
        yield from (Problem(cohort.samples[row].origin, str(e)) for row, e in failures.items())


def _counts(cohort: Cohort) -> Grid:
    def line(title: str, rows: Sequence[int]) -> list[str]:
        labels = Counter(cohort.samples[row].label for row in rows)
        outlined = np.count_nonzero(cohort.facts["area"][list(rows)])
        counts = len(rows), len(set(cohort.groups[list(rows)])), *map(labels.__getitem__, LABELS)
        return [title, *map(str, (*counts, outlined))]

    sources = sets_by(sample.source for sample in cohort.samples)
    rows = [line(cohort.samples[each[0]].source, each) for each in sources]
    if len(rows) > 1:
        rows.append(line("All", range(len(cohort.samples))))
    return Grid(["Source", "Scans", "Patients", *map(str.title, LABELS), "Outlined"], rows)
