"""Blanks and categories as numbers, learnt from each fold's training scans."""

from typing import Any

import numpy as np

from sonoselect import (
    Context,
    Features,
    Floats,
    Ints,
    Scans,
    SonoselectError,
    Step,
    is_blank,
    parse_number,
    some,
)

MOST_CATEGORIES = 50
MOST_CODES = 10  # A column with more different numbers than this is a measurement.


class Encoder(Step):
    """Fills blanks with the training median and marks them; gives each category a column of 0 or 1.

    The last features stand for the table's columns `inferred` and then `categories`.
    """

    name = "encoder"

    inferred: list[str] = []
    categories: list[str] = []

    def fit(self, scans: Scans, labels: Ints, context: Context) -> Any:
        levels = {}
        for column in (*self.inferred, *self.categories):
            # "None" is a finding, as in calcifications.
            cells = set(scans.column(column))
            words = sorted({word(c) for c in cells if not is_blank(c) or word(c) == "none"})
            if column in self.categories or not _is_numeric(words):
                if len(words) > MOST_CATEGORIES:
                    raise SonoselectError(
                        f"the column {column} has {len(words)} different values ({some(words, 3)})"
                        f", and the limit is {MOST_CATEGORIES}. Group them, or leave it out."
                    )
                levels[column] = words
        values = self._numbers(scans.features(), scans, levels).values
        known = ~np.isnan(values)
        medians = [
            np.median(v[k]) if k.any() else 0 for v, k in zip(values.T, known.T, strict=True)
        ]
        return {"levels": levels, "medians": np.array(medians), "gaps": ~known.all(axis=0)}

    def transform(self, model: Any, features: Features, scans: Scans) -> Features:
        numbers = self._numbers(features, scans, model["levels"])
        blank, gaps = np.isnan(numbers.values), model["gaps"]
        marks = [f"{name}_blank" for name, gap in zip(numbers.names, gaps, strict=True) if gap]
        filled = np.where(blank, model["medians"], numbers.values)
        return Features((*numbers.names, *marks), np.hstack([filled, blank[:, gaps]]))

    def _numbers(self, features: Features, scans: Scans, levels: dict[str, list[str]]) -> Features:
        """A category that no training scan had gives 0 for all, as a blank does."""
        open_columns = (*self.inferred, *self.categories)
        fixed = len(features.names) - len(open_columns)
        columns: dict[str, Floats] = dict(
            zip(features.names[:fixed], features.values.T, strict=False)
        )
        for name, column in zip(features.names[fixed:], open_columns, strict=True):
            cells = scans.column(column)
            if column in levels:
                words = np.array(list(map(word, cells)))
                columns |= {f"{name}_{level}": 1.0 * (words == level) for level in levels[column]}
            else:
                columns[name] = np.array([number(column, cell) for cell in cells])
        values = np.reshape(list(columns.values()), (len(columns), len(scans)))
        return Features(tuple(columns), values.T)


def number(column: str, cell: str) -> float:
    """NaN for a blank."""
    try:
        value = parse_number(cell)
    except SonoselectError as error:
        raise SonoselectError(f"{column}: {error} List words under `categories`.") from error
    return np.nan if value is None else value


def word(cell: str) -> str:
    """Punctuation stays, unlike in a header: ER+ and ER- are two categories."""
    return "_".join(cell.casefold().split())


def is_number(cell: str) -> bool:
    try:
        return parse_number(cell) is not None
    except SonoselectError:
        return False


def _is_numeric(words: list[str]) -> bool:
    """A stray word among measurements is a typing error, which `number` then names."""
    count = sum(map(is_number, words))
    return count == len(words) or count > max(MOST_CODES, len(words) / 2)
