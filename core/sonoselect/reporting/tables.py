"""Results as rows of text, for the terminal and the report."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from sonoselect.evaluation.subgroups import MARKS
from sonoselect.evaluation.summary import Estimate, SplitSummary

SPLITS = {"cv": "Cross-validation", "test": "External test set"}
HEADLINE = {
    "auc": "AUC",
    "auc_macro": "Macro AUC",
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
}
MASKS = {
    "dice": "Dice",
    "dice_from_box": "Dice from a box",
    "dice_below_half": "Share below 0.5",
    "lesion_found": "Lesions found",
    "normal_called_empty": "No lesion, called empty",
}
FIXED = {
    "fixed_sensitivity": "Sensitivity",
    "fixed_specificity": "Specificity",
    "fixed_ppv": "PPV",
    "fixed_npv": "NPV",
    "biopsies_avoided": "Biopsies avoided",
}
CALIBRATION = {
    "brier": "Brier score",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
}
PER_PATIENT = {f"{key}_per_patient": title for key, title in HEADLINE.items()}
MOST_COLUMNS = 8  # That fit on A4.


@dataclass(frozen=True)
class Grid:
    """A table whose first column names its rows. `muted` rows are not results to choose from.

    `kinds` says what each row is, by its name. The first `text_columns` hold words, not figures.
    """

    header: list[str]
    rows: list[list[str]]
    muted: frozenset[str] = frozenset()
    kinds: Mapping[str, str] = field(default_factory=dict)
    caption: str = ""
    text_columns: int = 1
    sortable: bool = True

    def titled(self, caption: str) -> "Grid":
        return replace(self, caption=caption)

    def narrow(self) -> Iterator["Grid"]:
        """In parts that fit on a page, each with the first column."""
        for start in range(1, len(self.header), MOST_COLUMNS - 1):
            part = slice(start, start + MOST_COLUMNS - 1)
            header, *rows = ([row[0], *row[part]] for row in (self.header, *self.rows))
            yield replace(self, header=header, rows=rows)


def ranked(split: SplitSummary) -> list[str]:
    """Best first, then the references, then the single points of a sweep."""

    def rank(name: str) -> tuple[bool, bool, float, str]:
        method = split.methods[name]
        auc = method.metrics.get("auc", Estimate(value=0)).value
        return method.exploratory, method.kind == "reference", -auc, name

    return sorted(split.methods, key=rank)


def method_grid(
    split: SplitSummary,
    header: Sequence[str],
    cells: Mapping[str, list[str]],
    counted: bool = False,
) -> Grid:
    """A row for each method. If one did not answer every scan, a column says how many it did,
    unless the cells are `counted` already."""
    partial = not counted and any(split.methods[name].scans < split.scans for name in cells)
    rows, kinds, muted = [], {}, set()
    for name, own in cells.items():
        method = split.methods[name]
        title = f"{name} (exploratory)" if method.exploratory else name
        rows.append([title, *own, *([str(method.scans)] if partial else [])])
        kinds[title] = method.kind
        if method.exploratory or method.kind == "reference":
            muted.add(title)
    header = ["Method", *header, *(["Scans"] if partial else [])]
    return Grid(header, rows, frozenset(muted), kinds)


def metric_grid(
    split: SplitSummary,
    titles: Mapping[str, str],
    intervals: bool = True,
    only: Collection[str] | None = None,
) -> Grid:
    """The methods that have any of these metrics, and the metrics that any of them has."""
    found = {
        name: method.metrics
        for name in ranked(split)
        if not (method := split.methods[name]).exploratory and (only is None or name in only)
    }
    keys = [key for key in titles if any(key in each for each in found.values())]
    cells = {
        name: [_cell(each.get(key), intervals) for key in keys] for name, each in found.items()
    }
    filled = {name: row for name, row in cells.items() if any(row)}
    return method_grid(split, [titles[key] for key in keys], filled)


def leaderboard(split: SplitSummary, intervals: bool = True, exploratory: bool = True) -> Grid:
    """Every method, in the order of `ranked`. AUC always has its interval."""
    columns: dict[str, dict[str, str]] = {}
    names = [name for name in ranked(split) if exploratory or not split.methods[name].exploratory]
    for key, title in HEADLINE.items():
        found = {name: split.methods[name].metrics.get(key) for name in names}
        columns[title] = {n: _cell(each, intervals or key == "auc") for n, each in found.items()}
        if key == "auc":
            columns["Folds ± SD"] = {n: _over_folds(split.methods[n].metrics) for n in names}
    columns = {title: cells for title, cells in columns.items() if any(cells.values())}
    rows = {name: [cells[name] for cells in columns.values()] for name in names}
    return method_grid(split, list(columns), rows)


def segmenter_grid(split: SplitSummary, intervals: bool = True) -> Grid:
    """Dice always has its interval."""
    keys = [key for key in MASKS if any(key in each.metrics for each in split.segmenters.values())]
    rows = [
        [
            name,
            *(_cell(each.metrics.get(k), intervals or k == "dice") for k in keys),
            str(each.scans),
        ]
        for name, each in split.segmenters.items()
    ]
    return Grid(["Segmenter", *(MASKS[key] for key in keys), "Scans with a mask"], rows)


def mark_grids(split: SplitSummary) -> Iterator[Grid]:
    """For each kind of burnt-in mark, Dice and AUC on the scans with and without it."""
    methods = {name: each for name in ranked(split) if (each := split.methods[name]).subgroups}
    families = dict.fromkeys(family for each in methods.values() for family in each.subgroups)
    for family in (each for each in families if each.startswith(MARKS)):
        found = {
            (name, "Dice"): [(group.dice, group.scans) for group in each.subgroups[family].values()]
            for name, each in split.segmenters.items()
        } | {
            (name, "AUC"): [(group.auc, group.scans) for group in each.subgroups[family].values()]
            for name, each in methods.items()
        }
        rows = [
            [
                *names,
                *(cell for estimate, scans in groups for cell in (estimate.text(), str(scans))),
            ]
            for names, groups in found.items()
        ]
        kind, values = family.removeprefix(MARKS), next(iter(methods.values())).subgroups[family]
        header = [cell for value in values for cell in (f"{value.capitalize()} {kind}", "Scans")]
        yield Grid(["Name", "Metric", *header], rows, text_columns=2, sortable=False)


def p_text(p_value: float) -> str:
    if math.isnan(p_value):
        return ""
    if 0.0495 <= p_value < 0.05:  # Rounding must not carry it over the usual level.
        return "<0.05"
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def family_title(family: str) -> str:
    return "BI-RADS" if family == "birads" else family.replace(MARKS, "burnt-in ")


def _cell(estimate: Estimate | None, interval: bool) -> str:
    if estimate is None:
        return ""
    return estimate.text() if interval else f"{estimate.value:.3f}"


def _over_folds(metrics: Mapping[str, Estimate]) -> str:
    if "auc_fold_mean" not in metrics:
        return ""
    return f"{metrics['auc_fold_mean'].value:.3f} ± {metrics['auc_fold_sd'].value:.3f}"
