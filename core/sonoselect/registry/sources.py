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

from sonoselect.config.documents import read_toml, validate
from sonoselect.kit.component import Options

REGISTRY_FILE = "registry.toml"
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
    """Run the file afresh, so that an edit takes effect even within one notebook."""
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
    for name in {module.__name__} | (set(sys.modules) - before):
        if Path(getattr(sys.modules[name], "__file__", None) or "").parent == path.parent:
            cloudpickle.register_pickle_by_value(sys.modules[name])
    return module
