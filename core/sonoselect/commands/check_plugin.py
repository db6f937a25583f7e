"""Running the checks on one component."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sonoselect.base.component import Component
from sonoselect.base.errors import PluginError, SonoselectError, describe
from sonoselect.base.extractor import Extractor
from sonoselect.base.loader import Loader
from sonoselect.base.method import Fittable
from sonoselect.base.preprocessor import Preprocessor
from sonoselect.base.samples import Sample
from sonoselect.base.step import Step
from sonoselect.cohort.loading import Findings, load_samples
from sonoselect.commands.checks import kinds
from sonoselect.commands.checks.contracts import Check
from sonoselect.commands.checks.phantoms import FEATURES, PhantomFeatures, phantoms
from sonoselect.config.study import PathLike, load_data
from sonoselect.io.documents import validate, with_settings
from sonoselect.registry.catalogue import Registry, as_registry

Checkable = str | Component | type[Component]


@dataclass(frozen=True)
class CheckResult:
    """`fault` says what to fix, and is empty if the check passed."""

    name: str
    fault: str = ""
    skipped: bool = False


def plugin_checks(
    component: Checkable,
    *,
    options: Mapping[str, Any] | None = None,
    data: PathLike | None = None,
    registry: Registry | PathLike | None = None,
) -> list[CheckResult]:
    """Check a component, by name, class or object, on generated scans or on `data`."""
    registry = as_registry(registry)
    if isinstance(component, str):
        arguments: dict[str, Any] = {"options": options, "data": data, "registry": registry}
        named = [each.component for each in registry.named(component)]
        return [result for kind in named for result in plugin_checks(kind, **arguments)]
    built = _built(component, dict(options or {}))
    checks = _checks(built, Path(data) if data else None, registry)
    results: list[CheckResult] = []
    while True:
        name, check = "it gives valid results (inputs are read-only: work on a copy)", None
        try:
            if (step := next(checks, None)) is None:
                return results
            name, check = step
            if check is not None:
                check()
            results.append(CheckResult(name, skipped=check is None))
        except SonoselectError as error:
            results.append(CheckResult(name, str(error).partition("\n")[0]))
        except Exception as error:
            results.append(CheckResult(name, describe(error)))


def check_plugin(
    component: Checkable,
    *,
    options: Mapping[str, Any] | None = None,
    data: PathLike | None = None,
    registry: Registry | PathLike | None = None,
) -> list[CheckResult]:
    """`plugin_checks` for a test: it raises `PluginError` with every fault."""
    results = plugin_checks(component, options=options, data=data, registry=registry)
    if faults := [f"{each.name}: {each.fault}" for each in results if each.fault]:
        raise PluginError("\n".join(faults))
    return results


def _built(kind: Component | type[Component], options: dict[str, Any]) -> Component:
    if isinstance(kind, Component):
        return kind
    if (field := kind.model_fields.get("features")) and field.is_required():
        options.setdefault("features", [FEATURES])
    fields = kind.model_fields.items()
    options = {f.alias or name: f.examples[0] for name, f in fields if f.examples} | options
    try:
        return validate(kind, with_settings({}, options), f'{kind.kind} "{kind.name}"')
    except SonoselectError as error:
        raise SonoselectError(f"{error} Options are given as --set KEY=VALUE.") from error


def _checks(component: Component, data: Path | None, registry: Registry) -> Iterator[Check]:
    if isinstance(component, Loader):
        yield from kinds.loader_checks(component, data or component.example())
    elif isinstance(component, Extractor):
        yield from kinds.extractor_checks(component, _samples(data, registry, [component]))
    elif isinstance(component, Preprocessor):
        yield from kinds.preprocessor_checks(component, _samples(data, registry, []))
    elif isinstance(component, Fittable):
        needs = [*component.needs(), *([FEATURES] if isinstance(component, Step) else [])]
        named = {
            need: PhantomFeatures()
            if need == FEATURES
            else validate(registry.find(Extractor, need), {}, need)
            for need in needs
            if isinstance(need, str)
        }
        samples = _samples(data, registry, [component, *named.values()])
        yield from kinds.method_checks(kinds.Trial(component, samples, named))


def _samples(
    data: Path | None, registry: Registry, readers: list[Extractor | Fittable]
) -> list[Sample]:
    if data is None:
        columns = [name for each in readers for name in each.needs_columns()]
        # Each cell can pass for a measurement, a category or a probability of malignancy.
        cells = (
            (s, 0.2 + 0.5 * (s.label == "malignant") + n % 3 / 8) for n, s in enumerate(phantoms())
        )
        return [replace(s, columns=dict.fromkeys(columns, str(cell))) for s, cell in cells]
    samples, _ = load_samples(load_data([data], None, registry, 1).data, findings := Findings())
    findings.stop_on_problems()
    return [sample for sample in samples if sample.label != "normal"]
