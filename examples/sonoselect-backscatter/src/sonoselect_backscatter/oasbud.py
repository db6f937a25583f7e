"""OASBUD: two planes of beamformed RF for each of 100 lesions, in one MATLAB file."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sonoselect import (
    Array,
    Loaded,
    Loader,
    Mask,
    Note,
    Pixels,
    Problem,
    Sample,
    SonoselectError,
    parse_birads,
    parse_label,
    some,
)

FILE = "OASBUD.mat"
FIELDS = ("id", "rf1", "rf2", "roi1", "roi2", "birads", "class")
SAMPLING_MHZ = 40.0
SAMPLE_MM = 1.54 / 2 / SAMPLING_MHZ  # Sound goes 1.54 mm in a microsecond, there and back.
LINES = 510
LINE_MM = 38 / LINES
DYNAMIC_RANGE_DB = 50


class Oasbud(Loader):
    """OASBUD's RF data, with a B-mode picture made from each plane."""

    name = "oasbud"
    title = "OASBUD"

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return (path / FILE).is_file() or path.name.casefold() == FILE.casefold()

    def load(self, path: Path) -> Iterator[Loaded]:
        path = path / FILE if path.is_dir() else path
        rows = _read(path)
        ids = [_text(row["id"]) for row in rows]
        repeated = [name for name, count in Counter(ids).items() if count > 1]
        if repeated:
            yield Note(f"OASBUD lists {some(repeated)} more than once; each id is one patient.")
        for number, (row, patient) in enumerate(zip(rows, ids, strict=True), 1):
            lesion = f"{patient}-row{number}" if patient in repeated else patient
            place = f"{path}, row {number}"
            try:
                yield from [_sample(row, plane, patient, lesion, place) for plane in (1, 2)]
            except SonoselectError as error:
                yield Problem(place, str(error))


def _read(path: Path) -> list[Mapping[str, Any]]:
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    try:
        data = loadmat(str(path), simplify_cells=True).get("data")
    except (MatReadError, OSError, ValueError, IndexError, NotImplementedError) as error:
        raise SonoselectError(
            f"it cannot be read ({error}). Give {FILE}, saved in MATLAB's format -v7."
        ) from error
    rows = data if isinstance(data, list) else [data]
    if not all(isinstance(row, dict) and row.keys() >= set(FIELDS) for row in rows):
        raise SonoselectError(f"it needs a struct array `data` with {', '.join(FIELDS)}.")
    return rows


def _sample(row: Mapping[str, Any], plane: int, patient: str, lesion: str, place: str) -> Sample:
    rf, roi = np.asarray(row[f"rf{plane}"], np.float32), np.asarray(row[f"roi{plane}"])
    if rf.shape[1:] != (LINES,) or roi.shape != rf.shape or not np.isfinite(rf).all():
        raise SonoselectError(
            f"rf{plane} is {rf.shape} and roi{plane} is {roi.shape}. Both must be depth x "
            f"{LINES} lines of finite numbers."
        )
    if not patient:
        raise SonoselectError("its id is empty. Fill it in.")
    return Sample(
        name=f"{lesion}_{plane}",
        image=b_mode(rf),
        masks=(square_mask(roi),),
        label=parse_label(_text(row["class"])),
        patient=patient,
        lesion=lesion,
        birads=parse_birads(_text(row["birads"])),
        pixel_size_mm=LINE_MM,
        extras={"rf": rf, "sampling_mhz": SAMPLING_MHZ, "sample_mm": SAMPLE_MM, "line_mm": LINE_MM},
        origin=place,
    )


def b_mode(rf: Array) -> Pixels:
    """The log-compressed envelope, with square pixels as wide as a line."""
    from scipy.signal import hilbert

    envelope = _square(np.abs(hilbert(rf, axis=0))) + 1e-30
    decibels = 20 * np.log10(envelope / envelope.max())
    return np.asarray((255 * (1 + decibels / DYNAMIC_RANGE_DB)).clip(0, 255), np.uint8)


def square_mask(roi: Array) -> Mask:
    """A contour on the RF's grid, moved to that of `b_mode`."""
    cover = _square(roi != 0)
    return np.asarray(cover > cover.max() / 2)


def _square(values: Array) -> Array:
    import cv2

    size = LINES, max(round(len(values) * SAMPLE_MM / LINE_MM), 1)
    return cv2.resize(np.ascontiguousarray(values, np.float32), size, interpolation=cv2.INTER_AREA)


def _text(cell: Any) -> str:
    """MATLAB holds these cells as text, as numbers, or as an empty array."""
    return " ".join(str(value) for value in np.ravel(cell)).strip().removesuffix(".0")
