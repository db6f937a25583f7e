"""Clinical variables, such as age, as features."""

import math
from collections import Counter
from typing import Self

from pydantic import ConfigDict, Field, model_validator

from sonoselect import Extractor, Scan, SonoselectError, column_key, is_blank, suggest
from sonoselect_plugins.extractors.encoding import Encoder, is_number, number, word

BIRADS_KEYS = ("birads", "bi_rads")


class Columns(Extractor):
    """Columns of the data's table. Blanks are imputed and categories encoded inside each fold."""

    name = "columns"
    model_config = ConfigDict(coerce_numbers_to_str=True)

    variables: list[str] = Field(default_factory=list)
    """Headers, as in `["Age (y)", "Family history", "BI-RADS"]`. A column of numbers is one
    feature, with blanks set to the training median. Any other gives one for each of its values."""
    numbers: list[str] = Field(default_factory=list, examples=[["age"]])
    """Columns that must hold numbers, with a decimal point or comma."""
    blanks: dict[str, float] = Field(default_factory=dict)
    """A number that stands for a blank in place of the median, as in `{ age = 50 }`. Either way,
    `<column>_blank` marks those scans."""
    categories: list[str] | dict[str, list[str]] = Field(default_factory=list)
    """Columns whose values are categories, even if they are numbers. With their values listed, as
    in `{ side = ["left", "right"] }`, any other value is refused. A blank gives 0 for all."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.needs_columns():
            raise ValueError('name some columns, as in variables = ["age"]')
        for column in self.blanks:
            if column_key(column) not in map(column_key, self.numbers):
                raise ValueError(f'`blanks` has "{column}". Add it to `numbers`, or remove it')
        names = [*self.needs_columns(), *(f"{column_key(column)}_blank" for column in self.blanks)]
        for column, values in self._listed().items():
            if not values:
                raise ValueError(f'`categories` has no values for "{column}". List them')
            names += [f"{column}_{word(value)}" for value in values]
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise ValueError(f'"{twice[0]}" is listed twice. Remove one')
        return self

    def needs_mask(self) -> bool:
        return False

    def needs_columns(self) -> list[str]:
        return list(map(column_key, (*self.numbers, *self.categories, *self.variables)))

    def encoder(self) -> Encoder:
        variables = list(map(column_key, self.variables))
        categories = [key for key in map(column_key, self.categories) if key not in self._listed()]
        return Encoder(
            inferred=[key for key in variables if key not in BIRADS_KEYS],
            categories=categories + [key for key in variables if key in BIRADS_KEYS],
        )

    def describe(self, column: str) -> str:
        if column.endswith("_blank"):
            return f"whether {self.describe(column.removesuffix('_blank'))} is missing"
        for header in sorted((*self.numbers, *self.categories, *self.variables), key=len)[::-1]:
            if column.startswith(key := column_key(header)):
                level = column.removeprefix(key).replace("_", " ").strip()
                return f"{header}: {level}" if level else header
        return column

    def extract(self, scan: Scan) -> dict[str, float]:
        blanks = {column_key(column): value for column, value in self.blanks.items()}
        features: dict[str, float] = {}
        for key in map(column_key, self.numbers):
            features[key] = value = number(key, scan.columns[key])
            if key in blanks:
                is_missing = math.isnan(value)
                features |= {key: blanks[key] if is_missing else value, f"{key}_blank": is_missing}
        for key, values in self._listed().items():
            features |= _category(key, scan.columns[key], values)
        encoder = self.encoder()
        for key in (*encoder.inferred, *encoder.categories):  # Each fold decides what these become.
            cell = scan.columns[key]
            features[key] = number(key, cell) if is_number(cell) else math.nan
        return features

    def _listed(self) -> dict[str, list[str]]:
        listed = self.categories if isinstance(self.categories, dict) else {}
        return {column_key(column): values for column, values in listed.items()}


def _category(key: str, cell: str, values: list[str]) -> dict[str, float]:
    features = {f"{key}_{word(value)}": float(word(value) == word(cell)) for value in values}
    if not any(features.values()) and not is_blank(cell):
        raise SonoselectError(
            f'{key}: "{cell}" is not listed under `categories`. Add it, or correct the cell. '
            + suggest(cell, values)
        )
    return features
