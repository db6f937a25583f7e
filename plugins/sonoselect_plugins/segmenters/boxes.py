"""Boxes as arrays of top, left, bottom and right, and the pictures that are cut along them."""

import numpy as np

from sonoselect import Array, Floats, Ints, Mask

MARGIN = 0.3  # Of the box's sides: the surroundings that a crop shows.


def box_of(mask: Mask) -> Floats:
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return np.array([rows[0], columns[0], rows[-1] + 1, columns[-1] + 1], float)


def sides(box: Array) -> Array:
    """The height and the width."""
    return np.asarray(box[2:] - box[:2])


def with_margin(box: Floats) -> Ints:
    """The crop around a lesion's box. It may reach past the image."""
    margin = MARGIN * (sides(box) + sides(box).mean()) / 2 + 2
    return np.concatenate([box[:2] - margin, box[2:] + margin]).round().astype(np.intp)


def cut(picture: Array, crop: Ints) -> Array:
    """A part of the picture, which is zero beyond its edge."""
    top, left, bottom, right = crop
    height, width = picture.shape
    padding = (max(-top, 0), max(bottom - height, 0)), (max(-left, 0), max(right - width, 0))
    return np.pad(picture[max(top, 0) : bottom, max(left, 0) : right], padding)


def pasted(part: Array, crop: Ints, shape: tuple[int, ...]) -> Array:
    """The inverse of `cut`: a picture of this shape that is zero outside the crop."""
    top, left = crop[:2]
    return cut(part, np.array([-top, -left, shape[0] - top, shape[1] - left]))


def resized(picture: Array, height: int, width: int) -> Array:
    import cv2

    shrinks = picture.shape[0] > height and picture.shape[1] > width
    values = picture.astype(np.float32) if picture.dtype == bool else picture
    method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return cv2.resize(values, (int(width), int(height)), interpolation=method)


def coverage(box: Floats, size: int) -> Array:
    """How much of each cell of a square grid lies inside the box, which is given in cells."""
    centres = np.arange(size) + 0.5
    down, across = (
        (np.minimum(centres - start, stop - centres) + 0.5).clip(0, 1)
        for start, stop in (box[::2], box[1::2])
    )
    return np.outer(down, across)


def largest_part(mask: Mask) -> Mask:
    import cv2

    _, parts = cv2.connectedComponents(mask.astype(np.uint8))
    return np.asarray(parts == np.bincount(parts[mask]).argmax())
