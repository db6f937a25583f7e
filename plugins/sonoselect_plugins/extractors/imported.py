"""Features from another program, such as pyradiomics."""

import math

from pydantic import Field, ValidationInfo, field_validator

from sonoselect import (
    Extractor,
    Importer,
    Scan,
    SonoselectError,
    Step,
    Table,
    column_key,
    parse_number,
    read_table,
)
from sonoselect_plugins.extractors.encoding import Encoder

NOT_FEATURES = {
    *("sample", "image", "mask", "label", "class", "target", "y", "id", "index", "unnamed_0"),
    *("patient", "patient_id", "group", "fold", "repeat", "split"),
}


class ImportedFeatures(Importer, Extractor):
    """A table with the column `sample`, and features. Blanks are imputed inside each fold."""

    name = "imported"

    columns: list[str] = Field([], validate_default=True, examples=[["volume"]])
    """By default every column of numbers, except ids, labels, folds and `diagnostics_...`."""

    @field_validator("columns")
    @classmethod
    def _from_the_header(cls, columns: list[str], info: ValidationInfo) -> list[str]:
        if not columns and (file := info.data.get("file")):
            table = read_table(file, expect=("sample", "image"))
            columns = [key for key in table.headers if _is_feature(table, key)]
        if not columns and "file" in info.data:
            raise ValueError("give a `file` with the column sample, and columns of numbers")
        return columns

    def imported_columns(self) -> list[str]:
        return [column_key(column) for column in self.columns]

    def needs_columns(self) -> list[str]:
        return [f"{column_key(self.prefix)}_{key}" for key in self.imported_columns()]

    def needs_mask(self) -> bool:
        return False

    def encoder(self) -> Step:
        return Encoder()

    def extract(self, scan: Scan) -> dict[str, float]:
        numbers = (parse_number(scan.columns[column]) for column in self.needs_columns())
        pairs = zip(self.imported_columns(), numbers, strict=True)
        return {key: math.nan if number is None else number for key, number in pairs}


def _is_feature(table: Table, key: str) -> bool:
    """One number is enough: a stray word in its column is then refused, and not passed over."""
    if key in NOT_FEATURES or key.startswith("diagnostics_"):
        return False
    for row in table.rows:
        try:
            if parse_number(row[key]) is not None:
                return True
        except SonoselectError:
            continue
    return False
