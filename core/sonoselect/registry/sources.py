"""Where plugins come from: registry files and entry points."""

import importlib
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import Literal

import cloudpickle

from sonoselect.base.component import Options
from sonoselect.base.errors import SonoselectError
from sonoselect.io.documents import read_toml, validate

REGISTRY_FILE = "registry.toml"
HELPER = "__sonoselect_helper__"
PACKAGE = Path(__file__).parents[1]


class RegistryFile(Options):
    format: Literal[1] = 1
    plugins: list[str]


@dataclass(frozen=True)
class Source:
    """A plugin that has not been imported yet."""

    origin: str
    version: str
    load: Callable[[], object]


def shipped() -> Iterator[Source]:
    # An editable install has no copy inside the package.
    path = PACKAGE / REGISTRY_FILE
    if not path.exists():
        path = PACKAGE.parents[1] / REGISTRY_FILE
    return listed(path, metadata.version("sonoselect"))


def listed(path: Path, version: str = "") -> Iterator[Source]:
    if path.suffix == ".py":
        raise SonoselectError(
            f'{path} is a plugin. Give a {REGISTRY_FILE} that says: plugins = ["{path.name}"]'
        )
    for entry in validate(RegistryFile, read_toml(path), str(path)).plugins:
        file = (path.parent / entry.replace("\\", "/")).resolve()
        if not entry.endswith(".py"):
            file = file.with_name(f"{file.name}.py")
        if entry.endswith(".py") or file.is_file():
            yield Source(str(file), version, partial(_load_file, file))
        else:
            yield Source(entry, version, partial(importlib.import_module, entry))


def installed() -> Iterator[Source]:
    for point in metadata.entry_points(group="sonoselect"):
        yield Source(point.value, point.dist.version if point.dist else "", point.load)


def _load_file(path: Path) -> ModuleType:
    """Run the file and its helpers afresh, so that an edit takes effect even in one notebook."""
    for name in [
        name for name, each in sys.modules.items() if HELPER in getattr(each, "__dict__", ())
    ]:
        del sys.modules[name]
    importlib.invalidate_caches()
    module = ModuleType(f"sonoselect_file_{path.stem}_{path.stat().st_ino}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    before = set(sys.modules)
    sys.path.insert(0, str(path.parent))
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    finally:
        sys.path.remove(str(path.parent))
    # Workers cannot import the file, nor the helpers beside it.
    cloudpickle.register_pickle_by_value(module)
    for name in set(sys.modules) - before:
        helper, home = sys.modules[name], path.parent / name.partition(".")[0]
        facts = getattr(helper, "__dict__", {})
        place = Path(facts.get("__file__") or next(iter(facts.get("__path__", ())), ""))
        if place == home.with_suffix(".py") or place.is_relative_to(home):
            facts[HELPER] = True
            cloudpickle.register_pickle_by_value(helper)
    return module
