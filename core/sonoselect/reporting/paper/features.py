"""Which features the folds selected, and the final models' coefficients."""

from collections import Counter

import numpy as np

from sonoselect.evaluation.final_models import final_models
from sonoselect.evaluation.record import Answer, Record
from sonoselect.reporting.paper.table import Cell, Table

SHOWN = 60


def selection(record: Record) -> Table:
    rows: list[list[Cell]] = []
    for name in (each.name for each in record.methods if not each.exploratory):
        answers = _in_folds(record, name)
        counts = Counter(f for each in answers for f in each.coefficients or each.features or ())
        is_linear = any(each.coefficients is not None for each in answers)
        means = {feature: float(np.mean(_weights(answers, feature))) for feature in counts}
        for feature in sorted(counts, key=lambda f: (-counts[f], -abs(means[f]), f)):
            mean = means[feature] if is_linear else None
            rows.append([name, feature, counts[feature], len(answers), mean])
    header = ["Method", "Feature", "Folds that selected it", "Folds", "Mean coefficient"]
    note = (
        "A feature is selected if it passed the feature steps and, in a linear model, has a "
        "coefficient other than 0. The mean is over all folds. Correlated features stand in for "
        "each other, so a low count does not show that a feature is useless."
    )
    return Table("How often each feature was selected", header, rows, note, 2, SHOWN)


def coefficients(record: Record) -> Table:
    rows: list[list[Cell]] = []
    notes = [f"Coefficients are towards {record.task.positive}; features not listed have none."]
    for name, model in final_models(record).items():
        answers, has_odds = _in_folds(record, name), bool(model.unit) and len(record.classes) == 2
        for feature, weight in sorted(model.coefficients.items(), key=lambda item: -abs(item[1])):
            weights = _weights(answers, feature)
            ends = [min(weights), max(weights)] if weights else [None, None]
            rows.append([name, feature, weight, float(np.exp(weight)) if has_odds else None, *ends])
        unit = f"per {model.unit}" if model.unit else "in a unit that the run did not record"
        notes.append(f"{model.point or name}: {unit}.")
    if any(len(fold.selector) for fold in record.folds):
        notes.append("Each was fitted on the half of the training patients that classifiers get.")
    elif any(len(fold.train) for fold in record.folds):
        notes.append("Each was fitted on all training patients.")
    if len(record.classes) > 2:
        notes.append("With three or more classes, a coefficient gives no simple odds ratio.")
    notes.append(
        "Penalties and feature selection make the usual confidence intervals and p-values invalid, "
        "so none is given."
    )
    header = ["Method", "Feature", "Coefficient", "Odds ratio"]
    header += ["Lowest coefficient in a fold", "Highest coefficient in a fold"]
    width = len(header) if any(fold.split == "cv" for fold in record.folds) else 4
    rows = [row[:width] for row in rows]
    return Table("The final models' coefficients", header[:width], rows, " ".join(notes), 2, SHOWN)


def without_final_model(record: Record) -> list[str]:
    """The linear classifiers that were never fitted on all training data."""
    fitted = final_models(record)
    names = (each.name for each in record.methods if not each.exploratory)
    linear = (n for n in names if any(a.coefficients is not None for a in _in_folds(record, n)))
    return [name for name in linear if name not in fitted]


def _in_folds(record: Record, name: str) -> list[Answer]:
    return [fold.answers[name] for fold in record.folds if fold.split == "cv"]


def _weights(answers: list[Answer], feature: str) -> list[float]:
    return [(each.coefficients or {}).get(feature, 0.0) for each in answers]
