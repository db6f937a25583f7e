"""The components that are on offer."""

import inspect
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar, cast

import pluggy

from sonoselect.base.component import Component
from sonoselect.base.errors import PluginError, SonoselectError, describe, suggest
from sonoselect.registry import hooks, sources
from sonoselect.registry.code import pin_code

KINDS = ("loader", "preprocessor", "segmenter", "extractor", "step", "classifier", "selector")
C = TypeVar("C", bound=Component)


@dataclass(frozen=True)
class PluginInfo:
    """A component, and the plugin that it comes from."""

    component: type[Component]
    origin: str
    version: str
    shipped: bool = False

    @property
    def file(self) -> Path | None:
        """The plugin, if it is a lone file."""
        return Path(self.origin) if self.origin.endswith(".py") else None


@dataclass(frozen=True)
class Failure:
    """A plugin that could not be loaded."""

    origin: str
    reason: str


class Registry:
    """The shipped and installed plugins, and those listed in the given registry files.

    A plugin that fails to load is kept in `failures`, and stops only what asks for it.
    """

    def __init__(self, *files: Path | str) -> None:
        self._manager = pluggy.PluginManager("sonoselect")
        self._manager.add_hookspecs(hooks)
        self._alone = pluggy.PluginManager("sonoselect")
        self._alone.add_hookspecs(hooks)
        self.offers: list[PluginInfo] = []
        self.failures: list[Failure] = []
        self.presets: dict[str, Path] = {}
        self._origins: set[str] = set()
        self._load(sources.shipped())
        self.offers = [replace(each, shipped=True) for each in self.offers]
        self._load(sources.installed())
        for file in files:
            self.add_file(Path(file))

    @property
    def hook(self) -> pluggy.HookRelay:
        return self._manager.hook

    def progress(self, task: str, done: int, total: int) -> None:
        self.hook.sonoselect_progress(task=task, done=done, total=total)

    def add_file(self, path: Path) -> None:
        """Load the plugins that a registry file lists."""
        self._load(sources.listed(path))

    def register(self, plugin: object) -> None:
        """Add a component class, a module, or an object with hooks.

        A component registered again under its name replaces the first, as when a notebook's cell
        is run twice.
        """
        origin = "registered from Python"
        if isinstance(plugin, type) and issubclass(plugin, Component):
            key = (plugin.kind, getattr(plugin, "name", None), origin)
            self.offers = [
                o for o in self.offers if (o.component.kind, o.component.name, o.origin) != key
            ]
        self._add(plugin, origin, "")

    def unregister(self, listener: object) -> None:
        """Stop calling an object's hooks."""
        self._manager.unregister(listener)

    def offer(self, kind: str | None, name: str) -> PluginInfo:
        """The one component of that name, of any kind if `kind` is None."""
        of_kind = [offer for offer in self.offers if kind in (None, offer.component.kind)]
        found = [offer for offer in of_kind if offer.component.name == name]
        if len(found) > 1:
            places = " and ".join(f"{o.component.kind} in {o.origin}" for o in found)
            raise PluginError(f'"{name}" is defined twice: {places}. Rename or remove one.')
        if not found:
            message = f'no {kind or "component"} "{name}". '
            message += suggest(name, {offer.component.name for offer in of_kind})
            for failure in self.failures:
                message += f"\nThe plugin {failure.origin} failed to load: {failure.reason}"
            raise SonoselectError(message)
        return found[0]

    def named(self, name: str) -> list[PluginInfo]:
        """The components of that name: at most one of each kind."""
        kinds = dict.fromkeys(o.component.kind for o in self.offers if o.component.name == name)
        return [self.offer(kind, name) for kind in kinds or [None]]

    def find(self, base: type[C], name: str) -> type[C]:
        return cast(type[C], self.offer(base.kind, name).component)

    def all(self, base: type[C]) -> list[type[C]]:
        return [offer.component for offer in self.offers if issubclass(offer.component, base)]

    def _load(self, plugins: Iterable[sources.Source]) -> None:
        for source in plugins:
            if source.origin in self._origins:
                continue
            self._origins.add(source.origin)
            try:
                self._add(source.load(), source.origin, source.version)
            except (Exception, SystemExit) as error:
                known = isinstance(error, SonoselectError | pluggy.PluginValidationError)
                self.failures.append(
                    Failure(source.origin, str(error) if known else describe(error))
                )

    def _add(self, plugin: object, origin: str, version: str) -> None:
        hooked = _with_component_hooks(plugin)
        components, presets = self._tried_alone(hooked)
        self.presets = presets | self.presets
        for part in hooked:
            if not self._manager.is_registered(part):
                self._manager.register(part, str(id(part)))
        known = {offer.component for offer in self.offers}
        for component in dict.fromkeys(components):
            if component not in known:
                self.offers.append(PluginInfo(component, origin, version))
                pin_code(component)

    def _tried_alone(self, parts: list[object]) -> tuple[list[type[Component]], dict[str, Path]]:
        """A plugin's components and presets. Found this way, a bad plugin leaves nothing behind."""
        alone = self._alone
        try:
            for part in parts:
                alone.register(part, str(id(part)))
            alone.check_pending()
            components = [
                _checked(component, kind)
                for kind in KINDS
                for offered in getattr(alone.hook, f"sonoselect_{kind}s")()
                for component in offered
            ]
            if not components and not any(alone.get_hookcallers(part) for part in parts):
                raise PluginError(
                    "it defines no component. Subclass Extractor, Classifier or another base class "
                    "and set `name`, or decorate a function with @sonoselect.extractor."
                )
            files = (path for paths in alone.hook.sonoselect_presets() for path in paths)
            return components, {path.stem: path for path in files}
        finally:
            for name, _ in alone.list_name_plugin():
                alone.unregister(name=name)


def as_registry(registry: Registry | Path | str | None) -> Registry:
    if isinstance(registry, Registry):
        return registry
    return Registry() if registry is None else Registry(registry)


def _with_component_hooks(plugin: object) -> list[object]:
    """The plugin, and for the components that it defines, hooks that offer them."""
    if isinstance(plugin, type) and issubclass(plugin, Component):
        defined, parts = [plugin], []
    else:
        parts = [plugin]
        if not inspect.ismodule(plugin) or any(hasattr(plugin, f"sonoselect_{k}s") for k in KINDS):
            return parts
        classes = [
            value
            for value in vars(plugin).values()
            if isinstance(value, type)
            and issubclass(value, Component)
            and f"{value.__module__}.".startswith(f"{plugin.__name__}.")
        ]
        defined = [value for value in classes if "name" in vars(value)]
        defined = defined or [c for c in classes if not c.__subclasses__()]

    def offering(kind: str) -> Any:
        return hooks.hookimpl(lambda: [each for each in defined if each.kind == kind])

    kinds = {component.kind for component in defined}
    return [*parts, _Hooks(**{f"sonoselect_{kind}s": offering(kind) for kind in kinds})]


class _Hooks(SimpleNamespace):
    __hash__ = object.__hash__  # type: ignore[assignment]
    __eq__ = object.__eq__


def _checked(component: Any, kind: str) -> type[Component]:
    if not (isinstance(component, type) and getattr(component, "kind", None) == kind):
        raise PluginError(f"sonoselect_{kind}s gave {component!r}. Give a {kind.title()} subclass.")
    if not isinstance(vars(component).get("name"), str):
        raise PluginError(f'{component.__name__} has no name. Add `name = "my-{kind}"` to it.')
    if missing := sorted(getattr(component, "__abstractmethods__", ())):
        raise PluginError(f"{component.__name__} must define {' and '.join(missing)}.")
    return component
