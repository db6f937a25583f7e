"""A sweep: one variant of each method for each point that makes a difference to it."""

import itertools
import json
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sonoselect.base.errors import SonoselectError
from sonoselect.base.segmenter import Segmenter
from sonoselect.config.methods import Builder
from sonoselect.config.plan import Plan, Variant
from sonoselect.config.schema import Experiment
from sonoselect.io.documents import Document, flatten, validate, with_settings

MAX_POINTS = 200
SWEEPABLE = (
    *("classifiers.", "selectors.", "segmenters.", "features.", "preprocess.", "preprocessors."),
    "protocol.selector_data",
)


def plan_methods(document: Document, builder: Builder) -> Plan:
    variants = builder.variants
    if sweep := builder.experiment.sweep:
        points, file = _points(sweep, builder.file), f"{builder.file}: sweep"
        by_point = []
        for point in points:
            changed = validate(Experiment, with_settings(document, point), file, "", builder.folder)
            by_point.append(Builder(changed, builder.registry, file, builder.folder).variants)
        variants = _distinct(points, by_point, file)
    segmenters = tuple(each for each in variants if isinstance(each.component, Segmenter))
    return Plan(tuple(variants[len(segmenters) :]), segmenters)


def _points(sweep: Mapping[str, Any], file: str) -> list[dict[str, Any]]:
    axes = flatten(sweep)
    for key, values in axes.items():
        if not key.startswith(SWEEPABLE) or key.startswith(("preprocess.skip", "preprocess.marks")):
            raise SonoselectError(
                f"{file}: sweep.{key}: inner folds cannot choose a setting that changes the data, "
                "the splits or the scoring. Run once for each value, with --set."
            )
        if not isinstance(values, list) or not values:
            raise SonoselectError(f"{file}: sweep.{key}: give a list of values, such as [0.1, 1].")
    if (count := math.prod(map(len, axes.values()))) > MAX_POINTS:
        raise SonoselectError(
            f"{file}: sweep: {count} points; the limit is {MAX_POINTS}. Try fewer."
        )
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def _distinct(
    points: list[dict[str, Any]], by_point: list[list[Variant]], file: str
) -> list[Variant]:
    """Each different variant once, named after the keys that make a difference to it."""
    distinct: dict[str, Variant] = {}
    names: list[dict[str, str]] = [{} for _ in points]
    unused = set(points[0])
    for of_method in zip(*by_point, strict=True):
        variants = [
            replace(
                variant,
                candidates=tuple(known[name] for name in variant.candidates),
                segmenter=variant.segmenter and known[variant.segmenter],
            )
            for variant, known in zip(of_method, names, strict=True)
        ]
        keys = [key for key in points[0] if _matters(key, points, variants)]
        unused -= set(keys)
        for variant, point, known in zip(variants, points, names, strict=True):
            values = ", ".join(f"{key}={json.dumps(point[key])}" for key in keys).replace('"', "")
            name = known[variant.method] = f"{variant.method}[{values}]" if keys else variant.method
            distinct.setdefault(name, replace(variant, name=name))
    if unused:
        raise SonoselectError(
            f"{file}.{min(unused)}: its values change no method. Check the key and its values."
        )
    return list(distinct.values())


def _matters(key: str, points: list[dict[str, Any]], variants: list[Variant]) -> bool:
    first: dict[str, Variant] = {}
    return any(
        first.setdefault(repr({**point, key: None}), variant) != variant
        for point, variant in zip(points, variants, strict=True)
    )
