"""COCO's JSON: polygons, run lengths and boxes, for many images."""

from functools import partial
from typing import Any

import numpy as np

from sonoselect.base.arrays import Mask
from sonoselect.io.shapes import (
    AnnotatedImage,
    Shape,
    Size,
    check_shape,
    fill,
    from_runs,
    polygon_shape,
    rectangle,
    rotated,
)


def parse(document: dict[str, Any]) -> list[AnnotatedImage]:
    names = {_id(each["id"]): str(each["name"]) for each in document.get("categories") or ()}
    images = {_id(each["id"]): _image(each) for each in document["images"]}
    if len(images) < len(document["images"]):
        raise ValueError("two images have one id")
    for saved in document["annotations"]:
        category = _id(saved.get("category_id") or 0)
        images[_id(saved["image_id"])].shapes.append(_shape(saved, names.get(category, category)))
    return list(images.values())


def _id(value: Any) -> str:
    """Exports write one id as 1, 1.0 and "1"."""
    return str(value).removesuffix(".0")


def _image(saved: dict[str, Any]) -> AnnotatedImage:
    height, width = saved.get("height"), saved.get("width")
    size = (int(height), int(width)) if height and width else None
    return AnnotatedImage(str(saved["file_name"]), size)


def _shape(saved: dict[str, Any], category: str) -> Shape:
    segmentation = saved.get("segmentation") or []
    if isinstance(segmentation, dict):
        return Shape(category, partial(_runs, segmentation))
    if any(segmentation):
        # VIA writes one polygon without the list around it.
        rings = segmentation if isinstance(segmentation[0], list) else [segmentation]
        return Shape(category, partial(_polygons, rings))
    if not saved.get("bbox") or saved.get("keypoints"):
        return Shape(category, None)
    left, top, width, height = map(float, saved["bbox"])
    degrees = float((saved.get("attributes") or {}).get("rotation", 0))  # CVAT adds it.
    corners = rotated(rectangle(left, top, left + width, top + height), degrees)
    return polygon_shape(category, corners, is_box=True)


def _polygons(rings: list[list[float]], size: Size) -> Mask:
    """Tracing a mask leaves rings around its specks, which have no area."""
    solid = [ring for ring in rings if len(ring) >= 6 and min(map(np.ptp, _axes(ring))) >= 1]
    return np.asarray(np.any([fill([ring], size) for ring in solid or rings[:1]], axis=0))


def _axes(ring: list[float]) -> tuple[list[float], list[float]]:
    return ring[::2], ring[1::2]


def _runs(saved: dict[str, Any], size: Size) -> Mask:
    """COCO counts down the columns."""
    check_shape(saved["size"], size)
    counts = _unpacked(saved["counts"]) if isinstance(saved["counts"], str) else saved["counts"]
    return from_runs(counts, (size[1], size[0])).T


def _unpacked(text: str) -> list[int]:
    """Each character holds five bits of a signed number, lowest first, and a flag for more.

    From the fourth on, a number is the difference from the count two places before.
    """
    counts: list[int] = []
    number = shift = 0
    for code in (byte - ord("0") for byte in text.encode("ascii")):
        number, shift = number | (code & 31) << shift, shift + 5
        if shift > 64:
            raise ValueError("a run length has no end")
        if not code & 32:
            signed = number - (1 << shift) if code & 16 else number
            counts.append(signed + (counts[-2] if len(counts) > 2 else 0))
            number = shift = 0
    return counts
