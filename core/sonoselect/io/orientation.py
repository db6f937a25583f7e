"""How a slice of a NIfTI or NRRD mask lies on its image. A plane is given column first."""

import numpy as np

from sonoselect.base.arrays import Array, Floats, Mask, Pixels
from sonoselect.base.errors import SonoselectError
from sonoselect.base.reading import Orientation, how_to_state
from sonoselect.io.stored import Placement

_DEFAULT_PLACE = Placement(np.zeros(3), np.eye(3)[:2])


def by_header(
    plane: Array, steps: Floats, origin: Floats, placement: Placement | None
) -> Array | None:
    """The plane as rows x columns, or None if the header does not settle how it lies.

    A reorientation is undone only if that puts the first voxel on the image's first pixel.
    """
    lengths = np.linalg.norm(steps, axis=1)
    if not lengths.all():
        return None
    for place in filter(None, (placement, _DEFAULT_PLACE)):
        cosines = (steps / lengths[:, None]) @ place.axes.T
        is_swapped = abs(cosines[0, 1]) > abs(cosines[0, 0])
        along = np.diag(cosines[:, ::-1] if is_swapped else cosines)
        backwards = along < 0
        corner = origin + (backwards * (np.array(plane.shape) - 1)) @ steps
        is_in_place = abs(place.axes @ (corner - place.origin)).max() < lengths.min() / 2
        # An export such as PNG has lost the position that its mask still has.
        is_unmoved = place is (placement or _DEFAULT_PLACE) and not (is_swapped or any(backwards))
        if abs(along).min() > 0.99 and (is_in_place or is_unmoved):
            upright = np.flip(plane, tuple(np.flatnonzero(backwards)))
            return upright if is_swapped else upright.T
    return None


def as_stated(plane: Array, orientation: Orientation | None) -> Array:
    if orientation is None:
        raise SonoselectError(
            "its header does not settle which way up it lies on its image. A mask that was drawn "
            "on dcm2niix's output is upside-down, and one that ITK reoriented to RAS is "
            "turned-180; others are as-stored, mirrored or transposed. Look at the result with "
            f"`data check --sheet`, after you state {how_to_state('mask_orientation', 'as-stored')}"
        )
    return _orientations(plane)[orientation]


def fits_as_stored(plane: Array, image: Pixels | None) -> bool:
    """Whether the mask's edge follows the image better as it is stored than in any other way."""
    if image is None:
        return False
    stored, *others = _orientations(plane == plane.max()).values()
    if stored.shape != image.shape:
        return False
    rivals = [each for each in others if each.shape == image.shape and (each != stored).any()]
    contrast = _edge_contrast(stored, image)
    return all(contrast > _edge_contrast(each, image) for each in rivals)


def _orientations(plane: Array) -> dict[Orientation, Array]:
    stored = plane.T
    return {
        "as-stored": stored,
        "upside-down": stored[::-1],
        "mirrored": stored[:, ::-1],
        "turned-180": stored[::-1, ::-1],
        "transposed": plane,
    }


def _edge_contrast(region: Mask, image: Pixels) -> float:
    """How much brighter the image is just outside a region than just inside it."""
    import cv2

    window = np.ones((11, 11), np.uint8)
    edge = cv2.morphologyEx(region.astype(np.uint8, order="C"), cv2.MORPH_GRADIENT, window) > 0
    return float(image[edge & ~region].mean() - image[edge & region].mean()) if edge.any() else 0
