"""The classifiers and selectors of an experiment, with a variant for each point of a sweep."""

import itertools
import json
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from sonoselect.base.component import Component
from sonoselect.base.errors import PluginError, SonoselectError, blame, suggest
from sonoselect.base.extractor import Extractor
from sonoselect.base.method import Classifier, Method, Selector
from sonoselect.config.schema import Experiment, Use
from sonoselect.io.documents import Document, flatten, validate, with_settings
from sonoselect.io.reading import Preprocess
from sonoselect.registry.catalogue import Registry

C = TypeVar("C", bound=Component)

MAX_POINTS = 200
SWEEPABLE = ("classifiers.", "selectors.", "features.", "preprocess.", "protocol.selector_data")


@dataclass(frozen=True)
class Variant:
    """A method under one set of options. Without a sweep, `name` is `method`."""

    name: str
    method: str
    component: Method
    named: Mapping[str, Extractor]
    preprocess: Preprocess
    halved: bool
    candidates: tuple[str, ...] = ()

    def extractor(self, name: str) -> Extractor:
        if name not in self.named:
            raise PluginError(f'it reads the extractor "{name}". Return that name from needs().')
        return self.named[name]

    def extractors(self) -> list[Extractor]:
        return [self.named[n] if isinstance(n, str) else n for n in self.component.needs()]


@dataclass(frozen=True)
class Plan:
    """Classifiers come before selectors. `tables` is what the resolved experiment shows."""

    variants: tuple[Variant, ...]
    tables: Document

    def methods(self) -> dict[str, list[Variant]]:
        grouped: dict[str, list[Variant]] = {}
        for variant in self.variants:
            grouped.setdefault(variant.method, []).append(variant)
        return grouped

    def without(self, names: set[str]) -> "Plan":
        """The plan less some variants, and less the selectors that then have no choice left."""
        kept = []
        for variant in self.variants:
            left = tuple(name for name in variant.candidates if name not in names)
            if variant.name not in names and (len(left) > 1 or not variant.candidates):
                kept.append(replace(variant, candidates=left))
        if not any(variant.candidates for variant in kept):
            kept = [replace(variant, halved=False) for variant in kept]
        return replace(self, variants=tuple(kept))

    def only(self, names: Iterable[str]) -> "Plan":
        """These variants, and the classifiers that they choose from."""
        wanted = set(names)
        wanted |= {each for v in self.variants if v.name in wanted for each in v.candidates}
        return replace(self, variants=tuple(v for v in self.variants if v.name in wanted))


def build(
    base: type[C], name: str, use: Use, registry: Registry, file: str, key: str, folder: Path
) -> C:
    """The component that the table `key.name` asks for."""
    with blame(f"{file}: {key}.{name}{'.use' if use.use else ''}"):
        kind = registry.find(base, use.use or name)
    return validate(kind, use.model_extra or {}, file, f"{key}.{name}", folder)


def table_of(component: Component) -> Document:
    return {"use": component.name} | component.model_dump(mode="json", exclude_none=True)


def plan_methods(
    document: Document, experiment: Experiment, registry: Registry, file: str, folder: Path
) -> Plan:
    base = list(_variants(experiment, registry, file, folder))
    for name in {*itertools.chain(*experiment.evaluation.pairs)} - {each.name for each in base}:
        hint = suggest(name, (each.name for each in base))
        raise SonoselectError(f'{file}: evaluation.pairs: no method "{name}". {hint}')
    tables: Document = {"features": {}, "classifiers": {}, "selectors": {}}
    for variant in base:
        tables[f"{variant.component.kind}s"][variant.name] = table_of(variant.component)
        tables["features"] |= {name: table_of(each) for name, each in variant.named.items()}
    if not experiment.sweep:
        return Plan(tuple(base), tables)

    points = _points(experiment.sweep, file)
    file = f"{file}: sweep"
    by_point = [
        _variants(validate(Experiment, with_settings(document, point), file, folder=folder),
                  registry, file, folder)
        for point in points
    ]  # fmt: skip
    return Plan(_distinct(points, [list(variants) for variants in by_point], file), tables)


def _variants(
    experiment: Experiment, registry: Registry, file: str, folder: Path
) -> Iterator[Variant]:
    declared = {
        name: build(Extractor, name, use, registry, file, "features", folder)
        for name, use in experiment.features.items()
    }
    halved = bool(experiment.selectors) and experiment.protocol.selector_data == "holdout"

    def variant(name: str, component: Method, candidates: tuple[str, ...] = ()) -> Variant:
        named = {}
        with blame(f"{file}: {component.kind}s.{name}"):
            for need in (need for need in component.needs() if isinstance(need, str)):
                if need not in declared:
                    if suggestion := _close(need, declared, registry):
                        raise SonoselectError(f'no extractor "{need}". {suggestion}')
                    kind = registry.find(Extractor, need)
                    declared[need] = validate(kind, {}, "", f"features.{need}", folder)
                named[need] = declared[need]
        return Variant(name, name, component, named, experiment.preprocess, halved, candidates)

    for name, use in experiment.classifiers.items():
        yield variant(name, build(Classifier, name, use, registry, file, "classifiers", folder))
    for name, use in experiment.selectors.items():
        selector = build(Selector, name, use, registry, file, "selectors", folder)
        with blame(f"{file}: selectors.{name}"):
            candidates = _candidates(name, selector, list(experiment.classifiers))
        yield variant(name, selector, candidates)


def _close(name: str, declared: Mapping[str, Extractor], registry: Registry) -> str:
    """A hint at the experiment's own names too, unless the registry has more to say."""
    offered = [extractor.name for extractor in registry.all(Extractor)]
    return "" if name in offered or registry.failures else suggest(name, {*offered, *declared})


def _candidates(name: str, selector: Selector, classifiers: list[str]) -> tuple[str, ...]:
    if name in classifiers:
        raise SonoselectError("a classifier has the same name. Rename one of them.")
    candidates = tuple(dict.fromkeys(selector.classifiers or classifiers))
    for candidate in candidates:
        if candidate not in classifiers:
            raise SonoselectError(f'no classifier "{candidate}". {suggest(candidate, classifiers)}')
    if len(candidates) < 2:
        raise SonoselectError("a selector needs two or more classifiers. Add one, or remove it.")
    return candidates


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
) -> tuple[Variant, ...]:
    """Each different variant once, named after the keys that make a difference to it."""
    distinct: dict[str, Variant] = {}
    names: list[dict[str, str]] = [{} for _ in points]
    unused = set(points[0])
    for of_method in zip(*by_point, strict=True):
        variants = [
            replace(variant, candidates=tuple(known[name] for name in variant.candidates))
            for variant, known in zip(of_method, names, strict=True)
        ]
        keys = [key for key in points[0] if _matters(key, points, variants)]
        unused -= set(keys)
        for variant, point, known in zip(variants, points, names, strict=True):
            values = ", ".join(f"{key}={json.dumps(point[key])}" for key in keys).replace('"', "")
            name = known[variant.method] = f"{variant.method}[{values}]" if keys else variant.method
            distinct.setdefault(name, replace(variant, name=name))
    for key in sorted(unused):
        raise SonoselectError(f"{file}.{key}: its values change no method. Check the key and them.")
    return tuple(distinct.values())


def _matters(key: str, points: list[dict[str, Any]], variants: list[Variant]) -> bool:
    first: dict[str, Variant] = {}
    return any(
        first.setdefault(repr({**point, key: None}), variant) != variant
        for point, variant in zip(points, variants, strict=True)
    )
