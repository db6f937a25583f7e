"""The cache on disk: one SQLite file for each kind of result, one row for each scan."""

import json
import os
import re
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import platformdirs

from sonoselect.base.arrays import Array

PARTS = {"features": "sqlite|sqlite-journal", "networks": "xml|bin|digest|lock"}
KEYS_PER_QUERY = 500
SCHEMA = """
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS layouts (id INTEGER PRIMARY KEY, layout TEXT);
CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, layout INTEGER, data BLOB, crc INTEGER);
"""


def cache_folder() -> Path:
    """`SONOSELECT_CACHE`, or else the user's cache folder."""
    return Path(os.environ.get("SONOSELECT_CACHE") or platformdirs.user_cache_dir("sonoselect"))


def cache_size() -> int:
    """The bytes that cached features and converted networks take."""
    return sum(file.stat().st_size for part in PARTS for file in (cache_folder() / part).glob("*"))


def clear_cache() -> None:
    """Delete cached features and networks. Whatever else is in the folder stays."""
    for part, suffixes in PARTS.items():
        for file in (cache_folder() / part).glob("*"):
            if re.fullmatch(rf"[0-9a-f]{{32}}\.({suffixes})", file.name):
                file.unlink(missing_ok=True)


@dataclass(frozen=True, eq=False)
class Entry:
    """One scan's result. `names` is None for an array with no column names."""

    values: Array
    names: tuple[str, ...] | None = None


class CacheFile:
    """Entries under one digest. Whatever is damaged or out of reach reads as missing."""

    def __init__(self, name: str) -> None:
        self._name = name

    @property
    def _path(self) -> Path:
        """A worker on another machine has a cache of its own."""
        return cache_folder() / "features" / f"{self._name}.sqlite"

    def read(self, keys: Sequence[str]) -> Iterator[tuple[str, Entry]]:
        with self._database() as database:
            if database is None:
                return
            layouts = {
                number: json.loads(text)
                for number, text in database.execute("SELECT id, CAST(layout AS BLOB) FROM layouts")
                if zlib.crc32(text) == number
            }
            names = {number: names and tuple(names) for number, (_, _, names) in layouts.items()}
            for start in range(0, len(keys), KEYS_PER_QUERY):
                chunk = keys[start : start + KEYS_PER_QUERY]
                query = f"SELECT * FROM entries WHERE key IN ({','.join('?' * len(chunk))})"
                for key, number, data, crc in database.execute(query, chunk).fetchall():
                    if number in layouts and isinstance(data, bytes) and _crc(key, data) == crc:
                        dtype, shape, _ = layouts[number]
                        yield key, Entry(np.frombuffer(data, dtype).reshape(shape), names[number])

    def write(self, entries: Mapping[str, Entry]) -> None:
        layouts, rows = set(), []
        for key, entry in entries.items():
            layout = _layout(entry.values.dtype.str, entry.values.shape, entry.names)
            layouts.add(layout)
            data = entry.values.tobytes()
            rows.append((key, layout[0], data, _crc(key, data)))
        with self._database() as database:
            if database is not None:
                database.executemany("INSERT OR REPLACE INTO layouts VALUES (?, ?)", layouts)
                database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)", rows)
                database.commit()

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection | None]:
        opened = False
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self._path, timeout=60)) as database:
                database.executescript(SCHEMA)
                opened = True
                yield database
        except (OSError, sqlite3.OperationalError):
            pass  # A full or read-only disk costs time, not results.
        except sqlite3.DatabaseError:
            self._path.unlink(missing_ok=True)
        if not opened:
            yield None


@lru_cache(maxsize=64)
def _layout(dtype: str, shape: tuple[int, ...], names: tuple[str, ...] | None) -> tuple[int, str]:
    text = json.dumps([dtype, shape, names])
    return zlib.crc32(text.encode()), text


def _crc(key: str, data: bytes) -> int:
    return zlib.crc32(data, zlib.crc32(str(key).encode()))
