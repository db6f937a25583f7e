"""Probabilities from a model that was trained elsewhere, or from a reader."""

from typing import Any

import numpy as np
from pydantic import Field, ValidationInfo, field_validator

from sonoselect import (
    Classifier,
    Context,
    Floats,
    Importer,
    Ints,
    Mask,
    Scans,
    SonoselectError,
    column_key,
    is_blank,
    parse_number,
    read_table,
    some,
)

ROUNDING = 0.02


class ImportedProbabilities(Importer, Classifier):
    """A table with the columns `sample` and `p_<class>`. It skips the scans that have no row."""

    name = "imported"

    columns: list[str] = Field([], validate_default=True, examples=[["p_malignant"]])
    """By default every header that starts with `p_`. One class may be left out."""

    @field_validator("columns")
    @classmethod
    def _from_the_header(cls, columns: list[str], info: ValidationInfo) -> list[str]:
        if not columns and (file := info.data.get("file")):
            headers = read_table(file, expect=("sample",)).headers
            columns = [key for key in headers if key.startswith("p_")]
        if not columns and "file" in info.data:
            raise ValueError("give a `file` with the columns sample and p_<class>")
        return columns

    def imported_columns(self) -> list[str]:
        return [column_key(column) for column in self.columns]

    def needs_columns(self) -> list[str]:
        return [f"{column_key(self.prefix)}_{key}" for key in self.imported_columns()]

    def can_answer(self, scans: Scans) -> Mask:
        cells = zip(*map(scans.column, self.needs_columns()), strict=True)
        return np.array([not all(map(is_blank, row)) for row in cells], bool)

    def fit(self, scans: Scans, labels: Ints, context: Context) -> Any:
        """Nothing is learnt but the column of each class, or -1 for the one that is left out."""
        wanted = [column_key(f"p_{name}") for name in context.classes]
        given = self.imported_columns()
        if set(given) - set(wanted) or len(set(wanted) - set(given)) > 1:
            raise SonoselectError(
                f"{self.file} has the columns {some(given)}, but the classes of this study need "
                f"{some(wanted)}. Rename them, or list the right ones under `columns`."
            )
        return np.array([given.index(key) if key in given else -1 for key in wanted])

    def predict_proba(self, model: Any, scans: Scans) -> Floats:
        cells = list(zip(*map(scans.column, self.needs_columns()), strict=True))
        given = np.array([list(map(parse_number, row)) for row in cells], float)
        rest = 1 - given.sum(axis=1, keepdims=True)
        probabilities = np.hstack([given, rest.clip(0)])[:, model]
        totals = probabilities.sum(axis=1, keepdims=True)
        valid = (abs(totals[:, 0] - 1) <= ROUNDING) & (probabilities >= 0).all(axis=1)
        if not valid.all():
            raise SonoselectError(
                f"{self.file or 'its table'} has a row with {', '.join(cells[valid.argmin()])} for "
                f"{some(self.columns)}. Give probabilities from 0 to 1 that sum to 1."
            )
        return np.asarray(probabilities / totals)
