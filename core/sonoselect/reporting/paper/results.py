"""The tables of one split's results. Each is a function, and `RESULTS` names their files."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from sonoselect.config.schema import RADIOLOGISTS
from sonoselect.evaluation.benefit import added_value, decision_curves
from sonoselect.evaluation.metrics import class_metric
from sonoselect.evaluation.pooling import Pool
from sonoselect.evaluation.summary import Difference, Estimate, SplitSummary
from sonoselect.reporting import legends
from sonoselect.reporting.paper.table import Cell, PValue, Table
from sonoselect.reporting.tables import (
    CALIBRATION,
    FIXED,
    HEADLINE,
    MASKS,
    PER_PATIENT,
    family_title,
)

THRESHOLDS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.5)
INTERVALS = "95% confidence intervals are in brackets."
DIFFERENCE = ("Scans", "AUC", "Reference's AUC", "Difference", "p", "Adjusted p")


def _metrics(
    title: str, pool: Pool, split: SplitSummary, titles: Mapping[str, str], note: str
) -> Table:
    """In the experiment's order, with the radiologists and without the oracles."""
    found = {n: split.methods[n] for n in (*pool.methods, RADIOLOGISTS) if n in split.methods}
    keys = [key for key in titles if any(key in each.metrics for each in found.values())]
    rows: list[list[Cell]] = [
        [name, each.scans, *map(each.metrics.get, keys)]
        for name, each in found.items()
        if any(key in each.metrics for key in keys)
    ]
    header = ["Method", "Scans", *(titles[key] for key in keys)]
    return Table(title, header, rows, f"{INTERVALS} {note}")


def _performance(pool: Pool, split: SplitSummary) -> Table:
    positive, threshold = pool.task.positive, pool.record.evaluation.threshold
    note = f"A scan is called {positive} from a probability of {threshold:g}."
    if len(pool.classes) > 2:
        note = f"A scan is given its likeliest class; {positive} is set against the rest."
    if RADIOLOGISTS in pool.columns:
        note += " The radiologists are the BI-RADS categories, positive from 4."
    return _metrics("Performance by scan", pool, split, HEADLINE, note)


def _classes(pool: Pool, split: SplitSummary) -> Table:
    titles = {
        class_metric(metric, label): f"{title}, {label}"
        for metric, title in (("auc", "AUC"), ("sensitivity", "Sensitivity"))
        for label in pool.classes
    }
    return _metrics("Performance by class", pool, split, titles, "Each is against the rest.")


def _per_patient(pool: Pool, split: SplitSummary) -> Table:
    note = f"On {split.patients} patients. "
    note += legends.PER_PATIENT.format(positive=pool.task.positive)
    return _metrics("Performance by patient", pool, split, PER_PATIENT, note)


def _high_sensitivity(pool: Pool, split: SplitSummary) -> Table:
    note = (
        "The threshold was set on training data, for a sensitivity of "
        f"{pool.record.evaluation.sensitivity:g}. PPV and NPV: positive and negative predictive "
        "value."
    )
    return _metrics("Performance at high sensitivity", pool, split, FIXED, note)


def _calibration(pool: Pool, split: SplitSummary) -> Table:
    return _metrics("Calibration", pool, split, CALIBRATION, legends.CALIBRATION)


def _difference(each: Difference) -> Sequence[Cell]:
    aucs = each.method_auc.value, each.reference_auc.value
    return each.scans, *aucs, each.auc, PValue(each.p_value), PValue(each.p_adjusted)


def _comparisons(pool: Pool, split: SplitSummary) -> Table:
    rows = [[each.method, each.reference, *_difference(each)] for each in split.differences]
    header = ["Method", "Reference", *DIFFERENCE]
    note = legends.comparisons(split.differences, pool.split)
    return Table("Paired differences in AUC", header, rows, note, text_columns=2)


def _added_value(pool: Pool, _: SplitSummary) -> Table:
    found, rows = added_value(pool), list[list[Cell]]()
    for each in found:
        given: list[Cell] = [None, None]
        if each.doubling:
            ends = {key: np.exp(value) for key, value in each.doubling.estimate}
            given = [Estimate(**ends), PValue(each.doubling.p_value)]
        rows.append([each.difference.method, *_difference(each.difference), *given])
    header = ["Method", *DIFFERENCE, "Odds ratio given BI-RADS", "p of the odds ratio"]
    compared = legends.comparisons([each.difference for each in found], pool.split)
    note = (
        f"The reference is BI-RADS. {compared} The "
        "odds ratio is for each doubling of the method's odds, from a logistic regression that "
        "also holds the BI-RADS category: above 1, the method adds to BI-RADS. Its interval and "
        "p-value allow for a patient's several scans, and not for the number of methods."
    )
    return Table("Added value over BI-RADS", header, rows, note)


