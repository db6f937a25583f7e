"""Checks that a table from elsewhere fits the study, and has not seen the answers."""

from collections.abc import Iterator, Sequence

import numpy as np

from sonoselect.base.errors import SonoselectError, blame, some
from sonoselect.base.method import Classifier
from sonoselect.base.scores import weighted_auc
from sonoselect.cohort.assembly import Cohort
from sonoselect.cohort.imports import Joined
from sonoselect.evaluation.splits import Split
from sonoselect.io.values import parse_number

IN_SAMPLE_AUC, FEWEST_SCANS = 0.99, 20
REMEDY = "If no value comes from a model that saw its patient, say so with `out_of_sample = true`."


def review(table: Joined, cohort: Cohort) -> Iterator[str]:
    """Notes on missing and surplus rows. What would spoil the results is refused."""
    file, is_classifier = table.importer.file, isinstance(table.importer, Classifier)
    if missing := table.missing(cohort.samples, cohort.used):
        message = f"{file} has no row for {len(missing)} scans: {some(missing)}."
        if not is_classifier:
            raise SonoselectError(f"{message} Add their rows, or exclude those scans.")
        yield f"{message} Its classifier does not answer for them."
    left_out = {each.sample for each in cohort.findings.left_out}
    if surplus := [name for name in table.surplus if name not in left_out]:
        yield f"{file} has {len(surplus)} rows that match no scan: {some(surplus)}."

    rows = [row for row in cohort.training.tolist() if row in table.rows]
    for key in table.importer.imported_columns():
        values = np.array([_number(table, row, key) for row in rows], float)
        labels, values = cohort.labels[rows][np.isfinite(values)], values[np.isfinite(values)]
        if len(values) < FEWEST_SCANS or len(set(labels)) < 2:
            continue
        if is_classifier and not table.importer.out_of_sample:
            weights = np.ones((1, len(values)))
            auc = max(weighted_auc(values, labels == each, weights)[0] for each in set(labels))
            if auc >= IN_SAMPLE_AUC:
                raise SonoselectError(
                    f"{file}: {key} has an AUC of {auc:.3f}, so these look like predictions for a "
                    "model's own training scans. Predict each fold of `sonoselect splits` with a "
                    f"model trained on the others. {REMEDY}"
                )
        pairs = set(zip(labels, values, strict=True))
        if not is_classifier and len(pairs) == len(set(labels)) == len(set(values)):
            raise SonoselectError(
                f"{file}: its column {key} restates the label. List the others under `columns`."
            )


def require_same_folds(table: Joined, splits: Sequence[Split]) -> None:
    """The table's folds may have other names than ours, but each must hold one of ours."""
    if table.importer.out_of_sample:
        return
    for split in (each for each in splits if each.split == "cv"):
        tested = {table.rows[row]["fold"]: row for row in split.test.tolist() if row in table.rows}
        trained = {table.rows[row]["fold"] for row in split.train.tolist() if row in table.rows}
        if len(tested) > 1 or (set(tested) - {""}) & trained:
            example = table.rows[next(iter(tested.values()))]
            raise SonoselectError(
                f"{example.place}: the column `fold` disagrees with this experiment's "
                f"{split.title}. Train on the folds that `sonoselect splits` writes. {REMEDY}"
            )


def _number(table: Joined, row: int, key: str) -> float | None:
    with blame(f"{table.rows[row].place}: {key}"):
        return parse_number(table.rows[row][key])
