"""The data sheet: every scan once, the most pressing first, with a filter for each finding.

Filters and enlarging are plain HTML and CSS, so that the page needs no script.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sonoselect.base.workers import spread
from sonoselect.cohort.assembly import Cohort
from sonoselect.cohort.marks import FURNITURE, OTHER, MarkFinders
from sonoselect.features.store import BATCH
from sonoselect.reporting.marked_pictures import Drawing, ScanPictures, draw_scans, legend
from sonoselect.reporting.pages import render
from sonoselect.reporting.scan_table import CheckedScan, checked_scans, class_title, counts_grid

MOST_SCANS = 2000
MOST_CLASS_COLUMNS = 3
# Pixels along a picture's longer side. A long sheet has smaller ones, to stay quick to open.
LARGE_SIDE, SMALL_SIDE, MOST_LARGE = 640, 400, 500


@dataclass(frozen=True)
class Finding:
    """`column` is that of the CSV file. `applies` is None for a scan where it is unknown."""

    column: str
    title: str
    applies: Callable[[CheckedScan], bool | None]

    def count(self, scans: Sequence[CheckedScan]) -> str:
        answers = [self.applies(scan) for scan in scans]
        return "unknown" if set(answers) == {None} else str(answers.count(True))


@dataclass(frozen=True)
class Section:
    """Each of `sets` is one scan, or all the duplicates of one."""

    title: str
    sets: list[list[CheckedScan]]


PROBLEM = Finding("problem", "Stops a run", lambda scan: scan.problem is not None)
CONFLICT = Finding("labels_conflict", "Duplicates whose labels differ", lambda s: s.labels_conflict)
INSIDE = Finding("marked_lesion", "Marks inside the lesion", lambda scan: scan.marked_lesion)
DUPLICATE = Finding("copy_of", "Duplicates", lambda scan: bool(scan.duplicates))
LEFT_OUT = Finding("left_out", "Left out", lambda scan: scan.left_out is not None)
SECTIONS: dict[str, Callable[[CheckedScan], object]] = {
    "Scans that stop a run": PROBLEM.applies,
    CONFLICT.title: CONFLICT.applies,
    INSIDE.title: INSIDE.applies,
    "Other duplicates": DUPLICATE.applies,
    "Other scans that are left out": LEFT_OUT.applies,
    "Other scans with marks": lambda scan: scan.marks,
    "Scans with none of these findings": lambda _: True,
}


def data_sheet(cohort: Cohort, finders: MarkFinders, shortcuts: Sequence[str]) -> str:
    scans = checked_scans(cohort)
    sections = _sections(scans)
    shown = [scan for section in sections for members in section.sets for scan in members]
    groups = {"Scans": scans}
    if len(cohort.task.classes) <= MOST_CLASS_COLUMNS:
        for name in cohort.task.classes:
            groups[class_title(name)] = [scan for scan in scans if scan.sample.label == name]
    return render(
        "sheet",
        counts=counts_grid(cohort),
        found=cohort.findings,
        shortcuts=shortcuts,
        findings=_findings(scans, finders.kinds),
        groups=groups,
        scans=scans,
        shown=shown,
        sections=sections,
        pictures=_pictures(cohort, finders, shown),
        legend=legend(finders.kinds),
        paths=_paths,
    )


def _findings(scans: Sequence[CheckedScan], kinds: Sequence[str]) -> list[Finding]:
    def drawn_as(kind: str) -> Callable[[CheckedScan], bool | None]:
        return lambda scan: None if scan.annotation is None else scan.annotation == kind

    def with_mark(kind: str) -> Finding:
        return Finding(kind, kind.capitalize(), partial(CheckedScan.has_mark, kind=kind))

    usual = [CONFLICT, INSIDE, DUPLICATE, *map(with_mark, kinds)]
    rare = [
        with_mark(OTHER),
        Finding(FURNITURE, "The scanner's furniture", lambda scan: scan.furniture),
        Finding("box", "A box in place of a contour", drawn_as("box")),
        Finding("none", "No mask", drawn_as("none")),
        LEFT_OUT,
    ]
    return [
        finding
        for finding in (PROBLEM, *usual, *rare)
        if finding in usual or any(map(finding.applies, scans))
    ]


def _sections(scans: Sequence[CheckedScan]) -> list[Section]:
    """The most pressing `MOST_SCANS`. Duplicates stay together, where the first of them belongs."""
    waiting = {scan.duplicates or (scan.row,): None for scan in scans}
    sections, room = [], MOST_SCANS
    for title, belongs in SECTIONS.items():
        sets = []
        for rows in [rows for rows in waiting if any(belongs(scans[row]) for row in rows)]:
            del waiting[rows]
            if room > 0:
                sets.append([scans[row] for row in rows[:room]])
                room -= len(sets[-1])
        if sets:
            sections.append(Section(title, sets))
    return sections


def _pictures(
    cohort: Cohort, finders: MarkFinders, scans: Sequence[CheckedScan]
) -> dict[int, ScanPictures]:
    readable = [scan for scan in scans if scan.width]
    drawings = [
        Drawing(
            scan.sample,
            with_mask=scan.annotation is not None,
            with_marks=bool(scan.marks or scan.furniture),
            fixed_cells=cohort.facts["fixed_cells"][scan.row],
        )
        for scan in readable
    ]
    batches = [drawings[start : start + BATCH] for start in range(0, len(drawings), BATCH)]
    side = LARGE_SIDE if len(drawings) <= MOST_LARGE else SMALL_SIDE
    pictures: list[ScanPictures] = []
    for batch in spread(partial(draw_scans, finders, side), batches, cohort.store.jobs):
        pictures += batch
        cohort.store.progress("drawing the sheet", len(pictures), len(drawings))
    return {scan.row: each for scan, each in zip(readable, pictures, strict=True)}


def _paths(scan: CheckedScan) -> list[Path]:
    return [file.absolute() for file in scan.sample.files()]