def _reclassification(pool: Pool, _: SplitSummary) -> Table:
    rows: list[list[Cell]] = []
    categories = np.array([sample.birads or "" for sample in pool.samples])
    for name in pool.methods if RADIOLOGISTS in pool.columns else ():
        shared, flagged = pool.shared([name, RADIOLOGISTS]), pool.columns[name].flagged
        if flagged is None:
            continue
        for category in np.unique(categories[shared]).tolist():
            rows.append(row := [name, category])
            for side in (~pool.positive, pool.positive):
                scans = shared & side & (categories == category)
                below = round(float((~flagged[:, scans]).sum() / len(flagged)), 1)
                row += [int(scans.sum()), int(below) if below.is_integer() else below]
    header = ["Method", "BI-RADS", "Not malignant", "Not malignant, below the threshold"]
    header += ["Malignant", "Malignant, below the threshold"]
    note = (
        "Scans, at the method's threshold for high sensitivity. From BI-RADS 4, those below it are "
        "the biopsies that the method would avoid, and the cancers that it would miss."
    )
    return Table("Reclassification within BI-RADS categories", header, rows, note, text_columns=2)


def _net_benefit(pool: Pool, _: SplitSummary) -> Table:
    curves = decision_curves(pool, np.array(THRESHOLDS))
    scans = {name: int(column.known.sum()) for name, column in pool.columns.items()}
    rows: list[list[Cell]] = [
        [n, scans.get(n, len(pool.rows)), *values.tolist()] for n, values in curves.items()
    ]
    note = "At each threshold probability. Treating none has a net benefit of 0."
    return Table("Net benefit", ["Method", "Scans", *(f"{t:.0%}" for t in THRESHOLDS)], rows, note)


def _subgroups(pool: Pool, split: SplitSummary) -> Table:
    rows: list[list[Cell]] = [
        [
            *(name, f"{family_title(family)}: {value}", group.scans, group.positives),
            *(group.auc, group.sensitivity, group.specificity),
        ]
        for name in pool.methods
        for family, groups in split.methods[name].subgroups.items()
        for value, group in groups.items()
    ]
    header = ["Method", "Subgroup", "Scans", f"Of them {pool.task.positive}"]
    header += ["AUC", "Sensitivity", "Specificity"]
    note = f"{INTERVALS} They do not allow for the number of subgroups."
    return Table("Performance in subgroups", header, rows, note, text_columns=2, shown=60)


def _segmentation(_: Pool, split: SplitSummary) -> Table:
    found = {name: each for name, each in split.segmenters.items() if not each.exploratory}
    keys = [key for key in MASKS if any(key in each.metrics for each in found.values())]
    rows: list[list[Cell]] = [
        [name, each.scans, *map(each.metrics.get, keys)] for name, each in found.items()
    ]
    header = ["Segmenter", "Scans with a mask", *(MASKS[key] for key in keys)]
    return Table("Segmentation", header, rows, INTERVALS)


def _learning_curve(pool: Pool, split: SplitSummary) -> Table:
    rows: list[list[Cell]] = [
        [name, f"{point.share:.0%}", round(point.patients), point.auc]
        for name in pool.methods
        for point in split.methods[name].learning_curve
    ]
    header = ["Method", "Share", "Training patients", "AUC"]
    return Table("Learning curve", header, rows, f"{INTERVALS} {legends.LEARNING}")


RESULTS: dict[str, Callable[[Pool, SplitSummary], Table]] = {
    "performance": _performance,
    "classes": _classes,
    "per-patient": _per_patient,
    "high-sensitivity": _high_sensitivity,
    "comparisons": _comparisons,
    "calibration": _calibration,
    "net-benefit": _net_benefit,
    "added-value": _added_value,
    "reclassification": _reclassification,
    "subgroups": _subgroups,
    "segmentation": _segmentation,
    "learning-curve": _learning_curve,
}
