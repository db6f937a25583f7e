"""Writing results: whole or not at all, and never over a user's file unasked."""

import csv
import io
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from sonoselect.base.errors import SonoselectError


def write_whole(path: Path, content: str | bytes) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
        partial.replace(path)
    except OSError as error:
        if partial.exists():
            partial.unlink()
        raise SonoselectError(
            f"{path}: cannot be written: {error.strerror}. Check the folder and the free space, "
            "then run the same command again."
        ) from error


def refuse_to_overwrite(path: Path, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    if path.exists() and path.resolve() in map(Path.resolve, inputs):
        raise SonoselectError(f"{path} is also an input of this command. Choose another name.")
    if path.exists() and not overwrite and (path.is_file() or any(path.iterdir())):
        raise SonoselectError(f"{path} exists already. Choose another name, or pass --overwrite.")


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Numbers keep full precision. Text that a spreadsheet would run gets a leading apostrophe."""

    def inert(cell: object) -> object:
        formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if formula else cell

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\r\n")
    writer.writerow(map(inert, header))
    writer.writerows(map(inert, row) for row in rows)
    return text.getvalue()
