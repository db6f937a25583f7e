"""From an experiment's tables to built components."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from sonoselect.base.component import Component
from sonoselect.base.errors import SonoselectError, blame, suggest
from sonoselect.base.extractor import Extractor
from sonoselect.base.method import Classifier, FeatureClassifier, Fittable, Method, Selector
from sonoselect.base.preprocessor import Preprocessor
from sonoselect.base.segmenter import Segmenter
from sonoselect.base.step import Step
from sonoselect.config.plan import Variant, table_of
from sonoselect.config.preprocessing import switched_on, with_defaults
from sonoselect.config.schema import RADIOLOGISTS, Experiment, MethodUse, Use
from sonoselect.io.documents import Document, validate
from sonoselect.registry.catalogue import Registry

C = TypeVar("C", bound=Component)


@dataclass
class Builder:
    """Builds each component that an experiment names. Errors name the file and the key."""

    experiment: Experiment
    registry: Registry
    file: str
    folder: Path
    _extractors: dict[str, Extractor] = field(default_factory=dict)

    def build(self, base: type[C], key: str, use: Use) -> C:
        """The component that the table `key` asks for: that of its `use`, or else of its name."""
        with blame(f"{self.file}: {key}{'.use' if use.use else ''}"):
            kind = self.registry.find(base, use.use or key.partition(".")[2])
        return validate(kind, use.model_extra or {}, self.file, key, self.folder)

    def extractor(self, name: str) -> Extractor:
        if name not in self._extractors:
            use = self.experiment.features.get(name, Use())
            self._extractors[name] = self.build(Extractor, f"features.{name}", use)
        return self._extractors[name]

    @cached_property
    def listed_preprocessors(self) -> list[Preprocessor]:
        tables = enumerate(self.experiment.preprocessors)
        return [self.build(Preprocessor, f"preprocessors.{n}", use) for n, use in tables]

    @cached_property
    def preprocessors(self) -> tuple[Preprocessor, ...]:
        keys = self.experiment.preprocess.model_extra or {}
        chosen = switched_on(keys, self.registry, self.file, self.folder)
        return with_defaults(chosen + self.listed_preprocessors, keys, self.registry)

    @cached_property
    def variants(self) -> list[Variant]:
        """Segmenters, classifiers, then selectors."""
        experiment = self.experiment
        names = [*experiment.segmenters, *experiment.classifiers, *experiment.selectors]
        if twice := [name for name in names if names.count(name) > 1]:
            raise SonoselectError(
                f'{self.file}: two tables have the same name, "{twice[0]}". Rename one of them.'
            )
        names = [*experiment.classifiers, *experiment.selectors, RADIOLOGISTS]
        if unknown := [n for pair in experiment.evaluation.pairs for n in pair if n not in names]:
            hint = suggest(unknown[0], names)
            raise SonoselectError(
                f'{self.file}: evaluation.pairs: no method "{unknown[0]}". {hint}'
            )
        for name in experiment.features:
            self.extractor(name)  # Its options are checked even if nothing reads it.
        return list(self._variants())

    def tables(self) -> Document:
        """The components' tables, with every default written out."""
        tables: Document = {"features": {}, "segmenters": {}, "classifiers": {}, "selectors": {}}
        for variant in self.variants:
            tables[f"{variant.component.kind}s"][variant.name] = variant.table()
            tables["features"] |= {name: table_of(each) for name, each in variant.named.items()}
        return tables | {"preprocessors": list(map(table_of, self.listed_preprocessors))}

    def _variants(self) -> Iterator[Variant]:
        for name, use in self.experiment.segmenters.items():
            yield self._variant(name, self.build(Segmenter, f"segmenters.{name}", use))
        for name, use in self.experiment.classifiers.items():
            yield self._method(name, self.build(Classifier, f"classifiers.{name}", use), use)
        for name, use in self.experiment.selectors.items():
            yield self._method(name, self.build(Selector, f"selectors.{name}", use), use)

    def _method(self, name: str, method: Method, use: MethodUse) -> Variant:
        key, experiment = f"{method.kind}s.{name}", self.experiment
        steps = tuple(
            self.build(Step, f"{key}.feature_steps.{number}", step)
            for number, step in enumerate(use.feature_steps)
        )
        segmenters = list(experiment.segmenters)
        masks = use.masks or ("automatic" if segmenters else None)
        segmenter = use.segmenter or next(iter(segmenters), None)
        with blame(f"{self.file}: {key}"):
            if steps and not isinstance(method, FeatureClassifier):
                raise SonoselectError("only a classifier on `features` takes `feature_steps`.")
            if use.segmenter and use.segmenter not in segmenters:
                hint = suggest(use.segmenter, segmenters)
                raise SonoselectError(f'no segmenter "{use.segmenter}". {hint}')
            if masks in ("automatic", "available") and not segmenters:
                raise SonoselectError(
                    f'masks = "{masks}" needs a [segmenters.NAME] table. Add one.'
                )
            candidates = self._candidates(method) if isinstance(method, Selector) else ()
        return self._variant(
            name,
            method,
            steps,
            masks=masks,
            segmenter=None if masks == "reader" else segmenter,
            candidates=candidates,
            halved=bool(experiment.selectors) and experiment.protocol.selector_data == "holdout",
        )

    def _variant(
        self, name: str, component: Fittable, steps: tuple[Step, ...] = (), **more: Any
    ) -> Variant:
        known = {*(kind.name for kind in self.registry.all(Extractor)), *self.experiment.features}
        with blame(f"{self.file}: {component.kind}s.{name}"):
            needs = [n for part in (component, *steps) for n in part.needs() if isinstance(n, str)]
            # Where a plugin failed to load, the registry has more to say.
            if (unknown := [n for n in needs if n not in known]) and not self.registry.failures:
                raise SonoselectError(f'no extractor "{unknown[0]}". {suggest(unknown[0], known)}')
        named = {need: self.extractor(need) for need in needs}
        return Variant(name, name, component, named, self.preprocessors, steps, **more)

    def _candidates(self, selector: Selector) -> tuple[str, ...]:
        classifiers = list(self.experiment.classifiers)
        candidates = tuple(dict.fromkeys(selector.classifiers or classifiers))
        if unknown := [name for name in candidates if name not in classifiers]:
            raise SonoselectError(
                f'no classifier "{unknown[0]}". {suggest(unknown[0], classifiers)}'
            )
        if len(candidates) < 2:
            raise SonoselectError(
                "a selector needs two or more classifiers. Add one, or remove it."
            )
        return candidates
