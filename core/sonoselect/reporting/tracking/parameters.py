"""All that a method's result depends on, under the keys of the experiment file."""

import re
from collections.abc import Mapping
from typing import Any

from sonoselect.evaluation.record import MethodRecord, Record


def method_of(name: str) -> str:
    """The method of which this is a point in a sweep, or else the name itself."""
    return name.partition("[")[0]


def swept(name: str) -> dict[str, str]:
    """The values that the name of a sweep's point states, by key."""
    settings = re.split(r", (?=[\w. -]+=)", name.partition("[")[2].removesuffix("]"))
    return {key: value for key, _, value in (each.partition("=") for each in settings if each)}


def parameters_of(record: Record, method: MethodRecord) -> dict[str, Any]:
    """A swept key holds a point's own value, or for the whole method all values that were tried."""
    parameters = record.parameters | _inherited(record, method) | method.parameters
    tried: dict[str, dict[str, None]] = {}
    for point in (each for each in record.methods if method_of(each.name) == method.name):
        for key, value in swept(point.name).items():
            tried.setdefault(key, {})[value] = None
    parameters |= {key: f"best of {', '.join(values)}" for key, values in tried.items()}
    identity = {"method": method.name, "data_digest": record.data_digest}
    return parameters | swept(method.name) | identity


def changes(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    """In words, the parameters that differ between two runs of a method."""
    keys = [key for key in {**after, **before} if before.get(key) != after.get(key)]
    return [f"{key}: {before.get(key, 'unset')} → {after.get(key, 'unset')}" for key in keys]


def _inherited(record: Record, method: MethodRecord) -> dict[str, Any]:
    """The options of its classifiers and segmenter, and of theirs."""
    needed = set(method.depends_on)
    if not method.exploratory:  # It stands for all points, so it takes what they have in common.
        needed |= set(map(method_of, needed))
    inherited: dict[str, Any] = {}
    for part in (*record.segmenters, *reversed(record.methods)):
        if part.name in needed and part is not method and part.kind != "selector":
            table = f"{part.kind}s.{method_of(part.name)}"
            inherited |= _inherited(record, part) if part.kind == "classifier" else {}
            for key, value in part.parameters.items():
                inherited[key if key.startswith("features.") else f"{table}.{key}"] = value
    return inherited
