"""Digests of everything that a result depends on."""

import hashlib
import re
import sys
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from sonoselect.base.samples import Sample

CORE = Path(__file__).parents[1]
AS_IMPORTED = "__sonoselect_digest__"


def file_digest(path: Path) -> str:
    """The SHA-256 of a file's contents."""
    status = path.stat()
    return _file_digest(path.absolute(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=1 << 16)
def _file_digest(path: Path, *_changes: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(*values: Any) -> str:
    """A digest of nested values, in which a path stands for its contents."""
    total = hashlib.sha256()
    for chunk in _chunks(values):
        total.update(len(chunk).to_bytes(8, "little"))
        total.update(chunk)
    return total.hexdigest()[:32]


def _chunks(value: Any) -> Iterator[bytes]:
    if isinstance(value, Path):
        if value.is_dir():
            yield from _chunks({file.relative_to(value).as_posix(): file for file in _files(value)})
        else:
            yield file_digest(value).encode()
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield f"{value.dtype}{value.shape}".encode()
        yield value.tobytes()
    elif isinstance(value, BaseModel):
        yield from _chunks((type(value).__qualname__, dict(value)))
    elif isinstance(value, Mapping):
        yield from _chunks(sorted(value.items(), key=lambda item: str(item[0])))
    elif isinstance(value, list | tuple):
        yield b"[%d" % len(value)
        for item in value:
            yield from _chunks(item)
    elif value is None or isinstance(value, str | bytes | int | float):
        yield repr(value).encode()
    else:
        import joblib

        yield joblib.hash(value).encode()


def _files(folder: Path) -> list[Path]:
    return sorted(
        file for file in folder.rglob("*") if file.is_file() and "__pycache__" not in file.parts
    )


def sample_digest(sample: Sample) -> str:
    """What a sample's scan is made from. Names and labels play no part."""
    return digest(
        sample.image, sample.masks, sample.frame, sample.pixel_size_mm, sample.marks, sample.extras
    )


def code_digest(kind: type) -> str | None:
    """The package or file that defines a class, or None if it has no source file."""
    module = sys.modules.get(kind.__module__.partition(".")[0])
    if module is None:
        return None
    if folders := list(getattr(module, "__path__", ())):
        sources = tuple(Path(folder) for folder in folders)
    elif Path(getattr(module, "__file__", None) or "").is_file():
        sources = tuple(sorted(_mentioned(Path(module.__file__ or ""), set())))
    else:
        return None
    if sources == (CORE,):
        return reading_digest()
    # An edit after the import changes the files but not the running code, so both states count.
    now = digest(sources)
    return digest(vars(module).setdefault(AS_IMPORTED, now), now)


def pin_code(kind: type) -> None:
    """Note the state of a class's files, just after they were imported."""
    if not hasattr(sys.modules.get(kind.__module__.partition(".")[0]), AS_IMPORTED):
        code_digest(kind)


def _mentioned(source: Path, found: set[Path]) -> set[Path]:
    """A lone file, with what it names beside or below it: its helpers and its data."""
    found.add(source)
    text, folder = source.read_text(errors="replace"), source.parent
    lines = re.findall(r"^\s*(?:import|from)\s(?:.*\([^)]*\)|.*)", text, re.MULTILINE)
    for name in set(re.findall(r"\w+", " ".join(lines))):
        for file in (folder / f"{name}.py", *(folder / name).rglob("*.py")):
            if file not in found and file.is_file():
                _mentioned(file, found)
    named = [folder / name for _, name in re.findall(r"""(["'])(.+?)\1""", text)]
    found.update(file for file in named if _is_file(str(file)))
    found.update(file for file in folder.iterdir() if file.name in text and file.is_file())
    return found


@cache
def reading_digest() -> str:
    """The engine's own code that stands between a file and a feature."""
    return digest(
        CORE / "io", CORE / "cohort" / "image_statistics.py", CORE / "cohort" / "duplicates.py"
    )


def options_digest(options: BaseModel) -> str | None:
    """A component's code, options and files; None if its code has no source file."""
    code = code_digest(type(options))
    # A file's name may have been declared as text, not as a Path.
    named = [Path(v) for _, v in options if isinstance(v, str) and _is_file(v)]
    return code and digest(code, getattr(options, "name", ""), options, named)


def _is_file(text: str) -> bool:
    return 0 < len(text) < 255 and "\0" not in text and Path(text).is_file()
