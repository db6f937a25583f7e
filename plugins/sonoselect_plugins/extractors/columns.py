"""Cells of the data's table, such as age, as features."""

from collections import Counter
from typing import Self

from pydantic import ConfigDict, Field, model_validator

from sonoselect import Extractor, Scan, SonoselectError, column_key, is_blank, parse_number, suggest


class Columns(Extractor):
    """Columns of the manifest. Each scan's values follow from its own row and these options."""

    name = "columns"
    model_config = ConfigDict(coerce_numbers_to_str=True)

    numbers: list[str] = Field(default_factory=list, examples=[["age"]])
    """Columns of numbers, with a decimal point or comma, as in `["age"]`."""
    blanks: dict[str, float] = Field(default_factory=dict)
    """The number that stands for a blank cell, as in `{ age = 50 }`; `<column>_blank` then marks
    those scans. A blank in any other column of numbers is refused."""
    categories: dict[str, list[str]] = Field(default_factory=dict)
    """Each column's possible values, as in `{ side = ["left", "right"] }`. Each value is a feature
    of 0 or 1. A blank gives 0 for all, and a value that is not listed is refused."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        numbers = [column_key(column) for column in self.numbers]
        if not self.numbers and not self.categories:
            raise ValueError('name some columns, as in numbers = ["age"]')
        for column in self.blanks:
            if column_key(column) not in numbers:
                raise ValueError(f'`blanks` has "{column}". Add it to `numbers`, or remove it')
        names = [*self.needs_columns(), *(f"{column_key(column)}_blank" for column in self.blanks)]
        for column, values in self.categories.items():
            if not values:
                raise ValueError(f'`categories` has no values for "{column}". List them')
            names += [f"{column_key(column)}_{_word(value)}" for value in values]
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise ValueError(f'"{twice[0]}" is listed twice. Remove one')
        return self

    def needs_mask(self) -> bool:
        return False

    def needs_columns(self) -> list[str]:
        return [column_key(column) for column in (*self.numbers, *self.categories)]

    def extract(self, scan: Scan) -> dict[str, float]:
        blanks = {column_key(column): number for column, number in self.blanks.items()}
        features: dict[str, float] = {}
        for key in map(column_key, self.numbers):
            features |= _number(key, scan.columns[key], blanks.get(key))
        for column, values in self.categories.items():
            key = column_key(column)
            features |= _category(key, scan.columns[key], values)
        return features


def _number(key: str, cell: str, blank: float | None) -> dict[str, float]:
    try:
        number = parse_number(cell)
    except SonoselectError as error:
        raise SonoselectError(f"{key}: {error} List words under `categories`.") from error
    if blank is not None:
        return {key: blank if number is None else number, f"{key}_blank": float(number is None)}
    if number is None:
        raise SonoselectError(
            f"{key} is blank. Fill it in, or give the number that stands for a blank, as in "
            f"blanks = {{ {key} = 50 }}."
        )
    return {key: number}


def _category(key: str, cell: str, values: list[str]) -> dict[str, float]:
    features = {f"{key}_{_word(value)}": float(_word(value) == _word(cell)) for value in values}
    if not any(features.values()) and not is_blank(cell):
        raise SonoselectError(
            f'{key}: "{cell}" is not listed under `categories`. Add it, or correct the cell. '
            + suggest(cell, values)
        )
    return features


def _word(value: str) -> str:
    """Punctuation stays, unlike in a header: ER+ and ER- are two categories."""
    return "_".join(value.casefold().split())
