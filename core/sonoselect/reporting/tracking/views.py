"""Saved views of MLflow's UI: a ranked table of methods, and charts.

MLflow does not document their format, so a browser test guards it.
"""

import json
import time
from collections.abc import Collection, Mapping, Sequence

from sonoselect.evaluation.comparison import Compared
from sonoselect.evaluation.record import MethodRecord
from sonoselect.evaluation.summary import Summary
from sonoselect.reporting.tracking.contents import difference_name, metric_name
from sonoselect.reporting.tracking.store import DESCRIPTION, valid_key

RANKING, CHARTS = "ranking", "charts"
VIEW = "mlflow.sharedViewState."
METHODS = "tags.level = 'method' and tags.exploratory = 'false' and tags.kind != 'reference'"
CHANGED, WARNING = "changed", "warning"
FIXED_COLUMNS = {"attributes.`Run Name`": 160, "runDateAndNestInfo": 72}  # Widths in pixels.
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


def difference_tags(
    summary: Summary, method: MethodRecord, pairs: Sequence[Compared]
) -> dict[str, str]:
    """Its differences from the classifiers as text, since three columns of numbers do not fit."""
    name, split = next(iter(summary.splits.items()))
    tags = {_difference_tag(method.name): "the reference"} if method.kind == "classifier" else {}
    for pair in pairs:
        is_wanted = pair.split == name and split.methods[pair.reference].kind == "classifier"
        if is_wanted and pair.difference:
            tags[_difference_tag(pair.reference)] = pair.difference.text(sign="+")
    return {} if method.exploratory else tags


def _difference_tag(reference: str) -> str:
    return valid_key(f"AUC minus {reference}")


def experiment_tags(
    experiment: str, summary: Summary, reference: str, tags: Collection[str]
) -> dict[str, str]:
    """Both views. They show differences from `reference`, and a column for those of `tags` that
    a reader should see."""
    first = next(iter(summary.splits))  # Cross-validation, if there was any.
    auc, *other_aucs = (metric_name(split, "auc") for split in summary.splits)
    widths = {f"tags.`{WARNING}`": 85} if WARNING in tags else {}
    widths |= {
        f"metrics.`{auc}{end}`": max(72, 28 + 7 * len(auc + end)) for end in ("", "_low", "_high")
    }
    widths |= {f"tags.`{_difference_tag(reference)}`": 164}
    widths |= {f"metrics.`{key}`": 95 for key in other_aucs}
    # At 1280 pixels, `changed` fits only beside a data set's name without its digest.
    widths |= {"attributes.`Dataset`": 120 if CHANGED in tags else 215}
    widths |= {f"tags.`{CHANGED}`": 204} if CHANGED in tags else {}
    table = {
        "searchFilter": METHODS,
        "orderByKey": f"metrics.`{auc}`",
        "orderByAsc": False,
        "selectedColumns": list(widths),
        "columnOrder": [*FIXED_COLUMNS, *widths],
        "columnWidths": FIXED_COLUMNS | widths,
    }
    more = (difference_name(reference), "sensitivity", "specificity")
    bars = [auc, *other_aucs, *(valid_key(metric_name(first, key)) for key in more)]
    charts = table | {
        "runsHiddenMode": "SHOW_ALL",
        "isAccordionReordered": True,
        "compareRunSections": [
            {
                "uuid": "methods",
                "name": "Methods",
                "display": True,
                "isReordered": True,
                "columns": 2,
            }
        ],
        "compareRunCharts": [_bar(key) for key in bars],
    }
    saved = {VIEW + RANKING: _saved("Ranking", table), VIEW + CHARTS: _saved("Charts", charts)}
    return saved | {DESCRIPTION: view_links(experiment)}


def _saved(name: str, state: Mapping[str, object]) -> str:
    now = int(time.time() * 1000)
    return json.dumps(
        {"name": name, "createdAt": now, "updatedAt": now, "state": json.dumps(state)}
    )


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
