"""The files of a finished run."""

from pathlib import Path

from sonoselect.evaluation.pooling import pools
from sonoselect.evaluation.record import Record
from sonoselect.evaluation.summary import Summary
from sonoselect.io.files import write_whole
from sonoselect.reporting.exports import latex, metrics_csv, predictions_csv
from sonoselect.reporting.figures import FIGURES, draw_figures
from sonoselect.reporting.galleries import Galleries, ScanReader
from sonoselect.reporting.overview import accounting, cohort_grid, facts, option_grids
from sonoselect.reporting.pages import render
from sonoselect.reporting.sections import Results, sections
from sonoselect.reporting.tables import SPLITS, leaderboard

REPORT, PLAIN_REPORT = "report.html", "report-without-scans.html"
RESULTS = (REPORT, PLAIN_REPORT, "predictions.csv", "summary.json", "table.csv", "table.tex")


def write_results(folder: Path, record: Record, summary: Summary, read: ScanReader | None) -> None:
    """Without a way to `read` scans, the reports have no galleries."""
    write_whole(folder / "predictions.csv", predictions_csv(record))
    write_whole(folder / "summary.json", summary.model_dump_json(indent=1))
    write_whole(folder / "table.csv", metrics_csv(summary))
    write_whole(folder / "table.tex", latex(summary))
    for name in (f"{split}-{figure}.svg" for split in SPLITS for figure in FIGURES):
        (folder / "figures" / name).unlink(missing_ok=True)  # Those of a run that is overwritten.
    parts = []
    for name, pool in pools(record).items():
        split = summary.splits[name]
        results = Results(pool, split, draw_figures(pool, split), Galleries(pool, read))
        for figure, chart in results.figures.items():
            write_whole(folder / "figures" / f"{name}-{figure}.svg", chart.svg)
        parts.append(
            {
                "name": name,
                "title": SPLITS[name],
                "split": split,
                "leaderboard": leaderboard(split, exploratory=False),
                "sections": sections(results),
            }
        )
    page = {
        "record": record,
        "facts": facts(record, summary),
        "parts": parts,
        "cohort": [*cohort_grid(summary).narrow(), accounting(record)],
        "options": option_grids(record),
    }
    for file, with_scans in ((REPORT, True), (PLAIN_REPORT, False)):
        write_whole(folder / file, render("report", with_scans=with_scans, **page))
