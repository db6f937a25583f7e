"""Digests of everything that a result depends on."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from sonoselect.base.samples import Sample
from sonoselect.io.shapes import ANNOTATION_SUFFIXES, NAME_PARTS


def file_digest(path: Path | str) -> str:
    """The SHA-256 of a file's contents."""
    status = os.stat(path)  # noqa: PTH116  Path objects took most of the time for a folder.
    changes = status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return _file_digest(os.path.abspath(path), *changes)  # noqa: PTH100


@lru_cache(maxsize=1 << 16)
def _file_digest(path: str, *_changes: int) -> str:
    with Path(path).open("rb") as file:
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
            yield "\n".join(_listing(str(value))).encode(errors="surrogateescape")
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
    elif isinstance(value, type):
        yield value.__qualname__.encode()
    elif value is None or isinstance(value, str | bytes | int | float):
        yield repr(value).encode()
    else:
        import joblib

        yield joblib.hash(value).encode()


def _listing(folder: str, prefix: str = "") -> Iterator[str]:
    """Each file below a folder, with its digest."""
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.is_file():
            yield f"{prefix}{entry.name} {file_digest(entry.path)}"
        elif entry.is_dir(follow_symlinks=False) and entry.name != "__pycache__":
            yield from _listing(entry.path, f"{prefix}{entry.name}/")


def sample_digest(sample: Sample) -> str:
    """What a sample's scan is made from. Labels play no part, and an image's name only where an
    annotation file is searched for it."""
    stated = sample.reading.stated() if sample.masks else {}
    if (depth := sample.reading.bit_depth or sample.depth_in_set) is not None:
        stated["bit_depth"] = depth
    suffixes = {mask.suffix.lower() for mask in sample.masks if isinstance(mask, Path)}
    if isinstance(sample.image, Path) and not suffixes.isdisjoint(ANNOTATION_SUFFIXES):
        stated["image"] = sample.image.absolute().parts[-NAME_PARTS:]
    parts = sample.image, sample.masks, sample.frame, sample.pixel_size_mm, sample.marks
    return digest(*parts, sample.extras, *([stated] if stated else []))
