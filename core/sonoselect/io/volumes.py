"""NIfTI and NRRD masks, as 3D Slicer and other ITK programs save them for a flat image.

ITK lays an image out in LPS space, by default from the origin with columns along x and rows along
y, and stores the column first. So a saved mask is the transpose of its image.
"""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sonoselect.base.arrays import Array, Floats
from sonoselect.base.errors import SonoselectError
from sonoselect.base.reading import Orientation
from sonoselect.io.orientation import as_stated, by_header, fits_as_stored
from sonoselect.io.rasters import check_size, frame_index
from sonoselect.io.stored import Target

VOLUME_SUFFIXES = (".nii", ".nii.gz", ".nrrd")
MAX_VOXELS = 1_000_000_000
LAYER_STEP = 100
_RAS_TO_LPS = np.array([-1.0, -1.0, 1.0])


@dataclass(frozen=True, eq=False)
class _Volume:
    """`voxels` is i x j x k. `steps` has a row for each axis; it and `origin` are in LPS, and
    are all zero where the header gives none.

    A segmentation that is cropped to its segments has an `offset` into the `whole` image.
    `is_bare_array` marks what a script saved from NumPy with no geometry in mind.
    """

    voxels: Array
    steps: Floats
    origin: Floats
    offset: tuple[int, ...] | None = None
    whole: tuple[int, ...] | None = None
    is_bare_array: bool = False


def read_volume(path: Path, target: Target, orientation: Orientation | None) -> Array:
    """One slice, as rows x columns of the image that it was drawn on."""
    shape, frame = target.shape, target.frame
    path.stat()
    try:
        volume = _read_nrrd(path) if path.suffix.lower() == ".nrrd" else _read_nifti(path)
    except SonoselectError:
        raise
    except Exception as error:  # The message may quote the header, which may name the patient.
        raise SonoselectError(
            f"it is not a readable NIfTI or NRRD file ({type(error).__name__}). Export it again."
        ) from None
    if volume.voxels.size == 1 and not volume.voxels.any():  # Slicer's empty segmentation.
        return np.zeros(shape, np.uint8)
    if volume.offset is not None and (volume.whole or any(volume.offset)):
        return _uncropped(volume, volume.offset, shape, frame)
    count = volume.voxels.shape[2]
    reverse = _is_reversed(volume.steps[2, 2], volume.origin[2], count)
    slices = volume.voxels[..., ::-1] if reverse else volume.voxels
    plane = slices[..., frame_index(frame, count) if count > 1 else 0]
    upright = by_header(plane, volume.steps[:2], volume.origin, target.placement)
    if upright is not None:
        return upright
    if orientation is None and volume.is_bare_array and fits_as_stored(plane, target.pixels):
        return plane.T
    return as_stated(plane, orientation)


def _check_voxels(sizes: tuple[int, ...]) -> None:
    if math.prod(sizes) > MAX_VOXELS:
        raise SonoselectError(
            f"it has {math.prod(sizes):,} voxels, and the limit is {MAX_VOXELS:,}. "
            "Export the one frame."
        )


def _three_axes(voxels: Array) -> Array:
    if voxels.ndim < 2 or math.prod(voxels.shape[3:]) > 1 or voxels.dtype.kind not in "buif":
        raise SonoselectError(f"its shape is {voxels.shape}. Export it as a label map.")
    return voxels.reshape(*voxels.shape[:2], -1)


def _read_nifti(path: Path) -> _Volume:
    import nibabel

    image: Any = nibabel.load(path)
    check_size(*image.shape[:2])
    _check_voxels(image.shape)
    voxels = _three_axes(np.asarray(image.dataobj))
    if not (image.header["sform_code"] or image.header["qform_code"]):
        return _Volume(voxels, np.zeros((3, 3)), np.zeros(3))
    steps, origin = image.affine[:3, :3].T, image.affine[:3, 3]
    is_bare = np.array_equal(np.sign(steps), np.eye(3)) and not origin.any()
    return _Volume(voxels, steps * _RAS_TO_LPS, origin * _RAS_TO_LPS, is_bare_array=is_bare)


