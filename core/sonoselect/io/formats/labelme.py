"""LabelMe's JSON: one file for each image.

Shapes are drawn as LabelMe's own export draws them: with Pillow, and including their edge.
"""

import base64
import io
import math
from functools import partial
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from sonoselect.base.arrays import Floats, Mask
from sonoselect.io.rasters import check_size
from sonoselect.io.shapes import (
    AnnotatedImage,
    Shape,
    Size,
    as_points,
    check_points,
    is_closed,
    pasted,
    rectangle,
)

NOT_OBJECTS = ("_background_", "__ignore__")


def parse(document: dict[str, Any]) -> list[AnnotatedImage]:
    height, width = document.get("imageHeight"), document.get("imageWidth")
    shapes = [_shape(each) for each in document["shapes"] if each["label"] not in NOT_OBJECTS]
    return [AnnotatedImage(None, (int(height), int(width)) if height and width else None, shapes)]


def _shape(saved: dict[str, Any]) -> Shape:
    category, points = str(saved["label"]), as_points(saved["points"])
    kind = saved.get("shape_type") or "polygon"
    if kind == "polygon" or (kind == "linestrip" and is_closed(points)):
        return Shape(category, partial(_polygon, points))
    if kind in ("rectangle", "oriented_rectangle", "rotation"):
        corners = rectangle(*points.ravel()) if len(points) == 2 else points
        return Shape(category, partial(_polygon, corners), is_box=True)
    if kind == "circle":
        return Shape(category, partial(_circle, points))
    if kind == "mask":
        return Shape(category, partial(_patch, saved["mask"], points))
    return Shape(category, None)


def _polygon(points: Floats, size: Size) -> Mask:
    check_points(points, size)
    canvas = Image.new("L", size[::-1])
    ImageDraw.Draw(canvas).polygon(points.ravel().tolist(), fill=1, outline=1)
    return np.asarray(canvas) > 0


def _circle(points: Floats, size: Size) -> Mask:
    centre, on_edge = points
    radius = math.dist(centre, on_edge)
    corners = np.array([centre - radius, centre + radius])
    check_points(corners, size)
    canvas = Image.new("L", size[::-1])
    ImageDraw.Draw(canvas).ellipse(corners.ravel().tolist(), fill=1, outline=1)
    return np.asarray(canvas) > 0


def _patch(encoded: str, points: Floats, size: Size) -> Mask:
    """A small PNG, whose top left corner is the first point."""
    with Image.open(io.BytesIO(base64.b64decode(encoded)), formats=["PNG"]) as image:
        check_size(image.height, image.width)
        patch = np.asarray(image.convert("L")) > 0
    return pasted(patch, int(points[0, 0]), int(points[0, 1]), size)
