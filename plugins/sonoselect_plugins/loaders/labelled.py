"""What the loaders share about labels: the user's words, and any column as the label."""

import difflib
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any, Self

from pydantic import ConfigDict, Field, field_validator

from sonoselect import (
    Loaded,
    Loader,
    Note,
    Problem,
    Row,
    Sample,
    SonoselectError,
    Table,
    column_key,
    is_blank,
    parse_birads,
    parse_label,
    some,
    suggest,
)
from sonoselect_plugins.loaders.layout import MissingFile, folded

ANY_OTHER = "*"
MISSPELT = 0.9


class LabelledLoader(Loader):
    """A loader whose labels the user may rename and group."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    labels: dict[str, str] = Field(default_factory=dict)
    """The class of each of the data's words, as in `{ IDC = "ductal", "*" = "other" }`. "*" takes
    every other word that is not itself a class."""

    def label(self, text: str) -> str | None:
        """A word's class; or else the word itself, which a study refuses or leaves out."""
        try:
            return parse_label(text, self.labels, self.study_classes)
        except SonoselectError:
            return " ".join(text.split())

    def is_named(self, text: str) -> bool:
        """Whether a word is a class or a key of `labels`, letter for letter."""
        return folded(text) in map(folded, (*self.study_classes, *self.labels))

    def misspelt_labels(self, place: str, words: Iterable[str]) -> Iterator[Problem]:
        """With "*", the scans of a misspelt key would go into the wrong class."""
        if ANY_OTHER not in self.labels:
            return
        present = set(map(folded, words))
        others = [word for word in present if not self.is_named(word)]
        for key in (key for key in self.labels if folded(key) not in present):
            if close := difflib.get_close_matches(folded(key), others, 1, MISSPELT):
                message = f'`labels` has "{key}", which no scan has. Did you mean "{close[0]}"?'
                yield Problem(place, message)


class TableLoader(LabelledLoader):
    """A loader of a data set with a table, any column of which can be the label."""

    columns: dict[str, str] = Field(default_factory=dict)
    """Another column as the label, as in `{ label = "Histology" }`."""
    _trained: Sequence[Mapping[str, Any]] = ()

    @classmethod
    def column_names(cls) -> Collection[str]:
        """The keys that `columns` may have."""
        return ("label",)

    @field_validator("columns")
    @classmethod
    def _known(cls, columns: dict[str, str]) -> dict[str, str]:
        if unknown := [key for key in columns if key not in cls.column_names()]:
            raise ValueError(
                f'unknown key "{unknown[0]}". {suggest(unknown[0], cls.column_names())}'
            )
        return columns

    def for_new_scans(self, trained: Sequence[Mapping[str, Any]]) -> Self:
        loader = self.model_copy()
        loader._trained = trained
        return loader

    def as_trained(self, table: Table) -> Self:
        """With a saved model's mappings, as far as they fit this table. The user's own win."""

        def fitting(options: Mapping[str, Any]) -> dict[str, str]:
            return {
                ours: header
                for ours, header in options.get("columns", {}).items()
                if (column_key(header) in table.headers if header else ours not in table.headers)
            }

        if not self._trained:
            return self
        options = max(self._trained, key=lambda each: len(fitting(each)))
        taken = set(map(column_key, self.columns.values())) - {""}
        columns = {k: v for k, v in fitting(options).items() if column_key(v) not in taken}
        columns |= self.columns
        same_label = columns.get("label") == options.get("columns", {}).get("label")
        keeps_own = "labels" in self.model_fields_set or not same_label
        labels = self.labels if keeps_own else options.get("labels", {})
        return self.model_copy(update={"columns": columns, "labels": labels})

    def public_rows(
        self,
        table: Table,
        read: Callable[[Row], Sample],
        *,
        name: Callable[[Row], str],
        label: str,
        private: Collection[str],
    ) -> Iterator[Loaded]:
        """A public set's samples. `label` is the key of the set's own label column."""
        loader = self.as_trained(table)
        if header := loader.columns.get("label"):
            label = need_column(table, "label", header)
        return loader.samples(table, read, name=name, label=label, private=private)

    def samples(
        self,
        table: Table,
        read: Callable[[Row], Sample],
        *,
        name: Callable[[Row], str],
        label: str,
        private: Collection[str],
    ) -> Iterator[Loaded]:
        """Each row as a sample with its label and cells, or as a problem.

        `label` is the key of the label's column, and `private` those of ids and files.
        """
        is_birads, words = "birads" in label.replace("_", ""), []
        for row in table.rows:
            try:
                sample, word = read(row), row[label]
            except SonoselectError as error:
                missing = error.what if isinstance(error, MissingFile) else None
                cells = {} if row.fault else {"label": row.cells.get(label, ""), **row.cells}
                yield Problem(row.place, str(error), name(row) or f"row {row.line}", missing, cells)
                continue
            cells = {key: _uniform(text) for key, text in row.cells.items()}
            columns = {k: cell for k, cell in cells.items() if k != label and k not in private}
            columns |= sample.columns
            # Ids and labels are chosen by criteria as they are written.
            whole = {"label": word, **row.cells, **columns}
            if is_birads:
                whole["birads"], word = word, self._category(word)
                sample = replace(sample, birads=None)
                columns = {k: v for k, v in columns.items() if k.replace("_", "") != "birads"}
            words.append(word)
            yield replace(
                sample, label=self.label(word), columns=columns, table_row=whole, label_column=label
            )
        if self._trained and self.labels and label:
            pairs = some([f"{word} = {name}" for word, name in self.labels.items()])
            yield Note(f"{table.path.name}: its labels are read as {pairs}.")
        yield from self.misspelt_labels(table.path.name, words)

    def _category(self, text: str) -> str:
        """A BI-RADS category in one spelling. 4a counts as 4 where only 4 is named."""
        with suppress(SonoselectError):
            if not self.is_named(text) and (category := parse_birads(text)):
                is_wider = self.is_named(category[0]) and not self.is_named(category)
                return category[0] if is_wider else category
        return text


def need_column(table: Table, ours: str, header: str) -> str:
    """The key of a column that `columns` names."""
    if column_key(header) not in table.headers:
        raise SonoselectError(
            f'{table.path}: no column "{header}", which `columns.{ours}` names. '
            + suggest(header, table.headers.values())
        )
    return column_key(header)


@lru_cache(maxsize=1 << 12)
def _uniform(text: str) -> str:
    """One spelling of a blank and of a number, whatever program saved the table."""
    if is_blank(text) and text.casefold() != "none":  # "None" is a finding, as in calcifications.
        return ""
    if re.fullmatch(r"-?\d+,\d+", text) and not re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
        text = text.replace(",", ".")
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text)
