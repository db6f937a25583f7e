"""Saved views of MLflow's UI: a ranked table of methods, and charts.

MLflow does not document their format, so a browser test guards it.
"""

import json
from collections.abc import Sequence

from sonoselect.evaluation.summary import Summary
from sonoselect.reporting.tracking.contents import difference_name, metric_name
from sonoselect.reporting.tracking.store import DESCRIPTION, valid_key

RANKING, CHARTS = "ranking", "charts"
VIEW = "mlflow.sharedViewState."
METHODS = "tags.level = 'method' and tags.exploratory = 'false' and tags.kind != 'reference'"
MOST_BARS = 50


def view_route(experiment: str, view: str = RANKING) -> str:
    route = (
        f"#/experiments/{experiment}/runs?viewStateShareKey={view}&workflowType=machine_learning"
    )
    return f"{route}&compareRunsMode=CHART" if view == CHARTS else route


def view_links(experiment: str) -> str:
    return f"[Ranking]({view_route(experiment)}) · [Charts]({view_route(experiment, CHARTS)})"


def file_route(experiment: str, run: str, name: str) -> str:
    return f"#/experiments/{experiment}/runs/{run}/artifacts/{name}"


def experiment_tags(
    experiment: str, summary: Summary, reference: str, tags: Sequence[str]
) -> dict[str, str]:
    """Both views. They show differences from `reference`, and these `tags`."""
    first = next(iter(summary.splits))  # Cross-validation, if there was any.
    difference = valid_key(metric_name(first, difference_name(reference)))
    aucs = [metric_name(split, "auc") for split in summary.splits]
    table = {
        "searchFilter": METHODS,
        "orderByKey": f"metrics.`{aucs[0]}`",
        "orderByAsc": False,
        "selectedColumns": [
            "attributes.`Dataset`",
            *(
                f"metrics.`{key}{end}`"
                for key in (aucs[0], difference)
                for end in ("", "_low", "_high")
            ),
            *(f"metrics.`{key}`" for key in aucs[1:]),
            *(f"tags.`{tag}`" for tag in tags),
        ],
    }
    bars = [*aucs, difference, *(metric_name(first, key) for key in ("sensitivity", "specificity"))]
    charts = table | {
        "runsHiddenMode": "SHOW_ALL",
        "isAccordionReordered": True,
        "compareRunSections": [
            {"uuid": "methods", "name": "Methods", "display": True, "isReordered": True}
        ],
        "compareRunCharts": [_bar(key) for key in bars],
    }
    return {
        VIEW + RANKING: json.dumps(table),
        VIEW + CHARTS: json.dumps(charts),
        DESCRIPTION: view_links(experiment),
    }


def _bar(metric: str) -> dict[str, object]:
    return {
        "uuid": metric,
        "type": "BAR",
        "metricKey": metric,
        "metricSectionId": "methods",
        "runsCountToCompare": MOST_BARS,
        "isGenerated": False,
        "deleted": False,
    }
