"""Digests of the code that a result depends on: a plugin's files and the libraries it imports."""

import ast
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import metadata
from pathlib import Path

from pydantic import BaseModel

from sonoselect.io.digests import digest
from sonoselect.registry.sources import PACKAGE, shipped

AS_IMPORTED = "__sonoselect_digest__"


def options_digest(options: BaseModel) -> str | None:
    """A component's code, options and files; None if its code has no source file."""
    kind = type(options)
    if (code := code_digest(kind)) is None:
        return None
    # A file's name may have been declared as text, not as a Path.
    named = [Path(value) for _, value in options if isinstance(value, str) and _is_file(value)]
    return digest(code, library_versions(kind), getattr(options, "name", ""), options, named)


@cache
def reading_digest() -> str:
    """The engine's own code that stands between a file and a feature."""
    return digest(PACKAGE / "io", PACKAGE / "base/samples.py", PACKAGE / "features/reader.py")


def code_digest(kind: type) -> str | None:
    """The package or file that defines a class, or None if it has no source file."""
    if not (sources := _sources(kind)):
        return None
    # An edit after the import changes the files but not the running code, so both states count.
    now = digest(sources)
    return digest(vars(sys.modules[_package(kind)]).setdefault(AS_IMPORTED, now), now)


def pin_code(kind: type) -> None:
    """Note the state of a class's files, just after they were imported."""
    if not hasattr(sys.modules.get(_package(kind)), AS_IMPORTED):
        code_digest(kind)


def library_versions(kind: type) -> dict[str, str]:
    """The libraries that sonoselect requires, and those that a plugin from elsewhere imports."""
    if _package(kind) in _own_packages():
        return _required()
    files = [file for each in _sources(kind) for file in (each, *each.rglob("*.py"))]
    modules = {name for file in files if file.suffix == ".py" for name in _imports(_parsed(file))}
    modules = {name.partition(".")[0] for name in modules} - sys.stdlib_module_names
    others = modules - _own_packages() - {_package(kind), *_required()}
    return _required() | _versions(name for each in others for name in _providers().get(each, ()))


@cache
def _own_packages() -> set[str]:
    return {PACKAGE.name, *(source.origin.partition(".")[0] for source in shipped())}


@cache
def _required() -> dict[str, str]:
    from packaging.requirements import Requirement

    requirements = map(Requirement, metadata.requires(PACKAGE.name) or ())
    return _versions(each.name for each in requirements if each.marker is None)


_providers = cache(metadata.packages_distributions)


def _versions(names: Iterable[str]) -> dict[str, str]:
    found = {name: next(iter(metadata.distributions(name=name)), None) for name in names}
    return {name: each.version for name, each in found.items() if each}


def _package(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def _sources(kind: type) -> list[Path]:
    module = sys.modules.get(_package(kind))
    if _package(kind) == PACKAGE.name:
        return [PACKAGE / kind.__module__.split(".")[1]]  # The layer that defines it.
    if folders := list(getattr(module, "__path__", ())):
        return list(map(Path, folders))
    file = Path(getattr(module, "__file__", None) or "")
    return sorted(_with_helpers(file, set())) if file.is_file() else []


def _with_helpers(source: Path, found: set[Path]) -> set[Path]:
    """A lone file, with what it names beside or below it: its helpers and its data."""
    found.add(source)
    tree, folder = _parsed(source), source.parent
    for name in {part for module in _imports(tree) for part in module.split(".") if part}:
        for file in (folder / f"{name}.py", *(folder / name).rglob("*.py")):
            if file not in found and file.is_file():
                _with_helpers(file, found)
    texts = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    for text in (text for text in texts if isinstance(text, str)):
        named = folder / text, folder / text.lstrip("/")
        found.update(file for file in named if _is_file(str(file)))
    return found


def _parsed(file: Path) -> ast.AST:
    try:
        return ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):  # A file that cannot be imported has no effect.
        return ast.Module([], [])


def _imports(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module or ''}.{alias.name}" for alias in node.names)


def _is_file(text: str) -> bool:
    return 0 < len(text.encode()) < 255 and "\0" not in text and Path(text).is_file()
