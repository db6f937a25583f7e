"""All the files for a manuscript. None names a scan or a patient, or shows an image."""

from dataclasses import replace

from sonoselect.config.schema import CHANCE_ORACLE, ORACLE
from sonoselect.evaluation.conclusions import listed
from sonoselect.evaluation.pooling import pools
from sonoselect.evaluation.record import Record
from sonoselect.evaluation.summary import SplitSummary, Summary
from sonoselect.reporting.figures import FIGURES, draw_figures
from sonoselect.reporting.pages import render
from sonoselect.reporting.paper.characteristics import characteristics
from sonoselect.reporting.paper.checklists import checklists
from sonoselect.reporting.paper.draft import Draft, settings_table
from sonoselect.reporting.paper.features import coefficients, selection, without_final_model
from sonoselect.reporting.paper.flow import flow_chart, flow_table
from sonoselect.reporting.paper.results import RESULTS
from sonoselect.reporting.tables import SPLITS

PAGE, METHODS = "paper.html", "methods.txt"
BEFORE_RESULTS = {"characteristics": characteristics, "flow": flow_table}
AFTER_RESULTS = {
    "feature-selection": selection,
    "coefficients": coefficients,
    "settings": settings_table,
}


def possible_files() -> list[str]:
    """Every file that `paper_files` may give for some run."""
    tables = [*BEFORE_RESULTS, *AFTER_RESULTS, *checklists(())]
    tables += [f"{split}-{name}" for split in SPLITS for name in RESULTS]
    figures = ["flow", *(f"{split}-{name}" for split in SPLITS for name in FIGURES)]
    return [
        *(PAGE, METHODS),
        *(f"tables/{name}.{suffix}" for name in tables for suffix in ("csv", "tex")),
        *(f"figures/{name}.svg" for name in figures),
    ]


def paper_files(record: Record, summary: Summary) -> dict[str, str]:
    """Each file's text, by its path."""
    tables = {name: build(record) for name, build in BEFORE_RESULTS.items()}
    figures = {"flow.svg": ("Flow of scans through the study.", flow_chart(record))}
    for split, pool in pools(record).items():
        for name, build in RESULTS.items():
            table = build(pool, summary.splits[split])
            title = f"{table.title}: {SPLITS[split].lower()}"
            tables[f"{split}-{name}"] = replace(table, title=title)
        for name, chart in draw_figures(pool, _without_oracles(summary.splits[split])).items():
            caption = f"{chart.title}: {SPLITS[split].lower()}. {chart.caption}"
            figures[f"{split}-{name}.svg"] = caption, chart.svg
    tables |= {name: build(record) for name, build in AFTER_RESULTS.items()}
    tables = {name: table for name, table in tables.items() if table.rows}

    draft = Draft(record, summary, tables)
    available = [*tables, *figures, *(f"Methods: {title}" for title in draft.paragraphs)]
    if len(summary.splits) > 1:
        available.append("characteristics: between sets")
    tables |= checklists(available)
    warnings = list(record.shortcuts)
    if lacking := without_final_model(record):
        warnings.append(
            f"This run has no fit of {listed(lacking)} on all training data, and so no final "
            "coefficients. A run with an external test set has that fit."
        )
    page = render(
        "paper", record=record, warnings=warnings, draft=draft, tables=tables, figures=figures
    )
    return (
        {PAGE: page, METHODS: draft.text()}
        | {f"tables/{name}.csv": table.csv() for name, table in tables.items()}
        | {f"tables/{name}.tex": table.latex() for name, table in tables.items()}
        | {f"figures/{name}": svg for name, (_, svg) in figures.items()}
    )


def _without_oracles(split: SplitSummary) -> SplitSummary:
    """They know the labels, so their curves are no result for a manuscript."""
    methods = {n: each for n, each in split.methods.items() if n not in (ORACLE, CHANCE_ORACLE)}
    return split.model_copy(update={"methods": methods})
