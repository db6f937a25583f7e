"""What the loaders share: finding files, and turning a bad row into a problem."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePath
from typing import Literal

from sonoselect import Note, Row, SonoselectError, some

# Unlike Path's methods, these do not raise on a name that is too long or a folder that is locked.
is_file, is_folder = os.path.isfile, os.path.isdir


class MissingFile(SonoselectError):
    """A row names a file that is not there, or no image at all."""

    def __init__(self, message: str, what: Literal["image", "mask"] = "image") -> None:
        super().__init__(message)
        self.what = what


def folded(name: str) -> str:
    """A file name as Windows and macOS compare it."""
    return unicodedata.normalize("NFC", name).casefold()


def stem(image: PurePath) -> str:
    """The end of a DICOM file's UID is not a suffix."""
    return image.name if image.suffix[1:].isdigit() else image.stem


def entries(folder: Path) -> list[Path]:
    """A folder's contents with 2 before 10, and without what operating systems leave there."""
    try:
        found = list(folder.iterdir())
    except OSError:
        return []
    litter = (".", "~$", "__macosx", "thumbs.db", "desktop.ini")
    return sorted((p for p in found if not folded(p.name).startswith(litter)), key=_natural)


def _natural(path: Path) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), folded(path.name)), path.name


def child(folder: Path, name: str) -> Path | None:
    """The entry of this name in any letter case."""
    if is_file(folder / name):
        return folder / name
    return next((path for path in entries(folder) if folded(path.name) == folded(name)), None)


def find_root(path: Path, is_root: Callable[[Path], bool]) -> Path | None:
    """A set's own folder: the path itself, or one folder inside it."""
    if is_root(path):
        return path
    inside = [entry for entry in entries(path) if is_folder(entry) and is_root(entry)]
    return inside[0] if len(inside) == 1 else None


def need_root(path: Path, is_root: Callable[[Path], bool], layout: str) -> Path:
    if root := find_root(path, is_root):
        return root
    raise SonoselectError(f"{path}: give the folder that holds {layout}.")


def filled(row: Row, key: str) -> str:
    if not row[key]:
        raise SonoselectError(f"its {key} is empty. Fill it in.")
    return row[key]


def note_unused(root: Path, files: Sequence[Path], why: str) -> Iterator[Note]:
    if files:
        names = [file.relative_to(root).as_posix() for file in files]
        yield Note(f"Not used, because {why} ({len(names)}): {some(names)}.")


class Files:
    """Finds the files that a table names, as Windows would, listing each folder at most once."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._listings: dict[Path, dict[str, list[Path]]] = {}
        self._used: set[Path] = set()

    def find(self, text: str) -> Path | None:
        for spelling in dict.fromkeys((text, text.strip("\"'").replace("\\", "/"))):
            path = self.root / os.path.expanduser(spelling)  # noqa: PTH111  It never raises.
            if found := self._on_disk(path, is_file):
                self._used.add(found)
                return found
        return None

    def need(self, text: str, what: str) -> Path:
        if found := self.find(text):
            return found
        message = f'its {what} "{text}" is not a file. {self._hint(text)}'
        raise MissingFile(message, "mask" if what == "mask" else "image")

    def unused(self, folder: str) -> list[Path]:
        """The files of a folder that nobody has asked for."""
        found = self._on_disk(self.root / folder, is_folder)
        return [path for path in entries(found) if path not in self._used] if found else []

    def _listing(self, folder: Path) -> dict[str, list[Path]]:
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            for entry in entries(folder):
                listing.setdefault(folded(entry.name), []).append(entry)
        return self._listings[folder]

    def _on_disk(self, path: Path, exists: Callable[[Path], bool]) -> Path | None:
        if exists(path):
            return path
        folder = self._on_disk(path.parent, is_folder) if path.parent != path else None
        if folder is None:
            return None
        if exists(folder / path.name):
            return folder / path.name
        matches = [p for p in self._listing(folder).get(folded(path.name), ()) if exists(p)]
        if len(matches) > 1:
            raise SonoselectError(
                f'"{path.name}" could be {" or ".join(p.name for p in matches)} in {folder}. '
                "Write it in the letter case that it has on disk."
            )
        return matches[0] if matches else None

    def _hint(self, text: str) -> str:
        if re.match(r"[A-Za-z]:[\\/]|\\\\", text) and os.name != "nt":
            return f"It is a path on a Windows machine. Write it relative to {self.root}."
        path = self.root / text.replace("\\", "/")
        for suffix in (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".dcm"):
            for name in (path.name, path.stem):
                if near := self._listing(path.parent).get(folded(name + suffix)):
                    return f'Did you mean "{near[0].name}"?'
        return f"Paths are absolute, or relative to {self.root}."
