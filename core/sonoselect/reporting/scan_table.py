"""What `data check` found on each scan. The CSV file and the data sheet both come from this."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sonoselect.base.samples import LABELS, Sample
from sonoselect.cohort.assembly import Cohort
from sonoselect.cohort.image_statistics import annotation
from sonoselect.cohort.marks import FURNITURE, marked_lesion, marks_of
from sonoselect.cohort.patients import sets_by
from sonoselect.io.files import csv_text
from sonoselect.reporting.tables import Grid

MOST_CLASS_COLUMNS = 8


@dataclass(frozen=True)
class CheckedScan:
    """None stands for what is unknown. `duplicates` are the rows of its set, its own included."""

    row: int
    sample: Sample
    group: str
    width: int | None
    height: int | None
    area: int | None
    annotation: str | None
    marks: tuple[str, ...] | None
    furniture: bool | None
    marked_lesion: bool | None
    duplicates: tuple[int, ...]
    labels_conflict: bool
    left_out: str | None
    problem: str | None

    def has_mark(self, kind: str) -> bool | None:
        return None if self.marks is None else kind in self.marks


def checked_scans(cohort: Cohort) -> list[CheckedScan]:
    return list(_checked_scans(cohort))


def _checked_scans(cohort: Cohort) -> Iterator[CheckedScan]:
    facts, kinds, samples = cohort.facts, cohort.mark_kinds, cohort.samples
    sets = {row: members for members in map(tuple, cohort.copies) for row in members}
    labels = {members: {samples[row].label for row in members} for members in set(sets.values())}
    reasons = {(each.source, each.sample): each.reason for each in cohort.findings.left_out}
    problems: dict[str, list[str]] = {}
    for problem in cohort.findings.problems:
        problems.setdefault(problem.place, []).append(problem.message)
    for row, sample in enumerate(samples):
        drawn, marks = annotation(facts, row), marks_of(facts, kinds, row)
        yield CheckedScan(
            row,
            sample,
            cohort.group_names[row],
            width=int(facts["width"][row]) or None,
            height=int(facts["height"][row]) or None,
            area=None if drawn is None else int(facts["area"][row]),
            annotation=drawn,
            marks=marks,
            furniture=None if marks is None else bool(facts[FURNITURE][row]),
            marked_lesion=marked_lesion(facts, kinds, row),
            duplicates=sets.get(row, ()),
            labels_conflict=row in sets and len(labels[sets[row]] - {None}) > 1,
            left_out=reasons.get((sample.source, sample.name)),
            problem=" ".join(problems.get(sample.origin, ())) or None,
        )


def scans_csv(cohort: Cohort) -> str:
    """A row for each sample, also if it was left out unread. What is unknown is blank, never 0."""
    scans, mark_kinds = checked_scans(cohort), cohort.mark_kinds
    given = ("source", "label", "patient", "birads", "scanner", "site")
    header = ["sample", *given, "group", "width", "height", "area", *mark_kinds, "marked_lesion"]
    header += ["copy_of", "left_out", "problem", "annotation", FURNITURE, "labels_conflict"]

    def flag(value: bool | None) -> int | None:
        return None if value is None else int(value)

    def cells(scan: CheckedScan) -> list[object]:
        first = scans[scan.duplicates[0]].sample.name if scan.duplicates else None
        return [
            *(getattr(scan.sample, key) for key in ("name", *given)),
            *(scan.group, scan.width, scan.height, scan.area),
            *(flag(scan.has_mark(kind)) for kind in mark_kinds),
            *(flag(scan.marked_lesion), first, scan.left_out, scan.problem, scan.annotation),
            *(flag(scan.furniture), flag(scan.labels_conflict)),
        ]

    loaded = {(sample.source, sample.name) for sample in cohort.samples}
    unread = [
        list(
            map({"sample": each.sample, "source": each.source, "left_out": each.reason}.get, header)
        )
        for each in cohort.findings.left_out
        if (each.source, each.sample) not in loaded
    ]
    return csv_text(header, [*map(cells, scans), *unread])


def counts_grid(cohort: Cohort) -> Grid:
    """For each source, its scans and patients, the scans of each class, and their annotations."""
    classes = cohort.task.classes[:MOST_CLASS_COLUMNS]
    everything = range(len(cohort.samples))
    has_others = any(sample.label not in classes for sample in cohort.samples)
    has_boxes = bool(cohort.facts["box"].any())

    def line(title: str, rows: Sequence[int]) -> list[str]:
        labels = Counter(cohort.samples[row].label for row in rows)
        drawn = Counter(annotation(cohort.facts, row) for row in rows)
        in_classes = [labels[name] for name in classes]
        counts = [len(rows), len(set(cohort.groups[list(rows)])), *in_classes]
        counts += [len(rows) - sum(in_classes)] if has_others else []
        counts += [drawn["contour"], drawn["box"]] if has_boxes else [drawn["contour"]]
        return [title, *map(str, counts)]

    sources = sets_by(sample.source for sample in cohort.samples)
    lines = [line(cohort.samples[rows[0]].source, rows) for rows in sources]
    if len(lines) > 1:
        lines.append(line("All", everything))
    header = ["Source", "Scans", "Patients", *map(class_title, classes)]
    header += ["Other labels"] if has_others else []
    header += ["With mask", "With box"] if has_boxes else ["With mask"]
    return Grid(header, lines)


def class_title(name: str) -> str:
    """The user's own words stay as they are written."""
    return name.title() if name in LABELS else name
