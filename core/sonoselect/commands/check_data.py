"""Everything that is wrong with, or worth knowing about, a data set."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sonoselect.base.errors import SonoselectError
from sonoselect.base.samples import LABELS, LeftOut, Problem
from sonoselect.base.workers import Jobs
from sonoselect.cohort.assembly import Cohort, assemble
from sonoselect.cohort.loading import marks_file
from sonoselect.cohort.marks import MarkFinders
from sonoselect.cohort.shortcuts import find_shortcuts, named_columns, screening_extractors
from sonoselect.config.study import DataLike, PathLike, Study, load_data
from sonoselect.evaluation.preparation import prepare
from sonoselect.evaluation.splits import cross_validation
from sonoselect.io.files import write_png, write_whole
from sonoselect.io.guard import Guard
from sonoselect.io.pictures import picture_of
from sonoselect.io.reading import read_scan
from sonoselect.io.values import is_number, plain
from sonoselect.pipeline.batches import Batch
from sonoselect.pipeline.measuring import measuring
from sonoselect.registry.catalogue import Registry
from sonoselect.reporting.data_sheet import data_sheet
from sonoselect.reporting.scan_table import checked_scans, counts_grid, scans_csv
from sonoselect.reporting.tables import Grid


@dataclass(frozen=True, eq=False)
class DataCheck:
    """`problems` would stop a run. `notes` include shortcuts. `copies` are sets of duplicates."""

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
        return scans_csv(self.cohort)

    def sheet(self) -> str:
        """A page with the findings, and each scan with its mask and its marks."""
        return data_sheet(self.cohort, self.finders, self.shortcuts)

    def save_marks(self, folder: Path) -> None:
        """Write the masks of the marks found, to be corrected and given as `preprocess.marks`."""
        for each in checked_scans(self.cohort):
            if each.marks or each.furniture:
                scan = read_scan(each.sample, with_mask=False)
                shape = picture_of(each.sample).pixels.shape[:2]
                found = scan.marks
                if found is None:
                    found = np.logical_or.reduce(list(self.finders.find(scan).values()))
                write_png(marks_file(folder, each.sample), scan.moved(found, shape) * np.uint8(255))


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

    `out` is a CSV file with a row for each sample, `sheet` an HTML data sheet, and `marks` a
    folder for the masks of the burnt-in marks that were found.
    """
    study = load_data(paths, settings, registry, jobs)
    names_classes = "classes" in study.experiment.model_fields_set
    takes_every_class = not (study.plan.variants or names_classes)
    if takes_every_class:
        every_class = study.experiment.model_copy(update={"classes": list(LABELS)})
        study = replace(study, experiment=every_class)
    guard = Guard(tuple(study.inputs()), overwrite)
    _check_outputs(guard, out, sheet, marks)
    cohort = assemble(study, thorough=True)
    if takes_every_class and (words := _own_classes(cohort)):
        study = load_data(paths, {**(settings or {}), "classes": words}, study.registry, jobs)
        cohort = assemble(study, thorough=True)
        counts = Counter(sample.label for sample in cohort.samples)
        cohort.findings.notes.append(
            f"Each label is taken for a class: {', '.join(f'{w} ({counts[w]})' for w in words)}. "
            "To run a study, list those that you want in `classes`."
        )
    _check_outputs(guard.reading(cohort.samples), out, sheet, marks)
    findings, shortcuts = cohort.findings, []
    if not findings.problems:
        findings.problems += _obstacles(study, cohort)
    if len(cohort.used):
        own = [] if findings.problems else [e for v in study.plan.variants for e in v.extractors()]
        extractors = screening_extractors(study.registry, own)
        shortcuts = find_shortcuts(cohort, extractors, named_columns(study.plan))
    check = DataCheck(
        findings.problems,
        [*findings.notes, *shortcuts],
        findings.left_out,
        [[cohort.samples[row].name for row in rows] for rows in cohort.copies],
        counts_grid(cohort),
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


def _own_classes(cohort: Cohort) -> list[str]:
    """The data's labels, commonest first, if most are the user's own words; otherwise none.

    A few odd words among the standard labels are mistakes, and numbers have no agreed meaning.
    """
    labels = [sample.label for sample in cohort.samples if sample.label]
    own = [label for label in labels if label not in LABELS and not is_number(label)]
    spellings = {plain(label): label for label in reversed(labels)}
    if 2 * len(own) <= len(labels) or len(spellings) < 2:
        return []
    return [spellings[word] for word, _ in Counter(map(plain, labels)).most_common()]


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
