"""Everything that is wrong with, or worth knowing about, a data set."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sonoselect.base.errors import SonoselectError
from sonoselect.base.extractor import Extractor
from sonoselect.base.samples import LABELS, LeftOut, Problem
from sonoselect.base.workers import Jobs
from sonoselect.cohort.assembly import Cohort, assemble
from sonoselect.cohort.image_statistics import MARKS
from sonoselect.cohort.loading import marks_file
from sonoselect.cohort.patients import sets_by
from sonoselect.cohort.shortcuts import find_shortcuts
from sonoselect.config.study import PathLike, Study, load_data
from sonoselect.evaluation.preparation import bench_for, screening_extractors
from sonoselect.evaluation.splits import cross_validation
from sonoselect.features.extraction import View
from sonoselect.features.store import FailedScans
from sonoselect.io.files import csv_text, refuse_to_overwrite, write_whole
from sonoselect.io.reading import Reader, read_raw
from sonoselect.pipeline.reference import Appearance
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

    def csv(self) -> str:
        """A row for each sample."""
        cohort, facts = self.cohort, self.cohort.facts
        copy_of = {name: names[0] for names in self.copies for name in names}
        reasons = {each.sample: each.reason for each in self.left_out}
        problems = {each.place: each.message for each in self.problems}
        given = ("source", "label", "patient", "birads", "scanner", "site")
        measured = ("width", "height", "area", *MARKS, "marked_lesion")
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
        import cv2

        from sonoselect.io.marks import find_marks
        from sonoselect.io.pictures import read_picture

        for row in np.flatnonzero(np.any([self.cohort.facts[kind] for kind in MARKS], axis=0)):
            sample = self.cohort.samples[int(row)]
            picture = read_picture(sample.image, sample.frame)
            marks, area = np.zeros(picture.pixels.shape[:2], np.uint8), picture.area or ...
            marks[area] = find_marks(picture.pixels[area]).pixels * 255
            write_whole(marks_file(folder, sample), cv2.imencode(".png", marks)[1].tobytes())

    def _cards(self, row: int) -> list[Card]:
        from sonoselect.io.marks import fill_marks, find_marks
        from sonoselect.io.pictures import to_grey

        sample, kinds = self.cohort.samples[row], [k for k in MARKS if self.cohort.facts[k][row]]
        raw = read_raw(sample)
        grey = to_grey(raw.pixels)
        card = Card(sample.name, thumbnail(grey, raw.mask), [sample.label or "no label"])
        if not kinds and raw.marks is None:
            return [card]
        filled = fill_marks(grey, find_marks(raw.pixels).pixels if raw.marks is None else raw.marks)
        both = thumbnail(np.hstack([grey, filled]), side=540)
        return [card, replace(card, picture=both, lines=[", ".join(kinds)])]


def check_data(
    *paths: PathLike,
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
    for target in filter(None, (out, sheet, marks)):
        refuse_to_overwrite(Path(target), overwrite, study.inputs())
    cohort = assemble(study, thorough=True)
    own = [e for each in study.plan.variants for e in each.extractors() if not e.uses_all_cores]
    if not cohort.findings.problems:
        cohort.findings.problems += _obstacles(study, cohort, own)
    findings, samples = cohort.findings, cohort.samples
    if len(cohort.used):
        extractors = screening_extractors(study.registry, () if findings.problems else own)
        findings.notes += find_shortcuts(cohort, extractors)
    copies = [[samples[row].name for row in rows] for rows in cohort.copies]
    check = DataCheck(
        findings.problems, findings.notes, findings.left_out, copies, _counts(cohort), cohort
    )
    if out:
        write_whole(Path(out), check.csv())
    if sheet:
        write_whole(Path(sheet), check.sheet())
    if marks:
        check.save_marks(Path(marks))
    return check


def _obstacles(study: Study, cohort: Cohort, extractors: list[Extractor]) -> Iterator[Problem]:
    """What sound data can still lack for this experiment's methods, folds and steps."""
    experiment, steps = study.experiment, study.experiment.preprocess.for_pixels()
    checks = (
        lambda: bench_for(study, cohort),
        lambda: cross_validation(cohort, experiment.protocol, experiment.seed),
    )
    for check in checks if study.plan.variants else ():
        try:
            check()
        except SonoselectError as error:
            extractors = []  # They would say the same again, scan by scan.
            yield Problem(study.file, str(error).removeprefix(f"{study.file}: "))
    if steps.crop_screen or steps.pixel_size_mm:
        extractors = extractors or [Appearance()]
    try:
        cohort.store.fill(View(Reader(steps, cohort.shows_masks)), extractors, cohort.used)
    except FailedScans as error:
        yield from (Problem(cohort.samples[row].origin, text) for row, text in error.by_row.items())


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
