"""The flow of scans through the study, as a table and as a chart."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from sonoselect.evaluation.record import Record, SampleRecord
from sonoselect.reporting.pages import render
from sonoselect.reporting.paper.table import Cell, Table
from sonoselect.reporting.tables import SPLITS

WIDTH, LETTERS, LINE, PADDING, GAP, MARGIN = 300, 42, 16, 10, 32, 10


@dataclass(frozen=True)
class _Box:
    """`lines` are pairs of a text and whether it is the heading."""

    centre: float
    top: float
    lines: Sequence[tuple[str, bool]]

    @classmethod
    def of(cls, centre: float, top: float, heading: str, details: Sequence[str]) -> "_Box":
        texts = [(heading, True), *((each, False) for each in details)]
        lines = [(line, bold) for text, bold in texts for line in textwrap.wrap(text, LETTERS)]
        return cls(centre, top, lines)

    @property
    def bottom(self) -> float:
        return self.top + LINE * len(self.lines) + 2 * PADDING


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def scans_and_patients(samples: Sequence[SampleRecord]) -> str:
    return f"{counted(len(samples), 'scan')} of {counted(_patients(samples), 'patient')}"


def sets_of(record: Record) -> dict[str, list[SampleRecord]]:
    sets = {split: [s for s in record.samples if s.test == (split == "test")] for split in SPLITS}
    return {split: samples for split, samples in sets.items() if samples}


def flow_table(record: Record) -> Table:
    rows: list[list[Cell]] = [["Read", len(record.samples) + len(record.left_out), None]]
    rows += [[f"Excluded: {reason}", count, None] for reason, count in _reasons(record).items()]
    rows.append(["Analysed", len(record.samples), _patients(record.samples)])
    for split, samples in sets_of(record).items():
        rows.append([SPLITS[split], len(samples), _patients(samples)])
        for label in record.classes:
            own = [sample for sample in samples if sample.label == label]
            rows.append([f"{SPLITS[split]}: {label}", len(own), _patients(own)])
    note = "Each excluded scan has one reason. Here a patient counts in each class of her scans."
    return Table("Flow of scans and patients", ["Stage", "Scans", "Patients"], rows, note)


def flow_chart(record: Record) -> str:
    """As SVG, with text that can be edited."""
    sets = sets_of(record)
    span = len(sets) * WIDTH + (len(sets) - 1) * GAP
    centre = MARGIN + span / 2
    sources = Counter([s.source for s in record.samples] + [s.source for s in record.left_out])
    # Where some scans name no source, counts by source would not add up.
    has_parts = len(sources) > 1 and "" not in sources
    by_source = [f"{name}: {count}" for name, count in sources.items()] if has_parts else []
    heading = f"Read: {counted(sources.total(), 'scan')}"
    boxes = [first := _Box.of(centre, MARGIN, heading, by_source)]
    arrows = []
    if record.left_out:
        heading = f"Excluded: {counted(len(record.left_out), 'scan')}"
        reasons = [f"{reason}: {count}" for reason, count in _reasons(record).items()]
        side = _Box.of(centre + GAP * 2 + WIDTH / 2, first.bottom + GAP, heading, reasons)
        boxes.append(side)
        arrows.append(f"M{centre} {(side.top + side.bottom) / 2}h{GAP * 2}")
    heading = f"Analysed: {scans_and_patients(record.samples)}"
    boxes.append(analysed := _Box.of(centre, boxes[-1].bottom + GAP, heading, []))
    arrows.append(f"M{centre} {first.bottom}V{analysed.top}")
    for index, (split, samples) in enumerate(sets.items()):
        labels = Counter(sample.label for sample in samples)
        details = [f"{label}: {counted(labels[label], 'scan')}" for label in record.classes]
        across, top = MARGIN + WIDTH / 2 + index * (WIDTH + GAP), analysed.bottom + GAP * 1.5
        boxes.append(_Box.of(across, top, SPLITS[split], [scans_and_patients(samples), *details]))
        arrows.append(f"M{centre} {analysed.bottom}v{GAP * 0.75}H{across}V{top}")
    right, bottom = max(b.centre + WIDTH / 2 for b in boxes), max(b.bottom for b in boxes)
    size = right + MARGIN, bottom + MARGIN
    return render(
        "flow", boxes=boxes, arrows=arrows, size=size, width=WIDTH, line=LINE, padding=PADDING
    )


def _reasons(record: Record) -> dict[str, int]:
    return dict(Counter(each.reason for each in record.left_out).most_common())


def _patients(samples: Sequence[SampleRecord]) -> int:
    return len({sample.group for sample in samples})
