"""The segmenters, classifiers and selectors of an experiment, built and in order."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from sonoselect.base.arrays import Floats
from sonoselect.base.component import Component
from sonoselect.base.errors import PluginError, SonoselectError
from sonoselect.base.extractor import Extractor
from sonoselect.base.importer import Importer
from sonoselect.base.method import Fittable, Method, Selector
from sonoselect.base.preprocessor import Preprocessor
from sonoselect.base.step import Step
from sonoselect.config.schema import Masks
from sonoselect.io.documents import Document


def table_of(component: Component) -> Document:
    return {"use": component.name} | component.model_dump(mode="json", exclude_none=True)


@dataclass(frozen=True)
class Variant:
    """A method or a segmenter under one set of options. Without a sweep, `name` is `method`.

    `named` are its extractors. `candidates` are a selector's classifiers. With `masks` unset, it
    reads the reader's, and if it needs them then every scan must have one. `halved` says that
    training sets are divided between classifiers and selectors.
    """

    name: str
    method: str
    component: Fittable
    named: Mapping[str, Extractor]
    preprocessors: tuple[Preprocessor, ...] = ()
    steps: tuple[Step, ...] = ()
    masks: Masks | None = None
    segmenter: str | None = None
    candidates: tuple[str, ...] = ()
    halved: bool = False

    @property
    def title(self) -> str:
        return f'{self.component.kind} "{self.name}"'

    def extractor(self, name: str) -> Extractor:
        if name not in self.named:
            raise PluginError(f'it reads the extractor "{name}". Return that name from needs().')
        return self.named[name]

    def extractors(self) -> list[Extractor]:
        needs = [need for part in (self.component, *self.steps) for need in part.needs()]
        return [self.named[need] if isinstance(need, str) else need for need in needs]

    def components(self) -> list[Component]:
        return [*self.preprocessors, *self.extractors(), *self.steps, self.component]

    def columns(self) -> list[str]:
        """The columns of the data's table that it reads."""
        parts: list[Fittable | Extractor] = [self.component, *self.steps, *self.extractors()]
        return list(dict.fromkeys(column for part in parts for column in part.needs_columns()))

    def reads_masks(self) -> bool:
        itself = isinstance(self.component, Method) and self.component.needs_mask()
        return itself or any(extractor.needs_mask() for extractor in self.extractors())

    def fits_as(self, other: "Variant") -> bool:
        """Whether both are selectors that differ only in how they answer."""
        if not (isinstance(selector := self.component, Selector) and selector.answer_options):
            return False
        theirs = {key: getattr(other.component, key, None) for key in selector.answer_options}
        alike = selector.model_copy(update=theirs)
        return replace(self, name=other.name, method=other.method, component=alike) == other

    def table(self) -> Document:
        """As an experiment file would state it."""
        steps = list(map(table_of, self.steps))
        segmenter = self.segmenter and self.segmenter.partition("[")[0]
        more = {"masks": self.masks, "segmenter": segmenter, "feature_steps": steps}
        return table_of(self.component) | {key: value for key, value in more.items() if value}


@dataclass(frozen=True)
class Plan:
    """In `variants`, classifiers come before selectors."""

    variants: tuple[Variant, ...]
    segmenters: tuple[Variant, ...] = ()

    def everything(self) -> tuple[Variant, ...]:
        return self.segmenters + self.variants

    def importers(self) -> list[Importer]:
        by_prefix: dict[str, Importer] = {}
        for part in (part for variant in self.everything() for part in variant.components()):
            if isinstance(part, Importer) and by_prefix.setdefault(part.prefix, part) != part:
                raise SonoselectError(
                    f'two imported tables have the name "{part.prefix}". Give each a name of its '
                    "own in the experiment file; a sweep cannot choose among them."
                )
        return list(by_prefix.values())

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
                segmenter = None if variant.segmenter in names else variant.segmenter
                kept.append(replace(variant, candidates=left, segmenter=segmenter))
        if not any(variant.candidates for variant in kept):
            kept = [replace(variant, halved=False) for variant in kept]
        return Plan(tuple(kept), tuple(each for each in self.segmenters if each.name not in names))

    def only(self, names: Iterable[str]) -> "Plan":
        """These variants, and the classifiers and segmenters that they depend on."""
        wanted: set[str | None] = set(names)
        wanted |= {each for v in self.variants if v.name in wanted for each in v.candidates}
        wanted |= {variant.segmenter for variant in self.variants if variant.name in wanted}
        return self.without({each.name for each in self.everything() if each.name not in wanted})

    def for_pixel_sizes(self, sizes_mm: Floats) -> "Plan":
        """The plan with its preprocessors settled for the training scans."""

        def settled(variant: Variant) -> Variant:
            return replace(variant, preprocessors=settle(variant.preprocessors, sizes_mm))

        return Plan(tuple(map(settled, self.variants)), tuple(map(settled, self.segmenters)))


def settle(preprocessors: Iterable[Preprocessor], sizes_mm: Floats) -> tuple[Preprocessor, ...]:
    settled = (each.for_pixel_sizes(sizes_mm) for each in preprocessors)
    return tuple(each for each in settled if each is not None)