def _read_nrrd(path: Path) -> _Volume:
    import nrrd

    header: Any = nrrd.read_header(str(path))
    _check_voxels(tuple(map(int, header["sizes"])))
    if {"data file", "datafile"} & set(header):
        raise SonoselectError("its voxels are in another file. Save it as one .nrrd file.")
    voxels = nrrd.read(str(path))[0]
    layers = [i for i, kind in enumerate(header.get("kinds", ())) if kind in ("list", "vector")]
    voxels = _three_axes(_flattened(np.moveaxis(voxels, layers[0], 0)) if layers else voxels)
    steps, origin = np.zeros((3, 3)), np.zeros(3)
    if "space directions" in header:
        given = np.array([row for row in header["space directions"] if np.isfinite(row).all()])
        steps[: len(given), : given.shape[1]] = given
        origin[: given.shape[1]] = header.get("space origin", 0)
    space = header.get("space", "").lower()
    initials = "".join(word[:1] for word in space.split("-")) if "-" in space else space
    signs = {"ras": _RAS_TO_LPS, "las": np.array([1.0, -1, 1])}.get(initials, np.ones(3))
    offset = header.get("Segmentation_ReferenceImageExtentOffset")
    start = tuple(map(int, offset.split())) if offset else None
    whole, is_bare = _reference_size(header, steps), not steps.any()
    return _Volume(voxels, steps * signs, origin * signs, start, whole, is_bare)


def _flattened(layers: Array) -> Array:
    """Overlapping segments lie in layers. Each keeps a value of its own, the smaller on top."""
    if len(layers) > LAYER_STEP:
        raise SonoselectError(f"it has {len(layers)} layers. Export the lesion as a label map.")
    labels = np.zeros(layers.shape[1:], np.uint16)
    for index in np.argsort([-np.count_nonzero(layer) for layer in layers]):
        drawn = layers[index] > 0
        labels[drawn] = layers[index][drawn].astype(np.uint16) + LAYER_STEP * int(index)
    return labels


def _reference_size(header: dict[str, Any], steps: Floats) -> tuple[int, ...] | None:
    """Slicer notes the image's geometry as 16 numbers of a matrix and 6 of an extent."""
    noted = header.get("Segmentation_ConversionParameters", "")
    found = re.search(r"Reference image geometry\|([^|]+)\|", noted)
    numbers = found[1].strip(";").split(";") if found else []
    if len(numbers) != 22:
        return None
    matrix = np.array(numbers[:16], float).reshape(4, 4)
    if not np.allclose(abs(matrix[:3, :2].T), abs(steps[:2]), rtol=0.01, atol=1e-6):
        raise SonoselectError(
            "its voxels are not the pixels of the image that it was drawn on. "
            "Export it as a label map, with the image as the reference volume."
        )
    return tuple(int(last) + 1 for last in numbers[17::2])


def _uncropped(
    volume: _Volume, offset: tuple[int, ...], shape: tuple[int, int], frame: int | None
) -> Array:
    left, top, first = offset
    width, height, depth = volume.voxels.shape
    columns, rows, count = volume.whole or (shape[1], shape[0], max(first + depth, frame or 1))
    check_size(rows, columns)
    index = (frame_index(frame, count) if count > 1 else 0) - first
    plane = np.zeros((rows, columns), volume.voxels.dtype)
    if 0 <= index < depth and volume.voxels[..., index].any():
        if min(left, top) < 0 or left + width > columns or top + height > rows:
            raise SonoselectError(
                f"its {width} x {height} pixels at column {left}, row {top} reach outside the "
                f"image of {columns} x {rows}. Export it with the image as the reference volume."
            )
        plane[top : top + height, left : left + width] = volume.voxels[..., index].T
    return plane


def _is_reversed(step: float, origin: float, count: int) -> bool:
    return step < 0 and abs(origin + step * (count - 1)) < -step / 2
