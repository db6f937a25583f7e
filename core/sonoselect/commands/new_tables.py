"""The tables that a saved model's imported classifiers and features need for new scans."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from sonoselect.base.errors import SonoselectError, some, suggest
from sonoselect.base.importer import Importer
from sonoselect.cohort.imports import join, with_cells
from sonoselect.commands.new_scans import NewScans
from sonoselect.io.tables import column_key


def split_settings(settings: Mapping[str, Any] | None) -> tuple[dict[str, Path], dict[str, Any]]:
    """The settings that name a table, and the others."""
    tables, others = {}, {}
    for key, value in (settings or {}).items():
        if re.fullmatch(r"(classifiers|features)\.[^.]+\.file", key):
            tables[key] = Path(str(value))
        else:
            others[key] = value
    return tables, others


def with_tables(new: NewScans, tables: Mapping[str, Path], used: Iterable[int]) -> NewScans:
    """The scans with their imported cells. Those that are `used` should each have a row."""
    rows = list(used)
    importers = {_setting(each): each for each in new.model.pipeline.plan.importers()}
    if unknown := [key for key in tables if key not in importers]:
        hint = suggest(unknown[0], importers)
        raise SonoselectError(f"cannot set {unknown[0]}: the model imports no such table. {hint}")
    joined = []
    for key, importer in importers.items():
        columns = [f"{column_key(importer.prefix)}_{c}" for c in importer.imported_columns()]
        if key in tables:
            joined.append(
                table := join(importer.model_copy(update={"file": tables[key]}), new.samples)
            )
            if missing := table.missing(new.samples, rows):
                message = f"{tables[key]} has no row for {len(missing)} scans: {some(missing)}."
                if key.startswith("features."):
                    raise SonoselectError(f"{message} Add their rows.")
                new.findings.notes.append(message)
        elif any(new.samples[row].cell(columns[0]) is None for row in rows):
            raise SonoselectError(
                f'this model needs the table of "{importer.prefix}" for the new scans, with the '
                f"columns sample, {some(importer.imported_columns())}. Pass --set {key}=FILE."
            )
    guard = replace(new.guard, inputs=(*new.guard.inputs, *tables.values()))
    return replace(new, samples=with_cells(new.samples, joined), guard=guard)


def _setting(importer: Importer) -> str:
    return (
        f"{'classifiers' if importer.kind == 'classifier' else 'features'}.{importer.prefix}.file"
    )
