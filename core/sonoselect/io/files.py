"""Writing results, whole or not at all, and checking the version of a stored format."""

import csv
import io
import math
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from sonoselect.base.arrays import Array
from sonoselect.base.errors import SonoselectError
from sonoselect.base.samples import Sample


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


def write_png(path: Path, pixels: Array) -> None:
    from PIL import Image

    Image.fromarray(pixels).save(buffer := io.BytesIO(), "PNG")
    write_whole(path, buffer.getvalue())


def file_stems(samples: Iterable[Sample]) -> list[str]:
    """A name for each sample's files that is safe, and its own, on any file system."""
    stems: dict[str, str] = {}
    for sample in samples:
        stem = re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", sample.title).lstrip(".")[:150]
        while stem.casefold() in stems:
            stem += "_"
        stems[stem.casefold()] = stem
    return list(stems.values())


def require_format(path: Path, version: int, newest: int) -> int:
    if version > newest:
        raise SonoselectError(
            f"{path} has format {version}, and this release reads {newest}. Upgrade sonoselect."
        )
    return version


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Numbers keep full precision, and NaN is blank. Text that a spreadsheet would run gets a
    leading apostrophe."""

    def inert(cell: object) -> object:
        if isinstance(cell, float) and math.isnan(cell):
            return None
        formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if formula else cell

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\r\n")
    writer.writerow(map(inert, header))
    writer.writerows(map(inert, row) for row in rows)
    return text.getvalue()
