"""The one guard of all commands: an input is never an output, and nothing is replaced unasked."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from sonoselect.base.errors import SonoselectError
from sonoselect.base.samples import Sample


@dataclass(frozen=True)
class Guard:
    """`inputs` are files, and folders whose files all count."""

    inputs: tuple[Path, ...]
    overwrite: bool

    def reading(self, samples: Iterable[Sample]) -> "Guard":
        files = (file for sample in samples for file in sample.files())
        return replace(self, inputs=(*self.inputs, *files))

    def file(self, path: Path | str | None) -> None:
        """Refuse a file that may not be written. None is no file."""
        if path is not None:
            if Path(path).is_dir():
                raise SonoselectError(f"{path} is a folder. Give the name of a file.")
            self.protect([Path(path)])
            self._refuse_unasked(Path(path))

    def folder(self, path: Path | str | None, *patterns: str) -> None:
        """Refuse a folder in which the files that match these patterns may not be written."""
        if path is not None:
            if Path(path).is_file():
                raise SonoselectError(f"{path} is a file. Give a folder.")
            self.protect(file for pattern in patterns for file in Path(path).glob(pattern))
            self._refuse_unasked(Path(path))

    def protect(self, outputs: Iterable[Path], in_folders: bool = True) -> None:
        """Refuse any of these files that is an input, under whatever name or link."""
        existing = [path for path in outputs if path.exists()]
        read = set(map(_identity, filter(os.path.exists, self.inputs))) if existing else set()
        for path in existing:
            if _identity(path) in read:
                raise SonoselectError(
                    f"{path} is also an input of this command. Choose another place for the result."
                )
            if in_folders and read & set(map(_identity, path.resolve().parents)):
                raise SonoselectError(
                    f"{path} lies in a folder of data, so it may be also an input of this command. "
                    "Choose another place for the result, or delete that file first."
                )

    def _refuse_unasked(self, path: Path) -> None:
        if path.exists() and not self.overwrite and (path.is_file() or any(path.iterdir())):
            raise SonoselectError(
                f"{path} exists already. Choose another name, or pass --overwrite."
            )


def _identity(path: Path) -> tuple[int, int]:
    return (status := path.stat()).st_dev, status.st_ino
