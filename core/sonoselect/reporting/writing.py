"""The files of a finished run."""

from pathlib import Path

from sonoselect.evaluation.pooling import pools
from sonoselect.evaluation.record import Record
from sonoselect.evaluation.summary import Summary
from sonoselect.io.files import write_whole
from sonoselect.reporting.figures import FIGURES, draw_figures
from sonoselect.reporting.galleries import ScanReader, galleries
from sonoselect.reporting.pages import render
from sonoselect.reporting.sections import sections
from sonoselect.reporting.tables import (
    SPLITS,
    cohort_grid,
    latex,
    leaderboard,
    metrics_csv,
    predictions_csv,
)

REPORT, PLAIN_REPORT = "report.html", "report-without-scans.html"
RESULTS = (REPORT, PLAIN_REPORT, "predictions.csv", "summary.json", "table.csv", "table.tex")


def write_results(folder: Path, record: Record, summary: Summary, read: ScanReader | None) -> None:
    write_whole(folder / "predictions.csv", predictions_csv(record))
    write_whole(folder / "summary.json", summary.model_dump_json(indent=1))
    write_whole(folder / "table.csv", metrics_csv(summary))
    write_whole(folder / "table.tex", latex(summary))
    for name in (f"{split}-{figure}.svg" for split in SPLITS for figure in FIGURES):
        (folder / "figures" / name).unlink(missing_ok=True)  # Those of a run that is overwritten.
    parts = []
    for name, pool in pools(record).items():
        split = summary.splits[name]
        figures = draw_figures(pool, split)
        for figure, svg in figures.items():
            write_whole(folder / "figures" / f"{name}-{figure}.svg", svg)
        parts.append(
            {
                "title": SPLITS[name],
                "split": split,
                "leaderboard": leaderboard(split),
                "tables": sections(split, record.classes),
                "figures": figures,
                "galleries": galleries(pool, read) if read else [],
            }
        )
    shared = {"record": record, "parts": parts, "cohort": cohort_grid(summary)}
    for file, with_scans in ((REPORT, True), (PLAIN_REPORT, False)):
        write_whole(folder / file, render("report", with_scans=with_scans, **shared))
